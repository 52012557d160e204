"""Wide tables: a row for each user and a column for each item, or the other way round."""

import csv
import io
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa

from ratecraft.features.tables import TEXT
from ratecraft.pipeline.errors import UserError
from ratecraft.pipeline.reading import limits
from ratecraft.pipeline.reading.names import ROLE_NAMES, likeliest
from ratecraft.pipeline.reading.numbers import is_missing, parse_numbers
from ratecraft.pipeline.reading.table import Table
from ratecraft.pipeline.settings.description import Matrix

FEWEST_COLUMNS = {True: 5, False: 8}  # with a header, and without
LARGEST = 100  # no rating in a table that is taken for a matrix unasked is larger
COLUMNS = ("user", "item", "rating")
HOLE = "\x1f"


def orientation(head: Table) -> Matrix | None:
    """What the rows and columns are, if all cells after the first column could be ratings."""
    if len(head.columns) < FEWEST_COLUMNS[head.has_header] or len(head) < 2:
        return None
    if likeliest(ROLE_NAMES["rating"][:2], head.columns):
        return None
    cells = _cells(head, head.columns[1:])[1]
    values = parse_numbers(cells[~is_missing(cells)], head.spec.decimal)[0]
    if not len(values) or not (np.abs(values) <= LARGEST).all():
        return None
    by_item = likeliest([*ROLE_NAMES["item"], ["title"]], head.columns[:1])
    return "item-user" if by_item else "user-item"


def melted(wide: Table, empty_cells: bool = False) -> Table:
    """A row for each rating or, with ``empty_cells``, for each cell without one."""
    wide.require_full_rows()
    codes, cells = _cells(wide, wide.columns)
    values = parse_numbers(cells, wide.spec.decimal)[0]
    empty = _empty(cells, values, np.bincount(codes[:, 1:].ravel(), minlength=len(cells)), wide)
    counts_ratings = (values[codes[:, 0]] == (~empty[codes[:, 1:]]).sum(axis=1)).all()
    named = not counts_ratings and _names_rows(wide, values[codes[:, 0]], values[codes[:99, 1:]])
    skipped = int(named or counts_ratings)
    chosen = empty[codes] == empty_cells
    chosen[:, :skipped] = False
    if empty_cells and chosen.sum() > limits.EMPTY_CELLS:
        raise UserError(
            f"{wide.name} has {chosen.sum():,} empty cells; the limit for predicting them all is "
            f"{limits.EMPTY_CELLS:,}. Give a test file of the pairs that you need."
        )
    row, column = np.nonzero(chosen)

    def numbered(count: int) -> pa.Array:
        return pa.array(np.arange(count) + (wide.spec.first_id != 0)).cast(pa.string())

    down = wide.column(wide.columns[0]) if named else numbered(len(wide))
    across = pa.array(wide.columns[skipped:]) if wide.has_header else numbered(len(wide.columns))
    ids = [down.take(row), across.take(column - skipped)]
    found = dict(zip(str(wide.spec.matrix).split("-"), ids, strict=True))
    if not empty_cells:
        found["rating"] = pa.array(cells).take(codes[row, column])
    marks = " or ".join(f"{cell!r}" if cell else "a blank" for cell in cells[empty][:3])
    remark = f"a {wide.spec.matrix} matrix" + (f", where {marks} is no rating" if marks else "")
    return replace(
        wide,
        cells={name: pa.chunked_array(found[name]) for name in COLUMNS if name in found},
        lines=wide.lines[row],
        surplus=np.zeros(len(row), np.int16),
        has_header=True,
        remarks=(*wide.remarks, remark),
        around=partial(_around, wide, cells, codes, chosen) if empty_cells else None,
    )


def _cells(table: Table, columns: list[str]) -> tuple[np.ndarray, pd.Series]:
    """Each cell's position among the distinct cells, and those cells."""
    chunks = [chunk for name in columns for chunk in table.column(name).chunks]
    encoded = pa.chunked_array(chunks).dictionary_encode().combine_chunks()
    codes = encoded.indices.to_numpy().reshape(len(columns), -1).T
    return codes, pd.Series(encoded.dictionary, dtype=TEXT)


def _empty(cells: pd.Series, values: np.ndarray, counts: np.ndarray, wide: Table) -> np.ndarray:
    """The commonest of the marks for "not rated": a blank, ``NA`` and the like, 0, or 99."""
    if wide.spec.empty is not None:
        return (cells == wide.spec.empty).to_numpy()
    seen = values[(counts > 0) & np.isfinite(values)]
    marks = [(cells == mark).to_numpy() for mark in cells[is_missing(cells)]]
    if (seen >= 0).all():
        marks.append(values == 0)
    if (np.abs(seen[seen != 99]) <= 20).all():
        marks.append(values == 99)
    return max(marks, key=lambda mark: counts[mark].sum(), default=np.zeros(len(cells), bool))


def _names_rows(wide: Table, first: np.ndarray, others: np.ndarray) -> bool:
    """Whether the first column holds ids: it is named so, or holds words, or goes off the scale."""
    name, cells = wide.columns[0], wide.text(wide.columns[0])
    if likeliest([*ROLE_NAMES["user"], *ROLE_NAMES["item"], ["id", "unnamed0"]], [name]):
        return wide.has_header
    if (np.isnan(first) & ~is_missing(cells)).mean() > 0.5:
        return True
    return cells.is_unique and bool((first % 1 == 0).all()) and len(first) > len(np.unique(others))


def _around(wide: Table, cells: pd.Series, codes: np.ndarray, holes: np.ndarray) -> list[str]:
    """The matrix as it came, cut at its empty cells."""
    text, texts = io.StringIO(), np.append(cells.to_numpy(object), HOLE)
    writer = csv.writer(text, delimiter=wide.separator[0], lineterminator="\n")
    if wide.has_header:
        writer.writerow("" if name == "Unnamed: 0" else name for name in wide.columns)
    writer.writerows(texts[np.where(holes, len(cells), codes)])
    return text.getvalue().split(HOLE)
