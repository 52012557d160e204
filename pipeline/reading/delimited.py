"""Delimited text: where the table starts, what its columns are called, and which rows count."""

from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ratecraft.pipeline.errors import UserError
from ratecraft.pipeline.reading import header, splitting
from ratecraft.pipeline.reading.sources import File
from ratecraft.pipeline.reading.table import SPACES, Table, unique_names
from ratecraft.pipeline.settings.description import FileSpec

SUFFIXES = {".csv", ".tsv", ".tab", ".psv", ".txt", ".dat", ".data"}
SUFFIXES |= {".base", ".train", ".test", ".item", ".user"}
HEAD_ROWS = 40


def read(file: File, spec: FileSpec, preview: bool) -> Table:
    text, code_page = file.utf8(spec.encoding, preview)
    separator = spec.separator or splitting.find_separator(text)
    try:
        raw, lines = splitting.split(file.name, text, separator)
    except UserError:
        if preview:  # perhaps cut inside a quoted cell
            return read(file, spec, False)
        raise
    del text
    raw = pa.table([pc.utf8_trim(column, SPACES) for column in raw.columns], raw.column_names)
    keep = _filled(raw.columns)
    head = np.flatnonzero(keep)[:HEAD_ROWS]
    if not len(head):
        raise UserError(f"{file.name} is empty.")
    rows = [_row(raw, at) for at in head.tolist()]
    titles = header.title_rows(rows)
    has_header = header.is_header(rows[titles:]) if spec.header is None else spec.header
    names = _names(rows[titles:], has_header, spec)
    columns, beyond = raw.columns[: len(names)], raw.columns[len(names) :]

    start = head[titles] + has_header
    keep[:start] = False
    if beyond and (overlong := keep & _filled(beyond)).any():
        at = int(overlong.argmax())
        raise UserError(
            f"{file.name}, line {lines[at]}: the row has {len(_row(raw, at))} values, but the "
            f"table has {len(names)} columns. A value that holds the separator needs quotes."
        )
    if has_header:  # it may be repeated, where files were joined
        for at in np.flatnonzero(pc.equal(columns[0], names[0])).tolist():
            keep[at] &= _row(raw, at)[: len(names)] != names
    cells = {}
    for name, unique, column in zip(names, unique_names(names), columns, strict=True):
        kept = (column[start:] if keep[start:].all() else column.filter(keep)).fill_null("")
        if name or _filled([kept]).any():
            cells[unique] = kept
    short = np.array(columns[-1].is_null())[keep]
    return Table(file.name, cells, lines[keep], short, spec, has_header, separator, code_page)


def _row(cells: pa.Table, at: int) -> list[str]:
    return [cell for column in cells.columns if (cell := column[at].as_py()) is not None]


def _filled(columns: list[pa.ChunkedArray]) -> np.ndarray:
    """Which rows have anything in these columns."""
    filled = (pc.not_equal(column, "").fill_null(False) for column in columns)
    return np.array(reduce(pc.or_, filled), dtype=bool)


def _names(rows: list[list[str]], has_header: bool, spec: FileSpec) -> list[str]:
    if has_header:
        return rows[0][: header.extent(rows[0])]
    width = max(map(header.extent, rows))
    usual = int(np.median([len(row) for row in rows]))
    if spec.columns and width <= len(spec.columns) <= usual:
        return spec.columns
    return [f"column_{position + 1}" for position in range(min(width, usual))]
