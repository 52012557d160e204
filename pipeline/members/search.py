"""The search for one model's settings: its trials so far, kept in the history, and the next."""

import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from math import isclose
from pathlib import Path
from typing import Any, NamedTuple

from ratecraft.pipeline.settings.preset import as_range
from ratecraft.pipeline.store import archive, files, migration

RANDOM_TRIALS = 5
MOST_REPEATS = 15  # in a row, before a space of whole numbers counts as used up


class Trial(NamedTuple):
    settings: dict[str, Any]
    score: float
    seconds: float

    @property
    def listed(self) -> str:
        return " ".join(f"{k}={v}" for k, v in self.settings.items()) or "as in the preset"


class Search:
    """The first trial changes nothing. ``key`` is a digest of all that the scores depend on.

    Searches under other keys, as before an upgrade, are not lost. One whose first trial scored the
    same is carried on, and of the others the best settings are tried first.
    """

    def __init__(
        self, name: str, space: Mapping[str, Sequence[Any]], folder: Path, key: str
    ) -> None:
        self.name, self.space, self.path = name, space, folder / f"{name}-{key}.pack"
        self.trials = _stored(self.path)
        others = sorted(set(folder.glob(f"{name}-{'?' * len(key)}.pack")) - {self.path})
        self.earlier = [trials for trials in map(_stored, others) if self._in_space(trials[1:])]

    def add(self, trial: Trial) -> None:
        if self.trials:
            self.trials.append(trial)
        else:
            same = (t for t in self.earlier if isclose(t[0].score, trial.score, rel_tol=1e-7))
            self.trials = [*max([[trial], *same], key=len)]
        with files.replacing(self.path) as file:
            archive.dump(self.trials, file)

    @property
    def spent(self) -> float:
        return sum(trial.seconds for trial in self.trials)

    @property
    def pace(self) -> float:
        """Seconds for a trial of new settings. Repeated settings come from the cache."""
        return self.spent / len({trial.listed for trial in self.trials})

    @property
    def used_up(self) -> bool:
        tried = [trial.listed for trial in self.trials]
        return set(tried[-MOST_REPEATS:]) <= set(tried[:-MOST_REPEATS])

    @property
    def best(self) -> Trial:
        return _best(self.trials)

    def suggest(self, count: int, seed: int) -> list[dict[str, Any]]:
        """Settings that depend only on the trials so far, so a stopped search goes on unchanged."""
        tried = [trial.settings for trial in self.trials]
        for settings in ({}, *(_best(trials).settings for trials in self.earlier)):
            if settings not in tried:
                return [settings]
        import optuna

        ranges = {setting: _distribution(values) for setting, values in self.space.items()}
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        sampler = optuna.samplers.TPESampler(n_startup_trials=RANDOM_TRIALS, seed=seed + len(tried))
        study = optuna.create_study(sampler=sampler)
        study.add_trials(
            optuna.create_trial(params=t.settings, distributions=dict(ranges), value=t.score)
            for t in self.trials
            if t.settings
        )
        asked = [study.ask(dict(ranges)).params for _ in range(count)]
        return [{name: self._short(name, value) for name, value in a.items()} for a in asked]

    def _short(self, setting: str, value: Any) -> Any:
        if not (isinstance(value, float) and (ends := as_range(self.space[setting]))):
            return value
        return float(min(max(float(f"{value:.3g}"), ends[0]), ends[1]))

    def _in_space(self, trials: list[Trial]) -> bool:
        return bool(trials) and all(
            trial.settings.keys() == self.space.keys()
            and all(_allows(values, trial.settings[key]) for key, values in self.space.items())
            for trial in trials
        )


def _allows(values: Sequence[Any], value: Any) -> bool:
    if ends := as_range(values):
        return type(value) in (int, float) and ends[0] <= value <= ends[1]
    return value in values


def _distribution(values: Sequence[Any]) -> Any:
    from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution

    if not (ends := as_range(values)):
        with warnings.catch_warnings(action="ignore"):  # of lists, which Optuna could not store
            return CategoricalDistribution(values)
    low, high, spacing = ends
    if isinstance(low, int) and isinstance(high, int):
        return IntDistribution(low, high, log=spacing == "log")
    return FloatDistribution(low, high, log=spacing == "log")


def _stored(path: Path) -> list[Trial]:
    with suppress(archive.DamagedError):
        return migration.load(path, list[Trial])
    return []


def _best(trials: list[Trial]) -> Trial:
    return min(trials, key=lambda trial: trial.score)
