"""``ratecraft tune``: a search with Optuna over the run's own folds, ending in a preset file."""

import math
from importlib.util import find_spec
from pathlib import Path
from time import monotonic
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from ratecraft.features.digest import digest
from ratecraft.pipeline import members, wording
from ratecraft.pipeline.errors import UserError
from ratecraft.pipeline.evaluation import history
from ratecraft.pipeline.evaluation.metrics import Metric
from ratecraft.pipeline.evaluation.objective import Objective
from ratecraft.pipeline.execution.tasks import Task
from ratecraft.pipeline.execution.workers import Workers
from ratecraft.pipeline.members.base import Member, Setup
from ratecraft.pipeline.members.search import Search, Trial
from ratecraft.pipeline.settings import preset as presets
from ratecraft.pipeline.settings.options import Options
from ratecraft.pipeline.settings.preset import ModelSpec, Preset
from ratecraft.pipeline.stages.features import prepare
from ratecraft.pipeline.store import code, files, outputs
from ratecraft.pipeline.terminal import say
from ratecraft.pipeline.validation.problem import Problem

HEADING = "# Written by ratecraft tune, checksum "


def tune(options: Options, names: list[str], seconds: float, most: int | None, to: Path) -> None:
    """Share the time between the models. No trial starts that is likely to end too late."""
    deadline = monotonic() + seconds
    if find_spec("optuna") is None:
        raise UserError(
            "Tuning needs Optuna. Install the tune extra from the project's folder: "
            'pip install ".[tune]".'
        )
    _check_replaceable(to)
    with outputs.taking(options.out), threadpool_limits(1):
        features, workers = prepare(options), Workers.of(options)
        preset, problem = features.preset, features.problem
        setup, keys = Setup(problem, options.seed, features.competition.form), problem.keys()
        objective, metric = features.objective, features.objective.metric
        searches = _searches(preset, names, setup, options.out, digest(keys, metric.name))
        at_once = max(workers.jobs // len(problem.folds), 1)

        def is_open(search: Search) -> bool:
            if not search.trials:
                return monotonic() < deadline or not any(each.trials for each in searches)
            wanted = len(search.trials) < (most or math.inf) and not search.used_up
            return wanted and monotonic() + search.pace < deadline

        while waiting := list(filter(is_open, searches)):
            search, start = min(waiting, key=lambda each: each.spent), monotonic()
            count = min(at_once, most - len(search.trials)) if most else at_once
            batch = search.suggest(count, options.seed)
            tasks = [_tasks(search.name, preset, each, setup, keys, objective) for each in batch]
            losses = workers.run([task for own in tasks for task in own], problem)
            for settings, own in zip(batch, tasks, strict=True):
                mean = sum(losses[task.entry] for task in own) / np.sum(problem.folds.scored >= 0)
                score = float(metric.of_mean(mean))
                trial = Trial(settings, metric.sign * score, monotonic() - start)  # lowest wins
                outcome = wording.score(score) if math.isfinite(mean) else "failed"
                say(f"{search.name}, trial {len(search.trials) + 1}: {outcome}  {trial.listed}")
                search.add(trial)
            _write(preset, searches, to)
        _write(preset, searches, to)
    _show(searches, metric)
    say(
        f"Wrote {to}. Use it as --preset. Its scores are optimistic, since the same folds chose "
        "its settings; another --seed gives a fairer check."
    )


def total_loss(
    problem: Problem, member: Member, fold: int, objective: Objective, may_fail: bool
) -> float:
    """Over the rows that the fold scores; infinite where trial settings do not work."""
    try:
        fit = member.fit(problem, fold, final=False)
        if fit.failure:
            raise UserError(f"Model {member.name} failed: {fit.failure}.")
    except UserError:
        if may_fail:
            return math.inf
        raise
    ratings = problem.ratings[problem.folds.scored == fold]
    predictions = np.clip(np.asarray(fit.held_out), *problem.scale)
    return float(np.nansum(objective.losses(predictions, ratings)))  # no AUC without both labels


def _searches(preset: Preset, names: list[str], setup: Setup, out: Path, key: str) -> list[Search]:
    searches, folder = [], out / history.FOLDER / "tuning"
    for name in dict.fromkeys(names or preset.models):
        if name not in preset.models:
            raise UserError(f"No model {name!r} in the preset. It has: {', '.join(preset.models)}.")
        spec = preset.models[name]
        member = members.build(name, spec, setup)
        if space := dict(spec.search or member.search_space):
            for end in (0, 1):  # a misspelt setting is refused at once
                members.build(name, _with(spec, {s: space[s][end] for s in space}), setup)
            searches.append(Search(name, space, folder, digest(key, member.key, space)))
        elif names:
            raise UserError(
                f"Model {name} has nothing to tune. Give ranges in [models.{name}.search]."
            )
    if not searches:
        raise UserError("No model of the preset has anything to tune. Give one a search table.")
    return searches


def _with(spec: ModelSpec, settings: dict[str, Any]) -> ModelSpec:
    return spec.model_copy(update=settings | {"tuned": True}) if settings else spec


def _tasks(
    name: str,
    preset: Preset,
    settings: dict[str, Any],
    setup: Setup,
    keys: dict[int | None, str],
    objective: Objective,
) -> list[Task]:
    member = members.build(name, _with(preset.models[name], settings), setup)
    scoring = objective, code.of(__name__, Metric.__module__, Objective.__module__)
    ours = digest(member.key, setup.problem.ratings, setup.problem.scale, scoring)
    return [
        Task(
            name,
            f"trials/{name}-{digest(key, ours)}",
            total_loss,
            (member, fold, objective, bool(settings)),
        )
        for fold, key in keys.items()
        if fold is not None
    ]


def _check_replaceable(to: Path) -> None:
    if to.exists():
        heading, _, body = to.read_bytes().partition(b"\n")
        if heading != f"{HEADING}{digest(body)}".encode():
            raise UserError(f"{to} exists, and is not as tuning wrote it. Give --to another name.")


def _write(preset: Preset, searches: list[Search], to: Path) -> None:
    best = {s.name: _with(preset.models[s.name], s.best.settings) for s in searches if s.trials}
    body = presets.dumps(preset.model_copy(update={"models": preset.models | best}), to.parent)
    _check_replaceable(to)
    files.write(to, f"{HEADING}{digest(body.encode())}\n{body}")


def _show(searches: list[Search], metric: Metric) -> None:
    tried = [search for search in searches if search.trials]
    columns = {
        "Model": [search.name for search in tried],
        "Trials": [str(len(search.trials)) for search in tried],
        f"{metric.heading} before": [wording.score(metric.sign * s.trials[0].score) for s in tried],
        "Best": [wording.score(metric.sign * search.best.score) for search in tried],
        "Settings": [search.best.listed for search in tried],
    }
    wording.show(columns, left=("Model", "Settings"))
    if untried := [search.name for search in searches if not search.trials]:
        say(f"There was no time for {', '.join(untried)}. Run the command again to go on.")
