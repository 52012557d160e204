"""What each column and own feature adds on held-out rows: permutation importance.

Small trees correct the models that know ids alone. A column's worth is how much their error grows
when it is shuffled, on other users' rows, so that nothing is gained by recognising a user.
"""

from dataclasses import dataclass

import lightgbm
import numpy as np

from ratecraft.features.encoding.encoder import OWN_BLOCK
from ratecraft.features.rows import Rows
from ratecraft.models.regressor import dense, fullest_columns
from ratecraft.pipeline.engineering.values import label
from ratecraft.pipeline.evaluation import paired
from ratecraft.pipeline.evaluation.metrics import RMSE
from ratecraft.pipeline.stages.results import Results

MOST_ROWS, FEWEST_ROWS = 36_000, 100
MOST_COLUMNS = 250
MOST_SHUFFLED = 15  # besides own features; chosen by the trees' gain on their training rows
TREES = {"learning_rate": 0.15, "num_leaves": 15, "lambda_l2": 50, "max_bin": 31, "verbose": -1}
TREES |= {"feature_fraction_bynode": 0.5, "num_threads": 1, "force_col_wise": True}
ROUNDS = 50


@dataclass(frozen=True)
class Importance:
    """``gains`` runs from the largest down. ``rest`` names the columns shuffled as one."""

    gains: dict[str, paired.Estimate]
    rest: list[str]
    rest_gain: paired.Estimate
    rows: int


def importance(results: Results) -> Importance | None:
    problem = results.problem
    chosen = problem.scored_sample(MOST_ROWS)
    rows, ratings = problem.shown(None)[chosen], problem.ratings[chosen]
    if not rows.blocks or len(rows) < FEWEST_ROWS:
        return None
    by_ids = [m.out_of_fold[chosen] for m in results.models if not m.member.reads_sides]
    plain = np.column_stack([np.ones(len(rows)), *by_ids])
    start = plain @ np.linalg.lstsq(plain, ratings, rcond=1e-4)[0]
    matrix, sources = _table(rows, start)
    rng = np.random.default_rng(0)
    held = np.isin(rows.user, rng.permutation(np.unique(rows.user))[::3])
    if held.all():
        return None
    data = lightgbm.Dataset(matrix[~held], (ratings - start)[~held], params=TREES)
    trees = lightgbm.train(TREES, data, ROUNDS)
    matrix, order = matrix[held], rng.permutation(held.sum())
    _, users, counts = np.unique(rows.user[held], return_inverse=True, return_counts=True)

    usual = trees.predict(matrix, num_threads=1)

    def losses(shuffled: list[int]) -> np.ndarray:
        cells, corrections = matrix[:, shuffled], usual.copy()
        if len(changed := np.flatnonzero((cells != cells[order]).any(axis=1))):
            mixed = matrix[changed]
            mixed[:, shuffled] = cells[order[changed]]
            corrections[changed] = trees.predict(mixed, num_threads=1)
        return np.bincount(users, RMSE.loss(start[held] + corrections, ratings[held]))

    def gain(*names: str) -> paired.Estimate:
        shuffled = [column for name in names for column in sources[name]]
        return paired.difference(RMSE, losses(shuffled), whole, counts)

    whole, used = losses([]), trees.feature_importance("gain")
    ranked = sorted(sources, key=lambda name: -used[sources[name]].sum())
    rest = [name for name in ranked if not name.startswith("feature ")][MOST_SHUFFLED:]
    gains = {name: gain(name) for name in ranked if name not in rest}
    gains = dict(sorted(gains.items(), key=lambda each: -each[1].value))
    return Importance(gains, rest, gain(*rest), int(held.sum()))


def _table(rows: Rows, start: np.ndarray) -> tuple[np.ndarray, dict[str, list[int]]]:
    """The starting prediction and the encoded columns, and where each source's columns stand."""
    chosen = [
        np.arange(len(block.columns))[:MOST_COLUMNS] if block.name == OWN_BLOCK else fullest
        for block, fullest in zip(rows.blocks, fullest_columns(rows, MOST_COLUMNS), strict=True)
    ]
    sources: dict[str, list[int]] = {
        label(block, block.sources[c]): []
        for block in rows.blocks
        for c in block.uses().nonzero()[0]
    }
    names = (
        label(b, b.sources[c]) for b, own in zip(rows.blocks, chosen, strict=True) for c in own
    )
    for position, name in enumerate(names, 1):
        sources.get(name, []).append(position)
    return np.hstack([start[:, None], *dense(rows, chosen)], dtype=np.float32), sources
