"""The postprocess stage: clipping, the published min/max rule, and deciding for the metric."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ratecraft.pipeline.evaluation.entry import Entry
from ratecraft.pipeline.stages.blend import Blended
from ratecraft.pipeline.stages.decision import Decision, learn
from ratecraft.pipeline.stages.features import Features
from ratecraft.pipeline.stages.train import Trained
from ratecraft.pipeline.validation.known_ratings import KnownRatings

PUBLISHED_STRENGTH = 0.3
CLEAR_FROM = 2.0  # standard errors
MARGIN = 0.05  # of the scale: the published 5 points of 100


@dataclass(frozen=True)
class Postprocessed:
    """``estimate`` is the mean rating to expect: the blend, under the rule at ``strength``.

    ``final`` is what is submitted. It is the same, unless the metric calls for a ``decision``.
    """

    strength: float
    clipped: Entry
    rules: tuple[Entry, ...]
    estimate: Entry
    decision: Decision | None
    final: Entry

    @property
    def entries(self) -> tuple[Entry, ...]:
        return self.clipped, *self.rules, self.final


def postprocess(features: Features, models: Sequence[Trained], blended: Blended) -> Postprocessed:
    problem, blend, rule = features.problem, blended.chosen, features.preset.minmax
    known, test_known = features.known_in_fold, features.known.of(problem.test)

    def step(name: str, strength: float, validated: np.ndarray | None = None) -> Entry:
        if validated is None:
            validated = minmax(blend.out_of_fold, known, problem.scale, strength)
        test = minmax(blend.test, test_known, problem.scale, strength)
        return Entry(name, "postprocess", validated, test, {"strength": strength}, blend.tuned)

    steps = {"off": step("clipped", 0.0)}
    if rule != "off":
        steps["published"] = step("minmax_published", PUBLISHED_STRENGTH)
    if rule == "fitted":
        parts = problem.folds.parts
        fitted = fit_strength(blend.out_of_fold, problem.ratings, known, parts, problem.scale)
        steps["fitted"] = step("minmax_fitted", *fitted)
    seconds, estimate = sum(model.entry.seconds for model in models), steps[rule]
    final, decision = replace(estimate, name="final", stage="final", seconds=seconds), None
    if (metric := features.objective.metric).needs_distribution:
        out_of_fold, test = stacked(models, blended)
        decision, validated = learn(problem, metric, out_of_fold)
        if metric.costs or metric.by_order:  # a mean rating is too bold to be a probability
            validated, harms = unless_harmful(features, validated, estimate.out_of_fold)
            decision = None if harms else decision
        test = decision.apply(problem.test, test) if decision else estimate.test
        final = replace(final, out_of_fold=validated, test=test, settings={"metric": metric.name})
    clipped, strength = steps.pop("off"), estimate.settings["strength"]
    return Postprocessed(strength, clipped, tuple(steps.values()), estimate, decision, final)


def unless_harmful(
    features: Features, decided: np.ndarray, plain: np.ndarray
) -> tuple[np.ndarray, bool]:
    """Each part's answers, as the other parts would choose; and if deciding does harm on all.

    It does where it is a standard error behind, as with few ratings over many levels.
    """
    parts, ratings = features.problem.folds.parts, features.problem.ratings
    scored, gaps = parts >= 0, np.zeros(len(parts))
    ours, theirs = (features.objective.losses(p[scored], ratings[scored]) for p in (decided, plain))
    gaps[scored] = ours - theirs

    def harms(without: int) -> bool:
        own = gaps[parts != without]
        return bool(own.sum() > np.sqrt(own @ own))

    undecided = [part for part in np.unique(parts[scored]) if harms(part)]
    return np.where(np.isin(parts, undecided), plain, decided), harms(-1)


def stacked(models: Sequence[Trained], blended: Blended) -> tuple[np.ndarray, np.ndarray]:
    """Out of fold, and for the test rows: a line for the blend, and one for each member in it."""
    named = {model.name: model for model in models}
    lines: list[Entry | Trained] = [blended.chosen, *map(named.__getitem__, blended.blend.used())]
    return np.array([line.out_of_fold for line in lines]), np.array([line.test for line in lines])


def minmax(
    predictions: np.ndarray, known: KnownRatings, scale: tuple[float, float], strength: float
) -> np.ndarray:
    """Clip, then pull predictions well outside the user's range of ratings back towards it."""
    clipped = np.clip(predictions, *scale)
    rows, pulls = _pulls(clipped, known, scale)
    clipped[rows] = np.clip(clipped[rows] + strength * pulls, *scale)
    return clipped


def _pulls(
    clipped: np.ndarray, known: KnownRatings, scale: tuple[float, float]
) -> tuple[np.ndarray, np.ndarray]:
    """The rows that the rule applies to, and how far each is from its user's range."""
    margin = MARGIN * (scale[1] - scale[0])
    outside = (clipped < known.lowest - margin) | (clipped > known.highest + margin)
    rows = np.flatnonzero(outside & (known.user_count > 0))
    return rows, clipped[rows].clip(known.lowest[rows], known.highest[rows]) - clipped[rows]


def fit_strength(
    predictions: np.ndarray,
    ratings: np.ndarray,
    known: KnownRatings,
    parts: np.ndarray,
    scale: tuple[float, float],
) -> tuple[float, np.ndarray]:
    """The rule's best strength, and the predictions with it fitted without each row's part.

    The strength is zero unless the rows that it is fitted on clearly call for the rule.
    """
    clipped = np.clip(predictions, *scale)
    rows, pulls = _pulls(clipped, known, scale)
    gains, parts = pulls * (ratings[rows] - clipped[rows]), parts[rows]

    def strength(kept: np.ndarray) -> float:
        if gains[kept].sum() <= CLEAR_FROM * np.linalg.norm(gains[kept]):
            return 0.0
        return float(min(gains[kept].sum() / (pulls[kept] @ pulls[kept]), 1))

    for part in np.unique(parts[parts >= 0]):
        own = parts == part
        clipped[rows[own]] += strength((parts >= 0) & ~own) * pulls[own]
    return strength(parts >= 0), clipped
