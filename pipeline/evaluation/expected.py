"""The mean loss to expect on the test rows, from the losses of the validated rows.

Losses are regressed on the ratings known of each row's user and item, and the regression is read
at the test rows. Ids with more rows are other kinds of ids, so each id's total is a term too: given
the total, it is chance how many of its ratings a fold hid.

The result is a weighted mean of the losses. Its error comes from what the regression leaves open,
and from luck: of single rows, and of the rows that share a user or an item. The weights are those
that make this error least. Spreads and gains below are in standard deviations of a loss.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import stdtrit

from ratecraft.pipeline.evaluation.paired import CONFIDENCE

MOST_ROWS = 300_000  # to pass of either kind; more would hardly narrow the interval
HALVING_COUNTS = (1, 4, 16, 64, 256)  # each gives a term that is halved at so many ratings
COUNT_SPREAD, FLAG_SPREAD = 0.1, 0.3  # of the priors on the terms' coefficients
LEFT_OPEN = 0.25  # of the variance that these wide priors leave; on real data, the rest is too much
CHANCE = 3  # times what a useless term explains on independent rows
SHARED_GAIN = 0.02  # per e-fold of ratings: what all ids gain, so that no count shows it
GAIN_SPREAD = 0.01
LUCK_SPREAD = 0.05  # between clusters, where there are too few to tell
LEAST_NOISE = 0.25  # the variance that is left to single rows, whatever the clusters seem to share
DRIFT_SPREAD = 0.04  # of a step in time, beyond what the validated rows show
PERIODS = 4
WALK = 4  # a random walk's variance from one stretch to the next, over that within a stretch
WALK_FREEDOM = 2  # fewer than the periods, since a walk's places are not independent


@dataclass(frozen=True)
class Cases:
    """Rows to predict. The first three arrays have a line for users and a line for items.

    ``known`` counts the id's ratings that the row's model saw, and ``total`` its rows in the
    training and test files. ``absent`` has a line for each side table.
    """

    ids: np.ndarray
    known: np.ndarray
    total: np.ndarray
    absent: Sequence[np.ndarray]

    def __len__(self) -> int:
        return self.ids.shape[1]


@dataclass(frozen=True)
class _Luck:
    """What the rows of a cluster share: a ``variance``, judged from about ``evidence`` clusters.

    A ``share`` of the validated rows is in a cluster. Per cluster, ``excess`` is its share of those
    rows less its share of the test rows, and ``terms`` is its part of the mean of each term.
    """

    variance: float
    evidence: float
    share: float
    excess: np.ndarray
    terms: np.ndarray


def mean_loss(
    losses: np.ndarray, validated: Cases, test: Cases, growth: float, time: np.ndarray | None = None
) -> np.ndarray:
    """The expected mean loss and the ends of its interval, which are NaN for a single loss.

    Losses may have any sign; lower is better. The final fit has ``growth`` times the ratings of a
    fold. ``time`` is that of the validated rows, and is given only if the test rows come later.
    """
    rows, mean, unit = len(losses), losses.mean(), losses.std()
    if rows < 2:
        return np.array([mean, np.nan, np.nan])
    standard = (losses - mean) / (unit or 1)
    terms = np.array(list(_terms(validated))).T
    centre = terms.mean(axis=0)
    terms = np.subtract(terms, centre, order="C")
    shift = [term.mean() for term in _terms(test)] - centre
    flag = np.arange(len(centre)) < len(validated.known) + len(validated.absent)
    gram, slopes = terms.T @ terms / rows, standard @ terms / rows

    # Only the flags are taken out: terms in the counts would soak up the luck of a few ids.
    residuals = standard - terms[:, flag] @ np.linalg.lstsq(gram[flag][:, flag], slopes[flag])[0]
    spread = _count_spread(gram[~flag][:, ~flag], (residuals @ terms / rows)[~flag], rows)
    prior = np.where(flag, FLAG_SPREAD, spread) ** 2
    lucks = [_luck(*codes, residuals, terms) for codes in _clusters(validated, test)]
    noise = max(residuals.var() - sum(luck.variance * luck.share for luck in lucks), LEAST_NOISE)

    # A row's weight is (1 + its terms · tilt) / rows. The error's variance is quadratic in tilt.
    square, linear = gram * prior @ gram + noise * gram / rows, gram @ (prior * shift)
    for luck in lucks:
        square += luck.variance * luck.terms.T @ luck.terms
        linear -= luck.variance * luck.excess @ luck.terms
    tilt = np.linalg.lstsq(square, linear, rcond=1e-12)[0]

    gain, doubt = SHARED_GAIN * math.log(growth), GAIN_SPREAD * math.log(growth)
    errors = [
        (LEFT_OPEN * prior @ (shift - gram @ tilt) ** 2 + doubt**2, math.inf),
        (noise * ((1 + tilt @ gram @ tilt) / rows + 1 / len(test)), rows - 1),
    ]
    for luck in lucks:
        excess = luck.excess + luck.terms @ tilt
        errors.append((luck.variance * excess @ excess, luck.evidence))
    if time is not None:
        errors.append((DRIFT_SPREAD**2, math.inf))
        errors.append((_drift(residuals, validated.ids[0], time), WALK_FREEDOM))
    expected = tilt @ slopes - gain + _margin(*np.transpose(errors)) * np.array([0, -1, 1])
    return np.clip(mean + unit * expected, losses.min(), losses.max())


def _terms(cases: Cases) -> Iterator[np.ndarray]:
    """Flags for new ids and missing side rows, then curves in the counts."""
    yield from (*(cases.known == 0), *cases.absent)
    for count in (*cases.known, *(cases.total - 1)):
        yield from (half / (half + count) for half in HALVING_COUNTS)


def _count_spread(gram: np.ndarray, slopes: np.ndarray, rows: int) -> float:
    """Wider than usual where the counts clearly explain more than the usual prior allows."""
    explained = slopes @ np.linalg.lstsq(gram, slopes, rcond=1e-6)[0] - CHANCE * len(gram) / rows
    return max(COUNT_SPREAD**2, explained / max(np.trace(gram), 1e-9)) ** 0.5


def _clusters(validated: Cases, test: Cases) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each kind of luck, the clusters of the validated rows and of the test rows; 0 is none.

    An id's luck when it is new is another, and larger, than when its ratings are known.
    """
    for role in range(2):
        ours, theirs = validated.ids[role] + 1, test.ids[role] + 1
        known, test_known = validated.known[role] > 0, test.known[role] > 0
        yield ours * known, theirs * test_known
        yield ours * ~known, (theirs + ours.max()) * ~test_known


