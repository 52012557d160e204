"""Adjacency lists: a line for each user, and then that user's items."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ratecraft.features.tables import TEXT
from ratecraft.pipeline.reading import limits
from ratecraft.pipeline.reading.names import FILE_WORDS, words
from ratecraft.pipeline.reading.sources import File
from ratecraft.pipeline.reading.table import Table
from ratecraft.pipeline.settings.description import FileSpec

LINES = 500  # that tell the layout
FEWEST_WIDTHS = 3  # two are explained by a last cell that is sometimes left off
REMARK = "adjacency lists: a user, then their items"
_ID = r"[A-Za-z_-]*[0-9][\w-]*"
_LINE = re.compile(rf"{_ID}(?:([ \t,]){_ID}(?:\1{_ID})*)?")


def recognises(file: File, spec: FileSpec, start: bytes) -> bool:
    """Lines of ids, of several lengths. No user has two lines, ."""
    if spec.adjacency is not None:
        return spec.adjacency
    if set(words(file.base)) & (FILE_WORDS["side"] | FILE_WORDS["links"]):
        return False
    lines = start.decode(errors="replace").split("\n")[:LINES]
    lines = [line.strip() for line in lines if line.strip()]
    if not all(map(_LINE.fullmatch, lines[:-1])):  # the last may be cut
        return False
    rows = [re.split(r"[ \t,]", line) for line in lines]
    repeats = sum(len(set(row[1:])) < len(row) - 1 for row in rows)
    short = len({cell for row in rows for cell in row[1:]}) <= 11  # as in a matrix of ratings
    varied = len(set(map(len, rows))) >= FEWEST_WIDTHS
    return varied and len({row[0] for row in rows}) == len(rows) and not (short and repeats)


def read(file: File, spec: FileSpec, preview: bool) -> Table:
    text, code_page = file.utf8(spec.encoding, preview)
    limits.check_lines(file.name, text)
    lines = pd.Series(text.decode().split("\n"), dtype=TEXT).str.replace(",", " ").str.strip()
    parts = pc.extract_regex(pa.array(lines, pa.large_string()), r"^(?P<user>\S*)\s*(?P<item>.*)$")
    cells = {role: pa.chunked_array(pc.struct_field(parts, role)) for role in ("user", "item")}
    numbers, whole = np.arange(1, len(lines) + 1), np.zeros(len(lines), np.int16)
    table = Table(file.name, cells, numbers, whole, spec, code_page=code_page)
    return replace(exploded(table, "item"), remarks=(REMARK,))


def as_pairs(table: Table) -> Table:
    """A row for each item, if the table is of users and their items separated by spaces."""
    last = table.columns[-1]
    return exploded(table, last) if len(table.columns) == 2 and has_lists(table, last) else table


def has_lists(table: Table, column: str) -> bool:
    """Whether its cells are ids separated by spaces, rather than names of several words."""
    cells = table.head(column)
    several = cells[cells.str.contains(" ")]
    return bool(len(several) and several.str.fullmatch(rf"{_ID}(?: +{_ID})+").mean() > 0.9)


def exploded(table: Table, column: str) -> Table:
    """A row for each of the column's words, in order."""
    lists = pc.ascii_split_whitespace(table.column(column).combine_chunks())
    found = pc.list_flatten(lists)
    real = pc.not_equal(found, "")
    rows = table.only(n for n in table.columns if n != column).take(
        pc.list_parent_indices(lists).filter(real).to_numpy()
    )
    cells = rows.cells | {column: pa.chunked_array(found.filter(real))}
    return replace(rows, cells={name: cells[name] for name in table.columns}, spec=table.spec)
