"""Folds that resemble the test file. They depend on ids and times, never on ratings.

All rows of one user and item stay together.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ratecraft.features.rows import Rows
from ratecraft.pipeline.errors import UserError

HOLDOUT_PARTS = 5
LATER_SHARE = 0.9  # of test rows, for the test file to count as later in time
TIME_HOLDOUT = (0.1, 0.25)
FEWEST_EXTRA_COLD = 0.03
MOST_HIDDEN = 0.75


@dataclass(frozen=True)
class Folds:
    """``hidden[k]`` marks the training rows whose ratings fit ``k`` does not see.

    ``scored`` gives the fit that predicts each row, or -1. ``parts`` divides the scored rows for
    cross-validating whatever is learned from out-of-fold predictions, and is -1 elsewhere.
    """

    scheme: str
    summary: str
    hidden: np.ndarray
    scored: np.ndarray
    parts: np.ndarray

    def __len__(self) -> int:
        return len(self.hidden)


def make(train: Rows, test: Rows, scheme: str, count: int, seed: int) -> Folds:
    """``scheme`` is ``random``, ``time``, ``cold``, or ``auto`` to choose from the test rows."""
    rng = np.random.default_rng(seed)
    pair, n_pairs = _pairs(train, count)
    order = _time_order(train, test)
    if scheme == "time" or (scheme == "auto" and order):
        return _forgetting(_by_time(train, len(test), pair, order == "user", rng), train, test, rng)
    fold = (rng.permutation(n_pairs) % count)[pair]
    hidden = fold == np.arange(count)[:, None]
    if scheme != "random":
        cold = _with_cold_ids(train, test, fold, count, rng, always=scheme == "cold")
        if cold is not None:
            return cold
    return Folds("random", f"{count} random folds", hidden, *[fold.astype(np.int8)] * 2)


def holdout(train: Rows, share: float, seed: int) -> Folds:
    rng = np.random.default_rng(seed)
    pair, n_pairs = _pairs(train, 2)
    held = (rng.permutation(n_pairs) < np.clip(round(share * n_pairs), 1, n_pairs - 1))[pair]
    summary = f"a random {1 - share:.0%}/{share:.0%} holdout".replace("%", "")
    return _single("holdout", summary, train, held, rng)


def new_share(known: np.ndarray, asked: np.ndarray) -> float:
    """The share of ``asked`` codes that are not among ``known``."""
    return float(np.isin(asked, known, invert=True, kind="table").mean()) if len(asked) else 0.0


def _pairs(train: Rows, fewest: int) -> tuple[np.ndarray, int]:
    pair, distinct = pd.factorize(train.pair)
    if len(distinct) < fewest:
        raise UserError(
            f"Validation needs at least {fewest} different pairs of user and item, "
            f"and the training file has {len(distinct)}."
        )
    return pair, len(distinct)


def _single(
    scheme: str, summary: str, train: Rows, held: np.ndarray, rng: np.random.Generator
) -> Folds:
    users = np.unique(train.user[held], return_inverse=True)[1]
    parts = np.full(len(train), -1, np.int8)
    parts[held] = (rng.permutation(users.max() + 1) % HOLDOUT_PARTS)[users]
    return Folds(scheme, summary, held[None], held.astype(np.int8) - 1, parts)


def _time_order(train: Rows, test: Rows) -> str | None:
    """Whether test rows follow ``all`` training rows, each ``user``'s own, or neither."""
    if train.time is None or test.time is None or not len(test) or np.isnan(train.time).all():
        return None
    if np.mean(test.time >= np.nanquantile(train.time, 0.98)) >= LATER_SHARE:
        return "all" if np.nanmedian(test.time) > np.nanmedian(train.time) else None
    span = pd.Series(train.time).groupby(train.user).agg(["min", "max"]).reindex(test.user)
    telling = (span["min"] < span["max"]).to_numpy()
    later = test.time[telling] >= span["max"].to_numpy()[telling]
    return "user" if len(later) >= 20 and later.mean() >= LATER_SHARE else None


