"""Drawing ordered pairs, and the SGD loop of Pairwise-SVD."""

from typing import NamedTuple

import numpy as np

from ratecraft.features.jit import jit
from ratecraft.models import lanes as _lanes
from ratecraft.models.lanes import dot, load, store

SURE_LEVELS = 2**16
USER, BETTER, WORSE = range(3)  # the columns of a table of pairs

# Record arrays, since a draw reads every field of one row. An anchor is a rating, with its user's
# first row and how many of their ratings are lower, equal and different.
RATING = np.dtype([("item", np.int32), ("level", np.int32)])
ANCHOR_FIELDS = ("user", "item", "level", "first", "lower", "equal", "different")
ANCHOR = np.dtype([(name, np.int32) for name in ANCHOR_FIELDS])


class Factors(NamedTuple):
    users: np.ndarray
    items: np.ndarray
    biases: np.ndarray


@jit
def draw_rated(
    random: np.ndarray, at: int, anchors: np.ndarray, ratings: np.ndarray, out: np.ndarray
) -> int:
    """Pair each anchor from ``at`` on with a different rating by its user, and count those kept.

    ``ratings`` is sorted by user and level. A pair is kept with a chance of the gap between its
    levels over ``SURE_LEVELS``.
    """
    count = 0
    for n in range(len(out)):
        at = at + 1 if at + 1 < len(anchors) else 0
        anchor = anchors[at]
        point = random[n] * anchor["different"]
        offset = np.int32(point)
        is_higher = np.int32(offset >= anchor["lower"])
        other = ratings[np.uint32(anchor["first"] + offset + is_higher * anchor["equal"])]
        out[count, USER] = anchor["user"]
        out[count, BETTER + is_higher] = anchor["item"]
        out[count, WORSE - is_higher] = other["item"]
        count += (point - offset) * SURE_LEVELS < abs(anchor["level"] - other["level"])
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
        user, item = liked[at, USER], liked[at, BETTER]
        out[count, USER], out[count, BETTER], out[count, WORSE] = user, item, other
        bit = user * n_items + other
        count += 1 - ((rated[(bit >> 3) & (len(rated) - 1)] >> (bit & 7)) & 1)
    return count


@_lanes.jit
def descend(
    pairs: np.ndarray,
    factors: Factors,
    step: np.float32,
    user_decay: np.ndarray,
    item_decay: np.ndarray,
    width: tuple,
) -> None:
    """Take one step for each row of ``pairs``, with a weight decay per user and per item."""
    users, items, biases = factors
    one = np.float32(1)
    for n in range(len(pairs)):
        user, better, worse = pairs[n, USER], pairs[n, BETTER], pairs[n, WORSE]
        p, q, r = load(users, user, width), load(items, better, width), load(items, worse, width)
        push = step / (one + np.exp(biases[better] - biases[worse] + dot(p, q - r)))
        store(users, user, (one - step * user_decay[user]) * p + push * (q - r))
        keep_better, keep_worse = one - step * item_decay[better], one - step * item_decay[worse]
        store(items, better, keep_better * q + push * p)
        store(items, worse, keep_worse * r - push * p)
        biases[better] = keep_better * biases[better] + push
        biases[worse] = keep_worse * biases[worse] - push
