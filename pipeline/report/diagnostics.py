"""The final entry's out-of-fold predictions, on a sample of rows."""

import numpy as np

from ratecraft.pipeline.stages.results import Results

MOST_ROWS = 500_000


class Diagnostics:
    """``errors`` are those of the estimated mean rating, before any decision for the metric.

    A positive one is too high.
    """

    def __init__(self, results: Results) -> None:
        self.results, self.chosen = results, results.problem.scored_sample(MOST_ROWS)
        self.ratings = results.problem.ratings[self.chosen]
        self.predictions = results.postprocessed.estimate.out_of_fold[self.chosen]
        self.errors = self.predictions - self.ratings

    def calibration(self) -> tuple[np.ndarray, np.ndarray]:
        """Mean prediction and mean rating, in bins of about equally many rows. Ties stay whole."""
        steps = np.linspace(0, 1, np.clip(len(self.errors) // 50, 1, 20), endpoint=False)
        edges = np.unique(np.quantile(self.predictions, steps, method="lower"))
        bins = edges.searchsorted(self.predictions, "right") - 1
        predicted, actual = (
            np.bincount(bins, values) / np.bincount(bins)
            for values in (self.predictions, self.ratings)
        )
        return predicted, actual

    def correlations(self, names: list[str]) -> np.ndarray:
        """Between the errors of the named models; NaN for one whose error never varies."""
        errors = [self._out_of_fold(n) - self.ratings for n in names]
        with np.errstate(invalid="ignore", divide="ignore"):
            return np.atleast_2d(np.corrcoef(errors))

    def changed_share(self, name: str, before: str) -> float:
        """The share of predictions that a step changes."""
        submitted = self.results.features.objective.submitted
        ours, theirs = (submitted(self._out_of_fold(each)) for each in (name, before))
        return float(np.mean(ours != theirs))

    def _out_of_fold(self, name: str) -> np.ndarray:
        return self.results.entry(name).out_of_fold[self.chosen]
