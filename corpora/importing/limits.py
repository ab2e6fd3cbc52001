"""Limits on input, far above real use, so that a wrong or damaged file is refused quickly."""

MAX_LINE = 64 * 2**20  # Characters in one line of a format that is read by lines.
MAX_WHOLE = 2**31  # Bytes of a file that has to be parsed in one piece.
MAX_NESTING = 100  # Levels of lists and objects.
MAX_LABELS = 1_000
MAX_ARCHIVE_DEPTH = 3  # Archives within archives.

# An archive may unpack to this many bytes, or to this multiple of its size if that is more.
MAX_UNPACKED = 256 * 2**20
MAX_UNPACKED_RATIO = 200
