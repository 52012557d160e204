"""The ranking track beside its peers."""

import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from threadpoolctl import threadpool_limits

from benchmarks import datasets, measure, peers, synthetic
from benchmarks.bench import Bench, Row
from benchmarks.datasets import Split
from ratecraft.features.history.feedback import Catalogue, Units, gather
from ratecraft.models.ranking.pairs import Pairs
from ratecraft.models.ranking.pairwise import PairwiseSVD
from ratecraft.pipeline.datasets import loading
from ratecraft.pipeline.ranking import metrics

RANK, EPOCHS, REPEATS = 64, 100, 3
RELEVANT, LENGTH = 4, 10
SCORES = ["kendall_tau", "mrr@10", "map@10", "ndcg@10"]


def pairwise(bench: Bench) -> Iterator[Row]:
    """Pairs trained a second, sampling included, on one core: the best of three fits."""
    with bench.scratch() as folder:
        if archive := bench.archive(datasets.MOVIELENS):
            label, data, split = "MovieLens 100K, u1", archive, "u1"
        else:
            label, split = "MovieLens-shaped, synthetic", None
            data = synthetic.movielens(folder, 100_000)
        speeds = measure.isolated(_speeds, data, split, bench.iterations(EPOCHS))[0]
    for system, speed in speeds.items():
        ratio = speed / speeds["implicit BPR"]
        yield {"data": label, "system": system, "million_pairs": speed / 1e6, "speed_ratio": ratio}


def _speeds(source: Path, split: str | None, epochs: int) -> dict[str, float]:
    from implicit.cpu.bpr import BayesianPersonalizedRanking

    data = loading.load(source, split).data
    feedback = gather(data, Catalogue.learn(data), Units.learn(data, RELEVANT))
    matrix, draws = sparse.csr_matrix(feedback.matrix()), epochs * len(feedback)
    peer = BayesianPersonalizedRanking(RANK, iterations=epochs, num_threads=1, random_state=0)

    def seconds(fit: Callable[..., object], *arguments: object) -> float:
        start = time.process_time()
        fit(*arguments)
        return time.process_time() - start

    # Every draw of the peer counts, even those that it skips; of ours, only those trained on.
    speeds = {"implicit BPR": draws / min(seconds(peer.fit, matrix, False) for _ in range(REPEATS))}
    for name, unrated in (("rated", 0.0), ("unrated", 1.0)):
        kept = len(Pairs(feedback, unrated).draw(10**6, np.random.default_rng(0))) / 10**6
        model = PairwiseSVD(RANK, epochs, unrated=unrated)
        best = min(seconds(model.fit, feedback) for _ in range(REPEATS))
        speeds[f"Pairwise-SVD, {name} pairs"] = kept * draws / best
    return speeds


def ranking(bench: Bench) -> Iterator[Row]:
    """Each MovieLens fold, then the means. A time ratio is to myFM's fit on the same fold."""
    archive = bench.archive(datasets.MOVIELENS)
    if archive is None:
        return
    rows = []
    for name in datasets.MOVIELENS_SPLITS[: 1 if bench.quick else None]:
        split = datasets.movielens(archive, name)
        myfm = measure.isolated(peers.myfm_movielens, split, bench.iterations(512))[0]
        with bench.scratch() as out:
            options = "--split", name, "--preset", *bench.presets("ranking"), "--jobs", bench.jobs
            cost = measure.command(measure.RATECRAFT, "rank", archive, "--out", out, *options)
            table = pd.read_csv(out / "reports" / "ranking.csv", index_col="model")[SCORES]
        found = {str(model): dict(row) for model, row in table.iterrows()}
        found["final"] |= cost._asdict() | {"time_ratio": cost.seconds / myfm.seconds}
        found["myFM"] = {"kendall_tau": _tau(split, myfm.predictions), "seconds": myfm.seconds}
        found |= cheap_peers(split)
        rows += [{"fold": name, "system": system} | row for system, row in found.items()]
        yield from rows[-len(found) :]
    means = pd.DataFrame(rows).drop(columns="fold").groupby("system", sort=False).mean()
    yield from means.reset_index().assign(fold="mean").to_dict("records")


def cheap_peers(split: Split) -> dict[str, Row]:
    from implicit.cpu.als import AlternatingLeastSquares

    shape = tuple(max(split.train[r].max(), split.test[r].max()) + 1 for r in ("user", "item"))
    train, test = (
        sparse.csr_matrix((part["rating"], (part["user"], part["item"])), shape, np.float32)
        for part in (split.train, split.test)
    )
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        als = AlternatingLeastSquares(32, regularization=20, num_threads=1, random_state=0)
        als.fit((train >= RELEVANT).astype(np.float32) * 2, show_progress=False)
    scores = als.user_factors @ als.item_factors.T
    row = {"kendall_tau": _tau(split, scores[split.test["user"], split.test["item"]])}
    relevant = test.toarray() >= RELEVANT
    scores[train.nonzero()] = -np.inf
    hits = np.take_along_axis(relevant, np.argsort(-scores)[:, :LENGTH], axis=1)
    scored = relevant.any(axis=1)
    found = metrics.list_metrics(hits[scored], relevant[scored].sum(axis=1), LENGTH)
    svd = peers.surprise_svd(split, n_factors=100, n_epochs=50, reg_all=0.12, lr_all=0.01)
    return {
        "implicit ALS": row | {f"{m}@{LENGTH}": found[m].mean() for m in ("mrr", "map", "ndcg")},
        "Surprise SVD": {"kendall_tau": _tau(split, svd.predictions)},
    }


def _tau(split: Split, scores: np.ndarray) -> float:
    user, rating = (split.test[column].to_numpy() for column in ("user", "rating"))
    return metrics.mean(metrics.kendall_taus(user, rating, scores))


def catalogue(bench: Bench) -> Iterator[Row]:
    """Top-10 lists for 10,000 users and 100,000 items, with the light rating models."""
    users, items = (200, 2_000) if bench.quick else (10_000, 100_000)
    with bench.scratch() as folder:
        data = write_wide(folder / "data", users, items)
        options = "--out", folder / "out", "--preset", *bench.presets("fast")
        cost = measure.command(measure.RATECRAFT, "rank", data, *options, "--jobs", bench.jobs)
    yield {"data": "synthetic", "users": users, "items": items} | cost._asdict()


def write_wide(folder: Path, users: int, items: int) -> Path:
    """Three ratings an item. Every item is rated, by users who keep to one of 100 genres."""
    rng = np.random.default_rng(0)
    item = np.append(np.arange(items), (items * rng.random(2 * items) ** 4).astype(int))
    user = item % 100 + 100 * rng.integers(users // 100, size=len(item))
    level = 3.5 + rng.normal(0, 0.5, users)[user] + rng.normal(0, 0.5, items)[item]
    rating = rng.normal(level, 0.7).round().clip(1, 5).astype(int)
    folder.mkdir(parents=True)
    rows = pd.DataFrame({"user": user, "item": item, "rating": rating})
    rows.drop_duplicates(["user", "item"]).to_csv(folder / "train.csv", index=False)
    return folder


SECTIONS = {"pairwise": pairwise, "ranking": ranking, "catalogue": catalogue}
