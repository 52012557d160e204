"""Columns that an id's own training ratings reproduce.

Such a column holds nothing that the models lack, and shows each training row its own rating. It
is told from an honest one by following a statistic far more closely than it follows the same
statistic with simulated test ratings added. A real cause, a count, or an average that covers other
ratings too, follows both about equally.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from ratecraft.pipeline.validation.screening.samples import (
    ENOUGH_IDS,
    FEWEST_IDS,
    MOST_IDS,
    USUAL_TEST_SHARE,
    Keys,
    Sample,
    categories,
)

RELATED, MOST_TRIED = 0.4, 4  # the least correlation of a statistic worth trying, and how many
ORDER_RATIO, FORMULA_RATIO = 0.2, 0.08  # of the misfit with simulated ratings
CHANCE_BREAKS = 5  # simulated ratings must break an order more often, for it to be evidence
NEARLY_ALL = 0.95


def candidates(values: pd.DataFrame) -> pd.DataFrame:
    """The columns that could be statistics: numbers, and categories few enough to be bins."""
    return values.select_dtypes(["number", "category"]).drop(columns=categories(values))


def repeated(values: pd.DataFrame, owners: np.ndarray) -> pd.Index:
    """The columns that have one value for each owner."""
    codes = {name: column.cat.codes for name, column in values.select_dtypes("category").items()}
    grouped = pd.DataFrame(values.assign(**codes).to_numpy(float)).groupby(owners)
    return values.columns[(grouped.max() > grouped.min()).mean() <= 1 - NEARLY_ALL]


def per_id(sample: Sample, values: pd.DataFrame) -> Iterator[tuple[str, str]]:
    """``values`` has a row for each of the sample's ids."""
    statistics = sample.statistics
    for name, column, (kind, score) in _related(values, statistics):
        own, covering = statistics[kind, score].to_numpy(), sample.covering[kind, score].to_numpy()
        if _follows(column, own, covering, sample.counts):
            yield name, f"it follows each {sample.name}'s {kind} of {score} in the training file"


def in_rows(sample: Sample, both: pd.DataFrame) -> Iterator[tuple[str, str]]:
    """Columns of the rating files: repeated for each id, or leaving some of its ratings out."""
    values, owners, asked = both.iloc[sample.rows], sample.owners, both.iloc[sample.test_rows]
    names = repeated(pd.concat([values, asked]), np.append(owners, sample.test_owners))
    if len(names):
        yield from per_id(sample, values[names].groupby(owners).first())
    # However a target encoding was made for training, its test rows get the plain statistic.
    names = repeated(asked, sample.test_owners).difference(names, sort=False)
    if len(names):
        firsts = asked[names].groupby(sample.test_owners).first()
        yield from per_id(sample, firsts.reindex(range(len(sample.ids))))
    varying = values.select_dtypes("number")
    if varying.empty:
        return
    yield from _leaving_one_out(sample, varying)
    steps = sample.scores.iloc[:, 0].groupby(owners).diff().dropna()
    if min((steps > 0).sum(), (steps < 0).sum()) == 0 and (steps != 0).sum() >= ENOUGH_IDS:
        counted = (varying.groupby(owners).diff().dropna(how="all") == 1).mean() >= NEARLY_ALL
        for name in varying.columns[counted]:
            yield name, f"it numbers each {sample.name}'s rows, which are sorted by rating"


def _leaving_one_out(sample: Sample, values: pd.DataFrame) -> Iterator[tuple[str, str]]:
    rows = np.random.default_rng(0).permutation(len(values))[:MOST_IDS]
    owners, own = sample.owners[rows], sample.scores.iloc[rows]
    counts = sample.counts[owners]

    def of_others(statistics: pd.DataFrame) -> pd.DataFrame:
        sums = statistics["sum"].iloc[owners] - own.to_numpy()
        return sums.div(np.where(counts > 1, counts - 1, np.nan), axis=0).round(6)

    means = of_others(sample.statistics)
    for name, column, score in _related(values.iloc[rows], means):
        covering = of_others(sample.covering)[score].to_numpy()
        if _follows(column, means[score].to_numpy(), covering, counts - 1):
            yield name, f"it follows the {score} of the {sample.name}'s other training rows"


