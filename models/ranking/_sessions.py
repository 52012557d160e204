"""The SGD loop of the session model."""

from typing import NamedTuple

import numpy as np

from ratecraft.features.jit import Compressed
from ratecraft.models import lanes as _lanes
from ratecraft.models.lanes import dot, load, store, zeros

RIVALS = 12


class Slots(NamedTuple):
    """Per slot: its row of ``context``, its item, and where its user's slots start and end."""

    context: Compressed
    item: np.ndarray
    first: np.ndarray
    end: np.ndarray


class Vectors(NamedTuple):
    inputs: np.ndarray
    outputs: np.ndarray
    biases: np.ndarray


@_lanes.jit
def epoch(
    order: np.ndarray,
    slots: Slots,
    rivals: np.ndarray,
    vectors: Vectors,
    step: np.float32,
    decay: np.float32,
    width: tuple,
) -> None:
    """One step of sampled softmax per slot, against rivals that its user has not rated.

    A slot's state is the weighted sum of ``inputs`` over its row of the context matrix. ``order``
    keeps each user's slots together.
    """
    (starts, columns, weights), item, first, end = slots
    inputs, outputs, biases = vectors
    one = np.float32(1)
    chosen, odds = np.empty(RIVALS + 2, np.int32), np.empty(RIVALS + 1, np.float32)
    rated_by, marked, drawn = np.full(len(biases), -1, np.int32), -1, 0
    for slot in order:
        if first[slot] != marked:
            marked = first[slot]
            for other in range(marked, end[slot]):
                rated_by[item[other]] = marked
        state = zeros(width)
        for k in range(starts[slot], starts[slot + 1]):
            state += weights[k] * load(inputs, columns[k], width)
        chosen[0], count = item[slot], 1
        for _ in range(RIVALS):
            chosen[count] = rivals[drawn]
            count += rated_by[rivals[drawn]] != marked
            drawn = drawn + 1 if drawn + 1 < len(rivals) else 0
        total = np.float32(0)
        for k in range(count):
            logit = dot(state, load(outputs, chosen[k], width)) + biases[chosen[k]]
            odds[k] = np.exp(min(max(logit, np.float32(-30)), np.float32(30)))
            total += odds[k]
        change = zeros(width)
        for k in range(count):
            push = step * (np.float32(k == 0) - odds[k] / total)
            vector = load(outputs, chosen[k], width)
            change += push * vector
            keep = one - step * decay * np.float32(k == 0)
            store(outputs, chosen[k], keep * vector + push * state)
            biases[chosen[k]] += push
        for k in range(starts[slot], starts[slot + 1]):
            kept = (one - step * decay * weights[k]) * load(inputs, columns[k], width)
            store(inputs, columns[k], kept + weights[k] * change)
