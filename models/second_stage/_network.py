"""A two-layer perceptron that gives each level of the scale a chance; its gradient; and AdamW.

A level's score starts from Bayes' rule, as if the guess erred normally. The network moves that
bell, sharpens it, adds to each level, and says how much each kind of favour counts.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from ratecraft.features.jit import jit

SHIFT, SHARPNESS, LEVELS = range(3)  # where each begins among the outputs; the favours' are last
FARTHEST = 4  # in deviations: the bell takes a rating beyond that to lie there
FAVOUR_SIZE = 0.5  # as an input


class Layers(NamedTuple):
    """A network's parameters, or their gradients."""

    first: np.ndarray
    first_bias: np.ndarray
    embedding: np.ndarray
    second: np.ndarray
    second_bias: np.ndarray
    last: np.ndarray


class Batch(NamedTuple):
    """The inputs end with the ``favours``, a column for each kind and level."""

    inputs: np.ndarray
    slots: np.ndarray
    centres: np.ndarray
    favours: int

    def rows(self, which: np.ndarray) -> "Batch":
        return Batch(self.inputs[which], self.slots[which], self.centres[which], self.favours)


class Start(NamedTuple):
    """Without a network, a level scores its bias, less ``precision`` by its squared distance."""

    levels: np.ndarray
    biases: np.ndarray
    precision: float

    @classmethod
    def of(cls, levels: np.ndarray, usual: np.ndarray, variance: float) -> "Start":
        near = levels.clip(-FARTHEST, FARTHEST)
        variance = np.clip(variance + (np.ptp(near) / len(near)) ** 2 / 6, 1e-3, 1)
        return cls(levels, np.log(usual) + near**2 / 2, float(0.5 / variance))

    def distances(self, centres: np.ndarray) -> np.ndarray:
        return self.levels.clip(-FARTHEST, FARTHEST).astype(centres.dtype)[:, None] - centres

    def centres(self, guess: np.ndarray) -> np.ndarray:
        """Where each row's bell must stand for its expected rating to be the guess."""
        centres = np.linspace(-FARTHEST, FARTHEST, 200)
        scores = self.biases[:, None] - self.precision * self.distances(centres) ** 2
        return np.interp(guess, self.levels @ softmax(scores, axis=0), centres)


class Pass(NamedTuple):
    """Each layer's values and slopes by row. The rest has a column per row."""

    wide: tuple[np.ndarray, np.ndarray]
    narrow: tuple[np.ndarray, np.ndarray]
    distances: np.ndarray
    precision: np.ndarray
    favours: np.ndarray
    chances: np.ndarray
    expected: np.ndarray


