"""The metrics that predictions of ratings are scored by.

Each gives a loss per row, whose mean settles the score. F1, kappa and AUC are no means over rows,
so a row's loss there is its influence: the score, plus how much that row moves it. Intervals and
the expected score then work alike for all of them, as the delta method.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from ratecraft.pipeline.errors import UserError

Loss = Callable[[np.ndarray, np.ndarray], np.ndarray]
Costs = Callable[[np.ndarray, np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Metric:
    """A ``loss`` for each prediction and rating, and the score that a mean loss comes to.

    It ``takes`` any numbers, rating levels, or probabilities of a label 1 rather than 0. Where the
    best prediction is a level, ``costs`` gives the loss of each predicted level (line) at each true
    one (column), from the levels and from the shares of rows in those cells.
    """

    name: str
    title: str
    loss: Loss
    of_mean: Callable[[Any], np.ndarray] = np.asarray
    takes: Literal["numbers", "levels", "probabilities"] = "numbers"
    costs: Costs | None = None
    by_order: bool = False  # only the order of the predictions counts
    article: str = "an"

    @property
    def sign(self) -> int:
        """1 where lower scores are better, and -1 where higher ones are."""
        return 1 if self.of_mean(1.0) > self.of_mean(0.0) else -1

    @property
    def needs_distribution(self) -> bool:
        """Whether the best prediction is something other than the blend's mean rating."""
        return self.costs is not None or self.takes == "probabilities"

    @property
    def heading(self) -> str:
        return self.title[0].upper() + self.title[1:]

    def score(self, predictions: np.ndarray, ratings: np.ndarray) -> float:
        """Over the rows where both are known. NaN where those do not define it."""
        known = ~np.isnan(predictions + ratings)
        if not known.any():
            return np.nan
        return float(self.of_mean(self.loss(predictions[known], ratings[known]).mean()))


def _squared_error(predictions: np.ndarray, ratings: np.ndarray) -> np.ndarray:
    return np.square(predictions - ratings)


def _absolute_error(predictions: np.ndarray, ratings: np.ndarray) -> np.ndarray:
    return np.abs(predictions - ratings)


def _log_loss(probabilities: np.ndarray, labels: np.ndarray) -> np.ndarray:
    chances = np.where(labels == 1, probabilities, 1 - probabilities)
    return -np.log(np.maximum(chances, np.finfo(float).eps))


def _misordering(scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """From the share of the other label's rows that a row is wrongly ordered with (DeLong)."""
    rank, ones = np.unique(scores, return_inverse=True)[1], labels == 1
    if ones.all() or not ones.any():
        return np.full(len(labels), np.nan)
    at = np.array([np.bincount(rank, own) / own.sum() for own in (~ones, ones)])
    below = at.cumsum(axis=1) - at / 2
    wrong = np.where(ones, 1 - below[0, rank], below[1, rank])
    overall = wrong[ones].mean()
    return overall + (wrong - overall) / np.where(ones, ones.mean(), 1 - ones.mean())


def _distances(levels: np.ndarray, _: np.ndarray) -> np.ndarray:
    return _absolute_error(levels[:, None], levels)


def _misses(levels: np.ndarray, _: np.ndarray) -> np.ndarray:
    return 1 - np.eye(len(levels))


def _f1_costs(_: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Weighted F1 is the sum over levels of 2 · hits · true / (true + predicted)."""
    hits, predicted, true = shares.diagonal(), shares.sum(axis=1), shares.sum(axis=0)
    both = np.maximum(true + predicted, 1e-100)
    by_prediction, by_truth = (hits * share / both**2 for share in (true, predicted))
    return 1 - 2 * (np.diag(true / both) + by_truth - by_prediction[:, None])


def _kappa_costs(levels: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """One less kappa is the mean squared number of steps, over that of rows paired by chance."""
    steps = np.square(np.subtract.outer(*[np.arange(len(levels))] * 2))
    by_prediction, by_truth = steps @ shares.sum(axis=0), shares.sum(axis=1) @ steps
    chance = by_truth @ shares.sum(axis=0) or np.nan
    ratio = np.sum(steps * shares) / chance
    return 2 * ratio + (steps - ratio * (by_prediction[:, None] + by_truth)) / chance


def _complement(loss: Any) -> np.ndarray:
    return 1 - np.asarray(loss)


def _of_levels(name: str, title: str, costs: Costs, article: str) -> Metric:
    """A score of up to 1 from the confusion matrix of the levels that occur."""

    def loss(predictions: np.ndarray, ratings: np.ndarray) -> np.ndarray:
        levels = np.union1d(np.unique(predictions), np.unique(ratings))
        cells = levels.searchsorted(predictions) * len(levels) + levels.searchsorted(ratings)
        counts = np.bincount(cells, minlength=len(levels) ** 2).reshape(len(levels), -1)
        return costs(levels, counts / len(cells)).ravel()[cells]

    return Metric(name, title, loss, _complement, "levels", costs, article=article)


RMSE = Metric("rmse", "RMSE", _squared_error, np.sqrt)
METRICS = {
    metric.name: metric
    for metric in (
        RMSE,
        Metric("mse", "MSE", _squared_error),
        Metric("mae", "MAE", _absolute_error, costs=_distances),
        _of_levels("accuracy", "accuracy", _misses, "an"),
        _of_levels("f1", "weighted F1", _f1_costs, "a"),
        _of_levels("qwk", "QWK", _kappa_costs, "a"),
        Metric("auc", "AUC", _misordering, _complement, "probabilities", by_order=True),
        Metric("logloss", "log loss", _log_loss, takes="probabilities", article="a"),
    )
}


def named(name: str) -> Metric:
    if name.lower() not in METRICS:
        raise UserError(f"There is no metric {name!r}. The metrics are {', '.join(METRICS)}.")
    return METRICS[name.lower()]
