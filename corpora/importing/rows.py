"""The rows of a file as dicts, whether it is JSON, a delimited table, Parquet or Arrow."""

import json
import re
from collections.abc import Callable, Collection, Container, Iterable, Iterator
from typing import Any, TypeVar

import msgspec

from seqcrowd.corpora.importing import limits
from seqcrowd.corpora.importing.files import File
from seqcrowd.corpora.importing.records import Place
from seqcrowd.corpora.tables.delimited import delimited_rows
from seqcrowd.errors import InputError

Row = dict[str, Any]
Rows = Iterable[tuple[Place, Row]]
R = TypeVar("R")
T = TypeVar("T")

JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")

_JSON_OPENING = re.compile(r'\{\s*["}]|\[\s*[\[\]{]')
_OPEN_FIRST_LINE = re.compile(r"(\{|\{[^\r\n]*[,{\[])[ \t]*[\r\n]")
_NEXT_VALUE = re.compile(r"[^\s,\[\]]")
_decode = msgspec.json.Decoder().decode
_LONE_SURROGATE = re.compile("[\ud800-\udfff]")


def parse_json(text: str, place: Place) -> Any:
    """Parse JSON that begins at `place`."""
    try:
        try:
            return _decode(text)
        except msgspec.DecodeError:
            return _parse_leniently(text)
    except json.JSONDecodeError as error:
        lines = text[: min(error.pos, len(text.rstrip()))].split("\n")
        reason = f"{error.msg.removesuffix(' at')} at column {len(lines[-1]) + 1}"
        raise Place(place.path, (place.line or 1) + len(lines) - 1, place.item).error(
            f"This is not valid JSON ({reason})",
            "Correct the line, or export the file again",
        ) from None
    except RecursionError:
        raise _too_deep(place) from None
    except ValueError as error:
        raise place.error(f"This is not valid JSON ({error})") from None


def _parse_leniently(text: str) -> Any:
    """Accept what Python and browsers write beyond the standard: NaN, and half an emoji."""
    value = json.loads(text.lstrip("\ufeff"), parse_constant=lambda _: None)
    return json.loads(_LONE_SURROGATE.sub("\ufffd", json.dumps(value, ensure_ascii=False)))


def check_nesting(value: Any, place: Place) -> None:
    """Refuse a value that is to be kept, if it is nested too deeply to be written again."""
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


def rows_of(file: File, columns: Collection[str] = ()) -> Iterator[tuple[Place, Row]]:
    """Yield the rows of a file, whether it is JSON, CSV, a sheet, Parquet or Arrow.

    `columns` are names that the format is known to use. In CSV and sheets they show which row is
    the header, and are recognised in any case and spacing.
    """
    if file.table is not None:
        return file.table()
    if is_arrow(file):
        from seqcrowd.corpora.importing.arrow import arrow_rows

        return arrow_rows(file)
    return json_rows(file) if is_json(file) else delimited_rows(file, columns)


def is_arrow(file: File) -> bool:
    """Say whether a file is in Parquet or Arrow."""
    return file.head.startswith(b"PAR1") or file.suffix in (".parquet", ".arrow")


def is_json(file: File) -> bool:
    """Say whether a file is meant to be JSON or JSONL."""
    return file.suffix in JSON_SUFFIXES or _JSON_OPENING.match(file.opening) is not None


def json_rows(file: File) -> Iterator[tuple[Place, Row]]:
    """Yield the objects of a file: one a line, in an array, or each over several lines."""
    opening = file.opening
    if opening.startswith("["):
        for item, value in enumerate(parse_json(file.text(), file.place), 1):
            yield _as_row(Place(file.name, None, item), value)
    elif _OPEN_FIRST_LINE.match(opening):
        yield from successive_objects(file.text(), file.name)
    else:
        for number, line in enumerate(file.lines(), file.first_line):
            if not line.isspace():
                place = Place(file.name, number)
                yield _as_row(place, parse_json(line, place))


def successive_objects(text: str, path: str) -> Iterator[tuple[Place, Row]]:
    """Yield objects that follow one another, whatever commas and brackets lie between them."""
    decoder = json.JSONDecoder()
    line, start, end = 1, 0, 0
    while following := _NEXT_VALUE.search(text, end):
        line += text.count("\n", start, following.start())
        start = following.start()
        try:
            end = decoder.raw_decode(text, start)[1]
        except (ValueError, RecursionError):
            end = len(text)  # `parse_json` will say what is wrong.
        place = Place(path, line)
        yield _as_row(place, parse_json(text[start:end], place))


def _as_row(place: Place, value: Any) -> tuple[Place, Row]:
    if type(value) is not dict:
        raise place.error("This is not a JSON object", "Check that this is the right file")
    return place, value


def parsed(rows: Iterable[tuple[Place, R]], parse: Callable[[R, Place], T]) -> Iterator[T]:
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


def others(row: Row, known: Container[str]) -> Row:
    """Return the fields of a row that are not among the `known`."""
    return {key: value for key, value in row.items() if key not in known}
