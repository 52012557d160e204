"""``ratecraft tune``: a search with Optuna over the run's own folds, ending in a preset file."""

import math
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from time import monotonic
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from ratecraft.pipeline import wording
from ratecraft.pipeline.commands import run as stages
from ratecraft.pipeline.errors import UserError
from ratecraft.pipeline.evaluation import history
from ratecraft.pipeline.execution.workers import Task
from ratecraft.pipeline.members import built_in as catalogue
from ratecraft.pipeline.settings import preset as presets
from ratecraft.pipeline.settings.options import Options
from ratecraft.pipeline.settings.preset import OUTSIDE, ModelSpec, Preset
from ratecraft.pipeline.stages import train as training
from ratecraft.pipeline.store import files, keys, outputs, packing
from ratecraft.pipeline.terminal import note, say
from ratecraft.pipeline.validation.problem import Problem

HEADING = "# Written by ratecraft tune, checksum "
RANDOM_TRIALS = 5
MOST_REPEATS = 15  # in a row, before a space of whole numbers counts as used up


@dataclass
class Search:
    """One model's trials, each ``(settings, rmse, seconds)``. The first changes nothing."""

    name: str
    spec: ModelSpec
    space: dict[str, tuple[float, float, str]]
    path: Path
    trials: list[tuple[dict[str, Any], float, float]] = field(default_factory=list)

    def resume(self) -> None:
        try:
            with self.path.open("rb") as file:
                self.trials = packing.load(file)
        except (FileNotFoundError, packing.DamagedError):
            self.trials = []

    def add(self, settings: dict[str, Any], rmse: float, seconds: float) -> None:
        self.trials.append((settings, rmse, seconds))
        files.write(self.path, packing.pack(self.trials))

    @property
    def spent(self) -> float:
        return sum(seconds for _, _, seconds in self.trials)

    @property
    def pace(self) -> float:
        """Seconds for a trial of new settings. Repeated settings come from the cache."""
        return self.spent / len({_listed(trial[0]) for trial in self.trials})

    @property
    def used_up(self) -> bool:
        tried = [_listed(trial[0]) for trial in self.trials]
        return set(tried[-MOST_REPEATS:]) <= set(tried[:-MOST_REPEATS])

    @property
    def best(self) -> tuple[dict[str, Any], float, float]:
        return min(self.trials, key=lambda trial: trial[1])

    def suggest(self, count: int, seed: int) -> list[dict[str, Any]]:
        """Settings that depend only on the trials so far, so a stopped search goes on unchanged."""
        if not self.trials:
            return [{}]
        import optuna
        from optuna.distributions import FloatDistribution, IntDistribution

        ranges = {
            setting: IntDistribution(low, high, log=spacing == "log")
            if isinstance(low, int) and isinstance(high, int)
            else FloatDistribution(low, high, log=spacing == "log")
            for setting, (low, high, spacing) in self.space.items()
        }
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        sampler = optuna.samplers.TPESampler(
            n_startup_trials=RANDOM_TRIALS, seed=seed + len(self.trials)
        )
        study = optuna.create_study(sampler=sampler)
        study.add_trials(
            optuna.create_trial(params=settings, distributions=dict(ranges), value=rmse)
            for settings, rmse, _ in self.trials[1:]
        )
        asked = [study.ask(dict(ranges)).params for _ in range(count)]
        return [{name: self._short(name, value) for name, value in a.items()} for a in asked]

    def _short(self, setting: str, value: float) -> float:
        low, high, _ = self.space[setting]
        return (
            value if isinstance(value, int) else float(min(max(float(f"{value:.3g}"), low), high))
        )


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
        results = stages.features(options)
        problem, workers = results.problem, stages.workers(options)
        data_keys = training.fold_keys(problem)
        searches = _searches(results.preset, names, options, keys.key(data_keys))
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
            tasks = [
                task
                for settings in batch
                for task in _tasks(search, settings, options.seed, data_keys)
            ]
            squares = np.reshape(workers.run(tasks, problem), (len(batch), -1)).sum(axis=1)
            for settings, total in zip(batch, squares, strict=True):
                rmse = math.sqrt(total / np.sum(problem.folds.scored >= 0))
                search.add(settings, rmse, monotonic() - start)
                outcome = wording.score(rmse) if math.isfinite(rmse) else "failed"
                note(f"{search.name}, trial {len(search.trials)}: {outcome}  {_listed(settings)}")
            _write(results.preset, searches, to)
        _write(results.preset, searches, to)
    _show(searches)
    say(
        f"Wrote {to}. Use it as --preset. Its scores are optimistic, since the same folds chose "
        "its settings; another --seed gives a fairer check."
    )


