import numpy as np
import pandas as pd
import pytest

from ratecraft.pipeline.errors import UserError
from ratecraft.pipeline.members.prediction_files import FOLDS
from ratecraft.pipeline.settings.options import Stage
from tests.pipeline.contest import board, command, run

THEIRS = 'theirs = { kind = "predictions", out_of_fold = "folds.csv", test = "test.csv" }'


def item_means(folder, head="folds = 3"):
    """What another tool would make of the exported folds."""
    run(folder, head=head, until=Stage.FEATURES)
    train, test = (pd.read_csv(folder / "data" / f"{name}.csv") for name in ("train", "test"))
    folds = pd.read_csv(folder / "out" / FOLDS)
    assert folds[["user", "item"]].equals(train[["user", "item"]])
    for fold in range(folds.fold.max() + 1):
        means = train[folds.fold != fold].groupby("item").rating.mean()
        folds.loc[folds.fold == fold, "prediction"] = folds.item.map(means)
    test["rating"] = test.item.map(train.groupby("item").rating.mean())
    folds.to_csv(folder / "folds.csv", index=False)
    test.rating.to_csv(folder / "test.csv", index=False)
    return folds, test


@pytest.mark.parametrize("head", ["folds = 3", "holdout = 0.25"])
def test_they_join_the_leaderboard_and_the_blend(tmp_path, head):
    folds, _ = item_means(tmp_path, head)
    folds.sample(frac=1, random_state=0).to_csv(tmp_path / "folds.csv", index=False)
    results = run(tmp_path, THEIRS, head)
    table = board(tmp_path)
    assert table.rmse["theirs"] == pytest.approx(table.rmse["item_mean"])
    assert table.weight["theirs"] > 0.1
    assert np.allclose(results.entry("theirs").test, results.entry("item_mean").test)
    with pytest.raises(UserError, match="theirs, whose predictions came from files"):
        command(
            "predict", tmp_path / "data/test.csv", "--out", tmp_path / "out", "--to", tmp_path / "x"
        )


def test_test_predictions_may_be_a_submission_in_any_order(tmp_path):
    test = item_means(tmp_path)[1]
    test.sample(frac=1, random_state=0).to_csv(tmp_path / "test.csv", index=False)
    assert np.allclose(run(tmp_path, THEIRS).entry("theirs").test, test.rating)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda folds: folds[:-1], "rows, but"),
        (lambda folds: folds.drop(columns="fold"), "columns fold and prediction"),
        (lambda folds: folds.drop(columns="row").sort_values("fold"), "differs from this run's"),
        (lambda folds: folds.assign(row=folds.row.clip(1)), "line 3: row '1' is repeated"),
        (lambda folds: folds.assign(prediction=folds.prediction.shift()), "line 2: prediction ''"),
    ],
)
def test_faulty_files_are_refused(tmp_path, change, message):
    change(item_means(tmp_path)[0]).to_csv(tmp_path / "folds.csv", index=False)
    with pytest.raises(UserError, match=message):
        run(tmp_path, THEIRS)


def test_other_folds_and_a_short_test_file_are_refused(tmp_path):
    test = item_means(tmp_path)[1]
    with pytest.raises(UserError, match="the seed or the number of folds has changed"):
        run(tmp_path, THEIRS, seed=1)
    test.rating[1:].to_csv(tmp_path / "test.csv", index=False)
    with pytest.raises(UserError, match=f"the test file has {len(test)} rows"):
        run(tmp_path, THEIRS)


def test_folds_of_whole_users_say_what_each_fit_may_not_see(tmp_path):
    run(tmp_path, until=Stage.FEATURES)
    train = pd.read_csv(tmp_path / "data" / "train.csv")
    train[(train.user % 3 > 0) & (train.item % 3 > 0)].to_csv(
        tmp_path / "data" / "train.csv", index=False
    )
    hidden = run(tmp_path).problem.folds.hidden
    assert (hidden == pd.read_csv(tmp_path / "out" / FOLDS).filter(like="hidden_").T).all(axis=None)
