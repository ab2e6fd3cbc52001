"""Numbers, truth values and lists in the cells of a span table, which are read as text."""

import json
from typing import Any

import msgspec


def cell_text(cell: Any) -> str:
    """Spell a typed cell as CSV would hold it. A frame turns 7 into 7.0 beside a gap: that is 7."""
    if isinstance(cell, str):
        return cell
    if cell is None or cell != cell:
        return ""
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return json.dumps(cell, ensure_ascii=False, default=str)


def cell_value(text: str) -> Any:
    """Return a cell's value: what it spells in JSON, with TRUE and FALSE in any case, else text."""
    text = text.strip()
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    try:
        value = msgspec.json.decode(text)
    except (msgspec.DecodeError, RecursionError):
        return text
    return text if value is None else value


def value_cell(value: Any) -> Any:
    """Return a cell that `cell_value` reads as `value`."""
    if value is None or isinstance(value, int | float):
        return value
    if isinstance(value, str) and value and cell_value(value) == value:
        return value
    return json.dumps(value, ensure_ascii=False, default=str)
