"""Learning a distribution over rating levels from a run's out-of-fold predictions.

Here ``predictions`` always has a line for the blend, and then one for each member that it uses.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ratecraft.features.history.tallies import Rated, Tallies, kinds_for
from ratecraft.features.rows import Rows
from ratecraft.models.distribution import Evidence, Learner
from ratecraft.pipeline.evaluation.objective import MOST_LEVELS, nearest
from ratecraft.pipeline.validation.problem import Problem

GRID = 101  # quantiles that stand for ratings with too many levels
BATCH_CELLS = 200_000  # a cell is a row at a level


@dataclass(frozen=True)
class Levels:
    """The levels' ``values``, the training ratings as levels, and the units of the logit.

    The first ``tables`` blocks of any rows are side tables.
    """

    values: np.ndarray
    known: Rated
    kinds: tuple[str, ...]
    tables: int
    centre: float
    unit: float

    @classmethod
    def of(cls, problem: Problem) -> "Levels":
        ratings, values = problem.ratings, np.unique(problem.ratings)
        if len(values) > MOST_LEVELS:
            values = np.unique(np.quantile(ratings, np.linspace(0, 1, GRID), method="nearest"))
        rows, level = replace(problem.train, blocks=()), nearest(values, ratings).astype(np.uint8)
        known = Rated(rows, level, len(values))
        units = ratings.mean(), ratings.std() or 1.0
        return cls(values, known, kinds_for(rows), len(problem.rows.blocks), *units)

    def tallies(self, visible: np.ndarray | slice = slice(None)) -> Tallies:
        known = replace(self.known, rows=self.known.rows[visible], level=self.known.level[visible])
        return Tallies(known, self.kinds)

    def evidence(self, tallies: Tallies, rows: Rows, predictions: np.ndarray) -> Iterator[Evidence]:
        """For one batch of rows after another."""
        values, size = self._standard(self.values), BATCH_CELLS // len(self.values)
        for batch in (slice(start, start + size) for start in range(0, len(rows), size)):
            own, lines = rows[batch], self._standard(predictions[:, batch])
            absent = [block.absent for block in own.blocks[: self.tables]]
            yield Evidence.gather(values, tallies.usual, lines, tallies.of(own), absent)

    def learner(
        self, problem: Problem, predictions: np.ndarray, chosen: np.ndarray
    ) -> tuple[Learner, np.ndarray]:
        """On the ``chosen`` training rows, each as its fold saw it; and those in its order."""
        folds, batches = problem.folds, list[Evidence]()
        chosen = chosen[np.argsort(folds.scored[chosen], kind="stable")]
        for fold in np.unique(folds.scored[chosen]):
            own, tallies = chosen[folds.scored[chosen] == fold], self.tallies(~folds.hidden[fold])
            batches += self.evidence(tallies, problem.train[own], predictions[:, own])
        return Learner(self._standard(self.values), batches, self.known.level[chosen]), chosen

    def _standard(self, ratings: np.ndarray) -> np.ndarray:
        return ((ratings - self.centre) / self.unit).astype(np.float32)
