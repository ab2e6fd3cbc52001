"""Tell answers from task data among the columns of Label Studio's JSON-MIN and CSV exports."""

import re
from collections.abc import Collection
from typing import Any, NamedTuple

from seqcrowd.corpora.importing.records import Place
from seqcrowd.corpora.importing.rows import Row, others
from seqcrowd.corpora.readers.tool_answers import differing_fields, parse_cell
from seqcrowd.corpora.writers.keys import PREFIX
from seqcrowd.errors import InputError

TOOL_FIELDS = (
    "id",
    "annotator",
    "annotation_id",
    "created_at",
    "updated_at",
    "lead_time",
    "agreement",
    "history",
)

_RENAMED = "_data_"  # CSV puts this before a key of the data that a control is named like.
_ANSWER_KEYS = {"choices", "taxonomy", "rating", "number", "datetime"}
_JSON_CELL = re.compile(r"""\s*(\[\s*\{|\[|\{)\s*["']""")
_SPAN_CELL = re.compile(r"""\s*\[\s*\{.*["']labels["']""", re.DOTALL)


class Table(NamedTuple):
    """The rows of one export, the key of their text, and whether keys keep their order."""

    rows: list[Row]
    text_field: str
    is_ordered: bool


def task_data(row: Row, answers: Collection[str]) -> Row:
    """Return the columns that are neither Label Studio's own nor `answers`."""
    own = others(row, {*TOOL_FIELDS, *answers})
    return {key.removeprefix(_RENAMED): value for key, value in own.items()}


def results_in(cell: Any) -> list[Any]:
    """Return the results of one control in a cell. A single choice or text is given bare."""
    if isinstance(cell, str) and _JSON_CELL.match(cell):
        try:
            cell = parse_cell(cell, Place(""))
        except InputError:
            return [cell]
    if cell in (None, ""):
        return []
    return cell if isinstance(cell, list) else [cell]


def holds_spans(cell: object) -> bool:
    """Say whether a cell holds regions with labels. Imported spans have other keys."""
    if isinstance(cell, str):
        return _SPAN_CELL.match(cell) is not None and "start" in cell
    regions = [item for item in results_in(cell) if isinstance(item, dict) and "start" in item]
    return any("labels" in region or "startOffset" in region for region in regions)


def is_per_span(cell: object) -> bool:
    """Say whether a cell holds several results of one control, or one with offsets."""
    results = results_in(cell)
    return len(results) > 1 or any(isinstance(item, dict) and "start" in item for item in results)


def answer_columns(tables: Collection[Table], controls: Collection[str]) -> set[str]:
    """Return the columns that hold answers, other than the `controls` that hold spans."""
    found: set[str] = set()
    by_text: dict[str, list[Row]] = {}
    for rows, field, is_ordered in tables:
        texts = [str(task_data(row, controls).get(field)) for row in rows]
        tasks = [(str(row.get("id")), text) for row, text in zip(rows, texts, strict=True)]
        found |= differing_fields(zip(tasks, rows, strict=True))
        found |= _filled_only_beside_spans(rows, controls)
        found.update(key for row in rows for key in row.keys() - controls if _is_result(row[key]))
        if is_ordered:
            found.update(key for row in rows for key in _after_data(row, field))
        for text, row in dict(zip(texts, rows, strict=True)).items():
            by_text.setdefault(text, []).append(row)
    # Where most texts are in several files, those are different people's copies of one project.
    if 2 * sum(len(rows) > 1 for rows in by_text.values()) > len(by_text):
        found |= differing_fields((text, row) for text, rows in by_text.items() for row in rows)
    found -= {*TOOL_FIELDS, *controls, *(table.text_field for table in tables)}
    return {key for key in found if not key.startswith((PREFIX, _RENAMED))}


def _is_result(cell: object) -> bool:
    return any(
        not _ANSWER_KEYS.isdisjoint(item) or isinstance(item.get("text"), list)
        for item in results_in(cell)
        if isinstance(item, dict) and item.keys() <= {*_ANSWER_KEYS, "start", "end", "text"}
    )


def _after_data(row: Row, field: str) -> list[str]:
    """Return the keys between ``id`` and ``annotator``, where JSON-MIN puts the answers."""
    keys = list(row)
    if {field, "id", "annotator"} <= row.keys() and keys.index(field) < keys.index("id"):
        return keys[keys.index("id") + 1 : keys.index("annotator")]
    return []


def _filled_only_beside_spans(rows: list[Row], controls: Collection[str]) -> set[str]:
    """Return the columns that are filled in every row with spans, and in no other."""
    marked = [row for row in rows if any(map(row.get, controls))]
    unmarked = [row for row in rows if not any(map(row.get, controls))]
    if not marked or not unmarked:
        return set()
    filled = {key for key in marked[0] if all(row.get(key) for row in marked)}
    return {key for key in filled if not any(row.get(key) for row in unmarked)}