def _luck(ours: np.ndarray, theirs: np.ndarray, residuals: np.ndarray, terms: np.ndarray) -> _Luck:
    """The variance is the mean product of the residuals of two rows in one cluster."""
    rows, clusters = len(ours), max(ours.max(), theirs.max()) + 1
    member = sparse.csc_array((np.ones(rows), ours, np.arange(rows + 1)), (clusters, rows))[1:]
    sizes, test_sizes = (np.bincount(codes, minlength=clusters)[1:] for codes in (ours, theirs))
    pairs = sizes * (sizes - 1.0)
    products = np.sum((member @ residuals) ** 2 - member @ residuals**2)
    evidence = pairs.sum() ** 2 / (pairs @ pairs) if pairs.any() else 1.0
    seen = np.clip(products / max(pairs.sum(), 1), 0, 1)
    variance = seen + (seen + LUCK_SPREAD**2) / evidence  # centring hides one cluster's worth
    return _Luck(
        variance,
        evidence,
        sizes.sum() / rows,
        sizes / rows - test_sizes / len(theirs),
        member @ terms / rows,
    )


def _drift(residuals: np.ndarray, users: np.ndarray, time: np.ndarray) -> float:
    """The variance of the step to the test rows, from what different users share in a period."""
    periods = np.array_split(np.argsort(time, kind="stable"), PERIODS)
    sums = [np.bincount(users[own], residuals[own]) for own in periods]
    shared = sum(each.sum() ** 2 - each @ each for each in sums) * PERIODS / len(time) ** 2
    return WALK * max(shared, 0)


def _margin(variances: np.ndarray, freedom: np.ndarray) -> float:
    """For a sum of estimated variances, by Welch and Satterthwaite."""
    total = variances.sum()
    return stdtrit(total**2 / np.sum(variances**2 / freedom), (1 + CONFIDENCE) / 2) * total**0.5
