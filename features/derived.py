"""Blocks made from the rows themselves: ids, implicit-feedback sets and periods of time.

They use rated and unrated rows alike, and never a rating.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from features.rows import Block, Rows

DENSE_FROM = 8  # rows per id
MOST_PERIODS = 200
DAY = 86400.0


def is_dense(rows: Rows, role: str) -> bool:
    """Whether the average user, or item, has enough rows to be described by them."""
    return len(rows) >= DENSE_FROM * rows.ids(role)[1]


def one_hot(name: str, codes: np.ndarray, size: int) -> Block:
    return block_of(name, sparse.eye_array(size, dtype=np.float32, format="csr"), codes)


def block_of(name: str, matrix: sparse.csr_array, index: np.ndarray) -> Block:
    """A block whose columns are all of one kind and need no names."""
    return Block(name, name, matrix, index.astype(np.int32, copy=False), (), (), ())


def incidence(rows: Rows) -> sparse.csr_array:
    """Users by items: 1 where the pair has a row."""
    ones = np.ones(len(rows), np.float32)
    matrix = sparse.csr_array((ones, (rows.user, rows.item)), shape=(rows.n_users, rows.n_items))
    matrix.data[:] = 1
    return matrix


def unit_rows(matrix: sparse.csr_array) -> sparse.csr_array:
    """Each row scaled to length 1."""
    lengths = np.sqrt(matrix.multiply(matrix).sum(axis=1))
    scale = sparse.diags_array((1 / np.maximum(lengths, 1e-12)).astype(np.float32))
    return sparse.csr_array(scale @ matrix)


@dataclass(frozen=True)
class Periods:
    """Calendar periods of equal traffic, and each user's days. Other times get the last code."""

    edges: np.ndarray
    day: float
    visits: np.ndarray

    @classmethod
    def learn(cls, user: np.ndarray, time: np.ndarray) -> "Periods":
        known = time[~np.isnan(time)]
        count = int(np.clip(len(known) // 200, 2, MOST_PERIODS))
        edges = np.unique(np.quantile(known, np.linspace(0, 1, count + 1)[1:-1], method="lower"))
        day = day_length(known)
        return cls(edges, day, np.unique(_visit(user, time, day)))

    def blocks(self, user: np.ndarray, time: np.ndarray) -> list[Block]:
        period = np.where(np.isnan(time), len(self.edges) + 1, np.searchsorted(self.edges, time))
        visit = _visit(user, time, self.day)
        found = np.searchsorted(self.visits, visit)
        found[self.visits[np.minimum(found, len(self.visits) - 1)] != visit] = len(self.visits)
        return [
            one_hot("period", period, len(self.edges) + 2),
            one_hot("visit", found, len(self.visits) + 1),
        ]


def has_time(rows: Rows) -> bool:
    return rows.time is not None and bool(np.isfinite(rows.time).any())


def day_length(time: np.ndarray) -> float:
    """A day if the times look like seconds since 1970, else a thousandth of their span."""
    span = float(np.nanmax(time) - np.nanmin(time))
    return DAY if DAY <= span < 1e10 and np.nanmax(time) > 1e8 else span / 1000 or 1.0


def _visit(user: np.ndarray, time: np.ndarray, day: float) -> np.ndarray:
    days = np.nan_to_num(time // day, nan=-1).astype(np.int64)
    return (user.astype(np.int64) << 32) | (days & 0xFFFFFFFF)
