"""Excel workbooks. Each sheet is read as a CSV file, so that every reader of tables takes it."""

import csv
import io
import re
import warnings
from collections.abc import Callable, Mapping
from datetime import date, time
from functools import partial
from typing import Any, BinaryIO

from seqcrowd.corpora.importing.files import File
from seqcrowd.errors import InputError

_MAX_CELL = 32_767  # Excel's limits, in characters and in rows.
_MAX_ROWS = 1_048_576
# What XML cannot hold or would change, and text that looks like the escape for it, _xHHHH_.
_NEEDS_ESCAPE = re.compile("[\0-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")


def sheets_of(file: File, spend: Callable[[int], None]) -> list[File]:
    """Return a file for each sheet that is visible and not empty.

    A lone sheet goes by the workbook's name. Of several, each is like a file in a folder of that
    name. `spend` is told the size of each row, and may refuse it.
    """
    try:
        # The library warns of styles and extensions that it would not write back.
        with file.open() as stream, warnings.catch_warnings(action="ignore"):
            sheets = _read_sheets(stream, spend)
    except InputError:
        raise
    except Exception as error:  # The library has no error class for a damaged file.
        raise file.place.error(
            f"This workbook is damaged or cannot be read ({error})", "Save it again, or as CSV"
        ) from None
    if len(sheets) < 2:
        opener = partial(io.BytesIO, b"".join(sheets.values()))
        return [
            File(file.name, file.path, opener, "utf-8", file.named, file.is_on_disk, is_sheet=True)
        ]
    folder = file.path.with_suffix("")
    return [
        File(
            f"{file.name}, sheet {title!r}",
            folder / f"{title}.xlsx",
            partial(io.BytesIO, data),
            "utf-8",
            named=False,
            is_sheet=True,
        )
        for title, data in sheets.items()
    ]


def _read_sheets(stream: Any, spend: Callable[[int], None]) -> dict[str, bytes]:
    """Return each sheet as CSV, with the values that its formulas had when it was saved."""
    from openpyxl import load_workbook
    from openpyxl.utils.escape import unescape

    sheets = {}
    for sheet in load_workbook(stream, read_only=True, data_only=True).worksheets:
        if sheet.sheet_state != "visible":
            continue
        sheet.reset_dimensions()  # Some programs state them wrongly.
        text = io.StringIO()
        writer = csv.writer(text)
        for row in sheet.iter_rows(values_only=True):
            spend(writer.writerow([unescape(_as_text(value)) for value in row]))
        if text.getvalue().strip('", \r\n'):
            sheets[sheet.title] = text.getvalue().encode(errors="replace")
    return sheets


def _as_text(value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, float):
        return f"{value:.15g}"  # As many digits as a spreadsheet shows.
    if isinstance(value, date | time):
        return value.isoformat().removesuffix("T00:00:00")
    return str(value)


def write_sheets(sheets: Mapping[str, Mapping[str, list[Any]]], file: BinaryIO) -> None:
    """Write tables, by title, as one workbook. Whatever is not a number is stored as text."""
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    # All is checked first, since a workbook that is left half written complains when collected.
    tables = {title: _stored_rows(columns) for title, columns in sheets.items()}
    workbook = Workbook(write_only=True)
    for title, rows in tables.items():
        sheet = workbook.create_sheet(title)
        sheet.freeze_panes = "A2"
        for row in rows:
            cells = [WriteOnlyCell(sheet, value) for value in row]
            for cell, value in zip(cells, row, strict=True):
                if isinstance(value, str):
                    cell.data_type = "s"
                    cell.number_format = "@"  # So that it stays text when it is edited.
            sheet.append(cells)
    workbook.save(file)


def _stored_rows(columns: Mapping[str, list[Any]]) -> list[list[Any]]:
    rows = [list(columns), *zip(*columns.values(), strict=True)]
    if len(rows) > _MAX_ROWS:
        raise InputError(
            f"A sheet holds {_MAX_ROWS:,} rows, and this table has {len(rows):,}",
            "Write CSV or Parquet",
        )
    return [[_stored(value) for value in row] for row in rows]


def _stored(value: Any) -> Any:
    """Return a number that a spreadsheet can hold exactly as it is, and anything else as text."""
    if value is None or isinstance(value, float):
        return value
    if isinstance(value, int) and abs(value) < 10**15:
        return value
    text = _NEEDS_ESCAPE.sub(lambda match: f"_x{ord(match[0]):04X}_", str(value))
    if len(text) > _MAX_CELL:
        raise InputError(
            f"A cell of a workbook holds {_MAX_CELL:,} characters, and the text that begins "
            f"{text[:30]!r} has {len(text):,}",
            "Write CSV or Parquet",
        )
    return text
