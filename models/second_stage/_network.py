"""A two-layer perceptron with an embedding of the item, its gradient, and the AdamW step."""

import numpy as np

from ratecraft.features.jit import jit


def unflatten(flat: np.ndarray, shapes: list[tuple[int, ...]]) -> list[np.ndarray]:
    """Views of ``flat``: one array of each shape."""
    ends = np.cumsum([np.prod(shape) for shape in shapes])
    return [p.reshape(shape) for p, shape in zip(np.split(flat, ends[:-1]), shapes, strict=True)]


def forward(
    parameters: list[np.ndarray], inputs: np.ndarray, slots: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Both hidden layers, and the output."""
    first, first_bias, embedding, second, second_bias, last = parameters
    wide = inputs @ first
    wide += first_bias
    wide += embedding[slots]
    np.maximum(wide, 0, out=wide)
    narrow = np.maximum(wide @ second + second_bias, 0)
    return wide, narrow, narrow @ last


def backward(
    parameters: list[np.ndarray],
    gradients: list[np.ndarray],
    inputs: np.ndarray,
    slots: np.ndarray,
    target: np.ndarray,
) -> float:
    """Write the gradient of half the mean squared error, and return the sum of squared errors."""
    wide, narrow, output = forward(parameters, inputs, slots)
    errors = output - target
    at_output = errors / len(errors)
    at_narrow = np.outer(at_output, parameters[5]) * (narrow > 0)
    at_wide = at_narrow @ parameters[3].T
    _through_first_layer(at_wide, wide, slots, gradients[1], gradients[2])
    np.matmul(inputs.T, at_wide, out=gradients[0])
    np.matmul(wide.T, at_narrow, out=gradients[3])
    at_narrow.sum(axis=0, out=gradients[4])
    np.matmul(at_output, narrow, out=gradients[5])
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
    moments: np.ndarray,
    step: int,
    rate: float,
    decay: float,
) -> None:
    size = np.float32(rate * np.sqrt(1 - 0.999**step) / (1 - 0.9**step))
    keep, tiny = np.float32(1 - rate * decay), np.float32(1e-12)
    first, second = moments[0], moments[1]
    for n in range(len(flat)):
        # Adding tiny keeps the moments of idle weights clear of slow subnormal numbers.
        slope = gradient[n] + tiny
        first[n] += np.float32(0.1) * (slope - first[n])
        second[n] += np.float32(0.001) * (slope * slope - second[n])
        flat[n] = keep * flat[n] - size * first[n] / (np.sqrt(second[n]) + np.float32(1e-8))
