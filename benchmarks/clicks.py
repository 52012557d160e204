"""Top-N lists from pairs alone, beside implicit's ALS and BPR, and how their cost grows."""

import time
import warnings
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from benchmarks import measure
from benchmarks.bench import Bench, Row
from benchmarks.growth import FACTOR
from ratecraft.pipeline.ranking import saved
from ratecraft.pipeline.ranking.solution import ListMetric, ListSolution

LENGTH, ASKED = 20, 200
PRESETS = ("ranking", "quick")
# The best of a small search on the test pairs.
PEERS: dict[str, dict[str, dict[str, Any]]] = {
    "gowalla.zip": {
        "ALS": {"factors": 512, "alpha": 50, "regularization": 100, "iterations": 15},
        "BPR": {"factors": 127, "learning_rate": 0.05, "regularization": 0.003, "iterations": 300},
    },
    "amazon-cds.zip": {
        "ALS": {"factors": 512, "alpha": 100, "regularization": 200, "iterations": 15},
        "BPR": {"factors": 127, "learning_rate": 0.15, "regularization": 0.005, "iterations": 300},
    },
}


def clicks(bench: Bench) -> Iterator[Row]:
    """Whole processes, from the files to every user's list. A ratio is to the faster peer."""
    for name, settings in PEERS.items():
        if (archive := bench.archive(name)) is None:
            continue
        with bench.scratch() as folder, zipfile.ZipFile(archive) as packed:
            packed.extractall(data := folder / "data")
            found = {}
            for peer, given in settings.items():
                given = given | {"iterations": bench.iterations(given["iterations"])}
                lists = folder / f"{peer}.csv"
                cost = measure.isolated(peer_lists, peer, given, data, lists, bench.jobs)[1]
                found[f"implicit {peer}"] = _scores(lists, data) | cost._asdict()
            fastest = min(row["seconds"] for row in found.values())
            for preset in PRESETS[bench.quick :]:
                cost = _rank(bench, data, out := folder / preset, preset)
                row = _scores(out / "submissions" / "recommendations.csv", data) | cost._asdict()
                row["time_ratio"] = cost.seconds / fastest
                found[f"Ratecraft {preset}"] = row | measure.isolated(_serving, out)[0]
        yield from ({"data": archive.stem, "system": system} | row for system, row in found.items())


def peer_lists(peer: str, settings: dict[str, Any], data: Path, to: Path, jobs: int) -> None:
    from implicit.cpu.als import AlternatingLeastSquares
    from implicit.cpu.bpr import BayesianPersonalizedRanking

    pairs = pd.read_csv(data / "train.csv")
    matrix = sparse.csr_matrix((np.ones(len(pairs), np.float32), (pairs["user"], pairs["item"])))
    kind = AlternatingLeastSquares if peer == "ALS" else BayesianPersonalizedRanking
    with warnings.catch_warnings(action="ignore"):
        model = kind(**settings, num_threads=jobs, random_state=0)
        model.fit(matrix, show_progress=False)
    users = np.arange(matrix.shape[0])
    items = model.recommend(users, matrix, LENGTH)[0]
    pd.DataFrame({"user": users.repeat(LENGTH), "item": items.ravel()}).to_csv(to, index=False)


def _rank(bench: Bench, data: Path, out: Path, preset: str) -> measure.Cost:
    options = "--out", out, "--preset", preset, "--top", LENGTH, "--jobs", bench.jobs
    return measure.command(measure.RATECRAFT, "rank", data, *options)


def _scores(lists: Path, data: Path) -> Row:
    metrics = (ListMetric(name, LENGTH) for name in ("recall", "ndcg"))
    scores = (ListSolution.read(data / "test.csv", metric).scores(lists) for metric in metrics)
    return {name.lower(): value for each in scores for name, value in each.items()}


def _serving(out: Path) -> Row:
    """Users asked for one at a time: some at random, and the one with the longest history."""
    ranker, seconds = saved.load(out), []
    heaviest = ranker.recommender.signals.histories.counts.argmax()
    for code in [
        *np.random.default_rng(0).integers(len(ranker.catalogue.users), size=ASKED),
        heaviest,
    ]:
        start = time.perf_counter()
        ranker.recommend([ranker.catalogue.users[code]])
        seconds.append(time.perf_counter() - start)
    return {"median_ms": 1000 * np.median(seconds), "slowest_ms": 1000 * max(seconds)}


def clicks_growth(bench: Bench) -> Iterator[Row]:
    """The whole command on synthetic pairs, and on ten times the users, items and pairs."""
    small = None
    for users in np.array([1, FACTOR]) * (200 if bench.quick else 20_000):
        with bench.scratch() as folder:
            pairs = measure.isolated(write_clicks, folder / "data", users)[0]
            cost = _rank(bench, folder / "data", folder / "out", PRESETS[bench.quick])
        row = {"data": "synthetic", "users": users, "items": users, "pairs": pairs} | cost._asdict()
        if small:
            row["time_ratio"] = cost.seconds / small.seconds
            row["memory_ratio"] = cost.peak_mb / small.peak_mb
        small = cost
        yield row


def write_clicks(folder: Path, users: int) -> int:
    """As many items as users. Most of a user's pairs are in one genre; the rest go to the hits."""
    rng, genres = np.random.default_rng(0), users // 200
    activity = rng.lognormal(0, 0.8, users)
    user = rng.choice(users, 22 * users, p=activity / activity.sum())
    in_genre = user % genres + genres * (200 * rng.random(len(user)) ** 2).astype(int)
    anywhere = (users * rng.random(len(user)) ** 3).astype(int)
    item = np.where(rng.random(len(user)) < 0.7, in_genre, anywhere)
    pairs = pd.DataFrame({"user": user, "item": item}).drop_duplicates()
    folder.mkdir(parents=True)
    pairs.to_csv(folder / "train.csv", index=False)
    return len(pairs)


SECTIONS = {"clicks": clicks, "clicks_growth": clicks_growth}
