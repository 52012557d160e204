"""Folds that resemble the test file. They depend on ids and times, never on ratings.

All rows of one user and item stay together, unless the test file repeats training pairs.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ratecraft.features.rows import Rows
from ratecraft.pipeline.errors import UserError

HOLDOUT_PARTS = 5
LATER_SHARE = 0.9  # of test rows, for the test file to count as later in time
TIME_HOLDOUT = (0.1, 0.25)
FEWEST_TIMED = 20  # test rows, to tell that from
CLOSE_ENOUGH = 0.03  # between a share of the scored rows and that of the test rows
FEWEST_REPEATED = 0.005  # of test rows, for pairs to be split
FEWEST_SCORED = 100
LIKENESS = 0.1  # of an id to one with half or twice its rows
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
    pair, n_pairs = _pairs(train, count)

    def splitting(share: float) -> Folds:
        """The rows of that share of the pairs go their own ways."""
        rng, own = np.random.default_rng(seed), np.random.default_rng([seed, 1])
        apart = (own.random(n_pairs) < share)[pair]

        def units(codes: np.ndarray) -> np.ndarray:
            """A pair's units get consecutive codes, which spreads them over the folds."""
            if not share:
                return codes
            return pd.factorize(codes + apart * own.random(len(pair)), sort=True)[0]

        order = time_order(train, test)
        if scheme == "time" or (scheme == "auto" and order):
            latest = by_time(train, len(test), units(pair), order == "user", rng)
            return _forgetting(latest, train, test, rng)
        fold = units(rng.permutation(n_pairs)[pair]) % count
        if scheme != "random":
            cold = _with_cold_ids(train, test, fold, count, rng, always=scheme == "cold")
            if cold is not None:
                return cold
        hidden = fold == np.arange(count)[:, None]
        return Folds("random", f"{count} random folds", hidden, *[fold.astype(np.int8)] * 2)

    wanted = test.repeats(train).sum() / max(len(test), 1)
    if wanted < FEWEST_REPEATED:
        return splitting(0)
    folds = splitting(1)
    if (most := _repeated(folds, pair)[folds.scored >= 0].mean()) > wanted:
        folds = splitting(wanted / most)
    return _matching_repeats(folds, pair, wanted, np.random.default_rng([seed, 2]))


def holdout(train: Rows, share: float, seed: int) -> Folds:
    rng = np.random.default_rng(seed)
    pair, n_pairs = _pairs(train, 2)
    held = (rng.permutation(n_pairs) < np.clip(round(share * n_pairs), 1, n_pairs - 1))[pair]
    summary = f"a random {1 - share:.0%}/{share:.0%} holdout".replace("%", "")
    return _single("holdout", summary, train, held, rng)


def first(folds: Folds, train: Rows, enough: int) -> Folds:
    """Only as many of the folds as it takes to score ``enough`` rows."""
    count = int(np.bincount(folds.scored + 1)[1:].cumsum().searchsorted(enough)) + 1
    if count >= len(folds):
        return folds
    kept, summary = (folds.scored >= 0) & (folds.scored < count), f"{count} of {folds.summary}"
    if count == 1:
        alone = _single(folds.scheme, summary, train, kept, np.random.default_rng(0))
        return replace(alone, hidden=folds.hidden[:1].copy())
    return _scoring(replace(folds, summary=summary, hidden=folds.hidden[:count].copy()), kept)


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


def _repeated(folds: Folds, pair: np.ndarray) -> np.ndarray:
    """Mark the scored rows whose fit sees a rating of the same pair."""
    found = [
        (folds.scored == k) & np.isin(pair, pair[~hidden], kind="table")
        for k, hidden in enumerate(folds.hidden)
    ]
    return np.any(found, axis=0)


def _matching_repeats(
    folds: Folds, pair: np.ndarray, wanted: float, rng: np.random.Generator
) -> Folds:
    """Where too few scored rows repeat a pair, scoring fewer of the others makes up the share."""
    repeated, scored = _repeated(folds, pair), folds.scored >= 0
    if repeated.sum() >= FEWEST_SCORED and repeated[scored].mean() < wanted - CLOSE_ENOUGH:
        scored = _diluted(repeated, scored, wanted, rng)
    summary = (
        f"{folds.summary}; {repeated[scored].mean():.0%} of the scored rows repeat a known pair, "
        f"and {wanted:.0%} of the test rows"
    )
    return _scoring(replace(folds, summary=summary), scored)


def _diluted(
    chosen: np.ndarray, among: np.ndarray, share: float, rng: np.random.Generator
) -> np.ndarray:
    """The ``chosen`` rows, and so many others that they make up ``share``."""
    room = chosen.sum() * (1 - share) / share
    return chosen | (among & (rng.random(len(among)) * (among & ~chosen).sum() < room))


