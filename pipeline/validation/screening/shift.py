"""Columns whose test values are not of the kind that the training file has."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.special import bdtr

from ratecraft.features.tables import Ratings

FEWEST_VALUES = 20
CHANCE = 1e-4
PLACEHOLDER = 0.12  # the test file's share of other values, over the training file's
UNSEEN = 0.95  # the share of test categories that the training file lacks
OUTSIDE = 0.4  # the share of test numbers outside the middle 98% of the training file's
STRETCH = 5  # between the widths of the two files' middle 80%
TREND = 0.3  # the correlation with time from which a later file is expected to differ


def is_counter(train: pd.Series, test: pd.Series) -> bool:
    """Distinct numbers at even steps. Those given out before the files were split do hold."""
    if train.dtype.kind != "f" or len(train) < FEWEST_VALUES or not train.head(1000).is_unique:
        return False
    steps = np.diff(np.sort(train))
    step = np.median(steps)
    if not step > 0 or np.isclose(steps, step).mean() < 0.5:
        return False
    return not (test.between(train.min(), train.max()) & ~test.isin(train)).mean() > 0.5


def in_rows(train: Ratings, test: Ratings) -> Iterator[tuple[str, str]]:
    for name, ours in train.values.items():
        theirs = test.values[name]
        if differs(ours, theirs, len(test)) and not _follows_time(train, test, str(name)):
            # A fact about users, repeated in their rows, has only as many values as users.
            roles = [r for r in ("user", "item") if _is_fact_about(train.roles[r], ours)]
            draws = min([len(test), *(test.roles[role].nunique() for role in roles)])
            if reason := differs(ours, theirs, draws):
                yield str(name), reason


def differs(train: pd.Series, test: pd.Series, draws: int) -> str | None:
    """The reason, if ``test``, which holds ``draws`` independent values, is unlike ``train``."""
    if draws < FEWEST_VALUES or train.nunique(dropna=False) < 2 or _runs_on(train, test):
        return None
    codes = pd.factorize(pd.concat([train, test]), use_na_sentinel=False)[0]
    ours, theirs = np.split(codes, [len(train)])
    usual = np.bincount(theirs).argmax()
    expected, found = np.mean(ours != usual), np.mean(theirs != usual)
    if found < PLACEHOLDER * expected and bdtr(int(found * draws), draws, expected) < CHANCE:
        value = test[theirs == usual].tolist()[0]
        shown = "missing" if pd.isna(value) or value == () else str(value).removesuffix(".0")
        return f"it is {shown} for {1 - found:.0%} of the test file"
    train, test = train.dropna(), test.dropna()
    if min(len(train), len(test)) < FEWEST_VALUES:
        return None
    if isinstance(train.dtype, pd.CategoricalDtype):
        unseen = 1 - test.isin(train.unique()).mean()
        if unseen > UNSEEN and train.duplicated().mean() > UNSEEN:
            return "the test file has other categories"
    elif train.dtype.kind == "f" and _is_rescaled(train, test):
        spans = ("{:.4g} to {:.4g}".format(*each.quantile([0.05, 0.95])) for each in (train, test))
        return "it is mostly {} in training, but {} in the test file".format(*spans)
    return None


def _is_rescaled(train: pd.Series, test: pd.Series) -> bool:
    if 1 - test.between(*train.quantile([0.01, 0.99])).mean() > OUTSIDE:
        return True
    ours, theirs = _width(train[train != 0]), _width(test[test != 0])  # zero is on every scale
    is_recent = test.median() >= train.quantile(0.75)  # as the years of new items are
    return theirs > STRETCH * ours > 0 or (ours > STRETCH * theirs > 0 and not is_recent)


def _width(values: pd.Series) -> float:
    return values.quantile(0.9) - values.quantile(0.1) if len(values) >= FEWEST_VALUES else np.nan


def _runs_on(train: pd.Series, test: pd.Series) -> bool:
    """Whether the test values take over where the training values end, as days and years do."""
    if train.dtype.kind not in "fM" or test.isna().mean() > 0.5:
        return False
    start, end = test.quantile(0.05), train.max()
    if train.dtype.kind == "M":
        return start >= train.quantile(0.95)
    width = _width(train)
    is_year = train.min() >= 1800 and test.max() <= 2100
    goes_on = (is_year or test.max() > end) and test.max() - start <= 2 * width
    return goes_on and train.nunique() > 2 and train.quantile(0.95) <= start <= end + width / 2


def _follows_time(train: Ratings, test: Ratings, name: str) -> bool:
    """Whether a number moves on in a later test file as it did during training."""
    ours, theirs = train.values[name], test.values[name]
    if "time" not in train.roles or ours.dtype.kind != "f" or theirs.nunique() < 2:
        return False
    trend = pd.concat([ours, train.roles["time"]], axis=1).corr("spearman").iloc[0, 1]
    later = test.roles["time"].median() > train.roles["time"].quantile(0.9)
    move = (theirs.median() - ours.median()) * np.sign(trend)
    return later and abs(trend) > TREND and 0 < move < STRETCH * _width(ours)


def _is_fact_about(ids: pd.Series, values: pd.Series) -> bool:
    return ids.duplicated().any() and values.groupby(ids).nunique().max() <= 1
