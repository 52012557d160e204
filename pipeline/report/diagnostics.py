"""Where the final prediction goes wrong, from a sample of its out-of-fold errors."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ratecraft.pipeline.evaluation.metrics import RMSE
from ratecraft.pipeline.stages.results import Results

MOST_ROWS = 500_000
MOST_GROUPS = 8
COUNT_EDGES = (0, 1, 2, 3, 5, 10, 30, 100, 1000)


@dataclass(frozen=True)
class Segment:
    """``bias`` is the mean of prediction less rating."""

    label: str
    share: float
    rmse: float
    bias: float


class Diagnostics:
    def __init__(self, results: Results) -> None:
        self.results, self.chosen = results, results.problem.scored_sample(MOST_ROWS)
        self.ratings = results.problem.ratings[self.chosen]
        self.predictions = results.postprocessed.estimate.out_of_fold[self.chosen]
        self.errors = self.ratings - self.predictions

    def calibration(self) -> tuple[np.ndarray, np.ndarray]:
        """Mean prediction and mean rating, in bins of equally many rows."""
        bins = np.array_split(np.argsort(self.predictions), np.clip(len(self.errors) // 50, 1, 20))
        predicted, actual = (
            np.array([values[rows].mean() for rows in bins])
            for values in (self.predictions, self.ratings)
        )
        return predicted, actual

    def correlations(self, names: list[str]) -> np.ndarray:
        """Between the errors of the named models; NaN for one whose error never varies."""
        errors = [
            self.results.entry(name).out_of_fold[self.chosen] - self.ratings for name in names
        ]
        with np.errstate(invalid="ignore", divide="ignore"):
            return np.atleast_2d(np.corrcoef(errors))

    def changed_share(self, name: str, before: str) -> float:
        """The share of predictions that a step changes."""
        ours, theirs = (self.results.entry(n).out_of_fold[self.chosen] for n in (name, before))
        return float(np.mean(ours != theirs))

    def segments(self) -> dict[str, list[Segment]]:
        """Under each title, the segments that have rows, if there are two or more."""
        features = self.results.features
        known, rows = features.known_in_fold[self.chosen], features.problem.train[self.chosen]
        divisions = {
            "Ratings known of the user": _by_count(known.user_count, "user"),
            "Ratings known of the item": _by_count(known.item_count, "item"),
            "Side tables": {
                f"{words} {block.name}": block.absent == absent
                for block in rows.blocks
                if block.absent.any()
                for words, absent in (("In", False), ("Not in", True))
            },
        }
        if rows.n_groups > 1:
            column, names = features.competition.schema.roles.group, features.encoder.ids["group"]
            sizes = np.bincount(rows.group)
            largest = np.argsort(-sizes, kind="stable")[:MOST_GROUPS]
            title = f"{column}, the {MOST_GROUPS} largest" if len(sizes) > MOST_GROUPS else column
            divisions[f"By {title}"] = {f"{column} {names[g]}": rows.group == g for g in largest}
        found = {
            title: [self._segment(label, own) for label, own in masks.items() if own.any()]
            for title, masks in divisions.items()
        }
        return {title: segments for title, segments in found.items() if len(segments) > 1}

    def _segment(self, label: str, own: np.ndarray) -> Segment:
        score = RMSE.score(self.predictions[own], self.ratings[own])
        return Segment(label, own.mean(), score, -self.errors[own].mean())


def _by_count(counts: np.ndarray, role: str) -> dict[str, np.ndarray]:
    masks = {}
    for low, high in pairwise(COUNT_EDGES):
        label = f"{low} to {high - 1}" if high > low + 1 else str(low or f"New {role}")
        masks[label] = (counts >= low) & (counts < high)
    return masks | {f"{COUNT_EDGES[-1]:,} or more": counts >= COUNT_EDGES[-1]}
