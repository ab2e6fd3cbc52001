"""The rows of JSON, JSONL and CSV files, as people save them."""

import csv
import json
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

import msgspec

from seqcrowd.corpora import limits
from seqcrowd.corpora.files import File
from seqcrowd.corpora.records import Place
from seqcrowd.errors import InputError

Row = dict[str, Any]
Rows = Iterable[tuple[Place, Row]]
T = TypeVar("T")

_decode = msgspec.json.Decoder().decode
_LONE_SURROGATE = re.compile("[\ud800-\udfff]")


def parse_json(text: str, place: Place) -> Any:
    """Parse JSON that begins at `place`."""
    try:
        try:
            value = _decode(text)
        except msgspec.DecodeError:
            value = _parse_leniently(text)
    except json.JSONDecodeError as error:
        line = (place.line or 1) + text.rstrip().count("\n", 0, error.pos)
        raise Place(place.path, line).error(
            f"This is not valid JSON ({error.msg.removesuffix(' at')} at column {error.colno})",
            "Correct the line, or export the file again",
        ) from None
    except RecursionError:
        raise _too_deep(place) from None
    except ValueError as error:
        raise place.error(f"This is not valid JSON ({error})") from None
    if text.count("[") + text.count("{") > limits.MAX_NESTING if text[limits.MAX_NESTING :] else 0:
        _check_nesting(value, place)
    return value


def _parse_leniently(text: str) -> Any:
    """Accept what Python and browsers write beyond the standard: NaN, and half an emoji."""
    value = json.loads(text.lstrip("\ufeff"), parse_constant=lambda _: None)
    return json.loads(_LONE_SURROGATE.sub("\ufffd", json.dumps(value, ensure_ascii=False)))


def _check_nesting(value: Any, place: Place) -> None:
    level = [value] if type(value) in (list, dict) else []
    for _ in range(limits.MAX_NESTING):
        level = [
            item
            for parent in level
            for item in (parent.values() if type(parent) is dict else parent)
            if type(item) in (list, dict)
        ]
        if not level:
            return
    raise _too_deep(place)


def _too_deep(place: Place) -> InputError:
    return place.error(f"JSON is nested deeper than the limit of {limits.MAX_NESTING} levels")


def json_rows(file: File) -> Iterator[tuple[Place, Row]]:
    """Yield the objects of a file: one a line, in an array, or one over several lines."""
    for place, row in _json_values(file):
        if type(row) is not dict:
            raise place.error(
                f"Expected a JSON object, but found {json.dumps(row)[:40]}",
                "Check that this is the right file",
            )
        yield place, row


def _json_values(file: File) -> Iterator[tuple[Place, Any]]:
    if file.opening.startswith("["):
        for item, value in enumerate(parse_json(file.text(), file.place), 1):
            yield Place(file.name, None, item), value
    elif re.match(r"\{[ \t]*[\r\n]", file.opening):
        yield file.place, parse_json(file.text(), file.place)
    else:
        for number, line in enumerate(file.lines(), 1):
            if not line.isspace():
                place = Place(file.name, number)
                yield place, parse_json(line, place)


def csv_cells(file: File) -> Iterator[tuple[Place, list[str]]]:
    """Yield each row's cells. The separator is the commonest of ``, ; tab`` in the first line."""
    first = file.opening.partition("\n")[0].strip()
    stated = re.fullmatch(r'"?sep=(.)"?', first)
    csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_LINE))
    reader = csv.reader(
        file.lines(), delimiter=stated[1] if stated else max(",;\t", key=first.count), strict=True
    )
    number = 1
    try:
        for cells in reader:
            if not (stated and number == 1):
                yield Place(file.name, number), cells
            number = reader.line_num + 1
    except csv.Error as error:
        raise Place(file.name, number).error(
            f"This is not valid CSV ({error})", "Look for a quote that is not closed"
        ) from None


def csv_rows(file: File) -> Iterator[tuple[Place, Row]]:
    """Yield the rows under the header. Cells that a short row lacks are blank."""
    rows = ((place, cells) for place, cells in csv_cells(file) if any(map(str.strip, cells)))
    header = [name.strip() for name in next(rows, (None, []))[1]]
    for place, cells in rows:
        if any(map(str.strip, cells[len(header) :])):
            raise place.error(
                f"This row has {len(cells)} cells, but the header has {len(header)}",
                "Put quotes around cells that hold the separator",
            )
        cells += [""] * (len(header) - len(cells))
        yield place, {name: cell for name, cell in zip(header, cells, strict=False) if name}


def parsed(rows: Rows, parse: Callable[[Row, Place], T]) -> Iterator[T]:
    """Apply `parse` to each row, and give its errors the row's place."""
    for place, row in rows:
        try:
            yield parse(row, place)
        except msgspec.ValidationError as error:
            raise place.error(f"This does not fit the format ({error})") from None
        except InputError as error:
            raise place.locate(error) from None


def typed(value: Any, kind: type[T]) -> T:
    """Check a value against a type. Numbers may be given as text, as in CSV."""
    return msgspec.convert(value, kind, strict=False)


def others(row: Row, known: Iterable[str]) -> Row:
    """Return the fields of a row that are not among the `known`."""
    return {key: value for key, value in row.items() if key not in known}
