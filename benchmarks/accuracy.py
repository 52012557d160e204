"""Ratecraft beside its peers: error, time and memory on the real data sets."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from benchmarks import datasets, measure, peers
from benchmarks.bench import Bench, Row
from benchmarks.datasets import Split
from benchmarks.peers import Fit
from ratecraft.models.bayesian_fm.model import BayesianFM
from ratecraft.models.sgd.factorisation import MF
from ratecraft.pipeline.settings.options import Options
from ratecraft.pipeline.stages.features import prepare

# The settings of the Bayesian FM's single fits on EMI.
SINGLE_FITS: dict[str, dict[str, Any]] = {
    "Ratecraft Bayesian FM, short": {"rank": 7, "sweeps": 60, "megabytes": 20},
    "Ratecraft Bayesian FM, long": {"rank": 15, "sweeps": 250},
}

# Surprise's defaults.
SVD_RANK, SVD_EPOCHS, SVD_STEP, SVD_DECAY, SVD_INIT = 100, 20, 0.005, 0.02, 0.1
SVD_REPEATS = 3
WARM_UP_ROWS = 2_000


def sgd(bench: Bench) -> Iterator[Row]:
    """MF against Surprise's SVD: the same rank and epochs, and the best of three times."""
    with bench.scratch() as folder:
        label = bench.emi_split(folder)
        cases = [(label, folder / "data", None, datasets.emi(folder))]
        if archive := bench.archive(datasets.MOVIELENS):
            cases.append(("MovieLens 100K, u1", archive, "u1", datasets.movielens(archive, "u1")))
        for label, data, name, split in cases:
            for row in measure.isolated(_race, split, data, name, folder)[0]:
                yield {"data": label} | row


def _race(split: Split, data: Path, name: str | None, scratch: Path) -> list[Row]:
    spread = split.train["rating"].std()  # MF works on standardised ratings
    model = MF(
        rank=SVD_RANK,
        epochs=SVD_EPOCHS,
        steps=(SVD_STEP, SVD_STEP * spread, 0),
        decays=(SVD_DECAY, SVD_DECAY, SVD_DECAY / spread, SVD_DECAY / spread, 0),
        init_spread=SVD_INIT / spread**0.5,
        early_stopping=False,
    )
    own = MF(rank=SVD_RANK, epochs=SVD_EPOCHS, early_stopping=False)
    fit_ours = partial(_own_fit, split, data=data, name=name, scratch=scratch, predicting=False)
    contenders = {
        "Surprise SVD": lambda: peers.surprise_svd(split, n_factors=SVD_RANK, n_epochs=SVD_EPOCHS),
        "Ratecraft MF, Surprise's steps": lambda: fit_ours(model),
        "Ratecraft MF, its own steps": lambda: fit_ours(own),
    }
    fits = {
        system: min((fit() for _ in range(SVD_REPEATS)), key=lambda fit: fit.seconds)
        for system, fit in contenders.items()
    }
    return [
        {
            "system": system,
            "rmse": split.rmse(fit.predictions),
            "seconds": fit.seconds,
            "speed_ratio": fits["Surprise SVD"].seconds / fit.seconds,
        }
        for system, fit in fits.items()
    ]


def emi(bench: Bench) -> Iterator[Row]:
    """``time_ratio`` is in units of the first row, myFM's reference fit."""
    with bench.scratch() as folder:
        label, clock = bench.emi_split(folder), None
        for row in _emi_rows(bench, folder):
            clock = clock or row["seconds"]
            yield {"data": label} | row | {"time_ratio": row["seconds"] / clock}


def _emi_rows(bench: Bench, folder: Path) -> Iterator[Row]:
    split, data = datasets.emi(folder), folder / "data"
    yield single("myFM", peers.myfm_emi, split, bench.iterations(200))
    yield single("Surprise SVD", peers.surprise_svd, split)
    yield single("LightGBM", peers.lightgbm_emi, split, bench.iterations(2000))
    for system, settings in SINGLE_FITS.items():
        model = BayesianFM(**settings)
        model.sweeps = bench.iterations(model.sweeps)
        yield single(system, _own_fit, split, model, data, None, folder)
    for preset in bench.presets("fast", "default", "best"):
        yield bench.run_preset(preset, data, split)


def movielens(bench: Bench) -> Iterator[Row]:
    if archive := bench.archive(datasets.MOVIELENS):
        rows = []
        for name in datasets.MOVIELENS_SPLITS[: 1 if bench.quick else None]:
            split = datasets.movielens(archive, name)
            for row in _dense(bench, archive, split, bench.iterations(512), "--split", name):
                rows.append(row)
                yield {"split": name} | row
        means = pd.DataFrame(rows).groupby("system", sort=False, as_index=False).mean()
        yield from ({"split": "mean"} | row for row in means.to_dict("records"))


def jester(bench: Bench) -> Iterator[Row]:
    if archive := bench.archive(datasets.JESTER):
        yield from _dense(bench, archive, datasets.jester(archive), bench.iterations(200))


def _dense(bench: Bench, data: Path, split: Split, iterations: int, *options: str) -> Iterator[Row]:
    yield single("myFM", peers.myfm_dense, split, iterations)
    yield single("myFM, test pairs in its sets", peers.myfm_dense, split, iterations, True)
    yield from bench.run_presets(data, split, *options)


def single(system: str, function: Callable[..., Fit], split: Split, *arguments: Any) -> Row:
    fit, cost = measure.isolated(function, split, *arguments)
    return {
        "system": system,
        "rmse": split.rmse(fit.predictions),
        "out_of_fold_rmse": float("nan"),
        "cores": 1,
        "seconds": fit.seconds,
        "peak_mb": cost.peak_mb,
    }


def _own_fit(
    split: Split, model: Any, data: Path, name: str | None, scratch: Path, predicting: bool = True
) -> Fit:
    """Timed like the peers' fits, once the compiled code is loaded."""
    problem = prepare(Options(data, scratch, split=name)).problem
    ratings, asked = problem.visible(None), problem.test[: len(split.test)]
    short = {key: 2 for key in ("epochs", "sweeps") if key in model.get_params()}
    warm_up = type(model)(**model.get_params() | short)
    warm_up.fit(problem.rows[:WARM_UP_ROWS], ratings[:WARM_UP_ROWS]).predict(asked[:1])
    start = time.perf_counter()
    model.fit(problem.rows, ratings)
    fitted = time.perf_counter()
    predictions = model.predict(asked).clip(*problem.scale)
    return Fit(predictions, (time.perf_counter() if predicting else fitted) - start)
