import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import ratecraft
from tests.pipeline.contest import RIDGE, command, write_data, write_preset


@pytest.fixture
def given(tmp_path, monkeypatch):
    """The tables of a competition, and the options that make a run of it quick."""
    write_data(tmp_path / "data")
    train, test, users = (
        pd.read_csv(tmp_path / f"data/{n}.csv") for n in ("train", "test", "users")
    )
    preset = write_preset(tmp_path, "fm = { rank = 2 }")
    (tmp_path / "empty").mkdir()
    monkeypatch.chdir(tmp_path / "empty")
    return {"train": train, "test": test, "sides": {"users": users}, "preset": preset}


def test_paths_and_frames_give_the_commands_submission_and_leave_nothing(given, tmp_path):
    command("run", tmp_path / "data", "--preset", given["preset"], "--out", tmp_path / "out")
    expected = pd.read_csv(tmp_path / "out/submissions/submission.csv")
    files = {name: tmp_path / f"data/{name}.csv" for name in ("train", "test")}
    for run in (
        ratecraft.run(tmp_path / "data", preset=given["preset"]),
        ratecraft.run(**given),
        ratecraft.run(**given | files),
    ):
        pd.testing.assert_frame_equal(run.submission, expected)
    assert list(Path().iterdir()) == []
    assert "final" in repr(run) and "<table" in run._repr_html_()


def test_the_out_of_fold_table_is_the_file_and_gives_the_leaderboard(given, tmp_path):
    run = ratecraft.run(**given, out=tmp_path / "out")
    table = run.out_of_fold
    assert list(table)[:5] == ["row", "user", "item", "fold", "rating"]
    pd.testing.assert_frame_equal(table[["user", "item", "rating"]], given["train"])
    written = pd.read_csv(tmp_path / "out/reports/out_of_fold.csv")
    pd.testing.assert_frame_equal(written, table, check_dtype=False, atol=1e-5)
    for name, score in run.leaderboard.set_index("model").rmse.items():
        assert np.mean((table[name] - table.rating) ** 2) ** 0.5 == pytest.approx(score, abs=1e-5)


def test_an_index_and_dtypes_cause_no_surprise(given):
    plain = ratecraft.run(**given)
    train = given["train"].astype({"user": "category", "item": "Int64", "rating": "Float64"})
    test = given["test"].astype({"user": "string", "item": "float64"})
    users = given["sides"]["users"].convert_dtypes().set_index("user")
    train.index, test.index = (np.zeros(len(train), int), [f"row {n}" for n in range(len(test))])
    run = ratecraft.run(**given | {"train": train, "test": test, "sides": {"users": users}})
    pd.testing.assert_frame_equal(run.submission, plain.submission)
    some = test.sample(50, random_state=0)
    expected = run.submission.rating.set_axis(test.index)[some.index]
    pd.testing.assert_series_equal(run.predict(some), expected, atol=1e-5)


def test_tables_as_pandas_leaves_them_are_read(given, capsys):
    users = given["sides"]["users"].set_index("user")
    ages = users.groupby("user").agg({"age": ["max"]})
    odd = pd.DataFrame({"self": pd.arrays.SparseArray(users.age % 2)}, users.index)
    sides = {"ages": ages, "odd": odd, "alone": users.age}

    def total(rows):
        return rows["ages.age_max"] + rows["odd.self"] + rows["alone.age"]

    ratecraft.run(**given | {"sides": sides}, features=total, seed=np.int64(1), until="submission")
    assert "Own features: total" in capsys.readouterr().out


def test_a_sample_submission_is_followed_wherever_its_prediction_stands(given):
    named = {
        name: given[name].assign(user=lambda rows: "u" + rows.user.astype(str))
        for name in ("train", "test")
    }
    sample = named["test"].assign(rating=0)[["item", "rating", "user"]][::-1]
    run = ratecraft.run(
        **named, preset="baselines", submission={"sample": sample}, until="submission"
    )
    assert list(run.submission) == list(sample) and run.submission.rating.dtype == float
    assert run.submission.user.tolist() == sample.user.tolist()


@pytest.mark.parametrize("zone", [None, "Asia/Tokyo"])
def test_datetimes_are_times(given, zone, capsys):
    days = pd.date_range(
        "2020-01-01", periods=len(given["train"]) + len(given["test"]), freq="h", tz=zone
    )
    train, test = given["train"], given["test"]
    ratecraft.run(
        **given
        | {
            "train": train.assign(date=days[: len(train)]),
            "test": test.assign(date=days[len(train) :]),
        }
    )
    assert "a holdout of the latest" in capsys.readouterr().out


def test_a_run_keeps_its_models_and_a_later_one_is_compared_with_it(given, tmp_path, capsys):
    def young(rows):
        return rows["users.age"] < 30

    first = ratecraft.run(**given, out=tmp_path / "out")
    second = ratecraft.run(**given, out=tmp_path / "out", features=[young])
    assert re.search("feature young.*Against the latest other run", capsys.readouterr().out, re.S)
    for run, saved in (
        (first, first),
        (second, ratecraft.load(tmp_path / "out", features=[young])),
    ):
        np.testing.assert_allclose(saved.predict(given["test"]), run.submission.rating, atol=1e-5)
    assert not first.submission.equals(second.submission)


def test_keywords_are_the_settings_of_the_competition_file(given, tmp_path):
    renamed = {
        name: given[name].rename(columns={"rating": "mark", "item": "dish"})
        for name in ("train", "test")
    }
    users = {"file": given["sides"]["users"], "keys": {"user": "user"}, "types": {"fan": "ignored"}}
    run = ratecraft.run(
        **given | renamed | {"sides": {"users": users}},
        roles={"rating": "mark", "item": "dish"},
        validation={"folds": 2},
        scale=(0, 10),
    )
    assert list(run.submission) == ["user", "dish", "mark"]
    assert set(run.out_of_fold.fold) == {0, 1}
    assert "ignored: fan" in run.report.read_text()
    assert ratecraft.run(tmp_path / "data", preset="baselines", test=False).submission is None


def test_rank_gives_lists_and_an_ordering(given, tmp_path):
    ranking = ratecraft.rank(**given | {"preset": write_preset(tmp_path, RIDGE)}, top=3)
    assert set(ranking.recommendations["rank"]) == {1, 2, 3}
    assert ranking.recommendations.merge(given["train"], on=["user", "item"]).empty
    pd.testing.assert_frame_equal(ranking.ordering[["user", "item"]], given["test"])
    assert "final" in set(ranking.scores.model)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"presett": "fast"}, "no setting 'presett'"),
        ({"preset": "speedy"}, "No preset 'speedy'"),
        ({"jobs": 0}, "jobs=0: Input should be greater"),
        ({"metric": np.mean}, "metric=.*string"),
        ({"data": pd.DataFrame()}, "as train="),
        ({"sides": [pd.DataFrame()]}, "a name for each table"),
        ({"features": 3}, "a list of functions"),
        ({"train": [1, 2]}, "train must be a DataFrame or the path"),
        ({"train": pd.DataFrame({"user": [1, 2], "item": 1, "rating": [3, "loud"]})}, "'loud'"),
        ({"data": "somewhere"}, "either a path to the data, or train"),
        ({"features": [3]}, "a list of functions"),
        ({"out": "/dev/null/out"}, "Not a directory"),
    ],
)
def test_a_mistake_is_a_user_error(given, change, message):
    with pytest.raises(ratecraft.UserError, match=message):
        ratecraft.run(**given | change)
