"""Turning one typed column into model inputs. No rating is involved."""

from dataclasses import dataclass
from itertools import chain

import numpy as np
import pandas as pd
from scipy import sparse

from ratecraft.features.tables import TEXT, is_text

MOST_LEVELS = 1000
OUTLIER_FENCE = 30  # in widths of the middle 80% of the values
WIDEST_SCORE = 4.0  # in standard deviations
YEAR = r"[(\[]((?:18|19|20)\d\d)[^()]{0,7}[)\]]"  # as in "Heat (1995)" and "Lost (2004-2010)"


@dataclass(frozen=True)
class Encoding:
    """The choices in encoding tables. A number that is not standardised is put within [0, 1]."""

    fewest_rows_per_level: int = 2
    standardises: bool = True
    marks_missing: bool = True  # a missing number, and an id that a side table lacks
    ordered_as_numbers: bool = True  # besides one indicator per level
    reads_rating_columns: bool = True  # the rating files' columns that have no role
    has_traits: bool = True


DEFAULT = Encoding()


@dataclass(frozen=True)
class ColumnCode:
    """How one column is encoded: a scaled number and/or one indicator per level.

    A number outside ``valid`` counts as missing. A missing number contributes nothing, and sets
    an indicator of its own if ``marks_missing``.
    """

    source: str
    kind: str
    levels: tuple[str, ...] = ()
    centre: float = 0.0
    spread: float = 1.0
    valid: tuple[float, float] = (0.0, 1.0)
    marks_missing: bool = False

    def outputs(self) -> list[tuple[str, str]]:
        """The name and the kind of each encoded column."""
        if self.levels:
            return [(f"{self.source}: {level}", self.kind) for level in self.levels]
        missing = [(f"{self.source} (missing)", "missing")] * self.marks_missing
        return [(self.source, self.kind), *missing]

    def encode(self, column: pd.Series) -> sparse.csc_array:
        if self.levels:
            rows, cells = cells_of(column)
            level = {name.casefold(): at for at, name in enumerate(self.levels)}  # in any case,
            level |= {name: at for at, name in enumerate(self.levels)}  # but as typed if it can be
            names = map(str, cells.categories)
            places = [level.get(name, level.get(name.casefold(), -1)) for name in names]
            found = np.array([*places, -1])[cells.codes]
            rows, found = rows[found >= 0], found[found >= 0]
            ones = np.ones(len(rows), np.float32)
            return sparse.csc_array((ones, (rows, found)), shape=(len(column), len(self.levels)))
        values = _numbers(column)
        known = (values >= self.valid[0]) & (values <= self.valid[1])
        scaled = np.clip((values - self.centre) / self.spread, -WIDEST_SCORE, WIDEST_SCORE)
        parts = [np.where(known, scaled, 0), *[~known] * self.marks_missing]
        cells = np.array(parts, np.float32)
        at = np.flatnonzero(cells != 0)  # ten times as quick as SciPy's own search
        starts = at.searchsorted(len(values) * np.arange(len(parts) + 1)).astype(np.int32)
        entries = cells.ravel()[at], (at % len(values)).astype(np.int32), starts
        return sparse.csc_array(entries, cells.shape[::-1])


def learn(name: str, column: pd.Series, encoding: Encoding) -> list[ColumnCode]:
    """The codes for a column; none if it tells the rows nothing."""
    if column.dtype == object:
        return _learn_levels(name, column, "flag", encoding)
    if is_text(column):  # its words are a trait
        years = _numbers(column)
        return (
            _learn_number(name, years, encoding)
            if np.isfinite(years).sum() > len(years) / 4
            else []
        )
    if not isinstance(column.dtype, pd.CategoricalDtype):
        return _learn_number(name, _numbers(column), encoding)
    codes = _learn_levels(name, column, "level", encoding)
    if column.dtype.ordered and encoding.ordered_as_numbers:
        codes += _learn_number(name, _numbers(column), encoding)
    return codes


def cells_of(column: pd.Series) -> tuple[np.ndarray, pd.Categorical]:
    """Each value of a category or list column, with the row that it stands in."""
    if column.dtype != object:
        return np.arange(len(column)), pd.Categorical(column)
    lists = [sorted(set(cell)) for cell in column]
    rows = np.repeat(np.arange(len(lists)), list(map(len, lists)))
    return rows, pd.Categorical(pd.array(list(chain.from_iterable(lists)), dtype=TEXT))


def _numbers(column: pd.Series) -> np.ndarray:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return np.where(column.cat.codes < 0, np.nan, column.cat.codes)
    if is_text(column):
        column = column.str.extract(YEAR, expand=False).astype(float)
    if pd.api.types.is_datetime64_any_dtype(column):
        column = (column - pd.Timestamp(0, tz=column.dt.tz)).dt.total_seconds()
    return column.to_numpy(np.float64, na_value=np.nan)


def _learn_levels(name: str, column: pd.Series, kind: str, encoding: Encoding) -> list[ColumnCode]:
    counts = cells_of(column)[1].value_counts().sort_values(ascending=False, kind="stable")
    counts = counts[counts >= encoding.fewest_rows_per_level]
    levels = tuple(map(str, counts.index[:MOST_LEVELS]))
    return [ColumnCode(name, kind, levels)] if levels else []


def _learn_number(name: str, values: np.ndarray, encoding: Encoding) -> list[ColumnCode]:
    known = values[np.isfinite(values)]
    if not len(known):
        return []
    low, high = np.quantile(known, [0.1, 0.9], method="nearest")
    if low == high:  # mostly one value: the others set the width
        others = np.abs(known[known != low] - low)
        width = float(np.quantile(others, 0.5, method="lower")) if len(others) else 0.0
    else:
        width = float(high - low)
    valid = (float(low - OUTLIER_FENCE * width), float(high + OUTLIER_FENCE * width))
    known = known[(known >= valid[0]) & (known <= valid[1])]
    smallest, largest = float(known.min()), float(known.max())
    if ((known == 0) | (known == 1)).all():
        return [ColumnCode(name, "flag")] if largest else []
    marks = encoding.marks_missing and len(known) < len(values)
    if encoding.standardises:
        centre, spread = float(known.mean()), float(known.std())
    elif smallest >= 0 and largest <= 1:
        centre, spread, valid = 0.0, 1.0, (0.0, 1.0)
    else:
        centre, spread = smallest, largest - smallest
    return [ColumnCode(name, "number", (), centre, spread or 1.0, valid, marks)]
