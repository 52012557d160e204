"""Blocks made from the rows themselves: ids, implicit-feedback sets and periods of time.

They use rated and unrated rows alike, and never a rating.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ratecraft.features.rows import Block, Rows, distinct

DENSE, DENSE_AMONG_GROUPS = 2, 8  # rows per id
LARGE_GROUP = 100  # rows
MOST_PERIODS = 200
ROWS_PER_VISIT = 4
DAY = 86400.0


def is_dense(rows: Rows, role: str) -> bool:
    """Whether the average user, or item, has enough rows for their set to say something.

    Where rows have large groups, a short set says little that the groups do not.
    """
    grouped = 1 < rows.n_groups <= len(rows) / LARGE_GROUP
    return len(rows) >= (DENSE_AMONG_GROUPS if grouped else DENSE) * rows.ids(role)[1]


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


def balancing(present: sparse.csr_array) -> tuple[sparse.dia_array, sparse.dia_array]:
    """What correspondence analysis multiplies the rows by, and the columns.

    The mean degree is added to each, or small islands would take an axis apiece.
    """
    by_row, by_column = (
        sparse.diags_array((degrees + degrees.mean() + 1e-9) ** np.float32(-0.5))
        for degrees in (present.sum(axis=1), present.sum(axis=0))
    )
    return by_row, by_column


@dataclass(frozen=True)
class Periods:
    """Calendar periods of equal traffic and, where users rate in bursts, each user's days."""

    edges: np.ndarray
    day: float
    visits: np.ndarray | None

    @classmethod
    def learn(cls, rows: Rows) -> "Periods | None":
        day = day_length(rows)
        if rows.time is None or np.isnan(day):
            return None
        known = rows.time[~np.isnan(rows.time)]
        count = int(np.clip(len(known) // 200, 2, MOST_PERIODS))
        edges = np.unique(np.quantile(known, np.linspace(0, 1, count + 1)[1:-1], method="lower"))
        visits = distinct(_visit(rows.user, rows.time, day))
        return cls(edges, day, visits if len(rows) >= ROWS_PER_VISIT * len(visits) else None)

    def blocks(self, rows: Rows) -> list[Block]:
        """A missing time, or a day without rows in the run, gets the block's last code."""
        assert rows.time is not None
        period = np.searchsorted(self.edges, rows.time) + np.isnan(rows.time)
        blocks = [one_hot("period", period, len(self.edges) + 2)]
        if self.visits is not None:
            visit = _visit(rows.user, rows.time, self.day)
            found = np.searchsorted(self.visits, visit)
            found[self.visits[np.minimum(found, len(self.visits) - 1)] != visit] = len(self.visits)
            blocks.append(one_hot("visit", found, len(self.visits) + 1))
        return blocks


def day_length(rows: Rows) -> float:
    """A day if times look like seconds since 1970, else a thousandth of their span, else NaN."""
    if rows.time is None or np.isnan(rows.time).all():
        return np.nan
    latest = float(np.nanmax(rows.time))
    span = latest - float(np.nanmin(rows.time))
    return DAY if 1e8 < latest < 1e10 and span >= DAY else span / 1000 or np.nan


def _visit(user: np.ndarray, time: np.ndarray, day: float) -> np.ndarray:
    days = np.nan_to_num(time // day, nan=-1).astype(np.int64)
    return (user.astype(np.int64) << 32) | (days & 0xFFFFFFFF)
