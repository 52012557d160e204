"""The prediction intervals of runs saved in format 1: errors with a scale per row."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from ratecraft.features.rows import Rows
from ratecraft.pipeline.saved.intervals import calibrated
from ratecraft.pipeline.validation.known_ratings import KnownRatings


@dataclass(frozen=True)
class ScaledErrors:
    """A row's expected error is ``weights`` times its doubts, each capped at ``largest``.

    No weight is negative, so fewer ratings or a missing side row can only add to it. ``ratios``
    holds the sorted out-of-fold errors over their expected size. ``unseen`` is what a new user and
    a new item add, where validation met too few of them to tell.
    """

    scale: tuple[float, float]
    spread: float
    weights: np.ndarray
    largest: np.ndarray
    floor: float
    unseen: np.ndarray
    ratios: np.ndarray

    def around(
        self, predictions: np.ndarray, rows: Rows, known: KnownRatings, level: float
    ) -> np.ndarray:
        """The lower and upper ends that hold a share ``level`` of ratings."""
        doubts = _doubts(rows, known, predictions, self.scale, self.spread).clip(max=self.largest)
        expected = np.maximum((doubts * self.weights).sum(axis=1), self.floor)
        for added, count in zip(self.unseen, (known.user_count, known.item_count), strict=True):
            expected = np.hypot(expected, added * (count == 0))
        return predictions + np.outer([-1, 1], calibrated(self.ratios, level) * expected)


def _doubts(
    rows: Rows,
    known: KnownRatings,
    predictions: np.ndarray,
    scale: tuple[float, float],
    spread: float,
) -> np.ndarray:
    """Reasons to expect a large error, each from 0 to 1."""
    width = scale[1] - scale[0] or 1.0
    place = (predictions - scale[0]) / width
    columns = [np.ones(len(rows)), place, 1 - place, 4 * place * (1 - place)]
    columns.append(_user_spread(known, spread) / width)
    for count in (known.user_count, known.item_count):
        columns += [count == 0, 1 / np.sqrt(1 + count)]
    return np.column_stack([*columns, *(block.absent for block in rows.blocks)])


def _user_spread(known: KnownRatings, overall: float) -> np.ndarray:
    """The user's standard deviation, judged by their range and drawn towards ``overall``."""
    count, evidence = np.maximum(known.user_count, 2), np.maximum(known.user_count - 1, 0)
    normal_range = 2 * ndtri((count - 0.375) / (count + 0.25))  # Blom's approximation
    own = np.maximum(known.highest - known.lowest, 0) / normal_range
    return (evidence * own + 2 * overall) / (evidence + 2)
