"""What every fit reads: the encoded rows, their ratings and the folds."""

from dataclasses import dataclass, field, replace

import numpy as np

from ratecraft.features.digest import digest
from ratecraft.features.rows import Block, Rows
from ratecraft.pipeline.validation.folds import Folds


@dataclass(frozen=True)
class Problem:
    """``rows`` is the training rows followed by the test rows.

    ``own`` has a block of the user's own features for each fold, since they may learn from ratings.
    """

    rows: Rows
    ratings: np.ndarray
    scale: tuple[float, float]
    folds: Folds
    own: dict[int | None, Block] = field(default_factory=dict)

    @property
    def train(self) -> Rows:
        return self.rows[: len(self.ratings)]

    @property
    def test(self) -> Rows:
        return self.rows[len(self.ratings) :]

    @property
    def asked(self) -> Rows:
        """``test`` as the final fits see it, with its own features."""
        return self.shown(None)[len(self.ratings) :]

    def held_out(self, fold: int) -> Rows:
        """The rows that the fold scores."""
        return self.shown(fold)[np.flatnonzero(self.folds.scored == fold)]

    def shown(self, fold: int | None) -> Rows:
        """``rows`` with the fold's own features."""
        own = [self.own[fold]] if fold in self.own else []
        return replace(self.rows, blocks=(*self.rows.blocks, *own))

    @property
    def varies_by_fold(self) -> bool:
        return any(self.own.get(k) is not self.own.get(None) for k in range(len(self.folds)))

    def visible(self, fold: int | None) -> np.ndarray:
        """A rating for each of ``rows``, NaN where the fold hides it. ``None`` hides none."""
        visible = np.full(len(self.rows), np.nan)
        visible[: len(self.ratings)] = self.ratings
        if fold is not None:
            visible[: len(self.ratings)][self.folds.hidden[fold]] = np.nan
        return visible

    def keys(self, blocks: bool = True) -> dict[int | None, str]:
        """For each fold, and for ``None``, a digest of what its fits are shown and asked.

        Without ``blocks``, it is for a model that reads no side data.
        """
        rows = digest(self.rows if blocks else replace(self.rows, blocks=(), traits=()))
        own = self.own if blocks else {}
        return {
            fold: digest(rows, own.get(fold), self.visible(fold), self.folds.scored == fold)
            for fold in (*range(len(self.folds)), None)
        }

    def scored_sample(self, most: int) -> np.ndarray:
        """The training rows that a fold scores, or a random ``most`` of them, in order."""
        rows = np.flatnonzero(self.folds.scored >= 0)
        if len(rows) <= most:
            return rows
        return np.sort(np.random.default_rng(0).choice(rows, most, replace=False))
