"""Workbooks made by the library alone, as a stand-in for those that people save."""

import io

from openpyxl import Workbook


def workbook(**sheets):
    """Return the bytes of a workbook with these rows on each sheet."""
    book = Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append([None if cell == "" else cell for cell in row])
    book.save(data := io.BytesIO())
    return data.getvalue()
