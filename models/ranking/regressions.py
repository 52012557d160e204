"""EASE over the whole catalogue: each item regressed on a block of related items."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ratecraft.models.ranking import _graph
from ratecraft.models.ranking._matrices import Top, parts
from ratecraft.models.ranking.ease import weights
from ratecraft.models.ranking.histories import Histories

LARGEST_BLOCK = 2048
MOST_WEIGHTS, FEWEST_PER_ITEM = 3_000_000, 50
BALANCE = 0.7  # a user with n items weighs n ** -BALANCE in the fit
PENALTY, RESIDUAL_PENALTY = 120.0, 20.0
ITEM_PRIOR = 10  # in ratings


@dataclass(frozen=True)
class Regressions:
    """Weights on strengths and, where those differ, on what is left after the items' ``biases``."""

    weights: tuple[sparse.csr_array, ...]
    biases: np.ndarray

    @classmethod
    def learn(cls, everyone: Histories, axes: np.ndarray) -> "Regressions":
        counts = np.bincount(everyone.items, minlength=len(axes))
        biases = np.bincount(everyone.items, everyone.lift, len(axes)) / (counts + ITEM_PRIOR)
        blocks = _blocks(axes, np.flatnonzero(counts))
        fits = zip(_inputs(everyone, biases), (PENALTY, RESIDUAL_PENALTY), strict=False)
        return cls(tuple(_weights(everyone, *fit, blocks) for fit in fits), biases)

    def describe(self, own: Histories, items: np.ndarray) -> np.ndarray:
        """Each regression's largest weight from an own item, and its prediction; then the bias."""
        found, unweighted = [], own.weights[:0]
        for values, matrix in zip(_inputs(own, self.biases), self.weights, strict=True):
            out = np.zeros((len(own), _graph.LINK_FEATURES, items.shape[1]), np.float32)
            _graph.through_links(parts(own.matrix(values)), unweighted, items, parts(matrix), out)
            found.append(out[:, -2:])
        return np.hstack(found + [self.biases[items][:, None]] * (own.usual is not None))


def _inputs(own: Histories, biases: np.ndarray) -> list[np.ndarray]:
    return [own.strengths.data] + ([] if own.usual is None else [own.lift - biases[own.items]])


def _blocks(axes: np.ndarray, items: np.ndarray) -> list[np.ndarray]:
    """The items, halved again and again across the direction in which they differ most."""
    if len(items) <= LARGEST_BLOCK:
        return [np.sort(items)]
    points = axes[items]
    points /= np.linalg.norm(points, axis=1, keepdims=True) + 1e-12
    points -= points.mean(axis=0)
    order = np.argsort(points @ np.linalg.eigh(points.T @ points)[1][:, -1], kind="stable")
    return [block for half in np.array_split(items[order], 2) for block in _blocks(axes, half)]


def _weights(
    everyone: Histories, values: np.ndarray, penalty: float, blocks: list[np.ndarray]
) -> sparse.csr_array:
    """Items by items: the weights of greatest size that lead from each. They may be negative."""
    counts, size = everyone.counts[everyone.owner], everyone.strengths.shape[1]
    usual = len(values) / np.count_nonzero(everyone.counts)
    by_item = everyone.matrix(values * (counts / usual) ** (-BALANCE / 2)).T.tocsr()
    count = min(max(MOST_WEIGHTS // size, FEWEST_PER_ITEM), min(map(len, blocks)))
    top = Top(np.full((size, count), -1, np.int32), np.zeros((size, count), np.float32))
    for items in blocks:
        found = weights(by_item[items].T.tocsr(), penalty)
        kept = np.argpartition(-np.abs(found), count - 1, axis=1)[:, :count]
        top.columns[items], top.values[items] = items[kept], np.take_along_axis(found, kept, 1)
    return top.matrix(size)
