"""Other libraries' fits, each on one core. The peers are development dependencies only.

A fit's time covers training, and for myFM and LightGBM predicting; never reading or encoding.
"""

import time
import warnings
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from threadpoolctl import threadpool_limits

from benchmarks.datasets import Split

BURN_IN = 10
SECONDS_A_DAY = 86_400


class Fit(NamedTuple):
    """Predictions for the split's test rows, in their order."""

    predictions: np.ndarray
    seconds: float


def myfm_emi(split: Split, iterations: int = 200) -> Fit:
    """The reference fit: rank 16 over the track, the user and the words row."""
    assert split.words is not None
    rows = pd.concat([split.train, split.test])
    words = split.words.assign(LIKE_ARTIST=split.words["LIKE_ARTIST"] / 100)
    words = pd.get_dummies(words, dummy_na=True, dtype=float).fillna(0)
    table = sparse.vstack([sparse.csr_matrix(words), sparse.csr_matrix((1, words.shape[1]))])
    found = words.index.get_indexer(pd.MultiIndex.from_frame(rows[["user", "group"]]))
    groups = [_one_hot(rows["item"]), _one_hot(rows["user"]), table.tocsr()[found]]
    return _myfm(split, groups, [], iterations, centre=True, rank=16, init_stdev=0.5)


