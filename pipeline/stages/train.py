"""The train stage: the one out-of-fold loop."""

import time
from contextlib import nullcontext
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
from sklearn.base import clone

from ratecraft.models.base import SettingError
from ratecraft.pipeline.competition.submission import SubmissionForm
from ratecraft.pipeline.errors import UserError
from ratecraft.pipeline.execution.workers import Task, Workers
from ratecraft.pipeline.members import built_in as catalogue
from ratecraft.pipeline.members import prediction_files as outside
from ratecraft.pipeline.members import user_class as own
from ratecraft.pipeline.settings.preset import OUTSIDE, ModelSpec
from ratecraft.pipeline.store import keys, packing
from ratecraft.pipeline.validation.problem import Problem

FEWEST_FOLDS_TO_REUSE = 3


@dataclass(frozen=True)
class Fit:
    """One fit's results. Only a fit that predicts the test rows has ``test`` and ``saved``.

    A user's own model is never ``saved``: that would take pickle.
    """

    held_out: np.ndarray | None
    test: np.ndarray | None
    saved: bytes | None
    seconds: float
    curve: list[float]


@dataclass(frozen=True)
class Trained:
    """A model's predictions: out of fold (NaN for rows that no fold scores) and for the test rows.

    ``saved`` holds the packed models whose mean gives ``test``. ``curves`` has a learning curve
    per fold, where the model records one.
    """

    name: str
    kind: str
    settings: dict[str, Any]
    out_of_fold: np.ndarray
    test: np.ndarray
    saved: list[bytes]
    seconds: float
    curves: list[list[float]]


def train(
    problem: Problem,
    specs: dict[str, ModelSpec],
    seed: int,
    workers: Workers,
    form: SubmissionForm | None = None,
) -> list[Trained]:
    """Fit each model on each fold, and then for the test rows, reusing what is cached.

    With ``form``, outside predictions of the test rows may be laid out as a submission.
    """
    trained = {
        name: _from_files(name, spec, problem, form)
        for name, spec in specs.items()
        if spec.kind == OUTSIDE
    }
    models = {
        name: catalogue.build(name, spec, seed)
        for name, spec in specs.items()
        if name not in trained
    }
    data_keys = fold_keys(problem)
    tasks: dict[str, list[Task]] = {}
    for name, model in models.items():
        spec = specs[name]
        model_key = catalogue.model_key(name, spec, seed)
        reuse = hasattr(model, "with_ratings") and not spec.is_own
        reuse &= len(problem.folds) >= FEWEST_FOLDS_TO_REUSE
        tasks[name] = [
            Task(
                label=name,
                entry=f"fits/{name}-{keys.key(data_key, model_key, reuse)}",
                function=fit,
                arguments=(name, spec, model, fold, reuse or fold is None),
                cost=catalogue.kind_of(name, spec).cost,
            )
            for fold, data_key in data_keys.items()
            if not (reuse and fold is None)
        ]
    fits = iter(workers.run([task for each in tasks.values() for task in each], problem))
    for name, each in tasks.items():
        own_fits = list(islice(fits, len(each)))
        trained[name] = _gather(name, specs[name], models[name], own_fits, problem)
    return [trained[name] for name in specs]


def fold_keys(problem: Problem) -> dict[int | None, str]:
    """A digest of all that each fold's fits read, and under ``None`` the fit on every rating."""
    code = keys.code_key("ratecraft.pipeline.stages.train", "ratecraft.pipeline.store.packing")
    data_key = keys.key(problem.rows, problem.ratings, code)
    return {None: data_key} | {
        fold: keys.key(data_key, fold, hidden, problem.folds.scored == fold)
        for fold, hidden in enumerate(problem.folds.hidden)
    }


def fit(
    problem: Problem, name: str, spec: ModelSpec, model: Any, fold: int | None, keep: bool
) -> Fit:
    """Fit without the fold's ratings and predict them. With ``keep``, also save the model.

    A fold's model that is kept is first given every rating as context. Test rows are predicted
    from the saved form, exactly as ``ratecraft predict`` will.
    """
    start = time.perf_counter()
    held_out = test = saved = None
    with own.blamed(name, spec) if spec.is_own else nullcontext():
        model = clone(model)
        try:
            model.fit(problem.rows, problem.visible(fold))
        except SettingError as error:
            raise UserError(f"Model {name}: {error}.") from None
        curve = [float(error) for error in getattr(model, "curve_", [])]
        if fold is not None:
            held_out = model.predict(problem.train[problem.folds.scored == fold])
        if keep and spec.is_own:
            test = model.predict(problem.test)
        elif keep:
            if fold is not None:
                model = model.with_ratings(problem.rows, problem.visible(None))
            saved = packing.pack(model)
            del model
            test = packing.unpack(saved).predict(problem.test)
    if not all(np.isfinite(part).all() for part in (held_out, test) if part is not None):
        raise UserError(f"Model {name} made a prediction that is not a number. Check its settings.")
    return Fit(held_out, test, saved, time.perf_counter() - start, curve)


def _from_files(
    name: str, spec: ModelSpec, problem: Problem, form: SubmissionForm | None
) -> Trained:
    paths, count = catalogue.outside_files(name, spec), len(problem.test)
    if count and "test" not in paths:
        raise UserError(f"Model {name} needs test, the file of its predictions for the test rows.")
    out_of_fold = outside.out_of_fold(paths["out_of_fold"], problem)
    test = outside.for_test(paths["test"], count, form) if count else np.zeros(0)
    settings = spec.settings | {"checksum": keys.key(out_of_fold, test)[:8]}
    return Trained(name, spec.kind, settings, out_of_fold, test, [], 0.0, [])


def _gather(name: str, spec: ModelSpec, model: Any, fits: list[Fit], problem: Problem) -> Trained:
    out_of_fold = np.full(len(problem.ratings), np.nan)
    folds = [fit for fit in fits if fit.held_out is not None]
    for fold, fit in enumerate(folds):
        out_of_fold[problem.folds.scored == fold] = fit.held_out
    settings = model.get_params(deep=False)
    if spec.is_own:
        settings = spec.settings | {"ids": spec.ids, "checksum": own.code_key(name, spec)[:8]}
    return Trained(
        name=name,
        kind=spec.kind,
        settings=settings,
        out_of_fold=out_of_fold,
        test=np.mean([fit.test for fit in fits if fit.test is not None], axis=0),
        saved=[fit.saved for fit in fits if fit.saved is not None],
        seconds=sum(fit.seconds for fit in fits),
        curves=[fit.curve for fit in folds if fit.curve],
    )
