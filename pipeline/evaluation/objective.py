"""A metric together with the ratings that it is to score."""

from dataclasses import dataclass

import numpy as np

from ratecraft.pipeline.errors import UserError
from ratecraft.pipeline.evaluation import metrics
from ratecraft.pipeline.evaluation.metrics import RMSE, Metric

MOST_LEVELS = 201  # 0 to 100 in halves
LEAST_PROBABILITY = 1e-6


@dataclass(frozen=True)
class Objective:
    """``levels`` are the distinct ratings, unless the metric takes any numbers.

    Predictions stay on the ratings' scale until they are scored or written: only then are they
    rounded to a level, or read as the probability of the higher of two.
    """

    name: str = RMSE.name
    levels: tuple[float, ...] = ()

    @classmethod
    def of(
        cls, metric: Metric, ratings: np.ndarray, scored: np.ndarray | slice = slice(None)
    ) -> "Objective":
        """Refuses ratings that the metric cannot score, in all or on the ``scored`` rows."""
        if metric.takes == "numbers":
            return cls(metric.name)
        levels = np.unique(ratings[~np.isnan(ratings)])
        found = f"these have {len(levels):,}, from {levels[0]:g} to {levels[-1]:g}"
        if (lowest := np.nanmin(ratings[scored])) == np.nanmax(ratings[scored]):
            raise UserError(
                f"{metric.heading} needs ratings that differ, and all of those that it would be "
                f"scored on are {lowest:g}."
            )
        if metric.takes == "probabilities" and len(levels) > 2:
            raise UserError(
                f"{metric.heading} needs ratings of two values, and {found}. Write them as 0 and "
                "1, or choose another metric."
            )
        if len(levels) > MOST_LEVELS:
            raise UserError(
                f"{metric.heading} needs ratings of at most {MOST_LEVELS} values, and {found}. "
                "Round them as the competition does, or choose a metric such as mae."
            )
        return cls(metric.name, tuple(levels.tolist()))

    @property
    def metric(self) -> Metric:
        return metrics.named(self.name)

    def limits(self, scale: tuple[float, float]) -> tuple[float, float]:
        """Of what is submitted."""
        return (0.0, 1.0) if self.metric.takes == "probabilities" else scale

    def submitted(self, predictions: np.ndarray) -> np.ndarray:
        match self.metric.takes:
            case "levels":
                levels = np.array(self.levels)
                return levels[nearest(levels, predictions)]
            case "probabilities":
                ends = LEAST_PROBABILITY, 1 - LEAST_PROBABILITY
                return np.clip(self.truth(predictions), *ends)
        return predictions

    def truth(self, ratings: np.ndarray) -> np.ndarray:
        """What submitted values are set against."""
        if self.metric.takes != "probabilities":
            return ratings
        return (ratings - self.levels[0]) / (self.levels[1] - self.levels[0])

    def losses(self, predictions: np.ndarray, ratings: np.ndarray) -> np.ndarray:
        """Neither may be missing. A row's loss may depend on the others."""
        return self.metric.loss(self.submitted(predictions), self.truth(ratings))

    def score(self, predictions: np.ndarray, ratings: np.ndarray) -> float:
        """Over the rows where both are known."""
        known = np.where(np.isnan(predictions), np.nan, ratings)
        return self.metric.score(self.submitted(predictions), self.truth(known))


def nearest(levels: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Positions among the sorted levels. Halfway counts as the higher."""
    return np.searchsorted((levels[:-1] + levels[1:]) / 2, values, "right")