def shapes_for(batch: Batch, start: Start, wide: int) -> list[tuple[int, ...]]:
    narrow, size = -(-wide // 2), len(start.levels)
    shapes: list[tuple[int, ...]] = [(batch.inputs.shape[1], wide), (wide,)]
    shapes += [(batch.slots.max() + 1, wide), (wide, narrow), (narrow,)]
    return [*shapes, (narrow + 1, LEVELS + size + batch.favours // size)]


def unflatten(flat: np.ndarray, shapes: list[tuple[int, ...]]) -> Layers:
    """Views of ``flat``: one array of each shape."""
    parts = np.split(flat, np.cumsum([np.prod(shape) for shape in shapes])[:-1])
    return Layers(*(part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)))


def forward(layers: Layers, start: Start, batch: Batch) -> Pass:
    size, dtype = len(start.levels), batch.inputs.dtype
    sums = batch.inputs @ layers.first
    sums += (layers.embedding + layers.first_bias)[batch.slots]
    wide = _silu(sums)
    narrow = _silu(wide[0] @ layers.second + layers.second_bias)
    outputs = layers.last[:-1].T @ narrow[0].T + layers.last[-1][:, None]
    scores, weights = outputs[LEVELS : LEVELS + size], outputs[LEVELS + size :]
    distances = start.distances(batch.centres + outputs[SHIFT])
    precision = start.precision * np.exp(outputs[SHARPNESS].clip(-5, 5))
    favours = batch.inputs[:, -batch.favours :].T.copy().reshape(len(weights), size, -1)
    scores += start.biases.astype(dtype)[:, None] - precision * distances**2
    scores += np.einsum("kn,kln->ln", weights, favours) / FAVOUR_SIZE
    scores -= scores.max(axis=0)
    chances = np.exp(np.maximum(scores, -30))  # smaller numbers are slow
    chances /= chances.sum(axis=0)
    expected = start.levels.astype(dtype) @ chances
    return Pass(wide, narrow, distances, precision, favours, chances, expected)


def backward(
    layers: Layers, gradients: Layers, start: Start, batch: Batch, places: np.ndarray
) -> np.ndarray:
    """Write the gradient of the mean cross-entropy, and return the expected ratings.

    A rating whose place is between two levels counts towards both, so the mean stays right.
    """
    (wide, wide_slopes), (narrow, narrow_slopes), *head, expected = forward(layers, start, batch)
    distances, precision, favours, chances = head
    gaps = np.arange(len(chances), dtype=places.dtype)[:, None] - places
    at_scores = (chances - np.maximum(1 - np.abs(gaps), 0)) / len(places)
    pulls = precision * at_scores * distances
    at_bell = 2 * pulls.sum(axis=0), -np.sum(pulls * distances, axis=0)
    at_weights = np.einsum("ln,kln->kn", at_scores, favours) / FAVOUR_SIZE
    at_outputs = np.vstack([*at_bell, at_scores, at_weights]).T
    at_narrow = at_outputs @ layers.last[:-1].T * narrow_slopes
    at_wide = at_narrow @ layers.second.T
    _through_first_layer(at_wide, wide_slopes, batch.slots, gradients.embedding)
    np.matmul(batch.inputs.T, at_wide, out=gradients.first)
    np.matmul(wide.T, at_narrow, out=gradients.second)
    np.matmul(narrow.T, at_outputs, out=gradients.last[:-1])
    gradients.embedding.sum(axis=0, out=gradients.first_bias)
    at_narrow.sum(axis=0, out=gradients.second_bias)
    at_outputs.sum(axis=0, out=gradients.last[-1])
    return expected


def rectified(layers: Layers, inputs: np.ndarray, slots: np.ndarray) -> np.ndarray:
    """The correction by a network that was saved in format 1."""
    wide = np.maximum(inputs @ layers.first + layers.first_bias + layers.embedding[slots], 0)
    return np.maximum(wide @ layers.second + layers.second_bias, 0) @ layers.last


def _silu(sums: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The sums times their sigmoid, in place, and the slopes of that."""
    gates = np.tanh(sums / 2)
    gates += 1
    gates /= 2
    sums *= gates
    return sums, gates + sums * (1 - gates)


@jit
def _through_first_layer(
    at_wide: np.ndarray, slopes: np.ndarray, slots: np.ndarray, embedding: np.ndarray
) -> None:
    embedding[:] = 0
    for row in range(len(slots)):
        own = embedding[slots[row]]
        for unit in range(len(own)):
            at_wide[row, unit] *= slopes[row, unit]
            own[unit] += at_wide[row, unit]


@jit
def adamw(
    flat: np.ndarray,
    gradient: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
    step: int,
    rate: float,
    decay: float,
) -> None:
    """One step, which also updates the gradient's ``first`` and ``second`` moments."""
    size = np.float32(rate * np.sqrt(1 - 0.999**step) / (1 - 0.9**step))
    keep, tiny = np.float32(1 - rate * decay), np.float32(1e-12)
    for n in range(len(flat)):
        # Adding tiny keeps the moments of idle weights clear of slow subnormal numbers.
        slope = gradient[n] + tiny
        first[n] += np.float32(0.1) * (slope - first[n])
        second[n] += np.float32(0.001) * (slope * slope - second[n])
        flat[n] = keep * flat[n] - size * first[n] / (np.sqrt(second[n]) + np.float32(1e-8))
