"""Which items belong in the gaps of a user's sessions."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy import sparse

from ratecraft.features.jit import Compressed
from ratecraft.models.ranking import _sessions
from ratecraft.models.ranking._matrices import one_hot
from ratecraft.models.ranking.histories import Histories

RANK, STEP, DECAY = 64, 0.07, 0.11
EPOCHS, FEWEST_EPOCHS, MOST_STEPS = 20, 4, 7_000_000
REACH = 10  # neighbours on each side of a slot
FADE = 0.8  # for each step away from it
OTHER_SESSION = 0.2  # the weight of a neighbour that is over an hour away
CONTEXT_WEIGHT = 4.0
PERIODS = 30
MOST_SLOTS = 64  # per user, when scoring
RUN = 8  # slots of one user that are trained in a row


@dataclass(frozen=True)
class Sessions:
    """A softmax over items for each slot, a position in a user's history in order of time.

    A slot is described by its user, its period and the items around it, each a row of ``inputs``.
    ``edges`` has the days that part the periods.
    """

    edges: np.ndarray
    inputs: np.ndarray
    outputs: np.ndarray
    biases: np.ndarray

    @classmethod
    def several(
        cls, everyone: Histories, rng: np.random.Generator, most: int
    ) -> "tuple[Sessions, ...]":
        """As many fits as small data can afford. Their mean is less noisy than one of them."""
        count = np.clip(MOST_STEPS // (EPOCHS * len(everyone.items)), 1, most)
        return tuple(cls.learn(everyone, rng) for _ in range(count))

    @classmethod
    def learn(cls, everyone: Histories, rng: np.random.Generator) -> "Sessions":
        assert everyone.days is not None
        edges = np.quantile(everyone.days, np.linspace(0, 1, PERIODS + 1)[1:-1], method="lower")
        context = _context(everyone, len(everyone), edges)[0]
        item, size = everyone.items[everyone.in_time].astype(np.int32), everyone.strengths.shape[1]
        share = np.sqrt(np.bincount(item, minlength=size))
        vectors = _sessions.Vectors(
            np.zeros((context.shape[1], RANK), np.float32),
            0.1 * rng.standard_normal((size, RANK), np.float32) * (share > 0)[:, None],
            np.zeros(size, np.float32),
        )
        rivals = rng.choice(size, 100_003 + 4 * size, p=share / share.sum())
        starts = everyone.strengths.indptr.astype(np.int64)
        first, end = starts[everyone.owner], starts[everyone.owner + 1]
        slots = _sessions.Slots(Compressed.of(context, np.uint32), item, first, end)
        runs = 1 + (end - first) // RUN
        epochs = min(EPOCHS, max(MOST_STEPS // len(item), FEWEST_EPOCHS))
        for epoch in range(epochs):
            run = first + rng.integers(runs)
            _sessions.epoch(
                np.argsort(rng.permutation(len(run))[run] + rng.random(len(run))),
                slots,
                np.roll(rivals, rng.integers(len(rivals))),
                vectors,
                np.float32(STEP * (1 - epoch / epochs)),
                np.float32(DECAY),
                (0,) * RANK,
            )
        biases = vectors.biases + np.log(share.clip(0.3), dtype=np.float32)
        return cls(edges, vectors.inputs, vectors.outputs, biases)

    def describe(self, own: Histories, items: np.ndarray) -> np.ndarray:
        """Users by views by candidates: the mean and the largest chance over the user's slots, the
        chance at the latest, and the lift around the slots where the candidate would fit.
        """
        n_users = len(self.inputs) - len(self.outputs) - PERIODS
        context, mood = _context(own, n_users, self.edges)
        states = context @ self.inputs
        out = np.zeros((len(own), 4, items.shape[1]), np.float32)
        for row, (first, end) in enumerate(pairwise(own.strengths.indptr.tolist())):
            if count := min(end - first, MOST_SLOTS):
                slots = end - 1 - np.arange(count) * (end - first) // count
                odds = states[slots] @ self.outputs[items[row]].T + self.biases[items[row]]
                odds = np.exp(odds - odds.max(axis=1, keepdims=True))
                odds /= odds.sum(axis=1, keepdims=True)
                total = odds.sum(axis=0) + np.float32(1e-9)
                out[row] = total / count, odds.max(axis=0), odds[0], mood[slots] @ odds / total
        return out


def _context(
    own: Histories, n_users: int, edges: np.ndarray
) -> tuple[sparse.csr_array, np.ndarray]:
    """For each slot, its weights on the inputs, and the lift of the items at and around it."""
    assert own.days is not None
    later, order = own.around(REACH, FADE, OTHER_SESSION), own.in_time
    around = later + later.T
    around = sparse.diags_array(1 / (around.sum(axis=1) + 1)) @ around
    blocks = [
        CONTEXT_WEIGHT * around @ one_hot(own.items[order], own.strengths.shape[1]),
        one_hot(own.users[own.owner], n_users),
        one_hot(np.searchsorted(edges, own.days[order]), PERIODS),
    ]
    mood = around @ own.lift[order] + (1 - around.sum(axis=1)) * own.lift[order]
    return sparse.hstack(blocks, "csr", np.float32), mood.astype(np.float32)
