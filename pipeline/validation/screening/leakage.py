"""Columns that an id's own training ratings reproduce.

Such a column holds nothing that the models lack, and shows each training row its own rating. It
is told from an honest one by following a statistic far more closely than it follows the same
statistic with simulated test ratings added. A real cause, a count, or an average that covers other
ratings too, follows both about equally.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from ratecraft.pipeline.validation.screening.samples import ENOUGH_IDS, FEWEST_IDS, MOST_IDS, Sample

RELATED, MOST_TRIED = 0.4, 4  # the least correlation of a statistic worth trying, and how many
ORDER_RATIO, FORMULA_RATIO = 0.2, 0.08  # of the misfit with simulated ratings
FEWEST_BREAKS = 6  # that simulated ratings must make in an order, for it to be evidence
MOST_BINS = 12
NEARLY_ALL = 0.95


def candidates(values: pd.DataFrame) -> pd.DataFrame:
    """The columns that could be statistics: numbers, and categories few enough to be bins."""
    bins = [n for n, c in values.select_dtypes("category").items() if c.nunique() <= MOST_BINS]
    return values[[*values.select_dtypes("number"), *bins]]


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


def in_rows(sample: Sample, train: pd.DataFrame, test: pd.DataFrame) -> Iterator[tuple[str, str]]:
    """Columns of the rating files: repeated for each id, or leaving the row's own rating out."""
    values, owners = train.iloc[sample.rows], sample.owners
    both = pd.concat([values, test.iloc[sample.test_rows]])
    names = repeated(both, np.append(owners, sample.test_owners))
    if len(names):
        yield from per_id(sample, values[names].iloc[np.unique(owners, return_index=True)[1]])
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
        if breaks >= FEWEST_BREAKS and moves < ORDER_RATIO * control:
            return True
    # A smoothed mean x of n ratings has (n + k) x = n mean + k prior, which is linear in these.
    smoothing = [column / counts, 1 / counts]
    for terms in ([], smoothing) if len(column) > 2 * FEWEST_IDS else ([],):
        misfit, control = (_misfit(column, [each, *terms]) for each in (own, covering))
        if misfit + 1e-9 * column.std() < FORMULA_RATIO * control:
            return True
    return False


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
