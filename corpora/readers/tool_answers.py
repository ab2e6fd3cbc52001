"""What the readers of several annotation tools do alike."""

import ast
import json
import re
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

from seqcrowd.corpora.importing.records import Place, Record
from seqcrowd.corpora.importing.rows import Row, parse_json, typed
from seqcrowd.corpora.importing.summary import Note, Weight
from seqcrowd.corpora.writers.keys import COVERS_KEY, FLAG_CHOICES
from seqcrowd.errors import InputError, option

_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,17})(\.[0-9]+)?")


def unused_predictions() -> Note:
    """Return the note on a model's output that does not vote."""
    return Note(Weight.NOTE, "prediction", f"left out (see {option('predictions', True)})")


def with_covers(record: Record) -> Record:
    """Limit the answers to the stretches that one of our tasks asked about, if it named any."""
    if stated := record.meta.get(COVERS_KEY):
        covers = typed(parse_cell(stated, record.place), list[tuple[int, int]])
        for answer in record.answers:
            answer.covers, answer.task = covers, str(covers)
    return record


def parse_cell(cell: Any, place: Place) -> Any:
    """Parse a cell of JSON, or of the Python literal that pandas writes in its place."""
    if not isinstance(cell, str):
        return cell
    try:
        return parse_json(cell, place)
    except InputError as error:
        try:
            return ast.literal_eval(cell.strip())
        except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
            raise error from None


def duration(value: object) -> float | None:
    """Read a number of seconds, with a decimal point or comma. Anything else is no duration."""
    try:
        seconds = float(str(value).replace(",", "."))
    except ValueError:
        return None
    return seconds if 0 <= seconds < 1e9 else None


def one_or_all(values: Sequence[Any]) -> Any:
    """Return the only value, or else the list of them."""
    return values[0] if len(values) == 1 else list(values)


def chosen(choice: str) -> str | bool:
    """Return the value that a choice stands for."""
    return FLAG_CHOICES.get(choice, choice)


def named_classes(categories: Iterable[str], default: str) -> dict[str, Any]:
    """Turn categories into classes: ``name=value`` answers `name`, and any other `default`."""
    classes: dict[str, list[Any]] = {}
    for category in categories:
        if match := re.fullmatch(r"([^=<>]+)=(.+)", category, re.DOTALL):
            name, value = match.groups()
            is_number = _NUMBER.fullmatch(value)
            classes.setdefault(name, []).append(json.loads(value) if is_number else chosen(value))
        else:
            classes.setdefault(default, []).append(chosen(category))
    return {name: one_or_all(values) for name, values in classes.items()}


def differing_fields(rows: Iterable[tuple[Hashable, Row]]) -> set[str]:
    """Return the fields in which two rows on one document differ, and which so hold answers."""
    first_rows: dict[Hashable, Row] = {}
    fields: set[str] = set()
    for document, row in rows:
        first = first_rows.setdefault(document, row)
        if first != row:
            fields.update(key for key in first.keys() | row if first.get(key) != row.get(key))
    return fields
