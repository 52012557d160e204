"""The SGD loop behind MF and FM with features. Factors are padded with zeros to whole lanes."""

from typing import NamedTuple

import numpy as np

from ratecraft.features.jit import Compressed, inline
from ratecraft.models.lanes import jit, lane_sum, load, prefetch, store, zeros

LANES = (0,) * 16
AHEAD = 4  # rows


class Inputs(NamedTuple):
    """Ids, and the blocks as one sparse matrix with each rating's ``table_rows`` in it."""

    users: np.ndarray
    items: np.ndarray
    table_rows: np.ndarray
    table: Compressed


class Parameters(NamedTuple):
    user_bias: np.ndarray
    item_bias: np.ndarray
    user_factors: np.ndarray
    item_factors: np.ndarray
    weights: np.ndarray


class Steps(NamedTuple):
    biases: np.float32
    factors: np.float32
    weights: np.float32


class Decays(NamedTuple):
    user_bias: np.float32
    item_bias: np.float32
    user_factors: np.float32
    item_factors: np.float32
    weights: np.float32


@inline
def _product(user_factors: np.ndarray, user: int, item_factors: np.ndarray, item: int) -> float:
    count = user_factors.shape[1] // len(LANES)
    total = zeros(LANES)
    for part in range(count):
        p = load(user_factors, user * count + part, LANES)
        total += p * load(item_factors, item * count + part, LANES)
    return lane_sum(total)


@inline
def _linear(
    weights: np.ndarray,
    indptr: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    table_rows: np.ndarray,
    row: int,
) -> np.float32:
    total = np.float32(0)
    for block in range(table_rows.shape[1]):
        at = table_rows[row, block]
        for k in range(indptr[at], indptr[at + 1]):
            total += weights[indices[k]] * values[k]
    return total


@jit
def epoch(
    target: np.ndarray, inputs: Inputs, parameters: Parameters, steps: Steps, decays: Decays
) -> None:
    """Take one SGD step for each row, in order.

    Every feature weight decays at every step, which one shared ``scale`` does in constant time.
    """
    users, items, table_rows, (indptr, indices, values) = inputs
    user_bias, item_bias, user_factors, item_factors, weights = parameters
    bias_step, step, weight_step = steps.biases, steps.factors, steps.weights
    keep_user = np.float32(1) - step * decays.user_factors
    keep_item = np.float32(1) - step * decays.item_factors
    keep_weight = 1.0 - np.float64(weight_step) * decays.weights
    scale, count = 1.0, user_factors.shape[1] // len(LANES)
    for row in range(len(target)):
        user, item = users[row], items[row]
        dot = _product(user_factors, user, item_factors, item)
        linear = np.float32(scale) * _linear(weights, indptr, indices, values, table_rows, row)
        error = target[row] - (user_bias[user] + item_bias[item] + dot + linear)
        user_bias[user] += bias_step * (error - decays.user_bias * user_bias[user])
        item_bias[item] += bias_step * (error - decays.item_bias * item_bias[item])
        push = step * error
        coming = users[min(row + AHEAD, len(users) - 1)]
        for part in range(count):
            prefetch(user_factors, coming * count + part, LANES)
            p = load(user_factors, user * count + part, LANES)
            q = load(item_factors, item * count + part, LANES)
            store(user_factors, user * count + part, keep_user * p + push * q)
            store(item_factors, item * count + part, keep_item * q + push * p)
        scale *= keep_weight
        if abs(scale) < 1e-6:
            for k in range(len(weights)):
                weights[k] *= scale
            scale = 1.0
        push = np.float32(weight_step * error / scale)
        for block in range(table_rows.shape[1]):
            at = table_rows[row, block]
            for k in range(indptr[at], indptr[at + 1]):
                weights[indices[k]] += push * values[k]
    for k in range(len(weights)):
        weights[k] *= scale


@jit
def predict(inputs: Inputs, parameters: Parameters) -> np.ndarray:
    users, items, table_rows, (indptr, indices, values) = inputs
    user_bias, item_bias, user_factors, item_factors, weights = parameters
    out = np.empty(len(users), np.float32)
    for row in range(len(users)):
        user, item = users[row], items[row]
        dot = _product(user_factors, user, item_factors, item)
        linear = _linear(weights, indptr, indices, values, table_rows, row)
        out[row] = user_bias[user] + item_bias[item] + dot + linear
    return out
