"""The rating run's part of the report."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ratecraft.pipeline.evaluation import leaderboard
from ratecraft.pipeline.evaluation.history import History, Run
from ratecraft.pipeline.evaluation.leaderboard import Standing
from ratecraft.pipeline.report import effects, page, plots, summary
from ratecraft.pipeline.report.diagnostics import Diagnostics
from ratecraft.pipeline.report.importance import importance
from ratecraft.pipeline.stages.results import Results
from ratecraft.pipeline.validation.folds import new_share

MOST_OTHER_RUNS = 10
STEPS = {
    "clipped": "Clipped to the rating scale",
    "minmax_published": "The min/max rule, as published",
    "minmax_fitted": "The same rule, its strength fitted out of fold",
}


def write(results: Results, history: History, run: Run, out: Path) -> None:
    diagnostics, weights = Diagnostics(results), results.blended.weights
    segments, standings = diagnostics.segments(), leaderboard.rank(history, [run])
    learners = [
        m.name for m in results.models if not m.member.is_baseline or weights.get(m.name, 0) > 0.01
    ]
    learners.sort(key=lambda name: -weights.get(name, 0))
    place, ticks = _axis(standings)
    page.write(
        out,
        "rating",
        run.data,
        run.synthetic,
        run=run,
        final=run.final,
        notes=leaderboard,
        spread=float(diagnostics.ratings.std()),
        headline=leaderboard.expectation(run) + summary.headline(results, history, run),
        advice=summary.advice(results, history, run, segments),
        standings=standings,
        place=place,
        ticks=ticks,
        others=leaderboard.other_finals(history, run)[:MOST_OTHER_RUNS],
        weights={name: weights.get(name, 0.0) for name in learners},
        correlations=diagnostics.correlations(learners) if len(learners) > 1 else None,
        curves={m.name: plots.learning(m.curves) for m in results.models if m.curves},
        calibration=plots.calibration(*diagnostics.calibration()),
        residuals=plots.residuals(diagnostics.errors),
        errors=np.quantile(np.abs(diagnostics.errors), [0.5, 0.9]),
        bias=-float(diagnostics.errors.mean()),
        segments=segments,
        steps=_steps(results, history, run, diagnostics),
        effects=effects.effects(results),
        importance=importance(results),
        decimals=max(2 - math.floor(math.log10(np.ptp(results.problem.scale) / 2 or 1)), 0),
        problem=results.problem,
        data=_data(results),
        files=results.features.competition.notes,
        record=history.path(run.number).relative_to(out).as_posix(),
    )


def _axis(standings: Sequence[Standing]) -> tuple[Callable[[float], float], list[float]]:
    """A percentage along the axis for each difference, and the ticks.

    The axis is linear near zero and logarithmic beyond, so that close rivals and distant
    baselines both show.
    """
    unit = 10.0 ** round(math.log10(abs(np.nan_to_num(standings[0].score.value)) / 1000 or 1))
    ends = [
        end for each in standings for end in (each.behind.low, each.behind.value, each.behind.high)
    ]
    low, high = min(np.nanmin(ends), -unit / 4), max(np.nanmax(ends), 10 * unit)
    start, stop = math.asinh(2 * low / unit), math.asinh(2 * high / unit)

    def place(value: float) -> float:
        return round(100 * (math.asinh(2 * value / unit) - start) / (stop - start), 1)

    powers = unit * 10.0 ** np.arange(5)
    return place, [0.0, *powers[powers <= high]]


def _steps(
    results: Results, history: History, run: Run, diagnostics: Diagnostics
) -> list[dict[str, Any]]:
    """Each post-processing step against what it starts from: the blend, or the clipped blend."""
    clipped, rules = results.postprocessed.clipped, results.postprocessed.rules
    return [
        {
            "title": STEPS[step.name],
            "score": run.score(step.name),
            "strength": None if step is clipped else step.settings["strength"],
            "changed": diagnostics.changed_share(step.name, before.name),
            "effect": leaderboard.compare(
                history, run, run.score(step.name), run.score(before.name)
            ),
        }
        for step, before in [
            (clipped, results.blended.chosen),
            *((rule, clipped) for rule in rules),
        ]
    ]


def _data(results: Results) -> dict[str, list[str]]:
    """Each fact for the training, validation and test rows."""
    problem = results.problem
    train, test, scored = problem.train, problem.test, problem.folds.scored >= 0
    parts = (train, train[scored], test)
    facts = {"Rows": [f"{len(part):,}" for part in parts]}
    for role in ("user", "item", "group")[: 2 + (train.n_groups > 1)]:
        distinct = (np.count_nonzero(np.bincount(part.ids(role)[0])) for part in parts)
        facts[f"{role.capitalize()}s"] = [f"{count:,}" for count in distinct]
    known = results.features.known_in_fold
    for role, counts in (("user", known.user_count), ("item", known.item_count)):
        unknown = np.mean(counts[scored] == 0), new_share(train.ids(role)[0], test.ids(role)[0])
        facts[f"Rows with an unknown {role}"] = ["", *(f"{share:.1%}" for share in unknown)]
    for n, block in enumerate(train.blocks):
        if block.role != "row":
            absent = (part.blocks[n].absent.sum() / max(len(part), 1) for part in parts)
            facts[f"Rows not in {block.name}"] = [f"{share:.1%}" for share in absent]
    return facts if len(test) else {fact: cells[:2] for fact, cells in facts.items()}
