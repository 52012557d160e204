"""What every fit reads: the encoded rows, their ratings and the folds."""

from dataclasses import dataclass

import numpy as np

from ratecraft.features.digest import digest
from ratecraft.features.rows import Rows
from ratecraft.pipeline.validation.folds import Folds


@dataclass(frozen=True)
class Problem:
    """``rows`` is the training rows followed by the test rows."""

    rows: Rows
    ratings: np.ndarray
    scale: tuple[float, float]
    folds: Folds

    @property
    def train(self) -> Rows:
        return self.rows[: len(self.ratings)]

    @property
    def test(self) -> Rows:
        return self.rows[len(self.ratings) :]

    def held_out(self, fold: int) -> Rows:
        """The rows that the fold scores."""
        return self.train[self.folds.scored == fold]

    def visible(self, fold: int | None) -> np.ndarray:
        """A rating for each of ``rows``, NaN where the fold hides it. ``None`` hides none."""
        visible = np.full(len(self.rows), np.nan)
        visible[: len(self.ratings)] = self.ratings
        if fold is not None:
            visible[: len(self.ratings)][self.folds.hidden[fold]] = np.nan
        return visible

    def keys(self) -> dict[int | None, str]:
        """For each fold, and for ``None``, a digest of what its fits are shown and asked."""
        rows = digest(self.rows)
        return {
            fold: digest(rows, self.visible(fold), self.folds.scored == fold)
            for fold in (*range(len(self.folds)), None)
        }

    def scored_sample(self, most: int) -> np.ndarray:
        """The training rows that a fold scores, or a random ``most`` of them, in order."""
        rows = np.flatnonzero(self.folds.scored >= 0)
        if len(rows) <= most:
            return rows
        return np.sort(np.random.default_rng(0).choice(rows, most, replace=False))
