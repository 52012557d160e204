"""What drives ratings: the signed effects of side columns, from one ridge regression.

A user's ratings err together, and so do an item's. An effect is therefore as certain as the number
of users and items behind it makes it, however many ratings these have.
"""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import stdtrit

from ratecraft.features.rows import Block, Rows
from ratecraft.features.tables import is_text
from ratecraft.models.regressor import dense, fullest_columns
from ratecraft.pipeline.stages.features import Features

MOST_ROWS = 100_000
MOST_COLUMNS = 250
FEWEST_IDS = 5  # rows of its table that must have an answer, unless the table is tiny
RIDGE = 1e-4  # per row, and one row more
CHANCE = 0.05  # of any false effect among all columns
SAME = 0.98  # the correlation from which two numbers say the same
MOST_CLEAR, MOST_UNCERTAIN = 20, 5
PERIODS = {"year": 365.25 * 86400, "day": 86400, "hour": 3600}


@dataclass(frozen=True)
class Effect:
    """``size ± margin`` is the difference in rating that goes with the ``change`` in a column."""

    table: str
    label: str
    change: str
    size: float
    margin: float
    users: int
    items: int
    reach: float  # how much the column moves ratings over all rows

    @property
    def is_clear(self) -> bool:
        return abs(self.size) > self.margin


def effects(features: Features) -> list[Effect]:
    """The clear effects with the most reach or, where none is clear, the likeliest candidates."""
    competition, chosen = features.competition, features.problem.scored_sample(MOST_ROWS)
    rows, ratings = features.problem.train[chosen], features.problem.ratings[chosen]
    pairs = zip(rows.blocks, fullest_columns(rows, MOST_COLUMNS), strict=True)
    columns = [own[_is_examined(block)[own]] for block, own in pairs]
    described = [(b, int(c)) for b, own in zip(rows.blocks, columns, strict=True) for c in own]
    if not described or not np.ptp(ratings):
        return []
    matrix = np.hstack(dense(rows, columns))
    users, items = (
        np.count_nonzero(_sums(codes, np.abs(matrix)), axis=0) for codes in (rows.user, rows.item)
    )
    means = matrix.mean(axis=0, dtype=np.float64)
    matrix -= means.astype(np.float32)
    labels = _merge_twins(features, described, matrix)
    roles = np.array([block.role for block, _ in described])
    weights, covariances, freedom = _fit(rows, matrix, ratings - ratings.mean(), roles)

    spreads, found = np.sqrt(np.einsum("ij,ij->j", matrix, matrix) / len(rows)), []
    shares = {block.name: block.uses() / len(rows) for block in rows.blocks}
    for n, (block, column) in enumerate(described):
        source, kind = block.sources[column], block.kinds[column]
        if kind == "missing" or source in competition.unreported or not spreads[n]:
            continue
        contrast, change, reach = np.eye(1, len(means), n)[0], "against rows without it", spreads[n]
        if kind == "number":
            step, change = _step(features, block, source)
            contrast, reach = contrast * step, spreads[n] / step
        elif kind == "level":
            levels = [c for c in block.by_source()[source] if block.kinds[c] == "level"]
            answers = [at for at, (b, c) in enumerate(described) if b is block and c in levels]
            if len(levels) > 2:  # answers too rare to examine are in the average, with no weight
                contrast[answers] -= means[answers] / shares[block.name][levels].sum()
                change = "against the average answer"
            elif len(answers) == 2:
                if n == answers[0]:  # the commoner one
                    continue
                contrast[answers[0]] = -1
                change = "against " + block.columns[levels[0]].removeprefix(f"{source}: ")
        size, error = contrast @ weights, max(contrast @ c @ contrast for c in covariances) ** 0.5
        margin = error * stdtrit(freedom[n], 1 - CHANCE / 2 / len(described))
        support, label = (int(users[n]), int(items[n])), labels[n]
        found.append(Effect(block.name, label, change, size, margin, *support, abs(size) * reach))
    clear = sorted((each for each in found if each.is_clear), key=lambda each: -each.reach)
    likeliest = sorted(found, key=lambda each: -abs(each.size) / (each.margin or np.inf))
    return clear[:MOST_CLEAR] or likeliest[:MOST_UNCERTAIN]


