"""Each user's rated rows, side by side in memory, and finding the ones that a row is judged by."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ratecraft.features.rows import Rows

BATCH = 30_000


def distinct_ratings(rows: Rows, target: np.ndarray) -> tuple[Rows, np.ndarray]:
    """The rated rows in order of user and time, a repeated pair once with its mean rating.

    Leaving one row out then never leaves its twin in.
    """
    rated = np.flatnonzero(~np.isnan(target))
    pair = rows.pair[rated]
    order = np.argsort(pair)
    rated, starts = rated[order], np.flatnonzero(np.diff(pair[order], prepend=-1))
    del pair, order
    first = np.minimum.reduceat(rated, starts)
    means = np.add.reduceat(target[rated], starts) / np.diff(starts, append=len(rated))
    del rated, starts
    # Complex numbers sort by both parts. As users are in order already, that beats np.lexsort.
    keys = rows.user[first].astype(complex)
    keys.imag = position(rows)[first]
    order = np.argsort(keys, kind="stable")
    return rows[first[order]], means[order]


def batches(rows: Rows) -> Iterator[np.ndarray]:
    """The places of the rows, a few users at a time to bound memory."""
    order = np.argsort(rows.user, kind="stable")
    return (order[first : first + BATCH] for first in range(0, len(rows), BATCH))


def position(rows: Rows) -> np.ndarray:
    """Where a row stands among its user's: by time, or else by group and item."""
    if rows.time is None:
        return rows.group.astype(np.float64) * rows.n_items + rows.item
    return np.nan_to_num(rows.time)


@dataclass(frozen=True)
class Histories:
    """Spans of rows that are sorted by user and position. A long history is cut into several.

    Span ``n`` is rows ``starts[n]:starts[n + 1]``, the first of them at ``begins[n]``. A user's
    spans are ``of_user[user]:of_user[user + 1]``. The last span is empty, for users without rows.
    """

    starts: np.ndarray
    begins: np.ndarray
    of_user: np.ndarray

    @classmethod
    def cut(cls, rows: Rows, longest: int) -> "Histories":
        counts = np.bincount(rows.user, minlength=rows.n_users)
        pieces = -(-counts // longest)
        of_user = np.r_[0, np.cumsum(pieces)]
        user = np.repeat(np.arange(rows.n_users), pieces)
        piece = np.arange(len(user)) - of_user[user]
        starts = (np.cumsum(counts) - counts)[user] + piece * counts[user] // pieces[user]
        return cls(np.r_[starts, len(rows), len(rows)], position(rows)[starts], of_user)

    def own(self) -> np.ndarray:
        """The span of each of the rows that were cut."""
        return np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))

    def find(self, rows: Rows) -> np.ndarray:
        """The span of its user's rows that each row falls in."""
        low, high = self.of_user[rows.user], self.of_user[rows.user + 1]
        low[low == high] = len(self.begins)
        where = position(rows)
        while len(open_ := np.flatnonzero(high - low > 1)):
            middle = (low[open_] + high[open_]) // 2
            later = where[open_] >= self.begins[middle]
            low[open_[later]], high[open_[~later]] = middle[later], middle[~later]
        return low
