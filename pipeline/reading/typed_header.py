"""Headers that say more than the names: RecBole's ``name:type``, and lines of types or units."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ratecraft.pipeline.reading.header import is_number
from ratecraft.pipeline.reading.names import TITLE_NAMES, is_blank, likeliest
from ratecraft.pipeline.reading.table import Table, unique_names
from ratecraft.pipeline.settings.description import ColumnType

RECBOLE: dict[str, ColumnType] = {
    "token": "category",
    "token_seq": "list",
    "float": "number",
    "float_seq": "ignored",
}
TYPES = (
    "c d s t continuous discrete string str text time datetime date int integer float double "
    "number numeric category class meta ignore weight row=1 col=1"
)
MOST_LINES = 3


def without_types(table: Table) -> Table:
    if not table.has_header:
        return table
    if all(name.partition(":")[2] in RECBOLE for name in table.columns):
        return _recbole(table)
    extra = np.zeros(len(table), bool)
    extra[: _extra_lines(table)] = True
    return table.without(extra, "lines that describe the columns")


def _recbole(table: Table) -> Table:
    names, kinds = zip(*(name.split(":") for name in table.columns), strict=True)
    table = table.renamed(unique_names(list(names)))
    titles = likeliest(TITLE_NAMES, table.columns)
    declared = {
        name: RECBOLE[kind]
        for name, kind in zip(table.columns, kinds, strict=True)
        if name not in titles and not (kind == "token" and table.head(name).is_unique)
    }
    lists: dict[str, pd.Series] = {
        name: table.text(name).str.replace(" +", "|", regex=True)
        for name, kind in declared.items()
        if kind == "list"
    }
    return replace(table.with_columns(lists), declared=declared)


def _extra_lines(table: Table) -> int:
    """They hold only the names of types, or words above two or more columns of numbers."""
    columns = [cells[:20].to_pylist() for cells in list(table.cells.values())[:50]]
    numeric = [
        cells for cells in columns if cells[MOST_LINES:] and all(map(is_number, cells[MOST_LINES:]))
    ]
    for at, row in enumerate(list(zip(*columns, strict=True))[:MOST_LINES]):
        typed = len(row) > 1 and set(map(str.lower, row)) <= {"", *TYPES.split()} and bool(numeric)
        worded = sum(not is_blank(cells[at]) for cells in numeric) > 1
        if any(map(is_number, row)) or not (typed or worded):
            return at
    return MOST_LINES if numeric else 0