def _merge_twins(
    features: Features, described: list[tuple[Block, int]], matrix: np.ndarray
) -> list[str]:
    """Each column's label, after zeroing the numbers in the centred matrix that repeat another.

    Holding either of two such columns equal would hide the effect of both.
    """
    labels, numbers, years = [], [], []
    for n, (block, column) in enumerate(described):
        source = block.sources[column]
        name = features.competition.labels.get(source, source)
        labels.append(name + block.columns[column].removeprefix(source))
        if block.kinds[column] == "number" and is_text(_values(features, block)[source]):
            labels[n] = f"the year in {name}"
            years.append(n)
        elif block.kinds[column] == "number":
            numbers.append(n)
    order = np.array(numbers + years, int)
    gram = matrix[:, order].T @ matrix[:, order]
    same = np.triu(gram**2 > SAME**2 * np.outer(gram.diagonal(), gram.diagonal()), 1)
    for first, second in order[np.argwhere(same)]:
        if matrix[:, first].any() and matrix[:, second].any():
            labels[first] += f", which goes with {labels[second]}"
            matrix[:, second] = 0
    return labels


def _fit(
    rows: Rows, matrix: np.ndarray, target: np.ndarray, roles: np.ndarray
) -> tuple[np.ndarray, list[np.ndarray], np.ndarray]:
    """The weights, estimates of their covariance to take the largest of, and degrees of freedom.

    One estimate takes a random offset for each id, and holds where few ids have an answer. The
    others cluster the residuals by a role, and hold where a column means more to some ids.
    """
    gram = (matrix.T @ matrix).astype(np.float64)
    inverse = np.linalg.inv(gram + (1 + RIDGE * len(rows)) * np.eye(len(gram)))
    weights = inverse @ (target.astype(np.float32) @ matrix)
    left, spent = target - matrix @ weights.astype(np.float32), np.diag(inverse @ gram)
    freedom = np.full(len(gram), max(len(rows) - 1 - spent.sum(), 1))
    random, clustered = gram * (left @ left) / freedom[0], []
    for role in ("user", "item", "group")[: 2 + (rows.n_groups > 1)]:
        codes = rows.ids(role)[0]
        counts = np.bincount(codes)
        ids = np.count_nonzero(counts)
        freedom[roles == role] = spare = max(ids - 1 - spent[roles == role].sum(), 1)
        # The mean product of two of an id's residuals, with what the columns took from it put back.
        products = np.bincount(codes, left) ** 2 * ids / spare - np.bincount(codes, left**2)
        several = counts > 1
        offsets = products[several] / (counts * (counts - 1))[several]
        sums, scores = _sums(codes, matrix), _sums(codes, matrix, left)
        random = random + max(offsets.sum(), 0) / max(several.sum(), 1) * (sums.T @ sums)
        clustered.append(scores.T @ scores)
    return weights, [inverse @ each @ inverse for each in (random, *clustered)], freedom


def _sums(codes: np.ndarray, matrix: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """Of the matrix's rows, for each code that occurs."""
    cells = np.ones(len(codes)) if weights is None else weights
    places = np.unique(codes, return_inverse=True)[1], np.arange(len(codes))
    return sparse.csr_array((cells.astype(np.float32), places)) @ matrix


def _is_examined(block: Block) -> np.ndarray:
    """An ordered column is encoded twice, as levels and as a number. The levels say more."""
    levelled = {block.sources[column] for column in block.of_kind("level")}
    restates = (np.array(block.kinds) == "number") & np.isin(block.sources, list(levelled))
    table = block.compact().matrix
    enough = (table != 0).sum(axis=0) >= np.clip(table.shape[0] // 3, 2, FEWEST_IDS)
    return ~restates & (enough | (np.array(block.kinds) == "missing"))


def _step(features: Features, block: Block, source: str) -> tuple[float, str]:
    """A round change in a number, near its usual one: as it is encoded, and in words."""
    encoder = features.encoder
    tables = [encoder.row_code, *(table.code for table in encoder.tables)]
    codes = next(table.codes for table in tables if table.name == block.name)
    spread = next(code.spread for code in codes if (code.source, code.kind) == (source, "number"))
    period = ""
    if _values(features, block)[source].dtype.kind == "M":
        period = next((name for name, seconds in PERIODS.items() if spread >= seconds), "hour")
        spread /= PERIODS[period]
    step = 10.0 ** round(math.log10(spread))
    amount = f"{step:,.0f}" if step >= 1 else f"{step:g}"
    words = f"{amount} {period}{'s' * (amount != '1')} later" if period else f"{amount} more"
    return step / spread, f"for {words}"


def _values(features: Features, block: Block) -> pd.DataFrame:
    data = features.competition.data
    return next((side for side in data.sides if side.name == block.name), data.train).values
