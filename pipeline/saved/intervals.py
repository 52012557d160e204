"""Prediction intervals: quantiles of each row's distribution, calibrated out of fold (conformal).

A level counts as lying at the middle of its share, with straight lines between levels. So the ends
move smoothly, and any share of ratings can be held, even of a few whole stars.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from ratecraft.features.rows import Rows
from ratecraft.models.distribution import Logit
from ratecraft.pipeline.errors import UserError
from ratecraft.pipeline.stages.features import Features
from ratecraft.pipeline.stages.levels import Levels
from ratecraft.pipeline.validation.known_ratings import KnownRatings
from ratecraft.pipeline.validation.problem import Problem

MOST_ROWS, MOST_CELLS = 20_000, 500_000  # to learn from
FEWEST_NEW_ROWS = 30


@dataclass(frozen=True)
class Intervals:
    """``shares`` is sorted: for each validated rating, the least central share that held it.

    ``unseen`` is the spread that a new user and a new item add, where validation met too few.
    """

    levels: Levels
    logit: Logit
    shares: np.ndarray
    unseen: np.ndarray

    @classmethod
    def learn(cls, features: Features, predictions: np.ndarray) -> "Intervals":
        problem, levels = features.problem, Levels.of(features.problem)
        learner, sample = levels.learner(problem, predictions, _sample(problem, levels))
        rows, known = problem.train[sample], features.known_in_fold[sample]
        ratings = problem.ratings[sample]
        odd = rows.user % 2 == 1
        middles = _middles(np.where(odd, learner.fit(~odd)[1], learner.fit(odd)[1]))
        places = _along(ratings, np.broadcast_to(levels.values[:, None], middles.shape), middles)
        unseen = [
            _spread_between(codes, ratings) if np.sum(count == 0) < FEWEST_NEW_ROWS else 0.0
            for codes, count in ((rows.user, known.user_count), (rows.item, known.item_count))
        ]
        logit = learner.fit(np.ones(len(sample), bool))[0]
        return cls(levels, logit, np.sort(np.abs(2 * places - 1)), np.array(unseen))

    def around(
        self, predictions: np.ndarray, rows: Rows, known: KnownRatings, level: float
    ) -> np.ndarray:
        """The lower and upper ends that hold a share ``level`` of ratings."""
        share, batches = calibrated(self.shares, level), []
        for evidence in self.levels.evidence(self.levels.tallies(), rows, predictions):
            middles = _middles(self.logit.probabilities(evidence))
            values = np.broadcast_to(self.levels.values[:, None], middles.shape)
            batches.append([_along((1 + side * share) / 2, middles, values) for side in (-1, 1)])
        ends = np.hstack(batches)
        new = np.array([known.user_count, known.item_count]) == 0
        added = ndtri((1 + level) / 2) * np.sqrt(self.unseen**2 @ new)
        reach = (ends[1] - ends[0]) / 2
        return ends + np.outer([-1, 1], np.hypot(reach, added) - reach)


def calibrated(scores: np.ndarray, level: float) -> float:
    """Of sorted out-of-fold scores, the one that a new row's is within with chance ``level``."""
    rank = int(np.ceil(level * (len(scores) + 1)))
    if rank > len(scores):
        raise UserError(
            f"{len(scores):,} validated ratings are too few for an interval of {level:g}."
        )
    return scores[rank - 1]


def _sample(problem: Problem, levels: Levels) -> np.ndarray:
    """From as few folds as it takes, since each one costs a count of all ratings."""
    most = min(MOST_ROWS, MOST_CELLS // len(levels.values))
    rows = np.random.default_rng(0).permutation(problem.scored_sample(most * len(problem.folds)))
    return np.sort(rows[np.argsort(problem.folds.scored[rows], kind="stable")[:most]])


def _middles(chances: np.ndarray) -> np.ndarray:
    return chances.cumsum(axis=0, dtype=np.float64) - chances / 2


def _along(x: np.ndarray | float, xs: np.ndarray, ys: np.ndarray) -> np.ndarray:
    """``np.interp``, column by column."""
    passed = np.clip((x - xs[:-1]) / np.diff(xs, axis=0), 0, 1)
    return ys[0] + np.sum(passed * np.diff(ys, axis=0), axis=0)


def _spread_between(codes: np.ndarray, ratings: np.ndarray) -> float:
    """The standard deviation of the ids' mean ratings."""
    means = np.bincount(codes, ratings) / np.maximum(np.bincount(codes), 1)
    return float(means[codes].std())
