"""A two-layer perceptron with an embedding of the item, its gradient, and the AdamW step."""

from typing import NamedTuple

import numpy as np

from ratecraft.features.jit import jit


class Layers(NamedTuple):
    """A network's parameters, or their gradients."""

    first: np.ndarray
    first_bias: np.ndarray
    embedding: np.ndarray
    second: np.ndarray
    second_bias: np.ndarray
    last: np.ndarray


class Activations(NamedTuple):
    wide: np.ndarray
    narrow: np.ndarray
    output: np.ndarray


def unflatten(flat: np.ndarray, shapes: list[tuple[int, ...]]) -> Layers:
    """Views of ``flat``: one array of each shape."""
    parts = np.split(flat, np.cumsum([np.prod(shape) for shape in shapes])[:-1])
    return Layers(*(part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)))


def forward(layers: Layers, inputs: np.ndarray, slots: np.ndarray) -> Activations:
    wide = inputs @ layers.first
    wide += layers.first_bias
    wide += layers.embedding[slots]
    np.maximum(wide, 0, out=wide)
    narrow = np.maximum(wide @ layers.second + layers.second_bias, 0)
    return Activations(wide, narrow, narrow @ layers.last)


def backward(
    layers: Layers, gradients: Layers, inputs: np.ndarray, slots: np.ndarray, target: np.ndarray
) -> float:
    """Write the gradient of half the mean squared error, and return the sum of squared errors."""
    wide, narrow, output = forward(layers, inputs, slots)
    errors = output - target
    at_output = errors / len(errors)
    at_narrow = np.outer(at_output, layers.last) * (narrow > 0)
    at_wide = at_narrow @ layers.second.T
    _through_first_layer(at_wide, wide, slots, gradients.first_bias, gradients.embedding)
    np.matmul(inputs.T, at_wide, out=gradients.first)
    np.matmul(wide.T, at_narrow, out=gradients.second)
    at_narrow.sum(axis=0, out=gradients.second_bias)
    np.matmul(at_output, narrow, out=gradients.last)
    return float(errors @ errors)


@jit
def _through_first_layer(
    at_wide: np.ndarray,
    wide: np.ndarray,
    slots: np.ndarray,
    bias: np.ndarray,
    embedding: np.ndarray,
) -> None:
    bias[:] = 0
    embedding[:] = 0
    for row in range(len(slots)):
        own = embedding[slots[row]]
        for unit in range(len(bias)):
            value = at_wide[row, unit] if wide[row, unit] > 0 else np.float32(0)
            at_wide[row, unit] = value
            bias[unit] += value
            own[unit] += value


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
