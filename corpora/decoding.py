"""Turn the bytes of a user's file into text."""

import codecs

from seqcrowd.errors import InputError, warn

_MARKS = (
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def stated_encoding(head: bytes, encoding: str | None = None) -> str | None:
    """Return the encoding that a byte order mark or else the user states, if any."""
    try:
        b"a".decode(encoding or "utf-8", "ignore")
    except (LookupError, UnicodeError):
        raise InputError(f"Unknown encoding {encoding!r}", "Try utf-8 or cp1252") from None
    return next((name for mark, name in _MARKS if head.startswith(mark)), encoding)


def undecodable(encoding: str | None, path: str, line: int) -> InputError:
    """Return the error for bytes that are not text in `encoding`."""
    return InputError(
        f"This is not {encoding or 'UTF-8'} text",
        "Save it as UTF-8, or name its encoding with --encoding",
        path=path,
        line=line,
    )


def decode(data: bytes, path: str, encoding: str | None = None) -> str:
    """Decode by a byte order mark, `encoding` or UTF-8; else as Windows-1252, with a warning."""
    stated = stated_encoding(data, encoding)
    try:
        try:
            return data.decode(stated or "utf-8").removeprefix("\ufeff")
        except UnicodeDecodeError:
            if stated:
                raise
            text = data.decode("cp1252")
    except UnicodeDecodeError as error:
        raise undecodable(stated, path, data.count(b"\n", 0, error.start) + 1) from None
    warn(f"{path} is not UTF-8 and was read as Windows-1252. If that is wrong, use --encoding.")
    return text
