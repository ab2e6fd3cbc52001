"""Choose the encoding of a user's file."""

import math
from typing import IO

from charset_normalizer import from_bytes
from charset_normalizer.utils import identify_sig_or_bom

from seqcrowd.errors import InputError

# In order of preference. UTF-16 and UTF-32 fit only bytes that open with a byte order mark.
ENCODINGS = {"utf_8": "UTF-8", "utf_32": "UTF-32", "utf_16": "UTF-16", "cp1252": "Windows-1252"}

_BLOCK = 2**18


def choose_encoding(stream: IO[bytes], stated: str | None = None, *, whole: bool = False) -> str:
    """Return the encoding of a byte order mark, else `stated`, else the first that fits.

    The first block that is not ASCII is tried, or else the `whole` stream.
    If none of `ENCODINGS` fits, this is UTF-8, and decoding will show where it fails.
    """
    if stated is not None:
        _check_name(stated)
    sample = stream.read() if whole else _sample(stream)
    if (marked := identify_sig_or_bom(sample)[0]) in ENCODINGS:
        return str(marked)
    if stated is not None:
        return stated
    # Annotation files are full of symbols and tags, so none is rejected for looking unlike prose.
    matches = from_bytes(
        sample,
        cp_isolation=list(ENCODINGS),
        threshold=math.inf,
        steps=1,
        chunk_size=64,
        preemptive_behaviour=False,
    )
    fitting = {match.encoding for match in matches}
    return next((name for name in ENCODINGS if name in fitting), "utf_8")


def _sample(stream: IO[bytes]) -> bytes:
    """Return the first block that is not all ASCII, extended to end on a whole character."""
    block = stream.read(_BLOCK)
    while block.isascii() and (following := stream.read(_BLOCK)):
        block = following
    sample = bytearray(block)
    while not sample[-4:].isascii() and (following := stream.read(4)):
        sample += following
    return bytes(sample)


def _check_name(encoding: str) -> None:
    try:
        b"a".decode(encoding, "ignore")
    except (LookupError, UnicodeError):
        raise InputError(f"Unknown encoding {encoding!r}", "Try utf-8 or cp1252") from None
