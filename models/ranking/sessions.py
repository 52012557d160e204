"""Which items belong in the gaps of a user's sessions."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ratecraft.features.history.feedback import Feedback
from ratecraft.features.jit import Compressed
from ratecraft.models.base import Amount, Count
from ratecraft.models.ranking import _sessions
from ratecraft.models.ranking.base import Ranker, most_rated

REACH = 10  # neighbours on each side of a slot
FADE = 0.8  # for each step away from it
OTHER_SESSION = 0.2  # the weight of a neighbour that is over an hour away
CONTEXT_WEIGHT = 3.0
PERIODS = 30
MOST_SLOTS = 64  # per user, when scoring
RUN = 8  # slots of one user that are trained in a row
SLOTS_AT_ONCE = 1024


@dataclass(eq=False, repr=False)
class Sessions(Ranker):
    """A softmax over items for each slot, a position in a user's ratings in order of time.

    A slot is described by its user, its period and the items rated around it. An item's score is
    the mean, over the user's slots, of its probability among the items that the user has not
    rated. Without times the order is random. Items outside the ``head`` score 0.
    """

    rank: Count = 64
    epochs: Count = 20
    step: Amount = 0.07
    decay: Amount = 0.11
    head: Count = 3000
    seed: int = 0

    def _fit(self, feedback: Feedback) -> None:
        rng = np.random.default_rng(self.seed)
        self.head_ = most_rated(feedback, self.head)
        feedback = feedback[np.isin(feedback.rows.item, self.head_)]
        time = np.zeros(len(feedback)) if feedback.rows.time is None else feedback.rows.time
        order = np.lexsort((rng.random(len(time)), time, feedback.rows.user))
        rows, strength = feedback.rows[order], feedback.strength[order]
        item = np.searchsorted(self.head_, rows.item).astype(np.int32)
        self.starts_ = np.searchsorted(rows.user, np.arange(rows.n_users + 1))
        around = _around(rows.user, time[order])
        edges = np.quantile(time, np.linspace(0, 1, PERIODS + 1)[1:-1], method="lower")
        self.context_ = sparse.hstack(
            [
                CONTEXT_WEIGHT * around @ _one_hot(item, len(self.head_)),
                _one_hot(rows.user, rows.n_users),
                _one_hot(np.searchsorted(edges, time[order]), PERIODS),
            ],
            "csr",
            np.float32,
        )
        level = feedback.total("user", feedback.strength) / feedback.total("user").clip(1)
        centred = strength - level[rows.user]
        self.mood_ = (around @ centred + (1 - around.sum(axis=1)) * centred).astype(np.float32)
        self._descend(rows.user, item, rng)

    def _descend(self, user: np.ndarray, item: np.ndarray, rng: np.random.Generator) -> None:
        context, size = self.context_, len(self.head_)
        self.inputs_ = np.zeros((context.shape[1], self.rank), np.float32)
        self.outputs_ = 0.1 * rng.standard_normal((size, self.rank), np.float32)
        biases, share = np.zeros(size, np.float32), np.sqrt(np.bincount(item))
        rivals = rng.choice(size, 100_003, p=share / share.sum())
        first, end = self.starts_[user], self.starts_[user + 1]
        slots = _sessions.Slots(Compressed.of(context, np.uint32), item, first, end)
        runs = 1 + (end - first) // RUN
        for epoch in range(self.epochs):
            run = first + rng.integers(runs)
            _sessions.epoch(
                np.argsort(rng.permutation(len(run))[run] + rng.random(len(run))),
                slots,
                np.roll(rivals, rng.integers(len(rivals))),
                _sessions.Vectors(self.inputs_, self.outputs_, biases),
                np.float32(self.step * (1 - epoch / self.epochs)),
                np.float32(self.decay),
                (0,) * self.rank,
            )
        self.biases_ = biases + np.log(share, dtype=np.float32)

    def scores(self, users: np.ndarray) -> np.ndarray:
        return self.views(users)[0]

    def views(self, users: np.ndarray) -> np.ndarray:
        """The scores; the same, weighted by how well the user rated around each slot; and the
        probabilities at the user's latest slot.
        """
        found = np.zeros((3, len(users), len(self.head_)), np.float32)
        count = (self.starts_[users + 1] - self.starts_[users]).clip(0, MOST_SLOTS)
        batch = np.cumsum(count) // SLOTS_AT_ONCE
        for number in np.unique(batch[count > 0]):
            own = np.flatnonzero((batch == number) & (count > 0))
            found[:, own] = self._views(users[own], count[own]).reshape(3, len(own), -1)
        out = np.zeros((3, len(users), self.seen_.shape[1]), np.float32)
        out[:, :, self.head_] = found
        return out

    def _views(self, users: np.ndarray, count: np.ndarray) -> np.ndarray:
        owner = np.repeat(np.arange(len(users)), count)
        back = np.arange(len(owner)) - (np.cumsum(count) - count)[owner]
        first, end = self.starts_[users][owner], self.starts_[users + 1][owner]
        slots = end - 1 - back * (end - first) // count[owner]
        odds = self.context_[slots] @ self.inputs_ @ self.outputs_.T
        odds += self.biases_
        odds -= odds.max(axis=1, keepdims=True)
        np.exp(odds, out=odds)
        odds *= (self.seen_[users][:, self.head_].toarray() == 0)[owner]
        shares = np.array([1 / count[owner], self.mood_[slots] / count[owner], back == 0])
        shares /= odds.sum(axis=1) + 1e-20
        at = np.arange(3)[:, None] * len(users) + owner, np.tile(np.arange(len(owner)), (3, 1))
        return sparse.csr_array((shares.ravel(), np.reshape(at, (2, -1))), dtype=np.float32) @ odds


def _around(user: np.ndarray, days: np.ndarray) -> sparse.csr_array:
    """Slots by slots: the weight of each neighbour. A row adds up to less than 1."""
    later = sparse.csr_array((len(user), len(user)), dtype=np.float32)
    for distance in range(1, min(REACH + 1, len(user))):
        gap = days[distance:] - days[:-distance]
        weight = np.where(gap > 1 / 24, OTHER_SESSION, 1) * FADE ** (distance - 1)
        weight *= user[distance:] == user[:-distance]
        later += sparse.diags_array(weight, offsets=distance, dtype=np.float32)
    both = later + later.T
    return sparse.diags_array(1 / (both.sum(axis=1) + 1)) @ both


def _one_hot(codes: np.ndarray, size: int) -> sparse.csr_array:
    return sparse.eye_array(size, dtype=np.float32, format="csr")[codes]