def squared_error(
    problem: Problem, name: str, spec: ModelSpec, model: Any, fold: int, may_fail: bool
) -> float:
    """The fold's sum of squared errors; infinite where trial settings do not work."""
    try:
        predictions = training.fit(problem, name, spec, model, fold, keep=False).held_out
    except UserError:
        if may_fail:
            return math.inf
        raise
    assert predictions is not None
    errors = np.clip(predictions, *problem.scale) - problem.ratings[problem.folds.scored == fold]
    return float(np.square(errors).sum())


def _searches(preset: Preset, names: list[str], options: Options, data_key: str) -> list[Search]:
    searches = []
    for name in dict.fromkeys(names or preset.models):
        if name not in preset.models:
            raise UserError(f"No model {name!r} in the preset. It has: {', '.join(preset.models)}.")
        spec = preset.models[name]
        if space := spec.kind != OUTSIDE and _space(name, spec, options.seed):
            key = keys.key(data_key, catalogue.model_key(name, spec, options.seed), space)
            path = options.out / history.FOLDER / "tuning" / f"{name}-{key}.pack"
            searches.append(Search(name, spec, space, path))
            searches[-1].resume()
        elif names:
            raise UserError(
                f"Model {name} has nothing to tune. Give ranges in [models.{name}.search]."
            )
    if not searches:
        raise UserError("No model of the preset has anything to tune. Give one a search table.")
    return searches


def _space(name: str, spec: ModelSpec, seed: int) -> dict[str, Any]:
    """The preset's ranges or else the model's own, with a misspelt setting refused at once."""
    model = catalogue.build(name, spec, seed)
    space = spec.search or getattr(getattr(model, "regressor", model), "search_space", {})
    for end in (0, 1):
        catalogue.build(name, _with(spec, {key: space[key][end] for key in space}), seed)
    return dict(space)


def _with(spec: ModelSpec, settings: dict[str, Any]) -> ModelSpec:
    return spec.model_copy(update=settings | {"tuned": True}) if settings else spec


def _tasks(
    search: Search, settings: dict[str, Any], seed: int, data_keys: dict[int | None, str]
) -> list[Task]:
    name, spec = search.name, _with(search.spec, settings)
    model, model_key = catalogue.build(name, spec, seed), catalogue.model_key(name, spec, seed)
    return [
        Task(
            label=name,
            entry=f"trials/{name}-{keys.key(data_key, model_key, keys.code_key(__name__))}",
            function=squared_error,
            arguments=(name, spec, model, fold, bool(settings)),
        )
        for fold, data_key in data_keys.items()
        if fold is not None
    ]


def _check_replaceable(to: Path) -> None:
    if to.exists():
        heading, _, body = to.read_bytes().partition(b"\n")
        if heading != f"{HEADING}{keys.key(body)}".encode():
            raise UserError(f"{to} exists, and is not as tuning wrote it. Give --to another name.")


def _write(preset: Preset, searches: list[Search], to: Path) -> None:
    best = {each.name: _with(each.spec, each.best[0]) for each in searches if each.trials}
    body = presets.dumps(preset.model_copy(update={"models": preset.models | best}), to.parent)
    _check_replaceable(to)
    files.write(to, f"{HEADING}{keys.key(body.encode())}\n{body}")


def _show(searches: list[Search]) -> None:
    tried = [search for search in searches if search.trials]
    columns = {
        "Model": [search.name for search in tried],
        "Trials": [str(len(search.trials)) for search in tried],
        "RMSE before": [wording.score(search.trials[0][1]) for search in tried],
        "Best": [wording.score(search.best[1]) for search in tried],
        "Settings": [_listed(search.best[0]) for search in tried],
    }
    wording.show(columns, left=("Model", "Settings"))
    if untried := [search.name for search in searches if not search.trials]:
        say(f"There was no time for {', '.join(untried)}. Run the command again to go on.")


def _listed(settings: dict[str, Any]) -> str:
    return " ".join(f"{name}={value}" for name, value in settings.items()) or "as in the preset"