def _scoring(folds: Folds, rows: np.ndarray) -> Folds:
    scored, parts = (np.where(rows, own, -1).astype(np.int8) for own in (folds.scored, folds.parts))
    return replace(folds, scored=scored, parts=parts)


def _single(
    scheme: str, summary: str, train: Rows, held: np.ndarray, rng: np.random.Generator
) -> Folds:
    users = np.unique(train.user[held], return_inverse=True)[1]
    parts = np.full(len(train), -1, np.int8)
    parts[held] = (rng.permutation(users.max() + 1) % HOLDOUT_PARTS)[users]
    return Folds(scheme, summary, held[None], held.astype(np.int8) - 1, parts)


def time_order(train: Rows, test: Rows) -> str | None:
    """Whether test rows follow ``all`` training rows, each ``user``'s own, or neither."""
    if train.time is None or test.time is None or np.isnan(train.time).all():
        return None
    timed = ~np.isnan(test.time)  # a blank says nothing either way
    times, users = test.time[timed], test.user[timed]
    if len(times) <= min(FEWEST_TIMED, len(test) / 2):
        return None
    if np.mean(times >= np.nanquantile(train.time, 0.98)) >= LATER_SHARE:
        return "all" if np.median(times) > np.nanmedian(train.time) else None
    span = pd.Series(train.time).groupby(train.user).agg(["min", "max"]).reindex(users)
    telling = (span["min"] < span["max"]).to_numpy()
    later = times[telling] >= span["max"].to_numpy()[telling]
    return "user" if len(later) >= FEWEST_TIMED and later.mean() >= LATER_SHARE else None


def by_time(
    train: Rows, n_test: int, pair: np.ndarray, per_user: bool, rng: np.random.Generator
) -> Folds:
    """Rows with one ``pair`` code stay together. Those without a time are never held out."""
    if train.time is None or np.isnan(train.time).all():
        raise UserError('Validation by "time" needs a column with the time role.')
    share = np.clip(n_test / (len(train) + n_test) if n_test else 0.2, *TIME_HOLDOUT)
    rows = pd.DataFrame({"user": train.user, "time": train.time})
    pairs = rows.groupby(pair).min().sample(frac=1, random_state=rng)
    times = pairs.groupby("user" if per_user else np.zeros(len(pairs)))["time"]
    rank, size = times.rank(method="first"), times.transform("count")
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
        if extra <= CLOSE_ENOUGH:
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
            scored = _diluted(new, scored, wanted, rng)
    if hidden.sum() == held.sum():
        return folds
    summary = f"{folds.summary}, with as many new users and items as the test file"
    return _scoring(replace(folds, summary=summary, hidden=hidden[None]), scored)


def _with_cold_ids(
    train: Rows, test: Rows, fold: np.ndarray, count: int, rng: np.random.Generator, always: bool
) -> Folds | None:
    """Move whole users and items into single folds, until as many are new as in the test file."""
    whole = []
    for role in ("user", "item"):
        codes, size = train.ids(role)
        asked = test.ids(role)[0]
        known = np.zeros(len(train), bool)
        for k in range(count):
            known[fold == k] = np.isin(codes[fold == k], codes[fold != k], kind="table")
        extra = new_share(codes, asked) - (1 - known.mean())
        if extra > (0 if always else CLOSE_ENOUGH * known.mean()):
            gains, *counts = (np.bincount(c, minlength=size) for c in (codes[known], codes, asked))
            order = _like_the_new(counts[0], counts[1], rng)
            whole.append(_deal(order, gains, extra * len(train), count)[codes])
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


def _like_the_new(trained: np.ndarray, asked: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """From each id's rows in the two files: the training ids, drawn to be the size of the new ones.

    A few popular new items are another task than many that have one row each.
    """
    octave = np.log2(np.maximum(trained + asked, 1)).astype(int)
    ids, octaves = np.flatnonzero(trained), np.arange(octave.max() + 1)
    new = np.bincount(octave[(trained == 0) & (asked > 0)], minlength=len(octaves))
    demand = LIKENESS ** np.abs(octaves[:, None] - octaves) @ new
    chances = demand[octave[ids]] / np.bincount(octave[ids])[octave[ids]]
    return ids[np.argsort(rng.exponential(size=len(ids)) / chances)]


def _deal(order: np.ndarray, sizes: np.ndarray, rows: float, count: int) -> np.ndarray:
    """A fold for the first ids in ``order`` whose sizes add up to ``rows``, and -1 for the rest."""
    chosen = order[np.cumsum(sizes[order]) - sizes[order] / 2 <= rows]
    chosen = chosen[np.argsort(-sizes[chosen], kind="stable")]
    there_and_back = np.r_[:count, count - 1 : -1 : -1]
    folds = np.full(len(sizes), -1)
    folds[chosen] = np.resize(there_and_back, len(chosen))
    return folds
