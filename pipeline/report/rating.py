"""The rating run's part of the report."""

import json
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ratecraft.pipeline.evaluation import differences, leaderboard
from ratecraft.pipeline.evaluation.history import History, Run
from ratecraft.pipeline.evaluation.leaderboard import Standing
from ratecraft.pipeline.report import curves, effects, headline, page, plots
from ratecraft.pipeline.report.advice import Adviser
from ratecraft.pipeline.report.diagnostics import Diagnostics
from ratecraft.pipeline.report.importance import importance
from ratecraft.pipeline.report.invocation import Invocation
from ratecraft.pipeline.report.segments import Segments
from ratecraft.pipeline.stages.results import Results
from ratecraft.pipeline.store.aside import Aside
from ratecraft.pipeline.validation.folds import new_share

MOST_OTHER_RUNS = 10
TICK_GAP = 24  # percent of the axis
STEPS = {
    "clipped": "Clipped to the rating scale",
    "minmax_published": "The min/max rule, as published",
    "minmax_fitted": "The same rule, its strength fitted out of fold",
    "final": "Decided for the metric, from each rating's chances",
}


def write(
    results: Results, history: History, run: Run, invocation: Invocation, aside: Aside
) -> None:
    worth = aside.start(importance, results)
    diagnostics, weights, out = Diagnostics(results), results.blended.weights, invocation.out
    segments, standings = Segments(results, diagnostics.chosen), leaderboard.rank(history, [run])
    kinds, shown = segments.kinds(), [each for each in standings if not each.is_folded]
    learners = [
        m.name for m in results.models if not m.member.is_baseline or weights.get(m.name, 0) > 0.01
    ]
    learners.sort(key=lambda name: -weights.get(name, 0))
    place, ticks = _axis(shown)
    page.write(
        out,
        "rating",
        run.data,
        run.synthetic,
        run=run,
        final=run.final,
        metric=run.scored_by,
        notes=leaderboard,
        headline=headline.sentences(history, run),
        gains=headline.gains(history, run),
        failures=results.failures,
        advice=Adviser(results, history, run, invocation, kinds).steps(),
        standings=shown,
        footnotes=leaderboard.footnotes(standings),
        settings={each.score.model: json.loads(each.score.settings) for each in shown},
        place=place,
        ticks=ticks,
        others=leaderboard.other_finals(history, run)[:MOST_OTHER_RUNS],
        differences=differences.of_run,
        weights={name: weights.get(name, 0.0) for name in learners},
        correlations=diagnostics.correlations(learners) if len(learners) > 1 else None,
        curves={
            model.name: plots.learning(model.curves, *curves.of(model)[:2])
            for model in results.models
            if model.curves
        },
        calibration=plots.calibration(*diagnostics.calibration()),
        residuals=plots.residuals(diagnostics.errors),
        errors=np.quantile(np.abs(diagnostics.errors), [0.5, 0.9]),
        decided=results.postprocessed.decision is not None,
        bias=float(diagnostics.errors.mean()),
        segments=kinds,
        costliest=segments.costliest(),
        sampled=len(diagnostics.chosen),
        steps=_steps(results, history, run, diagnostics),
        effects=effects.effects(results.features),
        importance=worth(),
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
    low, high = np.nanmin([*ends, -unit / 4]), np.nanmax([*ends, 10 * unit])
    start, stop = math.asinh(2 * low / unit), math.asinh(2 * high / unit)

    def place(value: float) -> float:
        return round(100 * (math.asinh(2 * value / unit) - start) / (stop - start), 1)

    ticks = [0.0]
    for power in unit * 10.0 ** np.arange(6):
        for tick in (power, -power):
            if low <= tick <= high and min(abs(place(tick) - place(t)) for t in ticks) > TICK_GAP:
                ticks.append(tick)
    return place, ticks


def _steps(
    results: Results, history: History, run: Run, diagnostics: Diagnostics
) -> list[dict[str, Any]]:
    """Each post-processing step against what it starts from."""
    done = results.postprocessed
    pairs = [(done.clipped, results.blended.chosen), *((rule, done.clipped) for rule in done.rules)]
    pairs += [(done.final, done.estimate)] if done.decision else []
    return [
        {
            "title": STEPS[step.name],
            "score": run.score(step.name),
            "strength": None if step is done.clipped else step.settings.get("strength"),
            "changed": diagnostics.changed_share(step.name, before.name),
            "effect": leaderboard.compare(
                history, run, run.score(step.name), run.score(before.name)
            ),
        }
        for step, before in pairs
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
