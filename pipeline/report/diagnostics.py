"""The final entry's out-of-fold predictions as they would be submitted, on a sample of rows."""

import numpy as np

from ratecraft.pipeline.stages.results import Results

MOST_ROWS = 500_000


class Diagnostics:
    """``errors`` are predictions less ratings, so that a positive one is too high."""

    def __init__(self, results: Results) -> None:
        self.results, self.chosen = results, results.problem.scored_sample(MOST_ROWS)
        self.objective, self.rows = results.features.objective, results.problem.train[self.chosen]
        self.ratings = self.objective.truth(results.problem.ratings[self.chosen])
        self.predictions = self.objective.submitted(self._out_of_fold("final"))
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
        errors = [self._out_of_fold(n) - self.results.problem.ratings[self.chosen] for n in names]
        with np.errstate(invalid="ignore", divide="ignore"):
            return np.atleast_2d(np.corrcoef(errors))

    def changed_share(self, name: str, before: str) -> float:
        """The share of predictions that a step changes."""
        return float(np.mean(self._out_of_fold(name) != self._out_of_fold(before)))

    def _out_of_fold(self, name: str) -> np.ndarray:
        return self.results.entry(name).out_of_fold[self.chosen]
