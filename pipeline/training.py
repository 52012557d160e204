"""The train stage: the one out-of-fold loop."""

import time
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
from sklearn.base import clone

from models.base import SettingError
from pipeline import catalogue, keys, packing
from pipeline.errors import UserError
from pipeline.preset import ModelSpec
from pipeline.problem import Problem
from pipeline.workers import Task, Workers

FEWEST_FOLDS_TO_REUSE = 3


@dataclass(frozen=True)
class Fit:
    """One fit's results. Only a fit that predicts the test rows has ``test`` and ``saved``."""

    held_out: np.ndarray | None
    test: np.ndarray | None
    saved: bytes | None
    seconds: float
    curve: list[float]
    drivers: dict[str, float]


@dataclass(frozen=True)
class Trained:
    """A model's predictions: out of fold (NaN for rows that no fold scores) and for the test rows.

    ``saved`` holds the packed models whose mean gives ``test``. ``curves`` has a learning curve
    per fold and ``drivers`` the importance of each input column, where the model records them.
    """

    name: str
    kind: str
    settings: dict[str, Any]
    out_of_fold: np.ndarray
    test: np.ndarray
    saved: list[bytes]
    seconds: float
    curves: list[list[float]]
    drivers: dict[str, float]


def train(
    problem: Problem, specs: dict[str, ModelSpec], seed: int, workers: Workers
) -> list[Trained]:
    """Fit each model on each fold, and then for the test rows, reusing what is cached."""
    data_key = keys.key(
        problem.rows, problem.ratings, keys.code_key("pipeline.training", "pipeline.packing")
    )
    fold_keys: dict[int | None, str] = {None: "all"}
    for fold, hidden in enumerate(problem.folds.hidden):
        fold_keys[fold] = keys.key(fold, hidden, problem.folds.scored == fold)
    models = {name: catalogue.build(name, spec, seed) for name, spec in specs.items()}
    tasks: dict[str, list[Task]] = {}
    for name, spec in specs.items():
        model_key = catalogue.model_key(name, spec, seed)
        reuse = (
            hasattr(models[name], "with_ratings") and len(problem.folds) >= FEWEST_FOLDS_TO_REUSE
        )
        tasks[name] = [
            Task(
                label=name,
                entry=f"fits/{name}-{keys.key(data_key, model_key, fold_key, reuse)}",
                function=fit,
                arguments=(name, models[name], fold, reuse or fold is None),
                cost=catalogue.kind_of(name, spec).cost,
            )
            for fold, fold_key in fold_keys.items()
            if not (reuse and fold is None)
        ]
    fits = iter(workers.run([task for own in tasks.values() for task in own], problem))
    return [
        _gather(name, specs[name], models[name], list(islice(fits, len(own))), problem)
        for name, own in tasks.items()
    ]


def fit(problem: Problem, name: str, model: Any, fold: int | None, keep: bool) -> Fit:
    """Fit without the fold's ratings and predict them. With ``keep``, also save the model.

    A fold's model that is kept is first given every rating as context. Test rows are predicted
    from the saved form, exactly as ``ratecraft predict`` will.
    """
    start = time.perf_counter()
    held_out = test = saved = None
    model = clone(model)
    try:
        model.fit(problem.rows, problem.visible(fold))
    except SettingError as error:
        raise UserError(f"Model {name}: {error}.") from None
    curve, drivers = getattr(model, "curve_", []), getattr(model, "drivers_", {})
    if fold is not None:
        held_out = model.predict(problem.train[problem.folds.scored == fold])
    if keep:
        if fold is not None:
            model = model.with_ratings(problem.rows, problem.visible(None))
        saved = packing.pack(model)
        del model
        test = packing.unpack(saved).predict(problem.test)
    if not all(np.isfinite(part).all() for part in (held_out, test) if part is not None):
        raise UserError(f"Model {name} made a prediction that is not a number. Check its settings.")
    return Fit(held_out, test, saved, time.perf_counter() - start, curve, drivers)


def _gather(name: str, spec: ModelSpec, model: Any, fits: list[Fit], problem: Problem) -> Trained:
    out_of_fold = np.full(len(problem.ratings), np.nan)
    folds = [fit for fit in fits if fit.held_out is not None]
    for fold, fit in enumerate(folds):
        out_of_fold[problem.folds.scored == fold] = fit.held_out
    return Trained(
        name=name,
        kind=spec.kind,
        settings=model.get_params(deep=False),
        out_of_fold=out_of_fold,
        test=np.mean([fit.test for fit in fits if fit.test is not None], axis=0),
        saved=[fit.saved for fit in fits if fit.saved is not None],
        seconds=sum(fit.seconds for fit in fits),
        curves=[fit.curve for fit in folds if fit.curve],
        drivers=fits[0].drivers,
    )
