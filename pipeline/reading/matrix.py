"""Wide tables: a row for each user and a column for each item, or the other way round."""

import csv
import io
import re
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa

from ratecraft.features.tables import TEXT
from ratecraft.pipeline.errors import UserError
from ratecraft.pipeline.reading import limits
from ratecraft.pipeline.reading.names import ROLE_NAMES, TOTALS, likeliest
from ratecraft.pipeline.reading.numbers import is_missing, parse_numbers
from ratecraft.pipeline.reading.table import FEW, Table
from ratecraft.pipeline.settings.description import Matrix

FEWEST_COLUMNS = {True: 5, False: 8}  # with a header, and without
LARGEST = 100  # no rating in a table that is taken for a matrix unasked is larger
COLUMNS = ("user", "item", "rating")
LABELS = [*ROLE_NAMES["user"], *ROLE_NAMES["item"], ["id", "name", "title", "unnamed0"]]
HOLE = "\x1f"


def orientation(head: Table) -> Matrix | None:
    """What the rows and columns are, if nearly all columns could hold ratings."""
    fewest = FEWEST_COLUMNS[head.has_header]
    if (
        len(head.columns) < fewest
        or len(head) < 2
        or likeliest(ROLE_NAMES["rating"][:2], head.columns)
    ):
        return None
    codes, cells = _cells(head, head.columns)
    label, scored = _parts(head, codes, cells, LARGEST)
    others = (~scored).sum() - (label is not None)
    if (
        scored.sum() < fewest - 1
        or others > len(scored) / 4
        or is_missing(cells)[codes[:, scored]].all()
    ):
        return None
    if (label or others) and not (label and head.text(label).nunique() > (1 - FEW) * len(head)):
        return None
    by_item = label and likeliest([*ROLE_NAMES["item"], ["title"]], [label])
    return "item-user" if by_item else "user-item"


def melted(wide: Table, empty_cells: bool = False) -> Table:
    """A row for each rating or, with ``empty_cells``, for each cell without one."""
    wide.require_full_rows()
    codes, cells = _cells(wide, wide.columns)
    label, scored = _parts(wide, codes, cells, LARGEST if orientation(wide) else np.inf)
    values = parse_numbers(cells, wide.spec.decimal)[0]
    rest = codes[:, 1:][:, scored[1:]]
    empty = _empty(cells, values, np.bincount(rest.ravel(), minlength=len(cells)), wide)
    if not wide.has_header and (values[codes[:, 0]] == (~empty[codes[:, 1:]]).sum(axis=1)).all():
        label, scored[0] = None, False  # as in Jester, it counts the row's ratings
    queried = (cells == "?").to_numpy()  # beside blanks, these are what is asked for
    empty = queried if empty_cells and queried.any() else empty
    chosen = (empty[codes] == empty_cells) & scored
    if empty_cells and chosen.sum() > limits.EMPTY_CELLS:
        raise UserError(
            f"{wide.name} has {chosen.sum():,} empty cells; the limit for predicting them all is "
            f"{limits.EMPTY_CELLS:,}. Give a test file of the pairs that you need."
        )
    row, column = np.nonzero(chosen)

    def numbered(count: int) -> pa.Array:
        return pa.array(np.arange(count) + (wide.spec.first_id != 0)).cast(pa.string())

    down = wide.column(label) if label else numbered(len(wide))
    across = (
        pa.array(wide.columns)
        if wide.has_header
        else numbered(len(scored)).take(scored.cumsum() - scored)
    )
    ids = [down.take(row), across.take(column)]
    found = dict(zip(str(wide.spec.matrix).split("-"), ids, strict=True))
    if not empty_cells:
        found["rating"] = pa.array(cells).take(codes[row, column])
    marks = " or ".join(f"{cell!r}" if cell else "a blank" for cell in cells[empty][:3])
    remark = f"a {wide.spec.matrix} matrix" + (f", where {marks} is no rating" if marks else "")
    if skipped := [name for name in np.array(wide.columns)[~scored] if name != label]:
        remark += f"; columns without ratings: {', '.join(skipped[:6])}"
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


def _parts(
    wide: Table, codes: np.ndarray, cells: pd.Series, largest: float
) -> tuple[str | None, np.ndarray]:
    """The column that names the rows, if any does, and which columns hold ratings."""
    values = parse_numbers(cells, wide.spec.decimal)[0]
    fitting, filled = (np.abs(values) <= largest)[codes].sum(0), (~is_missing(cells))[codes].sum(0)
    scored = (2 * fitting > filled) | (filled == 0)
    scored &= [not re.fullmatch(TOTALS, name, re.IGNORECASE) for name in wide.columns]
    named = likeliest(LABELS, wide.columns) if wide.has_header else []
    first = values[codes[:, 0]]
    counts = (
        len(np.unique(first)) == len(first) > len(np.unique(codes[:99, 1:]))
        and not (first % 1).any()
    )
    label = named[0] if named else wide.columns[0] if counts or not scored[0] else None
    return label, scored & (np.array(wide.columns) != label)


def _around(wide: Table, cells: pd.Series, codes: np.ndarray, holes: np.ndarray) -> list[str]:
    """The matrix as it came, cut at its empty cells."""
    text, texts = io.StringIO(), np.append(cells.to_numpy(object), HOLE)
    writer = csv.writer(text, delimiter=wide.separator[0], lineterminator="\n")
    if wide.has_header:
        writer.writerow("" if name == "Unnamed: 0" else name for name in wide.columns)
    writer.writerows(texts[np.where(holes, len(cells), codes)])
    return text.getvalue().split(HOLE)
