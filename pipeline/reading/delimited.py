"""Delimited text: where the table starts, what its columns are called, and which rows count."""

import re
from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ratecraft.pipeline.errors import UserError
from ratecraft.pipeline.reading import header, limits, splitting
from ratecraft.pipeline.reading.sources import File
from ratecraft.pipeline.reading.table import SPACES, Table, unique_names
from ratecraft.pipeline.settings.description import FileSpec

HEAD_ROWS = 40
MATRIX_MARKET = re.compile(rb"%%MatrixMarket.*\n(?:%.*\n)*.*")  # comments, then a line of sizes
ARFF = re.compile(rb"(?i)(?:%.*\n|\n)*+@relation.*\n(?:(?!@data)[@%].*\n|[ \t]*\n)*+@data.*")
FENCE = re.compile(rb"\A\s*?```\w*$|^```\s*\Z", re.MULTILINE)  # as pasted from Markdown


def read(file: File, spec: FileSpec, preview: bool) -> Table:
    text, code_page = file.utf8(spec.encoding, preview)
    limits.check_lines(file.name, text)
    if banner := MATRIX_MARKET.match(text):
        text = b"\n" * banner[0].count(b"\n") + text[banner.end() :]
    if banner := ARFF.match(text):
        named = re.findall(rb"(?im)^@attribute\s+('[^']*'|\S+)", banner[0])
        first = b",".join(named).replace(b"'", b"")
        text = b"\n" * banner[0].count(b"\n") + first + text[banner.end() :]
    if b"```" in text:
        text = FENCE.sub(b"", text)
    separator = spec.separator or splitting.find_separator(text)
    raw, lines, strays = splitting.split(file.name, text, separator)
    del text
    raw = pa.table(list(map(_trimmed, raw.columns)), raw.column_names)
    keep = _filled(raw.columns)
    head = np.flatnonzero(keep)[:HEAD_ROWS]
    if not len(head):
        raise UserError(f"{file.name} is empty.")
    rows = _rows(raw, head)
    titles = header.title_rows(rows)
    has_header = header.is_header(rows[titles:]) if spec.header is None else spec.header
    names = _names(rows[titles:], has_header, spec)
    columns, beyond = raw.columns[: len(names)], raw.columns[len(names) :]

    start = head[titles] + has_header
    keep[:start] = False
    surplus = -np.sum(
        [np.array(each.is_null()) for each in columns if each.null_count], 0, np.int16
    )
    surplus = np.broadcast_to(surplus, len(keep)).copy()
    if not has_header and surplus[start] < 0 and rows[titles][-1] == str(keep.sum() - 1):
        keep[start] = False  # it only says how many rows follow
    if beyond and (long := keep & _filled(beyond)).any():
        surplus[long] = [len(row) - len(names) for row in _rows(raw, np.flatnonzero(long))]
        rest = pc.binary_join_element_wise(
            columns[-1].fill_null(""), *beyond, separator, null_handling="skip"
        )
        columns[-1] = pc.if_else(long, rest, columns[-1])
    if has_header:  # it may be repeated, where files were joined
        again = np.flatnonzero(pc.equal(columns[0], names[0]))
        keep[again] &= np.array([row[: len(names)] != names for row in _rows(raw, again)], bool)
    cells = {}
    for name, unique, column in zip(names, unique_names(names), columns, strict=True):
        kept = (column[start:] if keep[start:].all() else column.filter(keep)).fill_null("")
        if name or _filled([kept]).any():
            cells[unique] = kept
    faults = tuple(f"{file.name}, line {line}: a quote is not closed properly" for line in strays)
    form = has_header, separator, code_page
    return Table(file.name, cells, lines[keep], surplus[keep], spec, *form, faults=faults)


def _trimmed(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """As signed numbers, the bytes of all spaces are 32 or less. Most columns have none."""
    texts = (np.frombuffer(chunk.buffers()[2] or b"", np.int8) for chunk in column.chunks)
    spaced = any(text.min(initial=127) <= 32 for text in texts)
    return pc.utf8_trim(column, SPACES) if spaced else column


def _rows(cells: pa.Table, at: np.ndarray) -> list[list[str]]:
    columns = [each.to_pylist() for each in cells[: at.max(initial=0) + 1].take(at).columns]
    return [[cell for cell in row if cell is not None] for row in zip(*columns, strict=True)]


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
    count = usual if usual > HEAD_ROWS or usual > width + 1 else min(width, usual)  # sparse rows
    return [f"column_{position + 1}" for position in range(count)]
