"""Confidence intervals for RMSE and for differences in it, by resampling users (the jackknife).

One user's errors go together, so treating rows as independent would find gains that are not there.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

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
        """What a difference in RMSE comes to: ``same``, ``better``, ``worse`` or ``noise``."""
        if abs(self.value) < NEGLIGIBLE:
            return "same"
        return "better" if self.high < 0 else "worse" if self.low > 0 else "noise"


def rmse(squares: np.ndarray, counts: np.ndarray) -> Estimate:
    """From each user's sum of squared errors and number of rows."""
    return difference(squares, np.zeros(len(squares)), counts)


def difference(squares: np.ndarray, other: np.ndarray, counts: np.ndarray) -> Estimate:
    """The RMSE of ``squares`` less that of ``other``, on the same users."""
    both, users = np.array([squares, other], np.float64), len(counts)
    totals = both.sum(axis=1)
    value = float(np.subtract(*np.sqrt(totals / counts.sum())))
    if users < 2:
        return Estimate(value, np.nan)
    without_each = np.subtract(*np.sqrt((totals[:, None] - both) / (counts.sum() - counts)))
    error = np.sqrt((users - 1) * without_each.var())
    return Estimate(value, float(stdtrit(users - 1, (1 + CONFIDENCE) / 2) * error))
