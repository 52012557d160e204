"""A small perceptron that scores candidates, trained by a softmax over each user's list."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ratecraft.features.jit import jit
from ratecraft.models.ranking.graph import Features
from ratecraft.models.second_stage._network import adamw

WIDE, NARROW = 64, 32
RATE, DECAY, WARM_UP = 0.004, 0.3, 0.1
KNEE = 0.1  # of a feature's mean size: above it, the feature is taken as a logarithm
ALREADY_TAME = ("item", "user", "unusual", "factors")
WIDEST = np.float32(6)  # in standard deviations


@dataclass(frozen=True)
class Scale:
    """Draws in the long tails of the features that ``names`` picks, and standardises them."""

    names: tuple[str, ...]
    steepness: np.ndarray
    centre: np.ndarray
    factor: np.ndarray

    @classmethod
    def learn(cls, features: Features) -> "Scale":
        names = tuple(sorted(features))
        tame = np.concatenate([[n in ALREADY_TAME] * features[n].shape[1] for n in names])
        table = _joined(features, names)
        size = np.abs(table).mean(axis=(0, 2))
        steepness = np.where(tame, 0, 1 / (KNEE * size + 1e-20)).astype(np.float32)
        _tame(table, steepness, np.zeros_like(size), np.ones_like(size), np.float32(np.inf))
        centre, spread = table.mean((0, 2), np.float64), table.std((0, 2), np.float64)
        factor = np.where(spread > 1e-5, 1 / spread.clip(1e-5), 0)
        return cls(names, steepness, centre.astype(np.float32), factor.astype(np.float32))

    def apply(self, features: Features) -> np.ndarray:
        """Users by candidates by features."""
        table = _joined(features, self.names)
        _tame(table, self.steepness, self.centre, self.factor, WIDEST)
        return table.transpose(0, 2, 1)


class Batch(NamedTuple):
    """A row per candidate, of several lists: its inputs, its list, what is added to its score, and
    its weight if it is a hit.
    """

    inputs: np.ndarray
    owner: np.ndarray
    offset: np.ndarray
    target: np.ndarray


class Network(NamedTuple):
    """The parameters, or their gradients. ``direct`` passes the hidden layers by."""

    first: np.ndarray
    first_bias: np.ndarray
    second: np.ndarray
    second_bias: np.ndarray
    last: np.ndarray
    direct: np.ndarray

    def forward(self, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Both hidden layers, and the scores."""
        wide = inputs @ self.first
        wide += self.first_bias
        np.maximum(wide, 0, out=wide)
        narrow = wide @ self.second
        narrow += self.second_bias
        np.maximum(narrow, 0, out=narrow)
        return wide, narrow, narrow @ self.last + inputs @ self.direct

    def backward(self, batch: Batch, gradients: "Network") -> None:
        """Write the gradient of the weighted cross-entropy of the hits."""
        inputs = batch.inputs.astype(np.float32)
        wide, narrow, scores = self.forward(inputs)
        odds = np.exp((scores + batch.offset).clip(-40, 40))
        due = np.bincount(batch.owner, batch.target) / np.bincount(batch.owner, odds)
        at_scores = (odds * due[batch.owner] - batch.target).astype(np.float32)
        at_narrow = np.outer(at_scores, self.last) * (narrow > 0)
        at_wide = at_narrow @ self.second.T
        at_wide *= wide > 0
        ones = np.ones_like(at_scores)
        lefts = inputs.T, ones, wide.T, ones, at_scores, at_scores
        rights = at_wide, at_wide, at_narrow, at_narrow, narrow, inputs
        for left, right, gradient in zip(lefts, rights, gradients, strict=True):
            np.matmul(left, right, out=gradient)


def train(batches: list[Batch], epochs: int, rng: np.random.Generator) -> Network:
    """It starts with scores of 0, so that little data leaves the offsets nearly as they are."""
    width = batches[0].inputs.shape[1]
    shapes = [(width, WIDE), (WIDE,), (WIDE, NARROW), (NARROW,), (NARROW,), (width,)]
    ends = np.cumsum([np.prod(shape) for shape in shapes])
    flat, gradient, *moments = np.zeros((4, ends[-1]), np.float32)
    network, gradients = (
        Network(*map(np.reshape, np.split(whole, ends[:-1]), shapes)) for whole in (flat, gradient)
    )
    for weights in (network.first, network.second):
        weights[:] = rng.uniform(-1, 1, weights.shape) / np.sqrt(len(weights))
    order = np.concatenate([rng.permutation(len(batches)) for _ in range(epochs)])
    for step, number in enumerate(order, 1):
        network.backward(batches[number], gradients)
        rate = RATE * min(step / (WARM_UP * len(order)), 1 - (step - 1) / len(order))
        adamw(flat, gradient, *moments, step, rate, DECAY)
    return Network(*(part.copy() for part in network))


def _joined(features: Features, names: tuple[str, ...]) -> np.ndarray:
    parts = [features[name] for name in names]
    users, _, candidates = parts[0].shape
    table = np.empty((users, sum(part.shape[1] for part in parts), candidates), np.float32)
    return np.concatenate(parts, axis=1, out=table)


@jit
def _tame(
    table: np.ndarray, steepness: np.ndarray, centre: np.ndarray, factor: np.ndarray, widest: float
) -> None:
    """A float's bits, read as a whole number, are close enough to its logarithm."""
    grown = np.empty(table.shape[2], np.float32)
    bits = grown.view(np.int32)
    for user in range(len(table)):
        for feature in range(table.shape[1]):
            line, steep = table[user, feature], steepness[feature]
            if steep:
                for n in range(len(line)):
                    grown[n] = np.float32(1) + abs(line[n]) * steep
                for n in range(len(line)):
                    size = np.float32(bits[n] - np.int32(127 << 23)) * np.float32(2.0**-23)
                    line[n] = size if line[n] > 0 else -size
            middle, scale = centre[feature], factor[feature]
            for n in range(len(line)):
                value = (line[n] - middle) * scale
                line[n] = widest if value > widest else -widest if value < -widest else value
