"""Entries made for each metric on MovieLens u1, scored by scikit-learn from the submission."""

import time
import zipfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import metrics as reference

from benchmarks import datasets, peers
from benchmarks.bench import Bench, Row, run_quietly
from ratecraft.pipeline.settings.options import Options

LIKED_FROM = 4
OF_STARS = {
    "mae": reference.mean_absolute_error,
    "accuracy": reference.accuracy_score,
    "f1": partial(reference.f1_score, average="weighted"),
    "qwk": partial(reference.cohen_kappa_score, weights="quadratic"),
}
OF_LABELS = {"auc": reference.roc_auc_score, "logloss": reference.log_loss}


def metrics(bench: Bench) -> Iterator[Row]:
    """``rmse_entry`` is rounded to stars or clipped. ``added`` is a share of a run's CPU time."""
    if not (archive := bench.archive(datasets.MOVIELENS)):
        return
    with bench.scratch() as folder:
        for data, scorers in ((archive, OF_STARS), (_liked(archive, folder), OF_LABELS)):
            split, out = datasets.movielens(data, "u1"), folder / f"out-{data.stem}"
            run = partial(_timed, data, out, *bench.presets("default"), bench.jobs)
            whole, truth = run("rmse"), split.test["rating"]
            again, plain = run("mse"), _submission(out)  # all but the fits and the decision
            plain = plain.round() if scorers is OF_STARS else plain.clip(1e-6, 1 - 1e-6)
            trees = peers.lightgbm_on_means(split) if scorers is OF_LABELS else None
            for name, scorer in scorers.items():
                added = (run(name) - again) / whole
                final = pd.read_csv(out / "reports/leaderboard.csv", index_col="model").loc["final"]
                yield {
                    "metric": name,
                    "entry": scorer(truth, _submission(out)),
                    "as_listed": final[f"test_{name}"],
                    "out_of_fold": final[name],
                    **final.filter(like="expected").to_dict(),
                    "rmse_entry": scorer(truth, plain),
                    "lightgbm": np.nan if trees is None else scorer(truth, trees),
                    "added": added,
                }


def _timed(data: Path, out: Path, preset: str, jobs: int, metric: str) -> float:
    start = time.process_time()
    run_quietly(Options(data, out, preset, "u1", jobs, metric=metric))
    return time.process_time() - start


def _submission(out: Path) -> np.ndarray:
    return pd.read_csv(out / "submissions" / "submission.csv")["rating"].to_numpy()


def _liked(archive: Path, folder: Path) -> Path:
    """The same archive, with high ratings as 1 and the others as 0."""
    with zipfile.ZipFile(archive) as source, zipfile.ZipFile(folder / "liked.zip", "w") as copy:
        for name in source.namelist():
            content = source.read(name)
            if name.endswith(("u1.base", "u1.test")):
                rows = pd.read_csv(source.open(name), sep="\t", header=None)
                rows[2] = (rows[2] >= LIKED_FROM).astype(int)
                content = rows.to_csv(sep="\t", header=False, index=False).encode()
            copy.writestr(name, content)
    return folder / "liked.zip"
