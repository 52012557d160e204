"""Per item, a regression of what the ridge leaves on who rated it, for each of the ridge's fits."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ratecraft.features.encoding.embeddings import Embeddings
from ratecraft.features.jit import jit
from ratecraft.features.rows import Rows
from ratecraft.models.gaussian.ridge import ID_PENALTY, PARTS

USUAL_RATINGS = 15  # with which a user's noise is drawn towards everyone's
MOST_SAMPLED_ITEMS = 1500


class ByItem(NamedTuple):
    """An item's rows are ``order[starts[item]:starts[item + 1]]``. ``users`` indexes ``who``."""

    starts: np.ndarray
    order: np.ndarray
    who: np.ndarray
    users: np.ndarray


@dataclass(frozen=True)
class ItemRegression:
    """Per item, a Bayesian regression of its residuals on a constant and on who rated it."""

    weights: np.ndarray

    @classmethod
    def fit(
        cls, rows: Rows, embeddings: Embeddings, residuals: np.ndarray, parts: np.ndarray
    ) -> tuple["ItemRegression", np.ndarray]:
        """The regression, and each residual from the others: in its part's fit, and in the last.

        It uses up the ``residuals``.
        """
        order = np.argsort(rows.item, kind="stable")
        starts = np.r_[0, np.cumsum(np.bincount(rows.item, minlength=rows.n_items))]
        seen = np.flatnonzero(np.diff(starts))
        sample = seen[:: -(-len(seen) // MOST_SAMPLED_ITEMS)]
        _, first, user = np.unique(rows.user, return_index=True, return_inverse=True)
        trust = _trust(user, rows.item, residuals[:, -1])
        who = _who(rows[first], embeddings) * trust[:, None]
        residuals *= trust[user, None]
        by_item = ByItem(starts, order, who, user)
        raters = [order[starts[item] : starts[item + 1]] for item in sample]
        grams = np.array([x.T @ x for own in raters for x in [who[user[own]]]], float)
        pulls = np.array([residuals[own, -1] @ who[user[own]] for own in raters], float)
        penalty = _penalties(grams, pulls, residuals[:, -1].var(dtype=np.float64))
        weights, left_out = _regress(by_item, residuals, parts, penalty)
        return cls(weights), left_out / trust[user]

    def predict(self, rows: Rows, embeddings: Embeddings) -> np.ndarray:
        return (self.weights[rows.item] * _who(rows, embeddings)).sum(axis=1)


def _who(rows: Rows, embeddings: Embeddings) -> np.ndarray:
    return np.hstack([np.ones((len(rows), 1), np.float32), embeddings.of_users(rows)])


def _trust(user: np.ndarray, item: np.ndarray, residuals: np.ndarray) -> np.ndarray:
    """Per user, the usual noise over theirs: an erratic rater says less of an item."""
    biases = np.bincount(item, residuals) / (np.bincount(item) + ID_PENALTY["item"])
    squares, counts = np.bincount(user, np.square(residuals - biases[item])), np.bincount(user)
    weights = (counts + USUAL_RATINGS) / (
        squares * len(user) / (squares.sum() or 1) + USUAL_RATINGS
    )
    return np.sqrt(weights * len(user) / (weights @ counts), dtype=np.float32)


def _penalties(grams: np.ndarray, pulls: np.ndarray, noise: float) -> np.ndarray:
    """A penalty per input that maximises the evidence, by MacKay's fixed point."""
    penalty = np.full(pulls.shape[1], 10.0)
    for _ in range(8):
        inverses = np.linalg.inv(grams + np.diag(penalty))
        weights = np.einsum("nij,nj->ni", inverses, pulls)
        determined = (1 - penalty * np.einsum("nii->ni", inverses)).sum(axis=0)
        penalty = np.clip(
            noise * (determined + 1e-3) / (np.square(weights).sum(0) + 1e-7), 0.5, 1e5
        )
    return penalty


@jit
def _regress(
    by_item: ByItem, target: np.ndarray, parts: np.ndarray, penalty: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each rating updates the inverse (Sherman and Morrison), so rare items are cheap."""
    starts, order, who, users = by_item
    width = who.shape[1]
    weights, left_out = np.zeros((len(starts) - 1, width), np.float32), np.zeros((2, len(target)))
    gain = np.zeros(width)
    for item in range(len(weights)):
        inverse, pulls = np.zeros((width, width)), np.zeros((PARTS + 1, width))
        for a in range(width):
            inverse[a, a] = 1 / penalty[a]
        for row in order[starts[item] : starts[item + 1]]:
            own = who[users[row]]
            share = 1 / (1 + _multiply(inverse, own, gain))
            for a in range(width):
                scaled = share * gain[a]
                for b in range(width):
                    inverse[a, b] -= scaled * gain[b]
            for fit in range(PARTS + 1):
                for a in range(width):
                    pulls[fit, a] += np.float64(target[row, fit]) * own[a]
        for a in range(width):
            total = 0.0
            for b in range(width):
                total += inverse[a, b] * pulls[PARTS, b]
            weights[item, a] = total
        for row in order[starts[item] : starts[item + 1]]:
            own = who[users[row]]
            leverage = _multiply(inverse, own, gain)
            for n, fit in enumerate((int(parts[row]), PARTS)):
                total = 0.0
                for a in range(width):
                    # Products of float32 are exact in float64, so a lone rating leaves just zero.
                    total += gain[a] * (pulls[fit, a] - np.float64(target[row, fit]) * own[a])
                left_out[n, row] = total / (1 - leverage)
    return weights, left_out


@jit
def _multiply(symmetric: np.ndarray, vector: np.ndarray, out: np.ndarray) -> float:
    """Write their product to ``out``, and return its product with the vector."""
    form = 0.0
    for a in range(len(vector)):
        total = 0.0
        for b in range(len(vector)):
            total += symmetric[a, b] * vector[b]
        out[a] = total
        form += total * vector[a]
    return form
