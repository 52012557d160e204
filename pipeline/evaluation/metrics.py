"""The metrics that predictions of ratings are scored by."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Metric:
    """A ``loss`` for each prediction and rating, and the score that a mean loss comes to.

    Losses add up, so the scores of folds, users and segments all follow from their sums.
    """

    name: str
    loss: Callable[[np.ndarray, np.ndarray], np.ndarray]
    of_mean: Callable[[Any], np.ndarray] = np.asarray

    def score(self, predictions: np.ndarray, ratings: np.ndarray) -> float:
        """Over the rows where both are known."""
        return float(self.of_mean(np.nanmean(self.loss(predictions, ratings))))


def _squared_error(predictions: np.ndarray, ratings: np.ndarray) -> np.ndarray:
    return np.square(predictions - ratings)


RMSE = Metric("RMSE", _squared_error, np.sqrt)
