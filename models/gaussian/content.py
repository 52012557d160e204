"""The parts of a rating that do not depend on the user's other ratings."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg

from ratecraft.features.encoding import derived, expansion
from ratecraft.features.encoding.embeddings import Embeddings
from ratecraft.features.jit import jit
from ratecraft.features.rows import Block, Rows

SIDE_PENALTY = 100.0
ID_PENALTY = {"item": 5.0, "group": 5.0, "user": 3.0}
ITERATIONS = 40
MOST_SAMPLED_ITEMS = 1500


class ByItem(NamedTuple):
    """An item's rows are ``order[starts[item]:starts[item + 1]]``. ``users`` indexes ``who``."""

    starts: np.ndarray
    order: np.ndarray
    who: np.ndarray
    users: np.ndarray


@dataclass(frozen=True)
class Ridge:
    """A ridge regression on the blocks, fitted beside biases for the ids."""

    weights: dict[str, np.ndarray]
    group_bias: np.ndarray

    @classmethod
    def fit(
        cls, rows: Rows, blocks: tuple[Block, ...], target: np.ndarray
    ) -> tuple["Ridge", np.ndarray]:
        """The regression, and each user's bias."""
        ids = [derived.one_hot(role, *rows.ids(role)) for role in ID_PENALTY]
        matrices = [*map(expansion.for_linear, blocks), *(block.matrix for block in ids)]
        indexes = [block.index.astype(np.intp) for block in (*blocks, *ids)]
        widths = [matrix.shape[1] for matrix in matrices]
        penalty = np.repeat([SIDE_PENALTY] * len(blocks) + list(ID_PENALTY.values()), widths)

        def totals(values: np.ndarray, tables: Iterable[sparse.csr_array] = matrices) -> np.ndarray:
            """Each column's product with a value per rating."""
            return np.concatenate(
                [
                    np.bincount(index, values, table.shape[0]).astype(np.float32) @ table
                    for table, index in zip(tables, indexes, strict=True)
                ]
            )

        def split(weights: np.ndarray) -> list[np.ndarray]:
            return np.split(weights.astype(np.float32), np.cumsum(widths)[:-1])

        def normal(weights: np.ndarray) -> np.ndarray:
            fitted = np.zeros(len(rows))
            for matrix, part, index in zip(matrices, split(weights), indexes, strict=True):
                fitted += (matrix @ part)[index]
            return totals(fitted) + penalty * weights

        diagonal = totals(np.ones(len(rows)), (matrix.power(2) for matrix in matrices)) + penalty
        solution = cg(
            LinearOperator((len(penalty),) * 2, normal, dtype=np.float64),
            totals(target).astype(np.float64),
            M=sparse.diags_array(1 / diagonal),
            maxiter=ITERATIONS,
            rtol=1e-4,
        )[0]
        parts = split(solution)
        weights = {block.name: part for block, part in zip(blocks, parts, strict=False)}
        biases = dict(zip(ID_PENALTY, parts[len(blocks) :], strict=True))
        return cls(weights, biases["group"]), biases["user"]

    def terms(self, rows: Rows) -> dict[str, np.ndarray]:
        """Each block's share of the prediction, and the group's."""
        terms = {
            block.name: (expansion.for_linear(block) @ self.weights[block.name])[block.index]
            for block in rows.blocks
            if block.name in self.weights
        }
        return terms | {"group bias": self.group_bias[rows.group]}

    def predict(self, rows: Rows) -> np.ndarray:
        """The sum of the terms, which leaves out the user's and the item's bias."""
        return np.add.reduce(list(self.terms(rows).values()))


@dataclass(frozen=True)
class ItemRegression:
    """Per item, a Bayesian regression of its residuals on a constant and on who rated it."""

    weights: np.ndarray

    @classmethod
    def fit(
        cls, rows: Rows, embeddings: Embeddings, residuals: np.ndarray
    ) -> tuple["ItemRegression", np.ndarray]:
        """The regression, and its prediction of each residual from the others."""
        order = np.argsort(rows.item, kind="stable")
        starts = np.r_[0, np.cumsum(np.bincount(rows.item, minlength=rows.n_items))]
        seen = np.flatnonzero(np.diff(starts))
        sample = seen[:: -(-len(seen) // MOST_SAMPLED_ITEMS)]
        _, first, user = np.unique(rows.user, return_index=True, return_inverse=True)
        who = _who(rows[first], embeddings)
        by_item = ByItem(starts, order, who, user)
        grams, pulls = _moments(sample, by_item, residuals)
        penalty = _penalties(grams, pulls, residuals.var())
        weights, left_out = _regress(by_item, residuals, penalty)
        return cls(weights), left_out

    def predict(self, rows: Rows, embeddings: Embeddings) -> np.ndarray:
        return (self.weights[rows.item] * _who(rows, embeddings)).sum(axis=1)


def _who(rows: Rows, embeddings: Embeddings) -> np.ndarray:
    return np.hstack([np.ones((len(rows), 1), np.float32), embeddings.of_users(rows)])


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
def _moments(
    items: np.ndarray, by_item: ByItem, target: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    starts, order, who, users = by_item
    width = who.shape[1]
    grams, pulls = np.zeros((len(items), width, width)), np.zeros((len(items), width))
    for n, item in enumerate(items):
        for row in order[starts[item] : starts[item + 1]]:
            own = who[users[row]]
            for a in range(width):
                pulls[n, a] += own[a] * target[row]
                for b in range(width):
                    grams[n, a, b] += own[a] * own[b]
    return grams, pulls


@jit
def _regress(
    by_item: ByItem, target: np.ndarray, penalty: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    starts, order, who, users = by_item
    width = who.shape[1]
    weights, left_out = np.zeros((len(starts) - 1, width), np.float32), np.empty(len(target))
    for item in range(len(weights)):
        grams, pulls = _moments(np.full(1, item), by_item, target)
        for a in range(width):
            grams[0, a, a] += penalty[a]
        inverse = np.linalg.inv(grams[0]).T
        for a in range(width):
            for b in range(width):
                weights[item, a] += inverse[a, b] * pulls[0, b]
        for row in order[starts[item] : starts[item + 1]]:
            own = who[users[row]]
            fitted = leverage = 0.0
            for a in range(width):
                fitted += weights[item, a] * own[a]
                for b in range(width):
                    leverage += own[a] * inverse[a, b] * own[b]
            left_out[row] = (fitted - leverage * target[row]) / (1 - leverage)
    return weights, left_out
