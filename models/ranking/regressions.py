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
PENALTY, RESIDUAL_PENALTY, WINDOW_PENALTY = 120.0, 20.0, 600.0
WINDOW, SHIFTS = 24, (0, 8, 16)  # in items; a list is scored on windows of half the length
ITEM_PRIOR = 10  # in ratings


@dataclass(frozen=True)
class Regressions:
    """Weights on strengths and, where those differ, on what is left after the items' ``biases``.

    With times, ``in_windows`` has the weights among items that a user met close together.
    """

    weights: tuple[sparse.csr_array, ...]
    biases: np.ndarray
    in_windows: sparse.csr_array | None

    @classmethod
    def learn(cls, everyone: Histories, axes: np.ndarray) -> "Regressions":
        counts = np.bincount(everyone.items, minlength=len(axes))
        biases = np.bincount(everyone.items, everyone.lift, len(axes)) / (counts + ITEM_PRIOR)
        blocks = _blocks(axes, np.flatnonzero(counts))
        activity = everyone.counts[everyone.owner] / everyone.counts[everyone.counts > 0].mean()
        inputs = (
            everyone.matrix(v * activity ** (-BALANCE / 2)) for v in _inputs(everyone, biases)
        )
        fits = zip(inputs, (PENALTY, RESIDUAL_PENALTY), strict=False)
        in_windows = None
        if everyone.days is not None:
            windows = sparse.vstack([_windows(everyone, WINDOW, shift)[0] for shift in SHIFTS])
            in_windows = _weights(windows, WINDOW_PENALTY, blocks)
        return cls(tuple(_weights(*fit, blocks) for fit in fits), biases, in_windows)

    def describe(self, own: Histories, items: np.ndarray) -> np.ndarray:
        """Each regression's largest weight from an own item, and its prediction; the item's bias;
        and the sum, the sum of squares and the largest of the predictions from the user's windows.
        """
        inputs = map(own.matrix, _inputs(own, self.biases))
        found = [_predicted(*each, items) for each in zip(inputs, self.weights, strict=True)]
        found += [] if own.usual is None else [self.biases[items][:, None]]
        if self.in_windows is not None:
            windows, owner = _windows(own, WINDOW // 2, 0)
            each = _predicted(windows, self.in_windows, items[owner])[:, 1]
            pooled = np.zeros((3, *items.shape), np.float32)
            np.add.at(pooled[0], owner, each)
            np.add.at(pooled[1], owner, each.clip(0) ** 2)
            np.maximum.at(pooled[2], owner, each)
            found.append(pooled.transpose(1, 0, 2))
        return np.hstack(found)


def _inputs(own: Histories, biases: np.ndarray) -> list[np.ndarray]:
    return [own.strengths.data] + ([] if own.usual is None else [own.lift - biases[own.items]])


def _predicted(inputs: sparse.csr_array, links: sparse.csr_array, items: np.ndarray) -> np.ndarray:
    out = np.zeros((len(items), _graph.LINK_FEATURES, items.shape[1]), np.float32)
    _graph.through_links(parts(inputs), np.zeros((0, 0), np.float32), items, parts(links), out)
    return out[:, -2:]


def _windows(own: Histories, length: int, shift: int) -> tuple[sparse.csr_array, np.ndarray]:
    """A row for each run of ``length`` items in order of time, and whose it is."""
    place = np.arange(len(own.items)) - own.strengths.indptr[own.owner]
    first = np.flatnonzero((place == 0) | ((place + shift) % length == 0))
    entries = np.ones(len(place), np.float32), own.items[own.in_time], np.append(first, len(place))
    return sparse.csr_array(entries, (len(first), own.strengths.shape[1])), own.owner[first]


def _blocks(axes: np.ndarray, items: np.ndarray) -> list[np.ndarray]:
    """The items, halved again and again across the direction in which they differ most."""
    if len(items) <= LARGEST_BLOCK:
        return [np.sort(items)]
    points = axes[items]
    points /= np.linalg.norm(points, axis=1, keepdims=True) + 1e-12
    points -= points.mean(axis=0)
    order = np.argsort(points @ np.linalg.eigh(points.T @ points)[1][:, -1], kind="stable")
    return [block for half in np.array_split(items[order], 2) for block in _blocks(axes, half)]


def _weights(inputs: sparse.sparray, penalty: float, blocks: list[np.ndarray]) -> sparse.csr_array:
    """Items by items: the weights of greatest size that lead from each. They may be negative."""
    by_item, size = inputs.T.tocsr(), inputs.shape[1]
    count = min(max(MOST_WEIGHTS // size, FEWEST_PER_ITEM), min(map(len, blocks)))
    top = Top(np.full((size, count), -1, np.int32), np.zeros((size, count), np.float32))
    for items in blocks:
        found = weights(by_item[items].T.tocsr(), penalty)
        kept = np.argpartition(-np.abs(found), count - 1, axis=1)[:, :count]
        top.columns[items], top.values[items] = items[kept], np.take_along_axis(found, kept, 1)
    return top.matrix(size)
