"""The beginning of a file, by which readers recognise their format."""

from collections.abc import Callable
from itertools import islice

from seqcrowd.corpora.importing.context import Context
from seqcrowd.corpora.importing.files import File
from seqcrowd.corpora.importing.rows import Row, is_arrow, is_json, rows_of
from seqcrowd.corpora.tables.delimited import first_rows
from seqcrowd.errors import InputError

_HEADERS = 8  # A table's header may be any of this many lines, below a title.


class Sample:
    """The first `size` rows or lines of a file.

    Attributes
    ----------
    head : bytes
        The first bytes.
    is_structured : bool
        Whether the file is JSON, Parquet, Arrow or a table in memory, rather than lines of text.
    rows : list of dict
        The first rows of a structured file. For text, each of the first lines taken as a
        table's header: its cells are the keys, also in snake case, and the values are None.
    lines : list of str
        The first lines of text that are not blank; none if the file is structured or binary.
    error : InputError or None
        Why not all of the first rows could be read.
    """

    def __init__(self, file: File, context: Context, size: int) -> None:
        self.file = file
        self.context = context
        self.head = file.head
        self.is_structured = file.table is not None or is_arrow(file) or is_json(file)
        self.rows: list[Row] = []
        self.lines: list[str] = []
        self.error: InputError | None = None
        if self.is_structured:
            try:
                for _, row in islice(rows_of(file), size):
                    self.rows.append(row)
            except InputError as error:
                self.error = error
        elif "\0" not in (opening := file.opening):
            self.lines = [line for line in opening.splitlines()[:size] if line.strip()]
            self.rows = [_header(cells) for cells in first_rows(file)[:_HEADERS] if len(cells) > 1]

    def any_row(self, test: Callable[[Row], object]) -> bool:
        """Say whether any of the rows passes a test."""
        return any(map(test, self.rows))


def _header(cells: list[str]) -> Row:
    return dict.fromkeys([*cells, *(cell.lower().replace(" ", "_") for cell in cells)])


def first_item(row: Row, key: str) -> object:
    """Return the first item of the list under `key`, or None."""
    value = row.get(key)
    return value[0] if isinstance(value, list) and value else None


def items_have(row: Row, key: str, field: str) -> bool:
    """Say whether `key` holds a list of objects, of which the first has `field`."""
    first = first_item(row, key)
    return isinstance(first, dict) and field in first
