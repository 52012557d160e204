"""Drawing ordered pairs, and the SGD loop of Pairwise-SVD."""

import numpy as np

from ratecraft.features.jit import jit
from ratecraft.models import lanes as _lanes
from ratecraft.models.lanes import dot, load, store

SURE_LEVELS = 2**16


@jit
def draw_rated(
    random: np.ndarray, at: int, anchors: np.ndarray, ratings: np.ndarray, out: np.ndarray
) -> int:
    """Pair each anchor from ``at`` on with a different rating by its user, and count those kept.

    ``ratings`` has an item and a level per row, sorted by user and level. An anchor has a user, an
    item, a level, the user's first row, and how many of their ratings are lower, equal and
    different. A pair is kept with a chance of the gap between its levels over ``SURE_LEVELS``.
    """
    count = 0
    for n in range(len(out)):
        at = at + 1 if at + 1 < len(anchors) else 0
        point = random[n] * anchors[at, 6]
        offset = np.int32(point)
        is_higher = np.int32(offset >= anchors[at, 4])
        other = np.uint32(anchors[at, 3] + offset + is_higher * anchors[at, 5])
        out[count, 0] = anchors[at, 0]
        out[count, 1 + is_higher], out[count, 2 - is_higher] = anchors[at, 1], ratings[other, 0]
        count += (point - offset) * SURE_LEVELS < abs(anchors[at, 2] - ratings[other, 1])
    return count


@jit
def draw_unrated(
    random: np.ndarray, liked: np.ndarray, rated: np.ndarray, n_items: int, out: np.ndarray
) -> int:
    """Pair a random liked item with a random unrated one, and count the draws that succeed.

    ``rated`` has a bit per pair, and wraps around at its length, a power of two.
    """
    count = 0
    for n in range(len(out)):
        at, other = np.uint32(random[n, 0] * len(liked)), np.int64(random[n, 1] * (n_items - 1))
        out[count, 0], out[count, 1], out[count, 2] = liked[at, 0], liked[at, 1], other
        bit = liked[at, 0] * n_items + other
        count += 1 - ((rated[(bit >> 3) & (len(rated) - 1)] >> (bit & 7)) & 1)
    return count


@_lanes.jit
def descend(
    pairs: np.ndarray, parameters: tuple, step: np.float32, decays: tuple, width: tuple
) -> None:
    """Take one step for each row of ``pairs``: a user, the better item and the worse one.

    ``decays`` has a weight decay for each user, and one for each item.
    """
    users, items, biases = parameters
    user_decay, item_decay = decays
    one = np.float32(1)
    for n in range(len(pairs)):
        user, better, worse = pairs[n, 0], pairs[n, 1], pairs[n, 2]
        p, q, r = load(users, user, width), load(items, better, width), load(items, worse, width)
        push = step / (one + np.exp(biases[better] - biases[worse] + dot(p, q - r)))
        store(users, user, (one - step * user_decay[user]) * p + push * (q - r))
        keep_better, keep_worse = one - step * item_decay[better], one - step * item_decay[worse]
        store(items, better, keep_better * q + push * p)
        store(items, worse, keep_worse * r - push * p)
        biases[better] = keep_better * biases[better] + push
        biases[worse] = keep_worse * biases[worse] - push
