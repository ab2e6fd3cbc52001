"""Read CSV, TSV, JSONL and Parquet tables as people save them."""

import csv
import io
import json
import re
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

from seqcrowd.corpora.decoding import decode
from seqcrowd.corpora.tables import unescape_formula
from seqcrowd.errors import InputError, warn
from seqcrowd.storage.atomic import PathLike

Row = tuple[int, list[Any]]
"""A line number, and the cells that start on that line."""

_DELIMITERS = ",;\t|"
_SAMPLE_ROWS = 50
_STATED_DELIMITER = re.compile(r'"?sep=(.)"?\r?\n')
_NOT_TABLES = {
    b"PK\x03\x04": "a workbook or a zip file",
    b"\xd0\xcf\x11\xe0": "an old Excel workbook",
    b"\x1f\x8b": "compressed",
}


@dataclass(frozen=True, eq=False)
class Table:
    """Named columns, in which None is an empty cell, and the line on which each row starts.

    A delimited file's cells are text, and its `delimiter` is given. Other formats keep their types.
    """

    path: str
    names: list[str]
    columns: list[Sequence[Any]]
    lines: Sequence[int]
    delimiter: str | None = None

    def without_last_row(self) -> "Table":
        """Return the table less its last row."""
        return replace(
            self, columns=[column[:-1] for column in self.columns], lines=self.lines[:-1]
        )

    def error(self, cause: str, remedy: str, row: int | None = None) -> InputError:
        """Return an error that points at the file, or at one of its rows."""
        line = None if row is None else self.lines[row]
        return InputError(cause, remedy, path=self.path, line=line)


def read_table(
    path: PathLike,
    *,
    encoding: str | None = None,
    is_header: Callable[[list[str]], bool] | None = None,
    has_header: bool = True,
) -> Table:
    """Read a table; its content shows the format, and ``-`` is standard input.

    Parameters
    ----------
    encoding : str, optional
    is_header : callable, optional
        Recognises the header of a delimited file, which may stand below a title.
    has_header : bool
        If not, the columns of a delimited file are named by their position, from 1.
    """
    name = str(path)
    data = sys.stdin.buffer.read() if name == "-" else Path(path).read_bytes()
    if data.startswith(b"PAR1"):
        return _read_parquet(data, name)
    for mark, what in _NOT_TABLES.items():
        if data.startswith(mark):
            raise InputError(f"This file is {what}", "Save the table as CSV", path=name)
    text = decode(data, name, encoding)
    if "\0" in text:
        raise InputError("This is not a text file", "If it is UTF-16, use --encoding", path=name)
    if name.lower().endswith((".json", ".jsonl")) or re.match(r"\s*(\[\s*)?\{", text):
        return _read_json(text, name)
    delimiter = _delimiter(text, name)
    rows = list(_rows(text, delimiter, name))
    if not rows:
        raise InputError("This file is empty", "Check the path", path=name)
    if not has_header:
        rows.insert(0, (0, [str(i + 1) for i in range(max(len(cells) for _, cells in rows))]))
    return _tabulate(rows[_find_header(rows, is_header, name) :], name, delimiter)


def _rows(text: str, delimiter: str, path: str) -> Iterator[Row]:
    """Yield the rows that hold anything."""
    csv.field_size_limit(2**31 - 1)
    lines = io.StringIO(text, newline="")
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    if _STATED_DELIMITER.match(text):
        next(reader)
    line = reader.line_num + 1
    try:
        for row in reader:
            if any(cells := [cell.strip() or None for cell in row]):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        cause = f"The quotation marks do not pair up ({error})"
        raise InputError(cause, 'Close the quote; write " as ""', path=path, line=line) from None


