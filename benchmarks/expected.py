"""How often the expected score's interval holds the test score, on splits of real data."""

import itertools
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import datasets
from benchmarks.bench import Bench, Row, run_quietly
from ratecraft.pipeline.evaluation import paired
from ratecraft.pipeline.evaluation.objective import Objective
from ratecraft.pipeline.settings.options import Options, Stage

SIZES = (6_000, 12_000, 30_000)  # of the samples of whole users, in ratings
FIRST_SEED = 1000
TEST_SHARE = 0.2
OTHER_METRICS = ("mae", "accuracy", "f1", "qwk")
EMI_ROLES = {"User": "user", "Track": "item", "Rating": "rating"}
EMI_SIDES = {"users.csv": 0, "words.csv": 1}  # the field that holds the user
TIMELESS = ("random", "new users", "new items")
WAYS = {
    datasets.EMI: TIMELESS,
    datasets.MOVIELENS: (*TIMELESS, "latest", "each user's latest"),
    datasets.JESTER: TIMELESS,
    "amazon-instruments.zip": ("random", "latest", "each user's latest"),
    "books-dense.zip": ("random", "new users"),
    "ciao.zip": ("random", "new users"),
    "douban.zip": ("random", "new items"),
    "flixster.zip": ("random", "new items"),
}


def expected(bench: Bench) -> Iterator[Row]:
    """Each split by RMSE and by one other metric; then the shares held and the median widths."""
    rows, seeds, others = [], itertools.count(FIRST_SEED), itertools.cycle(OTHER_METRICS)
    for name, ways in WAYS.items():
        if archive := bench.archive(name):
            ratings, sides = _read(archive)
            for size, way in list(itertools.product(SIZES, ways))[: 1 if bench.quick else None]:
                with bench.scratch() as folder:
                    truth = _write_split(ratings, sides, way, size, next(seeds), folder / "data")
                    for metric in ("rmse", "mae" if name == datasets.JESTER else next(others)):
                        row = _judged(folder, truth, metric, *bench.presets("fast"))
                        rows.append({"data": archive.stem, "split": way, "metric": metric} | row)
                        yield rows[-1]
    if rows:
        table = pd.DataFrame(rows)
        rmse, other = table[table["metric"] == "rmse"], table[table["metric"] != "rmse"]
        for way, own in (*rmse.groupby("split", sort=False), ("all", rmse), ("all", other)):
            summary = {"metric": "others" if own is other else "rmse"}
            summary |= own[["held", "held_by_sampling"]].mean().to_dict()
            summary |= own[["width_ratio", "test_width_ratio"]].median().to_dict()
            yield {"data": f"{len(own)} splits", "split": way} | summary


def _read(archive: Path) -> tuple[pd.DataFrame, dict[str, bytes]]:
    """The ratings, and for EMI the side tables as files."""
    if archive.name == datasets.MOVIELENS:
        split = datasets.movielens(archive, "u1")
        return pd.concat([split.train, split.test], ignore_index=True), {}
    if archive.name == datasets.JESTER:
        return datasets.jester(archive).train, {}
    with zipfile.ZipFile(archive) as source:
        ratings = pd.read_csv(source.open("train.csv"), dtype={"user": str, "item": str})
        if archive.name == datasets.EMI:
            sides = {name: source.read(name) for name in EMI_SIDES}
            return ratings.rename(columns=EMI_ROLES), sides
    return ratings.filter(["user", "item", "rating", "time"]), {}


def _write_split(
    ratings: pd.DataFrame, sides: dict[str, bytes], way: str, size: int, seed: int, data: Path
) -> pd.DataFrame:
    """Write a competition on some of the users, and return its test rows with their ratings."""
    rng = np.random.default_rng(seed)
    sizes = ratings["user"].value_counts().sample(frac=1, random_state=rng)
    rows = ratings[ratings["user"].isin(sizes.index[sizes.cumsum() - sizes < size])]
    rows = rows.sample(frac=1, random_state=rng)
    hidden = _hidden(rows, way, rng)
    data.mkdir()
    names = {role: name for name, role in EMI_ROLES.items()} if sides else {}
    rows[~hidden].rename(columns=names).to_csv(data / "train.csv", index=False)
    asked = rows[hidden].drop(columns="rating")
    asked.rename(columns=names).to_csv(data / "test.csv", index=False)
    users = {str(user).encode() for user in rows["user"]}
    for name, content in sides.items():
        header, *lines = content.splitlines(keepends=True)
        kept = (line for line in lines if line.split(b",", 2)[EMI_SIDES[name]] in users)
        (data / name).write_bytes(b"".join([header, *kept]))
    return rows[hidden]


def _hidden(rows: pd.DataFrame, way: str, rng: np.random.Generator) -> np.ndarray:
    if way == "latest":
        return np.asarray(rows["time"] > rows["time"].quantile(1 - TEST_SHARE))
    if way == "each user's latest":
        return np.asarray(rows.groupby("user")["time"].rank("first", pct=True) > 1 - TEST_SHARE)
    if way == "random":
        return rng.random(len(rows)) < TEST_SHARE
    codes, ids = pd.factorize(rows["user" if way == "new users" else "item"])
    new = (rng.permutation(len(ids)) < len(ids) * TEST_SHARE / 2)[codes]
    return new | (rng.random(len(rows)) < TEST_SHARE / 2)


def _judged(folder: Path, truth: pd.DataFrame, metric: str, preset: str) -> Row:
    """Run, and set the interval against sampling error alone: both scores' margins, by users.

    ``test_width_ratio`` sets it against the test score's margin only.
    """
    options = Options(folder / "data", folder / "out", preset, until=Stage.POSTPROCESS, jobs=1)
    results = run_quietly(replace(options, metric=metric))
    final, problem = results.postprocessed.final, results.problem
    scored, score = problem.folds.scored >= 0, partial(_score, results.features.objective)
    validated = score(
        final.out_of_fold[scored], problem.ratings[scored], problem.train.user[scored]
    )
    tested = score(final.test, truth["rating"].to_numpy(), problem.test.user)
    sampling = float(np.hypot(validated.margin, tested.margin))
    board = pd.read_csv(folder / "out" / "reports" / "leaderboard.csv", index_col="model")
    figures = board.loc["final", ["expected", "expected_low", "expected_high"]].to_dict()
    low, high = figures["expected_low"], figures["expected_high"]
    return {
        "out_of_fold": validated.value,
        "test": tested.value,
        **figures,
        "held": float(low <= tested.value <= high),
        "held_by_sampling": float(abs(tested.value - validated.value) <= sampling),
        "width_ratio": (high - low) / (2 * sampling),
        "test_width_ratio": (high - low) / (2 * tested.margin),
    }


def _score(
    objective: Objective, predictions: np.ndarray, ratings: np.ndarray, users: np.ndarray
) -> paired.Estimate:
    codes = pd.factorize(users)[0]
    losses = np.bincount(codes, objective.losses(predictions, ratings))
    return paired.score(objective.metric, losses, np.bincount(codes))
