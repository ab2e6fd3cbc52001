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


def decode(data: bytes, path: str, encoding: str | None = None) -> str:
    """Decode by `encoding`, a byte order mark or UTF-8; else as Windows-1252, with a warning."""
    stated = encoding or next((name for mark, name in _MARKS if data.startswith(mark)), None)
    try:
        try:
            return data.decode(stated or "utf-8").removeprefix("\ufeff")
        except UnicodeDecodeError:
            if stated:
                raise
            text = data.decode("cp1252")
    except UnicodeDecodeError as error:
        raise InputError(
            f"This is not {stated or 'UTF-8'} text",
            "Save it as UTF-8, or name its encoding with --encoding",
            path=path,
            line=data.count(b"\n", 0, error.start) + 1,
        ) from None
    except LookupError:
        raise InputError(f"Unknown encoding {encoding!r}", "Try utf-8 or cp1252") from None
    warn(f"{path} is not UTF-8 and was read as Windows-1252. If that is wrong, use --encoding.")
    return text