def myfm_dense(split: Split, iterations: int, test_pairs: bool = False) -> Fit:
    """Rank 10 with both implicit sets, and the rating's day and attributes where there are any.

    With ``test_pairs``, the sets also hold the unrated test rows, as Ratecraft's do.
    """
    rows = pd.concat([split.train, split.test])
    (user, users), (item, items) = pd.factorize(rows["user"]), pd.factorize(rows["item"])
    count = len(rows if test_pairs else split.train)
    rated = sparse.csr_matrix(
        (np.ones(count), (user[:count], item[:count])), shape=(len(users), len(items))
    )
    relations = []
    for codes, ids, sets, facts in (
        (user, users, rated, split.users),
        (item, items, rated.T.tocsr(), split.items),
    ):
        unit = sparse.diags(np.maximum(sets.getnnz(axis=1), 1) ** -0.5)
        groups = [sparse.identity(len(ids)), unit @ sets]
        if facts is not None:
            groups += [_one_hot(column) for _, column in facts.loc[ids].items()]
        relations.append((codes, groups))
    days = [_one_hot(rows["time"] // SECONDS_A_DAY)] if "time" in rows else []
    return _myfm(split, days, relations, iterations, centre=False, rank=10)


def myfm_movielens(split: Split, iterations: int = 512, test_pairs: bool = False) -> Fit:
    return myfm_dense(split, iterations, test_pairs)


def myfm_jester(split: Split, iterations: int = 200, test_pairs: bool = False) -> Fit:
    return myfm_dense(split, iterations, test_pairs)


def surprise_svd(split: Split, **settings: Any) -> Fit:
    import surprise

    ratings = split.train[["user", "item", "rating"]]
    reader = surprise.Reader(rating_scale=(ratings["rating"].min(), ratings["rating"].max()))
    training = surprise.Dataset.load_from_df(ratings, reader).build_full_trainset()
    start = time.perf_counter()
    model = surprise.SVD(random_state=0, **settings).fit(training)
    seconds = time.perf_counter() - start
    pairs = zip(split.test["user"], split.test["item"], strict=True)
    return Fit(np.array([model.predict(user, item).est for user, item in pairs]), seconds)


def lightgbm_emi(split: Split, trees: int = 2000) -> Fit:
    """Trees on the joined tables."""
    import lightgbm

    rows = pd.concat([split.train, split.test], ignore_index=True)
    joined = rows.join(split.users, on="user").join(split.words, on=["user", "group"])
    joined = joined.drop(columns="rating")
    categories = ["item", "group", "Time", *joined.select_dtypes(exclude="number")]
    joined = joined.astype(dict.fromkeys(categories, "category"))
    joined.columns = [f"c{number}" for number in range(joined.shape[1])]
    model = lightgbm.LGBMRegressor(
        n_estimators=trees,
        learning_rate=0.03,
        num_leaves=127,
        colsample_bytree=0.3,
        n_jobs=1,
        random_state=0,
        verbose=-1,
    )
    count, start = len(split.train), time.perf_counter()
    predictions = model.fit(joined[:count], split.train["rating"]).predict(joined[count:])
    return _clipped(split, predictions, start)


def lightgbm_on_means(split: Split, folds: int = 5) -> np.ndarray:
    """Probabilities from the user's and item's out-of-fold means and counts, stopped on a fold."""
    import lightgbm

    def means(rows: pd.DataFrame, known: pd.DataFrame) -> pd.DataFrame:
        found = {}
        for role in ("user", "item"):
            own = known.groupby(role)["rating"].agg(["sum", "size"]).reindex(rows[role]).fillna(0)
            found[f"{role}_count"] = own["size"].to_numpy()
            found[role] = ((own["sum"] + 5 * known["rating"].mean()) / (own["size"] + 5)).to_numpy()
        return pd.DataFrame(found, rows.index)

    train, labels = split.train, split.train["rating"]
    fold = np.random.default_rng(0).integers(folds, size=len(train))
    table = pd.concat(
        [means(train[fold == k], train[fold != k]) for k in range(folds)]
    ).sort_index()
    settings = {"objective": "binary", "learning_rate": 0.03, "num_leaves": 15, "verbose": -1}
    settings["num_threads"] = 1
    first, rest = (lightgbm.Dataset(table[own], labels[own]) for own in (fold == 0, fold != 0))
    stop = lightgbm.early_stopping(50, verbose=False)
    trees = lightgbm.train(settings, rest, 2000, [first], callbacks=[stop]).best_iteration
    model = lightgbm.train(settings, lightgbm.Dataset(table, labels), trees)
    return np.asarray(model.predict(means(split.test, train)))


def _myfm(
    split: Split,
    groups: list[Any],
    relations: list[tuple[np.ndarray, list[Any]]],
    iterations: int,
    centre: bool,
    **settings: Any,
) -> Fit:
    """``groups`` has a row per training and test row; a relation's have a row per id."""
    with warnings.catch_warnings(action="ignore"):  # it imports a deprecated module
        import myfm

    def design(rows: slice) -> dict[str, Any]:
        return {
            "X": sparse.hstack(groups, "csr")[rows] if groups else None,
            "X_rel": [
                myfm.RelationBlock(codes[rows], sparse.hstack(own, "csr"))
                for codes, own in relations
            ],
        }

    ratings = split.train["rating"].to_numpy(float)
    mean = ratings.mean() if centre else 0.0
    train, test = design(slice(len(ratings))), design(slice(len(ratings), None))
    every = [*groups, *(group for _, own in relations for group in own)]
    start = time.perf_counter()
    with threadpool_limits(1):
        model = myfm.MyFMRegressor(**settings).fit(
            **train,
            y=ratings - mean,
            n_iter=iterations,
            n_kept_samples=max(iterations - BURN_IN, 1),
            group_shapes=[group.shape[1] for group in every],
        )
        return _clipped(split, model.predict(**test) + mean, start)


def _clipped(split: Split, predictions: np.ndarray, start: float) -> Fit:
    ratings = split.train["rating"]
    return Fit(predictions.clip(ratings.min(), ratings.max()), time.perf_counter() - start)


def _one_hot(column: pd.Series) -> sparse.csr_matrix:
    """A column per value. A cell may hold a list of them."""
    cells = column.reset_index(drop=True).explode()
    codes, values = pd.factorize(cells, use_na_sentinel=False)
    shape = len(column), len(values)
    return sparse.csr_matrix((np.ones(len(cells)), (cells.index, codes)), shape=shape)
