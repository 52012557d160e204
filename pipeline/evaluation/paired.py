"""Confidence intervals for scores and their differences, by resampling users (the jackknife).

One user's errors go together, so treating rows as independent would find gains that are not there.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from ratecraft.pipeline.evaluation.metrics import Metric

CONFIDENCE = 0.95
NEGLIGIBLE = 0.5e-4  # rounds to nothing at four decimals


@dataclass(frozen=True)
class Estimate:
    """``value ± margin``. The margin is NaN where there are too few users to tell."""

    value: float
    margin: float

    @property
    def low(self) -> float:
        return self.value - self.margin

    @property
    def high(self) -> float:
        return self.value + self.margin

    @property
    def verdict(self) -> str:
        """What a difference comes to: ``same``, ``better``, ``worse`` or ``noise``."""
        if abs(self.value) < NEGLIGIBLE:
            return "same"
        return "better" if self.high < 0 else "worse" if self.low > 0 else "noise"


def score(metric: Metric, losses: np.ndarray, counts: np.ndarray) -> Estimate:
    """From each user's sum of losses and number of rows."""
    margin = difference(metric, losses, np.zeros(len(losses)), counts).margin
    return Estimate(float(metric.of_mean(losses.sum(dtype=np.float64) / counts.sum())), margin)


def difference(
    metric: Metric, losses: np.ndarray, other: np.ndarray, counts: np.ndarray
) -> Estimate:
    """How much worse ``losses`` score than ``other``, on the same users."""
    both, users = np.array([losses, other], np.float64), len(counts)
    totals = both.sum(axis=1)
    value = metric.sign * float(np.subtract(*metric.of_mean(totals / counts.sum())))
    if users < 2:
        return Estimate(value, np.nan)
    without_each = np.subtract(*metric.of_mean((totals[:, None] - both) / (counts.sum() - counts)))
    error = np.sqrt((users - 1) * without_each.var())
    return Estimate(value, float(stdtrit(users - 1, (1 + CONFIDENCE) / 2) * error))
