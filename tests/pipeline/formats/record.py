"""Record a tiny run on synthetic data, which every later version must still read.

    python -m tests.pipeline.formats.record

Do this once for each new format. A released format's archive is never recorded again.
"""

import contextlib
import tarfile
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from pipeline import saved, stages
from pipeline.options import Options, Stage
from tests.pipeline.contest import command

PRESET = """
folds = 2

[models]
user_mean = { kind = "mean", by = "user" }
mf = { rank = 2, epochs = 10, early_stopping = false }
fm = { rank = 2, epochs = 10, early_stopping = false }
gaussian = {}
bayesian_fm = { rank = 2, sweeps = 6 }
lightgbm = { trees = 5, leaves = 4, leaf_rows = 10, learning_rate = 0.3 }
network = { members = 1, width = 4 }

[blend]
method = "mean"
members = ["user_mean", "mf", "fm", "gaussian", "bayesian_fm", "lightgbm", "network"]
"""
PREDICT = "predict", "rows.csv", "--side", "new_users.csv", "--interval", 0.8, "--to"
KEPT = "rows.csv", "new_users.csv", "expected.csv", "reports/history.csv", "history", saved.PATH


def write_files(users=30, items=15):
    rng = np.random.default_rng(0)
    age = rng.integers(18, 70, users + 1)
    user, item = np.nonzero(rng.random((users, items)) < 0.7)
    rating = (age[user] - 18) / 20 + item / 8 + rng.normal(1, 0.5, len(user))
    rows = pd.DataFrame({"user": user, "item": item, "artist": item % 4})
    rows["date"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(
        rng.integers(90, size=len(rows)), "D"
    )
    asked = rng.random(len(rows)) < 0.1
    profiles = pd.DataFrame({"user": range(users + 1), "age": age})
    profiles["plan"] = rng.choice(["free", "paid"], users + 1)
    strangers = rows[:3].assign(user=[users, users + 1, 0], item=[0, 0, items])
    tables = {
        "synthetic/train.csv": rows.assign(rating=rating.round().clip(1, 5))[~asked],
        "synthetic/test.csv": rows[asked],
        "synthetic/users.csv": profiles[:users],
        "synthetic/items.csv": pd.DataFrame(
            {"item": range(items), "genres": rng.choice(["Pop|Jazz", "Pop", "Folk"], items)}
        ),
        "new_users.csv": profiles[users:],
        "rows.csv": pd.concat([rows[asked], strangers]),
    }
    Path("synthetic").mkdir()
    for name, table in tables.items():
        table.to_csv(name, index=False)
    Path("tiny.toml").write_text(PRESET)


def anonymous(member):
    return member.replace(uid=0, gid=0, uname="", gname="", mtime=0, deep=False)


def record(to):
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        write_files()
        results = stages.run(
            Options(Path("synthetic"), preset="tiny.toml", jobs=1, until=Stage.POSTPROCESS)
        )
        saved.save(replace(results, competition=replace(results.competition, files=[])))
        command(*PREDICT, "expected.csv")
        command("leaderboard")
        with tarfile.open(to, "w:xz") as archive:
            for name in KEPT:
                archive.add(name, filter=anonymous)


if __name__ == "__main__":
    record(Path(__file__).resolve().with_name(f"format-{saved.FORMAT}.tar.xz"))
