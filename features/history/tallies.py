"""How often each rating level was given in the ratings that are akin to a row."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from ratecraft.features.rows import Rows, distinct

NEIGHBOURS = 8  # of the user's ratings, on either side in time
TIMED = {"moment", "period"}
SIDES: tuple[Literal["left", "right"], ...] = "left", "right"


class Tally(NamedTuple):
    """Row ``n`` has the counts ``table[:, column[n]]``, one for each level."""

    table: np.ndarray
    column: np.ndarray


def nearest_level(levels: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Each value's position among the sorted ``levels``; the lower one where two are as near."""
    return np.searchsorted((levels[1:] + levels[:-1]) / 2, values)


def kinds_for(train: Rows) -> tuple[str, ...]:
    """The kinds of kinship that these rows have."""
    found = {"user": True, "item": True, "group": train.n_groups > 1}
    found["pair"] = len(distinct(train.pair)) < len(train)
    found["moment"] = found["period"] = train.time is not None
    return tuple(kind for kind in found if found[kind])


@dataclass(frozen=True)
class Rated:
    """Rows without side data, and the position of each one's rating among ``n_levels``."""

    rows: Rows
    level: np.ndarray
    n_levels: int


class Tallies:
    """Counts of known ratings: the user's, the item's, and the user's of the same group or item, at
    the same moment, or in the same period.
    """

    def __init__(self, known: Rated, kinds: tuple[str, ...]) -> None:
        self.kinds, self.n_levels = kinds, known.n_levels
        self.usual = (np.bincount(known.level, minlength=known.n_levels) + 0.5).astype(np.float32)
        self.usual /= self.usual.sum()
        self._times = np.sort([] if known.rows.time is None else known.rows.time)
        self._tables: dict[str, tuple[pd.Index, sparse.csr_array]] = {}
        if "period" in kinds:
            keys = self._keys("period", known.rows)
            order = np.argsort(keys, kind="stable")
            self._timeline = keys[order], known.level[order]
        for kind in set(kinds) - TIMED:
            codes, keys = pd.factorize(self._keys(kind, known.rows))
            cells = np.ones(len(codes), np.float32), (codes, known.level)
            shape = len(keys) + 1, known.n_levels  # the last line is for unknown keys
            self._tables[kind] = pd.Index(keys), sparse.csr_array(cells, shape)

    def of(self, rows: Rows) -> list[Tally]:
        found = []
        for kind in self.kinds:
            column, keys = pd.factorize(self._keys(kind, rows))
            if kind in TIMED:
                table = self._in_time(kind, keys)
            else:
                known, counts = self._tables[kind]
                table = counts[known.get_indexer(pd.Index(keys))].toarray()
            found.append(Tally(np.ascontiguousarray(table.T), column))
        return found

    def _keys(self, kind: str, rows: Rows) -> np.ndarray:
        if kind in ("user", "item"):
            return rows.ids(kind)[0]
        if kind in ("group", "pair"):
            within = rows.group if kind == "group" else rows.item
        else:  # in the order of time, with a key for each known time and each gap between two
            time = np.full(len(rows), np.nan) if rows.time is None else rows.time
            times, column = np.unique(time, return_inverse=True)  # in order, so quickly found
            within = np.add(*(self._times.searchsorted(times, s) for s in SIDES))[column]
        return rows.user.astype(np.int64) << 32 | within

    def _in_time(self, kind: str, keys: np.ndarray) -> np.ndarray:
        timeline, level = self._timeline
        first, last = (timeline.searchsorted(keys, side) for side in SIDES)
        if kind == "period":
            middle = (first + last) // 2
            own = [timeline.searchsorted((keys >> 32) + step << 32) for step in (0, 1)]
            first, last = (np.clip(middle + step, *own) for step in (-NEIGHBOURS, NEIGHBOURS))
        key = np.repeat(np.arange(len(keys)), last - first)
        places = np.arange(len(key)) + (last - np.cumsum(last - first))[key]
        counts = np.bincount(
            key * self.n_levels + level[places], minlength=len(keys) * self.n_levels
        )
        return counts.reshape(len(keys), self.n_levels).astype(np.float32)
