"""A small synthetic competition with planted effects, and the command run on it in this process."""

import numpy as np
import pandas as pd
from typer.testing import CliRunner

from ratecraft.pipeline.cli import app
from ratecraft.pipeline.commands.run import run as run_stages
from ratecraft.pipeline.settings.options import Options, Stage

RIDGE = 'ridge = { kind = "sklearn.linear_model.Ridge" }'
FAN_EFFECT, AGE_EFFECT = 1.5, -0.6


def write_data(folder, seed=0, users=400, items=30):
    """Return the test file's true ratings. A tenth of the users have no profile."""
    rng = np.random.default_rng(seed)
    fan, age = rng.integers(2, size=users), rng.normal(size=users)
    level = FAN_EFFECT * fan + AGE_EFFECT * age + rng.normal(0, 0.7, users)
    user, item = np.nonzero(rng.random((users, items)) < rng.uniform(0.03, 0.4, (users, 1)))
    rating = 5 + level[user] + rng.normal(0, 0.6, items)[item] + rng.normal(0, 0.6, len(user))
    rows = pd.DataFrame({"user": user, "item": item, "rating": rating.clip(0, 10).round(1)})
    rows = rows.sample(frac=1, random_state=seed)
    test, train = rows[: len(rows) // 4], rows[len(rows) // 4 :]
    folder.mkdir(parents=True, exist_ok=True)
    train.to_csv(folder / "train.csv", index=False)
    test[["user", "item"]].to_csv(folder / "test.csv", index=False)
    profiles = {"user": range(users), "fan": fan, "age": (40 + 10 * age).round()}
    profiles = pd.DataFrame(profiles | {"shoe": rng.normal(42, 3, users).round(1)})
    profiles[users // 10 :].to_csv(folder / "users.csv", index=False)
    return test["rating"].to_numpy()


def write_preset(folder, models="", head="folds = 3", name="mine"):
    path = folder / f"{name}.toml"
    path.write_text(f'extends = "baselines"\n{head}\n[models]\n{models}\n')
    return path


def run(folder, models="", head="folds = 3", until=Stage.SUBMISSION, data="data", **options):
    """Run ``folder/data`` into ``folder/out``, with the mean baselines and ``models``."""
    if not (folder / data).exists():
        write_data(folder / data)
    preset = str(write_preset(folder, models, head))
    return run_stages(
        Options(folder / data, folder / "out", preset, jobs=1, until=until, **options)
    )


def command(*arguments):
    """What the command prints. A ``UserError`` is raised."""
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def board(folder, name="leaderboard"):
    return pd.read_csv(folder / "out" / "reports" / f"{name}.csv", index_col="model")
