"""The entry for a metric: each row's best answer, under its distribution over rating levels."""

from dataclasses import dataclass

import numpy as np

from ratecraft.features.history.tallies import Tallies
from ratecraft.features.rows import Rows
from ratecraft.models.distribution import Logit
from ratecraft.pipeline.evaluation.metrics import Metric
from ratecraft.pipeline.stages.levels import Levels
from ratecraft.pipeline.validation.problem import Problem

MOST_ROWS, MOST_CELLS = 100_000, 1_500_000  # to learn from
TURNS = 12


@dataclass(frozen=True)
class Decision:
    """A row gets the level with the least expected ``costs``; without any, its mean rating."""

    levels: Levels
    logit: Logit
    costs: np.ndarray | None

    def apply(
        self, rows: Rows, predictions: np.ndarray, tallies: Tallies | None = None
    ) -> np.ndarray:
        """``tallies`` are those of all training ratings, unless a fold's are given."""
        values, answers = self.levels.values, [np.empty(0)]
        for evidence in self.levels.evidence(tallies or self.levels.tallies(), rows, predictions):
            chances = self.logit.probabilities(evidence)
            if self.costs is None:
                answers.append(values[0] + (values - values[0]) @ chances)
            else:
                answers.append(values[(self.costs @ chances).argmin(axis=0)])
        return np.concatenate(answers)


def learn(problem: Problem, metric: Metric, predictions: np.ndarray) -> tuple[Decision, np.ndarray]:
    """From out-of-fold predictions: the decision, and its answers when fitted without each part."""
    levels, folds = Levels.of(problem), problem.folds
    sample = problem.scored_sample(min(MOST_ROWS, MOST_CELLS // len(levels.values)))
    learner, sample = levels.learner(problem, predictions, sample)

    def fitted(without: int) -> Decision:
        logit, chances = learner.fit(folds.parts[sample] != without)
        return Decision(levels, logit, best_costs(metric, levels.values, chances))

    whole, validated = fitted(-1), np.full(len(problem.ratings), np.nan)
    for fold, hidden in enumerate(folds.hidden):
        tallies, scored = levels.tallies(~hidden), folds.scored == fold
        for part in np.unique(folds.parts[scored]):
            own = np.flatnonzero(scored & (folds.parts == part))
            asked = problem.train[own], predictions[:, own], tallies
            answers = fitted(part).apply(*asked)
            if metric.by_order:
                # Fits differ in their level, against the part that each lacks, and that alone would
                # misorder the parts. So they give the order within a part, on one scale for all.
                answers = np.sort(whole.apply(*asked))[np.sort(answers).searchsorted(answers)]
            validated[own] = answers
    return whole, validated


def best_costs(metric: Metric, values: np.ndarray, chances: np.ndarray) -> np.ndarray | None:
    """The costs whose answers score best, if ratings fall as ``chances`` say.

    For F1 and kappa the costs depend on the answers given, so the two are settled in turns.
    """
    if metric.costs is None:
        return None
    shares = np.diag(chances.mean(axis=1, dtype=np.float64))
    tried: list[tuple[float, int, np.ndarray]] = []
    for turn in range(TURNS):
        costs = metric.costs(values, shares).astype(np.float32)
        if tried and np.array_equal(costs, tried[-1][2]):
            break
        answers = (costs @ chances).argmin(axis=0)
        met = np.array([np.bincount(answers, own, len(values)) for own in chances]).T / len(answers)
        tried.append((np.sum(metric.costs(values, met) * met), turn, costs))
        shares += (met - shares) * 2 / (turn + 3)
    return min(tried)[2]
