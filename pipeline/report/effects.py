"""What drives ratings: the signed effects of side columns, from one ridge regression."""

from dataclasses import dataclass

import numpy as np

from ratecraft.features.rows import Block
from ratecraft.models.regressor import dense, fullest_columns
from ratecraft.pipeline.stages.results import Results

MOST_ROWS = 100_000
MOST_COLUMNS = 250
RIDGE = 20.0  # in rows
CLEAR_FROM = 3.5  # standard errors: about one false effect in 2,000 columns
MOST_SHOWN = 20  # per table


@dataclass(frozen=True)
class Effect:
    """The change in rating for a ticked flag, for an answer, or per standard deviation."""

    label: str
    kind: str
    size: float
    reach: float  # how much the column moves ratings over all rows


def effects(results: Results) -> dict[str, list[Effect]]:
    """For each side table, its clear effects with the most reach, from highest to lowest."""
    competition, chosen = results.features.competition, results.problem.scored_sample(MOST_ROWS)
    rows, ratings = results.problem.train[chosen], results.problem.ratings[chosen]
    pairs = zip(rows.blocks, fullest_columns(rows, MOST_COLUMNS), strict=True)
    columns = [own[~_restates_levels(block)[own]] for block, own in pairs]
    described = [(b, int(c)) for b, own in zip(rows.blocks, columns, strict=True) for c in own]
    if not described:
        return {}
    matrix, target = np.hstack(dense(rows, columns)), ratings - ratings.mean()
    means = matrix.mean(axis=0, dtype=np.float64)
    matrix -= means.astype(np.float32)
    gram = (matrix.T @ matrix).astype(np.float64)
    inverse = np.linalg.inv(gram + RIDGE * np.eye(len(gram)))
    weights = inverse @ (target.astype(np.float32) @ matrix)
    left = target - matrix @ weights.astype(np.float32)
    spreads = np.sqrt(np.diag(gram) / len(rows))

    # Each effect is a contrast of the weights: an answer is set against its question's average.
    contrasts = np.eye(len(gram))
    for n, (block, column) in enumerate(described):
        if block.kinds[column] == "level":
            source = block.sources[column]
            shares = means * [b is block and b.sources[c] == source for b, c in described]
            contrasts[n] -= shares / shares.sum() if np.count_nonzero(shares) > 1 else 0
        elif block.kinds[column] == "number":
            contrasts[n] *= spreads[n]
    sizes, solver = contrasts @ weights, contrasts @ inverse
    errors = left.std() * np.sqrt(np.abs(((solver @ gram) * solver).sum(axis=1)))

    growth = {block.name: _shared_noise(block, left) for block in rows.blocks}
    found: dict[str, list[Effect]] = {}
    for n, (block, column) in enumerate(described):
        kind, source = block.kinds[column], block.sources[column]
        clear = abs(sizes[n]) > CLEAR_FROM * errors[n] * growth[block.name]
        if clear and kind != "missing" and source not in competition.unreported:
            wording = competition.labels.get(source, source)
            label = wording + block.columns[column].removeprefix(source)
            reach = abs(sizes[n]) * (1 if kind == "number" else spreads[n])
            found.setdefault(block.name, []).append(Effect(label, kind, sizes[n], reach))
    return {
        name: sorted(sorted(own, key=lambda e: -e.reach)[:MOST_SHOWN], key=lambda e: -e.size)
        for name, own in sorted(found.items(), key=lambda pair: -max(e.reach for e in pair[1]))
    }


def _restates_levels(block: Block) -> np.ndarray:
    """An ordered column is encoded twice, as levels and as a number. The levels say more."""
    levelled = {block.sources[column] for column in block.of_kind("level")}
    pairs = zip(block.kinds, block.sources, strict=True)
    return np.array([kind == "number" and source in levelled for kind, source in pairs])


def _shared_noise(block: Block, left: np.ndarray) -> float:
    """How much standard errors grow because ratings that share a side row err together."""
    together = np.square(np.bincount(block.index, left)[: block.matrix.shape[0] - 1]).sum()
    apart = np.square(left[~block.absent]).sum()
    return float(np.sqrt(max(together / apart, 1))) if apart else 1.0
