"""Numbers and lists as a report writes them."""

import math
from collections.abc import Sequence


def count(number: int, noun: str) -> str:
    """Return "1 span" or "2,000 spans"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def decimal(value: float, digits: int = 2, sign: str = "") -> str:
    """Write a number, or a dash for NaN. Zero never has a sign."""
    if math.isnan(value):
        return "-"
    return f"{0:.{digits}f}" if round(value, digits) == 0 else f"{value:{sign}.{digits}f}"


def points(share: float, digits: int = 0, sign: str = "") -> str:
    """Write a score from 0 to 1 in points, or a dash for NaN."""
    return decimal(100 * share, digits, sign)


def listing(items: Sequence[str], most: int = 3) -> str:
    """Return "a, b and c", or "a, b, c and 4 more"."""
    *others, last = [*items[:most], f"{len(items) - most:,} more"] if items[most:] else items
    return f"{', '.join(others)} and {last}" if others else last
