"""Prediction intervals from out-of-fold errors (conformal prediction with a scale per row)."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import nnls
from scipy.special import ndtri

from ratecraft.features.rows import Rows
from ratecraft.pipeline.errors import UserError
from ratecraft.pipeline.stages.results import Results
from ratecraft.pipeline.validation.known_ratings import KnownRatings

MOST_ROWS = 100_000
FEWEST_NEW_ROWS = 30
NARROWEST = 0.2  # of the mean absolute error


@dataclass(frozen=True)
class Intervals:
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

    @classmethod
    def learn(cls, results: Results) -> "Intervals":
        problem, chosen = results.problem, results.problem.scored_sample(MOST_ROWS)
        rows, ratings = problem.train[chosen], problem.ratings[chosen]
        known = results.features.known_in_fold[chosen]
        predictions = results.postprocessed.final.out_of_fold[chosen]
        errors, spread = np.abs(ratings - predictions), float(ratings.std())
        doubts = _doubts(rows, known, predictions, problem.scale, spread)
        weights, floor = nnls(doubts, errors)[0], NARROWEST * float(errors.mean()) or 1e-12
        unseen = [
            _spread_between(codes, ratings) if np.sum(count == 0) < FEWEST_NEW_ROWS else 0.0
            for codes, count in ((rows.user, known.user_count), (rows.item, known.item_count))
        ]
        ratios = np.sort(errors / np.maximum(doubts @ weights, floor))
        largest = doubts.max(axis=0)
        return cls(problem.scale, spread, weights, largest, floor, np.array(unseen), ratios)

    def around(
        self, predictions: np.ndarray, rows: Rows, known: KnownRatings, level: float
    ) -> dict[str, np.ndarray]:
        """The ``lower`` and ``upper`` ends that hold a share ``level`` of ratings."""
        rank = int(np.ceil(level * (len(self.ratios) + 1)))
        if rank > len(self.ratios):
            raise UserError(
                f"{len(self.ratios):,} validated ratings are too few for an interval of {level:g}."
            )
        doubts = _doubts(rows, known, predictions, self.scale, self.spread).clip(max=self.largest)
        expected = np.maximum((doubts * self.weights).sum(axis=1), self.floor)
        for added, count in zip(self.unseen, (known.user_count, known.item_count), strict=True):
            expected = np.hypot(expected, added * (count == 0))
        reach = self.ratios[rank - 1] * expected
        return {
            "lower": np.clip(predictions - reach, *self.scale),
            "upper": np.clip(predictions + reach, *self.scale),
        }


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


def _spread_between(codes: np.ndarray, ratings: np.ndarray) -> float:
    """How far an id's mean rating lies from the overall mean, on average."""
    means = np.bincount(codes, ratings) / np.maximum(np.bincount(codes), 1)
    return float(np.abs(means[codes] - ratings.mean()).mean())
