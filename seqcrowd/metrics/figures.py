"""Turn results into what JSON can hold."""

import math
from typing import Any


def plain(value: Any) -> Any:
    """Return nested named tuples as dictionaries, other tuples as lists, and NaN as None."""
    if hasattr(value, "_asdict"):
        value = value._asdict() | getattr(value, "__dict__", {})
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return None if isinstance(value, float) and math.isnan(value) else value
