"""What every rating model shares."""

from typing import Annotated, Self

import numpy as np
from annotated_types import Ge, Gt, Le
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from ratecraft.features.rows import Rows

# The pipeline checks a preset's settings against the constructors' annotations.
Count = Annotated[int, Ge(1)]
Amount = Annotated[float, Ge(0)]
Share = Annotated[float, Gt(0), Le(1)]
SearchSpace = dict[str, tuple[float, float, str]]  # setting: low, high, and "log" or "linear"


class SettingError(ValueError):
    """A model cannot work with one of its settings. The message names it."""


class RatingModel(RegressorMixin, BaseEstimator):
    """A model over :class:`Rows`, where a rating of NaN marks a row that is only context.

    Subclasses work on standardised ratings, so that their defaults suit any scale. They may
    record an error per epoch or tree in ``curve_``.
    """

    def fit(self, rows: Rows, ratings: np.ndarray) -> Self:
        ratings = np.asarray(ratings, np.float64)
        known = ratings[~np.isnan(ratings)]
        if len(ratings) != len(rows) or not len(known) or not np.isfinite(known).all():
            raise ValueError("fit needs a rating or NaN for each row, and at least one rating")
        self.mean_ = float(known.mean())
        self.spread_ = float(known.std()) if known.min() < known.max() else 0.0
        if self.spread_:
            self._fit(rows, self._standardised(ratings))
        return self

    def predict(self, rows: Rows) -> np.ndarray:
        check_is_fitted(self)
        if not self.spread_ or not len(rows):
            return np.full(len(rows), self.mean_)
        return self.mean_ + self.spread_ * self._predict(rows).astype(np.float64)

    def _standardised(self, ratings: np.ndarray) -> np.ndarray:
        return (ratings - self.mean_) / self.spread_

    def _fit(self, rows: Rows, target: np.ndarray) -> None:
        raise NotImplementedError

    def _predict(self, rows: Rows) -> np.ndarray:
        raise NotImplementedError


def stopping_rows(rows: Rows, share: float, rng: np.random.Generator) -> np.ndarray:
    """Mark a share of the training rows to stop early on, never splitting a repeated pair."""
    pairs, pair_of_row = np.unique(rows.pair, return_inverse=True)
    return (rng.permutation(len(pairs)) < int(share * len(pairs)))[pair_of_row]
