"""Users as the final ranker sees them: by their own items, so that a new user needs no training."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from ratecraft.features.history.feedback import Feedback

USER_PRIOR = 5  # in ratings
FADE = 0.75  # for each step back from a user's latest item


@dataclass(frozen=True)
class Histories:
    """``strengths`` has a row for each of ``users``, and ``days`` a time for each of its entries.

    ``usual`` is the mean strength of the training pairs, or ``None`` if they are all alike.
    """

    users: np.ndarray
    strengths: sparse.csr_array
    days: np.ndarray | None
    usual: float | None

    @classmethod
    def of(cls, feedback: Feedback) -> "Histories":
        """Of every user code."""
        rows, strength = feedback.rows, feedback.strength
        usual = float(strength.mean()) if feedback.graded else None
        return cls(np.arange(rows.n_users), feedback.matrix(strength), rows.time, usual)

    def __len__(self) -> int:
        return len(self.users)

    def __getitem__(self, which: np.ndarray) -> "Histories":
        strengths, days = self.strengths[which], self.days
        if days is not None:
            shifts = self.strengths.indptr[which] - strengths.indptr[:-1]
            days = days[np.arange(strengths.nnz) + np.repeat(shifts, np.diff(strengths.indptr))]
        return Histories(self.users[which], strengths, days, self.usual)

    @property
    def items(self) -> np.ndarray:
        return self.strengths.indices

    @cached_property
    def counts(self) -> np.ndarray:
        return np.diff(self.strengths.indptr)

    @cached_property
    def owner(self) -> np.ndarray:
        """Each entry's row."""
        return np.repeat(np.arange(len(self)), self.counts)

    @cached_property
    def lift(self) -> np.ndarray:
        """Each strength, less its user's level."""
        if self.usual is None:
            return np.zeros(len(self.items), np.float32)
        above = self.strengths.data - np.float32(self.usual)
        level = self.total(above) / (self.counts + USER_PRIOR)
        return (above - level[self.owner]).astype(np.float32)

    @cached_property
    def in_time(self) -> np.ndarray:
        """The entries by user and time. Equal times are shuffled, the same way in any block."""
        assert self.days is not None
        shuffled = (self.items + 7919 * self.users[self.owner]) ** 2 % 65_521
        return np.lexsort((shuffled, self.days, self.owner))

    @cached_property
    def recency(self) -> np.ndarray:
        """1 for each user's latest item, and less for each step back."""
        back = np.empty(len(self.items))
        back[self.in_time] = self.strengths.indptr[1:][self.owner] - 1 - np.arange(len(back))
        return (FADE ** back.clip(0, 60)).astype(np.float32)

    @cached_property
    def weights(self) -> np.ndarray:
        """A row for each way to weigh the entries that this data allows. The first is plain."""
        found = [np.ones(len(self.items), np.float32)]
        found += [] if self.usual is None else [self.strengths.data, self.lift]
        found += [] if self.days is None else [self.recency]
        return np.array(found)

    def total(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.owner, values, len(self))

    def matrix(self, values: np.ndarray) -> sparse.csr_array:
        parts = values.astype(np.float32), self.items, self.strengths.indptr
        return sparse.csr_array(parts, self.strengths.shape)

    def around(self, reach: int, fade: float, other_day: float) -> sparse.csr_array:
        """Places in ``in_time`` by later places of the same user: how near the two are.

        Nearness falls by ``fade`` for each step, and by ``other_day`` if over an hour lies between.
        """
        assert self.days is not None
        days, size = self.days[self.in_time], len(self.items)
        later = np.arange(size, dtype=np.int32)[:, None] + np.arange(1, reach + 1, dtype=np.int32)
        real = later < self.strengths.indptr[1:][self.owner, None]
        first, step = real.nonzero()
        apart = np.where(days[later[real]] - days[first] > 1 / 24, other_day, 1)
        starts = np.append(0, np.cumsum(real.sum(axis=1)))
        near = (apart * fade**step).astype(np.float32)
        return sparse.csr_array((near, later[real], starts), (size, size))