def of_both_means(keys: Keys, values: pd.DataFrame) -> Iterator[tuple[str, str]]:
    """Such as a baseline prediction. ``values`` are some training rows, under their positions."""
    ratings, rng = keys.data.train.roles["rating"].to_numpy(), np.random.default_rng(0)
    own, covering = [], []
    for role in ("user", "item"):
        trained, asked = np.split(keys.codes((role,)), [len(ratings)])
        counts = np.bincount(trained)
        means = np.bincount(trained, ratings) / counts
        tested = np.bincount(asked, minlength=len(counts))[: len(counts)]
        further = tested if len(asked) else USUAL_TEST_SHARE * counts
        noise = rng.normal(0, np.std(ratings - means[trained]) * np.sqrt(further))
        own.append(means[trained[values.index]])
        covering.append((means + noise / (counts + further))[trained[values.index]])
    for name, column in values.select_dtypes("number").items():
        known = column.notna().to_numpy()
        if _unusual(column[known]) >= ENOUGH_IDS and _is_formula(
            column[known], *([u[known], i[known], (u * i)[known]] for u, i in (own, covering))
        ):
            yield str(name), "it is made of the user's and the item's means in the training file"


def _related(values: pd.DataFrame, statistics: pd.DataFrame) -> Iterator[tuple]:
    """Each column's name and numbers with each statistic's name, where they go together."""
    targets = _standardised(statistics.to_numpy())
    numbers = values.select_dtypes("number")
    names, columns = list(numbers), list(numbers.to_numpy().T)
    for name, column in values.select_dtypes("category").items():
        codes, levels = pd.factorize(column)
        if len(levels) > 1:  # labels of bins, ordered by what they differ most in
            means = pd.DataFrame(targets).groupby(codes).mean().drop(index=-1, errors="ignore")
            order = means[means.iloc[codes].std().idxmax()].rank().to_numpy()
            names.append(name)
            columns.append(np.where(codes < 0, np.nan, order[codes]))
    if not names:
        return
    correlations = _standardised(np.transpose(columns)).T @ targets
    for name, column, row in zip(names, columns, correlations, strict=True):
        for at in np.argsort(-np.abs(row), kind="stable")[:MOST_TRIED]:
            if abs(row[at]) > RELATED:
                yield name, column * np.sign(row[at]), statistics.columns[at]


def _standardised(matrix: np.ndarray) -> np.ndarray:
    """Columns of mean 0 and length 1, with 0 for what is missing."""
    known = ~np.isnan(matrix)
    filled = np.where(known, matrix, 0)
    centred = known * (filled - filled.sum(axis=0) / np.maximum(known.sum(axis=0), 1))
    return centred / np.maximum(np.linalg.norm(centred, axis=0), 1e-9)


def _follows(column: np.ndarray, own: np.ndarray, covering: np.ndarray, counts: np.ndarray) -> bool:
    """In order, however it is rounded, binned or ranked; or by a formula, which takes fewer ids."""
    known = ~np.isnan(column + own + covering)
    column, own, covering, counts = column[known], own[known], covering[known], counts[known]
    if min(_unusual(column), _unusual(own)) < FEWEST_IDS - 1:
        return False
    # Among ids with as many ratings, smoothing does not change the order either.
    for strata in (np.zeros_like(counts), counts):
        (moves, _), (control, breaks) = (_disorder(column, s, strata) for s in (own, covering))
        if moves * breaks < ORDER_RATIO * control * (breaks - CHANCE_BREAKS):
            return True
    # A smoothed mean x of n ratings has (n + k) x = n mean + k prior, which is linear in these.
    smoothing = [column / counts, 1 / counts]
    options = ([], smoothing) if len(column) > 2 * FEWEST_IDS else ([],)
    return any(_is_formula(column, [own, *terms], [covering, *terms]) for terms in options)


def _is_formula(column: np.ndarray, own: list[np.ndarray], covering: list[np.ndarray]) -> bool:
    return _misfit(column, own) + 1e-9 * column.std() < FORMULA_RATIO * _misfit(column, covering)


def _unusual(values: np.ndarray) -> int:
    """How many are not the commonest value."""
    return len(values) - np.unique(values, return_counts=True)[1].max(initial=0)


def _disorder(column: np.ndarray, statistic: np.ndarray, strata: np.ndarray) -> tuple[int, int]:
    """How far ids move between the two orders, and how often the column falls in the statistic's.

    Only a ranking may part ids whose statistic is the same.
    """
    is_ranking = not (column % 1).any() and _unusual(column) == len(column) - 1
    column = np.round(column / column.std(), 5)
    first = np.lexsort((column * is_ranking, statistic, strata))
    second = np.lexsort((statistic, column, strata))
    falls = (np.diff(column[first]) < 0) & (np.diff(strata[first]) == 0)
    return np.abs(np.argsort(first) - np.argsort(second)).sum(), falls.sum()


def _misfit(column: np.ndarray, terms: list[np.ndarray]) -> float:
    design = np.column_stack([np.ones(len(column)), *terms])
    return float(np.std(column - design @ np.linalg.lstsq(design, column)[0]))
