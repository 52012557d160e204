"""Synthetic data sets with planted structure, and shorthands for fitting models to them."""

import importlib
from importlib.util import find_spec

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

from ratecraft.features.encoding.encoder import Encoder, context
from ratecraft.features.tables import Dataset, Ratings, SideTable
from ratecraft.pipeline.members.built_in import KINDS
from ratecraft.pipeline.store import archive

NOISE = 0.5
QUICK = {
    "bayesian_fm": {"rank": 7, "sweeps": 40},
    "lightgbm": {"trees": 60, "learning_rate": 0.15},
    "network": {"members": 1, "width": 32},
    "attention": {"members": 1, "width": 32, "epochs": 4},
    "mean": {"by": "user"},
}
needs_torch = pytest.mark.skipif(find_spec("torch") is None, reason="needs the neural extra")
EVERY_KIND = [pytest.param(kind, marks=[needs_torch] * (kind == "attention")) for kind in KINDS]


def model_of(kind, **settings):
    estimator = getattr(importlib.import_module(KINDS[kind].module), KINDS[kind].name)
    return estimator(**QUICK.get(kind, {}) | settings)


def restored(model):
    """A new model from the stored form of a fitted one."""
    return clone(model).restore(archive.pack(model.learned()).open(model.learned_type()))


def dataset(
    *parts, users=150, items=40, per_user=16, seed=0, sides=("user", "item", "pair"), timed=True
):
    """Ratings that are the sum of the named ``parts`` and noise; a fifth are test rows.

    Returns the data set and the test rows' ratings.
    """
    rng = np.random.default_rng(seed)
    user = np.repeat(np.arange(users), per_user)
    item = np.concatenate([rng.choice(items, per_user, replace=False) for _ in range(users)])
    group, groups = item // 4, -(-items // 4)
    session = rng.integers(3, size=len(user))
    age, size = rng.normal(size=users), rng.normal(size=items)
    praise = rng.integers(2, size=(users, groups))
    effects = {
        "user": rng.normal(size=users)[user],
        "item": rng.normal(size=items)[item],
        "factors": (rng.normal(size=(users, 2))[user] * rng.normal(size=(items, 2))[item]).sum(1),
        "group taste": rng.normal(size=(users, groups))[user, group],
        "mood": rng.normal(size=(users, 3))[user, session],
        "age": age[user],
        "praise": 2.0 * praise[user, group],
        "age by size": age[user] * size[item],
    }
    rating = sum(effects[part] for part in parts) + rng.normal(0, NOISE, len(user))
    roles = pd.DataFrame({"user": user, "item": item, "group": group}).astype(str)
    if timed:
        roles["time"] = 1e9 + 86400.0 * (user + 5 * session) + rng.integers(600, size=len(user))
    pair = np.indices(praise.shape).reshape(2, -1)
    tables = {
        "user": ({"user": range(users)}, {"age": age, "town": _towns(rng, users)}),
        "item": ({"item": range(items)}, {"size": size}),
        "pair": ({"user": pair[0], "group": pair[1]}, {"praise": praise.ravel() * 1.0}),
    }
    chosen = tuple(
        SideTable(name, tuple(ids), pd.DataFrame(ids).astype(str), pd.DataFrame(values))
        for name, (ids, values) in tables.items()
        if name in sides
    )
    order = rng.permutation(len(user))
    train, test = np.split(order, [len(order) * 4 // 5])
    rated = ratings_of(roles.assign(rating=rating).iloc[train])
    scale = float(rating.min()), float(rating.max())
    return Dataset(rated, ratings_of(roles.iloc[test]), chosen, scale), rating[test]


def ratings_of(roles):
    return Ratings(roles.reset_index(drop=True), pd.DataFrame(index=range(len(roles))))


def encoded(data):
    """The rows of the context, their ratings or NaN, and the test rows."""
    rows = Encoder.learn(data).encode(context(data))
    ratings = np.r_[data.train.roles["rating"], np.full(len(data.test), np.nan)]
    return rows, ratings, rows[len(data.train) :]


def error(model, data, truth):
    rows, ratings, test = encoded(data)
    return float(np.sqrt(np.mean((model.fit(rows, ratings).predict(test) - truth) ** 2)))


def _towns(rng, count):
    return pd.Categorical(rng.choice(["Ayr", "Bude", "Cork"], count))