def _delimiter(text: str, path: str) -> str:
    """Return the delimiter that splits the most rows, the header among them, alike."""
    if stated := _STATED_DELIMITER.match(text):
        return stated[1]

    def evenness(delimiter: str) -> tuple[int, int]:
        try:
            sample = islice(_rows(text[:1_000_000], delimiter, path), _SAMPLE_ROWS)
            widths = Counter(len(cells) for _, cells in sample)
        except InputError:
            lines = text.splitlines()[:_SAMPLE_ROWS]
            widths = Counter(line.count(delimiter) + 1 for line in lines[:1])
        return max(((n, width) for width, n in widths.items() if width > 1), default=(0, 0))

    return max(_DELIMITERS, key=evenness)


def _find_header(rows: list[Row], is_header: Callable[[list[str]], bool] | None, path: str) -> int:
    """Return the first row that is recognised, else the first with several cells."""
    top = [[cell for cell in cells if cell] for _, cells in rows[:_SAMPLE_ROWS]]
    recognised = (i for i, cells in enumerate(top) if is_header and is_header(cells))
    usual_width = Counter(len(cells) for _, cells in rows[:_SAMPLE_ROWS]).most_common(1)[0][0]
    wide = (i for i, cells in enumerate(top) if len(cells) >= min(usual_width, 2))
    header = next(recognised, next(wide, 0))
    if header:
        warn(f"{path}: skipped the lines above the header, which is on line {rows[header][0]}.")
    return header


def _tabulate(rows: list[Row], path: str, delimiter: str) -> Table:
    (_, header), body = rows[0], [row for row in rows[1:] if row[1] != rows[0][1]]
    if len(body) < len(rows) - 1:
        warn(f"{path}: skipped the lines that repeat the header.")
    width = len(header)
    for line, cells in body:
        if len(cells) != width:
            if any(cells[width:]):
                raise InputError(
                    f"This row has {len(cells)} cells, and the header has {width}",
                    f"Put a cell that holds {delimiter!r} in double quotes",
                    path=path,
                    line=line,
                )
            cells[:] = (cells + [None] * width)[:width]
    columns = zip(header, *(cells for _, cells in body), strict=True)
    kept = [
        [unescape_formula(cell) if cell and cell[0] == "'" else cell for cell in column]
        for column in columns
        if any(column)
    ]
    names = [column[0] or "" for column in kept]
    return Table(path, names, [column[1:] for column in kept], [n for n, _ in body], delimiter)


def _read_json(text: str, path: str) -> Table:
    """Read objects that follow one another, or stand in an array."""
    decoder, skip = json.JSONDecoder(), re.compile(r"[\s,\[\]]*")
    records, lines, line, start, end = [], [], 1, 0, 0
    while (position := end + len(skip.match(text, end)[0])) < len(text):  # type: ignore[index]
        line, start = line + text.count("\n", start, position), position
        try:
            record, end = decoder.raw_decode(text, position)
        except (ValueError, RecursionError) as error:
            cause = f"This is not valid JSON ({getattr(error, 'msg', error)})"
            raise InputError(cause, "Write one object a line", path=path, line=line) from None
        if not isinstance(record, dict):
            raise InputError("This is not an object", "Write one a line", path=path, line=line)
        records.append(record)
        lines.append(line)
    names = list(dict.fromkeys(name for record in records for name in record))
    columns = [_emptied([record.get(name) for record in records]) for name in names]
    return Table(path, names, columns, lines)


def _read_parquet(data: bytes, path: str) -> Table:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        table = pq.ParquetFile(pa.BufferReader(data)).read(use_threads=False)
    except (pa.ArrowException, OSError) as error:
        cause = f"This Parquet file is damaged ({error})"
        raise InputError(cause, "Export it again", path=path) from None
    names = ["" if name.startswith("__index_level_") else name for name in table.column_names]
    columns = [_emptied(column.to_pylist()) for column in table.columns]
    return Table(path, names, columns, range(1, len(table) + 1))


def _emptied(cells: list[Any]) -> Sequence[Any]:
    """Replace NaN and empty text by None."""
    return [None if cell == "" or cell != cell else cell for cell in cells]
