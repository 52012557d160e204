"""Ordered pairs of items, sampled: there are far too many to hold."""

import numpy as np

from ratecraft.features.history.feedback import Feedback
from ratecraft.models.ranking import _pairwise

MOST_BYTES = 2**25
SURE_GAP = 2.7  # in standard deviations of the ratings


class Pairs:
    """Draws rows of a user, an item, and an item that the user should rank below it.

    The second item has a lower rating or, in the share ``unrated`` of draws, is one that the user
    has not rated in ``known`` while liking the first. Ratings that lie close together are more
    often in the wrong order, so their pairs are drawn less often.
    """

    def __init__(self, feedback: Feedback, unrated: float, known: Feedback | None = None) -> None:
        known = feedback if known is None else known
        rows, every = feedback.rows, known.rows
        self.unrated, self.n_items = unrated, rows.n_items
        order = np.lexsort((feedback.strength, rows.user))
        user, strength = rows.user[order], feedback.strength[order]
        level = (strength - known.strength.mean()) / (SURE_GAP * known.strength.std() + 1e-6)
        ratings = np.column_stack([rows.item[order], level * _pairwise.SURE_LEVELS]).astype(
            np.int32
        )
        self.ratings = ratings.view(_pairwise.RATING).ravel()
        (first, count), (first_equal, equal) = _runs(user), _runs(user, strength)
        anchors = np.column_stack([user, ratings, first, first_equal - first, equal, count - equal])
        # Shuffled once and then read in runs, which spares a cache miss on every draw.
        anchors = np.random.default_rng(0).permutation(anchors[equal < count].astype(np.int32))
        self.anchors = anchors.view(_pairwise.ANCHOR).ravel()
        self.liked = np.column_stack([rows.user, rows.item])[feedback.liked]
        size = min(1 << (rows.n_users * rows.n_items // 8).bit_length(), MOST_BYTES)
        self.rated = np.zeros(size, np.uint8)
        bits = (1 << (every.pair & 7)).astype(np.uint8)
        np.bitwise_or.at(self.rated, (every.pair >> 3) % size, bits)

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Up to ``count`` pairs: some draws are turned down."""
        unrated = round(self.unrated * count) if len(self.liked) else 0
        rated = round((1 - self.unrated) * count) if len(self.anchors) else 0
        out = np.empty((rated + unrated, 3), np.uint32)
        start = int(rng.random() * len(self.anchors))
        kept = _pairwise.draw_rated(
            rng.random(rated), start, self.anchors, self.ratings, out[:rated]
        )
        random, rest = rng.random((unrated, 2)), out[kept : kept + unrated]
        kept += _pairwise.draw_unrated(random, self.liked, self.rated, self.n_items, rest)
        return out[:kept]


def _runs(*keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each position, where its run of equal keys starts and how long it is."""
    starts = np.flatnonzero(np.any([np.diff(key, prepend=-1) != 0 for key in keys], axis=0))
    lengths = np.diff(starts, append=len(keys[0]))
    return np.repeat(starts, lengths), np.repeat(lengths, lengths)
