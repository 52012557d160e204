"""Which levels of the scale a user, or an item, is given to: people repeat their own ratings."""

from dataclasses import dataclass

import numpy as np

from ratecraft.features.history import context
from ratecraft.features.history.tallies import nearest_level
from ratecraft.features.rows import Rows, distinct

MOST_LEVELS = 11
WIDEST = 3  # in deviations: beyond it, only the extreme rating is a level
USUAL_RATINGS = 2  # with which each tally is drawn towards all ratings


@dataclass(frozen=True)
class Habits:
    """The ``levels``, evenly spaced if there are many; how ``usual`` each is; its count by item.

    ``kinds`` are those of ``context.TALLIES`` that the data has.
    """

    levels: np.ndarray
    usual: np.ndarray
    of_items: np.ndarray
    kinds: tuple[int, ...]

    @classmethod
    def learn(cls, rows: Rows, ratings: np.ndarray) -> "Habits":
        levels = distinct(ratings)
        if len(levels) > MOST_LEVELS:
            even = np.linspace(max(levels[0], -WIDEST), min(levels[-1], WIDEST), MOST_LEVELS)
            levels = np.r_[levels[0], even[1:-1], levels[-1]]
        cells = rows.item * np.int64(len(levels)) + nearest_level(levels, ratings)
        counts = np.bincount(cells, minlength=rows.n_items * len(levels)).reshape(rows.n_items, -1)
        usual = counts.sum(axis=0) + 0.5
        kinds = [context.USER_TALLY, context.NEIGHBOUR_TALLY]
        kinds += [context.GROUP_TALLY] * (rows.n_groups > 1)
        kinds += [context.SESSION_TALLY] * (rows.time is not None)
        return cls(levels, usual / usual.sum(), counts.astype(np.float32), tuple(kinds))

    def nearest(self, ratings: np.ndarray) -> np.ndarray:
        return nearest_level(self.levels, ratings).astype(np.uint8)

    def favours(self, rows: Rows, tallies: np.ndarray, own: np.ndarray | None) -> np.ndarray:
        """By row, kind and level: the log of the level's share over its usual one.

        The kinds are the user's ``tallies``, and the item's less the row's ``own`` level.
        """
        counts = np.concatenate([tallies[:, self.kinds], self.of_items[rows.item, None]], axis=1)
        if own is not None:
            counts[np.arange(len(rows)), -1, own] -= 1
        sizes = np.einsum("nkl->nk", counts)[..., None] + USUAL_RATINGS
        counts /= self.usual.astype(np.float32)
        counts += USUAL_RATINGS
        counts /= sizes
        return np.log(counts, out=counts)