def _by_time(
    train: Rows, n_test: int, pair: np.ndarray, per_user: bool, rng: np.random.Generator
) -> Folds:
    if train.time is None:
        raise UserError('Validation by "time" needs a column with the time role.')
    share = np.clip(n_test / (len(train) + n_test) if n_test else 0.2, *TIME_HOLDOUT)
    rows = pd.DataFrame({"user": train.user, "time": train.time})
    pairs = rows.groupby(pair).min().fillna(-np.inf).sample(frac=1, random_state=rng)
    times = pairs.groupby("user" if per_user else np.zeros(len(pairs)))["time"]
    rank, size = times.rank(method="first"), times.transform("size")
    # Rounding at random keeps the share right where users have few ratings.
    rounding = rng.random(train.n_users)[pairs["user"]] if per_user else 1.0
    latest = (rank > size - np.floor(share * size + rounding)) & (rank > 1)
    held = latest.sort_index().to_numpy()[pair]
    if not held.any():
        raise UserError('Too few ratings per user to validate by time. Set scheme = "random".')
    whose = "each user's" if per_user else "the"
    return _single(
        "time", f"a holdout of the latest {share:.0%} of {whose} ratings", train, held, rng
    )


def _forgetting(folds: Folds, train: Rows, test: Rows, rng: np.random.Generator) -> Folds:
    """Hide the past of held-out users and items too, until as many are new as in the test file."""
    held, hidden, scored = folds.hidden[0], folds.hidden[0], folds.hidden[0]
    for role in ("user", "item"):
        codes, size = train.ids(role)
        wanted = new_share(codes, test.ids(role)[0])
        extra = wanted - new_share(codes[~hidden], codes[scored])
        if extra <= FEWEST_EXTRA_COLD:
            continue
        past = np.bincount(codes[~hidden], minlength=size)
        asked = np.bincount(codes[scored], minlength=size)
        order = rng.permutation(np.flatnonzero(past * asked))
        enough = np.cumsum(asked[order]) - asked[order] / 2 <= extra * scored.sum()
        affordable = hidden.sum() + np.cumsum(past[order]) <= MOST_HIDDEN * len(train)
        hidden = hidden | np.isin(codes, order[enough & affordable])
        # Where that was not affordable, scoring fewer of the known ids makes up the share.
        new = scored & ~np.isin(codes, codes[~hidden])
        if new.any() and not affordable[enough].all():
            room = new.sum() * (1 - wanted) / wanted
            scored = new | (scored & (rng.random(len(train)) < room / (scored & ~new).sum()))
    if hidden.sum() == held.sum():
        return folds
    return replace(
        folds,
        summary=f"{folds.summary}, with as many new users and items as the test file",
        hidden=hidden[None],
        scored=np.where(scored, 0, -1).astype(np.int8),
        parts=np.where(scored, folds.parts, -1).astype(np.int8),
    )


def _with_cold_ids(
    train: Rows, test: Rows, fold: np.ndarray, count: int, rng: np.random.Generator, always: bool
) -> Folds | None:
    """Move whole users and items into single folds, until as many are new as in the test file."""
    whole = []
    for role in ("user", "item"):
        codes, size = train.ids(role)
        wanted = new_share(codes, test.ids(role)[0])
        natural = np.mean([new_share(codes[fold != k], codes[fold == k]) for k in range(count)])
        extra = (wanted - natural) / max(1 - natural, 1e-9)
        if extra > (0 if always else FEWEST_EXTRA_COLD):
            whole.append(_deal(np.bincount(codes, minlength=size), extra, count, rng)[codes])
    scored = fold
    for folds in whole:
        scored = np.where(folds >= 0, folds, scored)
    hidden = np.array([np.any([f == k for f in (scored, *whole)], axis=0) for k in range(count)])
    if not whole or hidden.all(axis=1).any() or len(np.unique(scored)) < count:
        return None
    users, items = (new_share(train.ids(r)[0], test.ids(r)[0]) for r in ("user", "item"))
    summary = (
        f"{count} folds made to match the test file, where {users:.0%} of rows "
        f"have a new user and {items:.0%} a new item"
    )
    return Folds("cold", summary, hidden, *[scored.astype(np.int8)] * 2)


def _deal(sizes: np.ndarray, share: float, count: int, rng: np.random.Generator) -> np.ndarray:
    """A fold for random ids that hold ``share`` of the rows, and -1 for the other ids."""
    order = rng.permutation(np.flatnonzero(sizes))
    chosen = order[np.cumsum(sizes[order]) - sizes[order] / 2 <= share * sizes.sum()]
    chosen = chosen[np.argsort(-sizes[chosen], kind="stable")]
    there_and_back = np.r_[:count, count - 1 : -1 : -1]
    folds = np.full(len(sizes), -1)
    folds[chosen] = np.resize(there_and_back, len(chosen))
    return folds
