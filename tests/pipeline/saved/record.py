"""Record tiny runs on synthetic data, which every later version must still read.

    python tests/pipeline/saved/record.py RATECRAFT FORMAT [CASE...]

``RATECRAFT`` is the command of the version that writes ``FORMAT``. Record each format once, as it
is released, and never again.
"""

import contextlib
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

SMALL = {
    "user_mean": '{ kind = "mean", by = "user" }',
    "mf": "{ rank = 2, epochs = 10, early_stopping = false }",
    "fm": "{ rank = 2, epochs = 10, early_stopping = false }",
    "gaussian": "{}",
    "bayesian_fm": "{ rank = 2, sweeps = 6 }",
    "lightgbm": "{ trees = 5, leaves = 4, leaf_rows = 10, learning_rate = 0.3 }",
    "network": "{ members = 1, width = 4 }",
}
ATTENTION = {
    "attention": "{ members = 1, width = 8, epochs = 3 }",
    "raw": '{ kind = "attention", summaries = false, members = 1, width = 8, epochs = 3 }',
}
OWN = {
    "offsets": '{ kind = "mine.Offsets" }',
    "subclass": '{ kind = "mine.ByItem", by = "item" }',
    "tuned": '{ kind = "mine.Offsets", stretch = 0.1, search = { stretch = [0.1, 2.0, "log"] } }',
}
MINE = """\
from {package}models.means import Mean


class ByItem(Mean):
    pass


class Offsets:
    def __init__(self, stretch=1.0):
        self.stretch = stretch

    def fit(self, X, y):
        self.mean = y.mean()

    def predict(self, X):
        return self.mean + self.stretch * (X["user_offset"] + X["item_offset"])
"""
PREDICT = "predict", "rows.csv", "--side", "new_users.csv", "--interval", "0.8", "--to"
TUNE = "tune", "synthetic", "--preset", "tiny.toml", "--jobs", "1", "--trials"


def write_films(users=30, items=15):
    rng = np.random.default_rng(0)
    age = rng.integers(18, 70, users + 1)
    user, item = np.nonzero(rng.random((users, items)) < 0.7)
    rating = (age[user] - 18) / 20 + item / 8 + rng.normal(1, 0.5, len(user))
    days = pd.to_timedelta(rng.integers(90, size=len(user)), "D")
    rows = pd.DataFrame({"user": user, "item": item, "artist": item % 4})
    rows["date"] = pd.Timestamp("2024-01-01") + days
    asked = rng.random(len(rows)) < 0.1
    profiles = pd.DataFrame({"user": range(users + 1), "age": age})
    profiles["plan"] = rng.choice(["free", "paid"], users + 1)
    strangers = rows[:3].assign(user=[users, users + 1, 0], item=[0, 0, items])
    genres = rng.choice(["Pop|Jazz", "Pop", "Folk"], items)
    tables = {
        "synthetic/train.csv": rows.assign(rating=rating.round().clip(1, 5))[~asked],
        "synthetic/test.csv": rows[asked],
        "synthetic/users.csv": profiles[:users],
        "synthetic/items.csv": pd.DataFrame({"item": range(items), "genres": genres}),
        "new_users.csv": profiles[users:],
        "rows.csv": pd.concat([rows[asked], strangers]),
    }
    for name, table in tables.items():
        table.to_csv(name, index=False)


def write_survey(users=40):
    """In EMI's layout, which has a table of pairs, and rules of its own."""
    rng = np.random.default_rng(0)
    user, track = np.nonzero(rng.random((users, 9)) < 0.7)
    liking, keenness = rng.normal(size=(users, 3)), rng.normal(size=users + 1)
    rating = 50 + 15 * liking[user, track // 3] + 10 * keenness[user] + rng.normal(0, 5, len(user))
    rows = pd.DataFrame({"Artist": track // 3, "Track": track, "User": user})
    rows = rows.assign(Rating=rating.round().clip(0, 100), Time=user % 2)
    asked = rng.random(len(rows)) < 0.1
    profiles = pd.DataFrame({"RESPID": range(users + 1), "AGE": rng.integers(18, 24, users + 1)})
    profiles["LIST_OWN"] = rng.choice(["1", "2 hours", "Less than an hour"], users + 1)
    for number in range(1, 5):
        profiles[f"Q{number}"] = (50 + 10 * keenness + rng.normal(0, 10, users + 1)).round()
    words = pd.DataFrame(np.indices((users, 3)).reshape(2, -1).T, columns=["User", "Artist"])
    words["HEARD_OF"] = rng.choice(["Never heard of", "Heard of", "Ever heard of"], len(words))
    for word in ("Catchy", "Cool", "Original", "Timeless"):
        words[word] = (liking.ravel() + rng.normal(size=len(words)) > 0).astype(int)
    test = rows[asked].drop(columns="Rating")
    tables = {
        "synthetic/train.csv": rows[~asked],
        "synthetic/test.csv": test,
        "synthetic/users.csv": profiles[:users],
        "synthetic/words.csv": words,
        "new_users.csv": profiles[users:],
        "rows.csv": pd.concat([test, test[:1].assign(User=users)]),
    }
    for name, table in tables.items():
        table.to_csv(name, index=False)


CASES = {
    "built-in": (write_films, "folds = 2", SMALL),
    "survey": (write_survey, "folds = 2", SMALL),
    "published": (write_survey, 'holdout = 0.25\nencoding = "published"', {"fm": SMALL["fm"]}),
    "attention": (write_films, "folds = 3", ATTENTION),
    "attention-survey": (write_survey, "folds = 3", ATTENTION),
    "own": (write_films, "folds = 2", OWN),
}


def anonymous(member):
    return member.replace(uid=0, gid=0, uname="", gname="", mtime=0, deep=False)


def record(ratecraft, number, case):
    def command(*words):
        subprocess.run([ratecraft, *words], check=True, stdout=subprocess.DEVNULL)

    to = Path(__file__).resolve().with_name(f"format-{number}-{case}.tar.xz")
    write_data, head, models = CASES[case]
    kept = ["rows.csv", "new_users.csv", "expected.csv", "tiny.toml", "history"]
    kept += ["reports/history.csv", "build/saved-run.zip"]
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        Path("synthetic").mkdir()
        write_data()
        tables = "".join(f"{name} = {table}\n" for name, table in models.items())
        blend = f'[blend]\nmethod = "mean"\nmembers = {list(models)}\n'
        Path("tiny.toml").write_text(f"{head}\n[models]\n{tables}{blend}")
        if models is OWN:
            Path("mine.py").write_text(MINE.format(package="ratecraft." * (number > 1)))
            command(*TUNE, "4")
            kept += ["mine.py", "synthetic", "tuned.toml"]
        options = "--preset", "tiny.toml", "--jobs", "1", "--until", "submission"
        command(
            "run", "synthetic", *options, *("--metric", "qwk") * (number > 1 and case == "survey")
        )
        command(*PREDICT, "expected.csv", *("--preset", "tiny.toml") * (number > 1))
        command("leaderboard")
        with tarfile.open(to, "w:xz") as archive:
            for name in kept:
                archive.add(name, filter=anonymous)


if __name__ == "__main__":
    for name in sys.argv[3:] or CASES:
        record(sys.argv[1], int(sys.argv[2]), name)
