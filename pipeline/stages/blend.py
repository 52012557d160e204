"""The blend stage: linear blends of the models' out-of-fold predictions."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import nnls

from ratecraft.features.rows import Rows
from ratecraft.pipeline.evaluation.entry import Entry
from ratecraft.pipeline.stages.features import Features
from ratecraft.pipeline.stages.train import Trained
from ratecraft.pipeline.validation.known_ratings import SEGMENTS

WEIGHT_SPREAD = 0.2  # of the prior around the plain mean, which steadies weights on small data
SEGMENT_SPREAD = 0.1  # of a segment's weights around those of all rows


@dataclass(frozen=True)
class Blend:
    """``centre + weights · (predictions - centre)``, with a row of weights per segment."""

    members: tuple[str, ...]
    centre: float
    weights: np.ndarray

    @classmethod
    def mean(cls, members: tuple[str, ...], of: tuple[str, ...] | None = None) -> "Blend":
        chosen = np.isin(members, of or members)
        return cls(members, 0.0, np.tile(chosen / chosen.sum(), (len(SEGMENTS), 1)))

    def used(self) -> list[str]:
        return [name for name, w in zip(self.members, self.weights.T, strict=True) if w.any()]

    def apply(self, predictions: dict[str, np.ndarray], segment: np.ndarray) -> np.ndarray:
        blended = np.full(len(segment), self.centre)
        for name, weights in zip(self.members, self.weights.T, strict=True):
            if weights.any():
                blended += weights[segment] * (predictions[name] - self.centre)
        return blended


@dataclass(frozen=True)
class Blended:
    """The ``blend`` that goes on, as the entry ``chosen``; ``others`` are there for comparison.

    ``weights`` has each member's weight, averaged over the scored rows.
    """

    blend: Blend
    weights: dict[str, float]
    chosen: Entry
    others: tuple[Entry, ...]

    @property
    def entries(self) -> tuple[Entry, ...]:
        return *self.others, self.chosen


def blend(features: Features, models: Sequence[Trained]) -> Blended:
    problem, spec = features.problem, features.preset.blend
    out_of_fold = {model.name: model.out_of_fold for model in models}
    test = {model.name: model.test for model in models}
    segment, test_segment = features.known_in_fold.segment, features.known.of(problem.test).segment

    def entry(name: str, blend: Blend, validated: np.ndarray | None = None) -> Entry:
        scored = blend.apply(out_of_fold, segment) if validated is None else validated
        tuned = any(model.entry.tuned for model in models if model.name in blend.used())
        settings = {"members": blend.used()}
        return Entry(name, "blend", scored, blend.apply(test, test_segment), settings, tuned)

    def trained(names: Sequence[str] | None) -> tuple[str, ...]:
        return tuple(name for name in names or () if name in out_of_fold)

    means = {name: trained(members) for name, members in spec.means.items()}
    others = [entry(name, Blend.mean(members)) for name, members in means.items() if members]
    learners = tuple(model.name for model in models if not model.member.is_baseline)
    best = Blend.mean(trained(spec.members) or learners or tuple(out_of_fold))
    chosen = entry("mean", best)
    if spec.method == "weights":
        others.append(chosen)
        candidates = {name: out_of_fold[name] for name in trained(spec.members) or out_of_fold}
        counted = worth(problem.ratings - chosen.out_of_fold, problem.train, segment)
        best, validated = fit_weights(
            candidates, problem.ratings, segment, problem.folds.parts, best.members, counted
        )
        chosen = entry("blend", best, validated)
    counts = np.bincount(segment[problem.folds.scored >= 0], minlength=len(SEGMENTS))
    weights = (counts / counts.sum() @ best.weights).tolist()
    return Blended(best, dict(zip(best.members, weights, strict=True)), chosen, tuple(others))


def worth(errors: np.ndarray, rows: Rows, segment: np.ndarray) -> np.ndarray:
    """What each row counts for, where an independent one counts for 1. Unscored errors are NaN.

    The rows of one new id err together. Thousands of rows on a few new items say little more about
    the next new item than those few do (Kish's design effect).
    """
    counted = np.ones(len(errors))
    for role in ("user", "item"):
        new = (segment == SEGMENTS.index(f"new {role}")) & ~np.isnan(errors)
        totals = np.bincount(rows.ids(role)[0][new], errors[new])
        alone, together = errors[new] @ errors[new], totals @ totals
        counted[new] = alone / together if together > alone else 1
    return counted


def fit_weights(
    predictions: dict[str, np.ndarray],
    ratings: np.ndarray,
    segment: np.ndarray,
    parts: np.ndarray,
    plain: tuple[str, ...] | None = None,
    counted: np.ndarray | None = None,
) -> tuple[Blend, np.ndarray]:
    """The blend, and its predictions with weights fitted without each row's part.

    There is one method, and no choice between several, so that score flatters nothing.
    """
    members, labels = tuple(predictions), np.unique(parts[parts >= 0])
    mean = Blend.mean(members, plain)
    origin = float(ratings.mean())  # only for exact sums: each fit finds its own centre
    moments = np.zeros((len(labels), len(SEGMENTS), len(members) + 2, len(members) + 2))
    for n, part in enumerate(labels):
        for code in range(len(SEGMENTS)):
            rows = np.flatnonzero((parts == part) & (segment == code))
            table = np.ones((len(members) + 2, len(rows)))
            for column, values in enumerate((*predictions.values(), ratings), 1):
                table[column] = values[rows] - origin
            moments[n, code] = (table if counted is None else table * counted[rows]) @ table.T
    validated = np.full(len(ratings), np.nan)
    for n, part in enumerate(labels):
        blend = _weighted(mean, origin, np.delete(moments, n, axis=0).sum(axis=0))
        rows = np.flatnonzero(parts == part)
        own = {name: predictions[name][rows] for name in blend.used()}
        validated[rows] = blend.apply(own, segment[rows])
    return _weighted(mean, origin, moments.sum(axis=0)), validated


def _weighted(mean: Blend, origin: float, moments: np.ndarray) -> Blend:
    """From each segment's sums of products of: one, the predictions, and the rating.

    A segment's weights are drawn towards those of all rows, and these towards the plain mean.
    """
    total, members = moments.sum(axis=0), mean.members
    if not total[0, 0]:
        return mean
    centre = total[0, -1] / total[0, 0]
    covariance = (total - np.outer(total[0], total[0]) / total[0, 0])[1:, 1:]
    # A member's errors must vary less than the ratings do, or a constant would be as good.
    useful = 2 * covariance[-1, :-1] - covariance.diagonal()[:-1] > 1e-9 * covariance[-1, -1]
    weights = np.zeros_like(mean.weights)
    if useful.any():
        centring = np.column_stack([np.full(len(members) + 1, -centre), np.eye(len(members) + 1)])
        centring, usual = centring[np.append(useful, True)], mean.weights[0, useful]
        usual = usual / (usual.sum() or 1)
        overall = _solve(centring @ total @ centring.T, total[0, 0], usual, WEIGHT_SPREAD)
        weights[:, useful] = [
            _solve(centring @ own @ centring.T, own[0, 0], overall, SEGMENT_SPREAD)
            for own in moments
        ]
    return Blend(members, float(origin + centre), weights)


def _solve(products: np.ndarray, rows: float, usual: np.ndarray, spread: float) -> np.ndarray:
    """Non-negative least squares of the last column on the others, from their products."""
    gram, errors = products[:-1, :-1], np.append(usual, -1)
    pull = max(errors @ products @ errors / max(rows, 1) / spread**2, 1e-9 * np.trace(gram))
    if pull <= 1e-100:
        return usual
    root = np.linalg.cholesky(gram + pull * np.eye(len(usual)))
    return nnls(root.T, np.linalg.solve(root, products[:-1, -1] + pull * usual))[0]
