"""Seeded synthetic competitions of any size, for measuring time and memory."""

import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

from ratecraft.pipeline.datasets import demo

EMI_USERS = 47_000  # gives as many training ratings as EMI has
RATINGS_PER_USER = 150
GENRES = ("Action", "Comedy", "Crime", "Drama", "Horror", "Musical", "Romance", "Western")


def emi(archive: Path, users: int) -> Path:
    """The demo's data for so many users, as an archive like Kaggle's."""
    archive.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(archive, "w") as target:
        for file in demo.generate(users=users)[0]:
            target.writestr(file.name, file.read())
    return archive


def movielens(folder: Path, ratings: int) -> Path:
    """``ratings`` training rows and a tenth as many test rows, with MovieLens's long tails."""
    rng = np.random.default_rng(0)
    users, items = max(ratings // RATINGS_PER_USER, 50), int(3.5 * ratings**0.5)
    activity, appeal = rng.lognormal(0, 1, users), rng.lognormal(0, 1.5, items)
    wanted, pairs = ratings + ratings // 10, np.zeros(0, np.int64)
    while len(pairs) < wanted:
        user, item = (rng.choice(len(p), wanted // 2, p=p / p.sum()) for p in (activity, appeal))
        pairs = pd.unique(np.concatenate([pairs, user * items + item]))
    user, item = np.divmod(rng.permutation(pairs[:wanted]), items)
    taste, style = (
        rng.normal(0, 0.4, (len(GENRES), users)),
        rng.normal(0, 0.4, (len(GENRES), items)),
    )
    score = 3.6 + rng.normal(0, 0.4, users)[user] + rng.normal(0, 0.4, items)[item]
    for liking, having in zip(taste, style, strict=True):
        score += liking[user] * having[item]
    rows = pa.table(
        {
            "userId": user + 1,
            "movieId": item + 1,
            "rating": np.clip(np.round(2 * rng.normal(score, 0.75)) / 2, 0.5, 5),
            "timestamp": rng.integers(9e8, 1.2e9, users)[user] + rng.integers(3e7, size=wanted),
        }
    )
    genres = ["|".join(np.array(GENRES)[own > 0.3]) for own in style.T]
    folder.mkdir(parents=True, exist_ok=True)
    csv.write_csv(rows[:ratings], folder / "train.csv")
    csv.write_csv(rows[ratings:], folder / "test.csv")
    csv.write_csv(
        pa.table({"movieId": np.arange(items) + 1, "genres": genres}), folder / "movies.csv"
    )
    return folder
