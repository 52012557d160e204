"""Workbooks. Like an archive, one is opened into files: each sheet becomes a CSV text."""

import csv
import io
import re
import zipfile
from collections.abc import Callable
from datetime import date, time, timedelta
from functools import cache, partial

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum

from ratecraft.pipeline.errors import UserError
from ratecraft.pipeline.reading import limits

SUFFIXES = {".xlsx", ".xlsm", ".xls", ".ods"}
EXACT = 1e15  # a spreadsheet keeps 15 digits of a number


def sheets(name: str, content: bytes) -> dict[str, Callable[[], bytes]]:
    """For each sheet, a function that gives its text."""
    _check_size(name, content)
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
    except CalamineError as error:
        raise UserError(f"{name} cannot be read as a workbook: {error}.") from error
    tables = [each.name for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
    return {sheet: cache(partial(_text, name, book, sheet)) for sheet in tables}


def _text(name: str, book: CalamineWorkbook, sheet: str) -> bytes:
    try:
        cells = book.get_sheet_by_name(sheet, load_merged_cells=False)
    except CalamineError as error:
        raise UserError(f"{name} cannot be read as a workbook: {error}.") from error
    _check_cells(name, cells.height, cells.width)
    text = io.StringIO()
    text.write("\n" * (cells.start or (0,))[0])  # so that lines are the sheet's rows
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerows(map(_cell, row) for row in cells.to_python())
    return text.getvalue().encode()


def _cell(value: object) -> object:
    if isinstance(value, float) and value.is_integer():
        return int(value) if abs(value) < EXACT else f"{value:.5E}"
    return str(value) if isinstance(value, date | time | timedelta) else value


def _check_size(name: str, content: bytes) -> None:
    """A sheet is loaded as a full grid up to its furthest cell, so that is looked up first."""
    if not zipfile.is_zipfile(io.BytesIO(content)):
        return
    with zipfile.ZipFile(io.BytesIO(content)) as parts:
        most = min(limits.expanded(len(content)), limits.WORKBOOK_BYTES)
        if sum(part.file_size for part in parts.infolist()) > most:
            raise UserError(
                f"{name} expands to more than {most // 2**20:,} MB, the limit for a workbook of "
                "its size. Save its sheets as CSV."
            )
        for part in parts.namelist():
            if "worksheets/" in part:
                xml = parts.read(part)
                columns = set(re.findall(rb""" r=["']([A-Z]+)""", xml))
                rows = set(re.findall(rb""" r=["'][A-Z]*([0-9]{1,9})""", xml))
                width = max(map(_column_number, columns), default=0)
                _check_cells(name, max(map(int, rows), default=0), width)


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(letters[::-1][:4]))


def _check_cells(name: str, rows: int, columns: int) -> None:
    if rows * columns > limits.SHEET_CELLS:
        raise UserError(
            f"{name} has a sheet of {rows:,} rows and {columns:,} columns; the limit is "
            f"{limits.SHEET_CELLS:,} cells. Save it as CSV."
        )
