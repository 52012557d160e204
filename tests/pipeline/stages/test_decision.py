"""Entries made for a metric, on synthetic ratings from users with habits of their own."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from ratecraft.pipeline.errors import UserError
from ratecraft.pipeline.evaluation.metrics import METRICS
from ratecraft.pipeline.settings.options import Stage
from ratecraft.pipeline.stages import decision
from ratecraft.pipeline.stages.postprocess import stacked
from tests.pipeline.contest import board, command, run

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
SCALES = {
    "stars": lambda x: x.round(),
    "halves": lambda x: (2 * x).round() / 2,
    "percent": lambda x: (25 * (x - 1)).round(),
    "continuous": lambda x: x,
    "binary": lambda x: (x > 3.2) * 1,
    "signs": lambda x: np.where(x > 3.2, 1, -1),
}


def write_data(folder, scale, users=150):
    """Half of the users give only 1, 3 or 5. Returns the test rows with their ratings."""
    rng = np.random.default_rng(0)
    user, item = np.nonzero(rng.random((users, 60)) < 0.6)
    liking = 3 + rng.normal(0, 0.5, users)[user] + rng.normal(0, 0.7, 60)[item]
    liking = np.clip(liking + rng.normal(0, 0.6, len(user)), 1, 5)
    liking = np.where(user % 2, 2 * ((liking - 1) / 2).round() + 1, liking)
    rows = pd.DataFrame({"user": user, "item": item, "rating": SCALES[scale](liking)})
    rows["time"] = rng.integers(10**9, 10**9 + 50, len(rows))
    asked = rng.random(len(rows)) < 0.25
    (folder / "data").mkdir()
    rows[~asked].to_csv(folder / "data" / "train.csv", index=False)
    rows[asked].to_csv(folder / "data" / "test.csv", index=False)
    return rows[asked]


def submitted(folder, name="submission"):
    return pd.read_csv(folder / "out" / "submissions" / f"{name}.csv").rating


@pytest.mark.parametrize(
    ("name", "scale"),
    [
        ("mae", "stars"),
        ("mae", "continuous"),
        ("accuracy", "halves"),
        ("accuracy", "binary"),
        ("f1", "percent"),
        ("qwk", "stars"),
        ("logloss", "signs"),
    ],
)
def test_the_entry_beats_the_mean_rating_and_scores_as_listed(tmp_path, name, scale):
    write_data(tmp_path, scale)
    metric = run(tmp_path, metric=name).features.objective.metric
    table, final = board(tmp_path), board(tmp_path).loc["final"]
    for column in (name, f"test_{name}"):
        gain = metric.sign * (table[column]["clipped"] - final[column])
        assert gain > (-0.01 if scale == "binary" else 0.005)  # two labels are just rounded
    assert final.expected_low < min(final.expected, final[name])
    assert final.expected_high > max(final.expected, final[name])
    behind = metric.sign * (table[name] - final[name])
    np.testing.assert_allclose(table.difference, behind, atol=2e-6)
    if metric.takes == "levels":
        assert submitted(tmp_path).isin(pd.read_csv(tmp_path / "data/train.csv").rating).all()
    for entry, file in (("final", "submission"), ("item_mean", "item_mean")):
        path, solution = tmp_path / f"out/submissions/{file}.csv", tmp_path / "data/test.csv"
        printed = command("score", path, "--solution", solution, "--metric", name)
        assert f"{table.loc[entry, f'test_{name}']:.4f}" in printed


@pytest.mark.parametrize(("name", "scale"), [("qwk", "halves"), ("auc", "signs")])
def test_predict_answers_as_the_submission_does_whatever_else_is_asked(tmp_path, name, scale):
    test = write_data(tmp_path, scale)
    run(tmp_path, metric=name)
    entry = submitted(tmp_path)
    assert name == "qwk" or entry.between(0, 1, "neither").all()
    some = test[::-7].drop(columns="rating")
    pd.concat([some, some[:1].assign(user=-1, item=-1)]).to_csv(tmp_path / "rows.csv", index=False)
    options = "--out", tmp_path / "out", "--to", tmp_path / "to.csv", "--interval", 0.8
    command("predict", tmp_path / "rows.csv", *options)
    scored = pd.read_csv(tmp_path / "to.csv")[:-1]
    np.testing.assert_allclose(scored.rating, entry[::-7], atol=1e-6)
    assert test.rating[::-7].between(scored.lower.values, scored.upper.values).mean() > 0.7


@pytest.mark.parametrize("seed", [1, 9])
def test_on_few_plain_ratings_the_decision_keeps_the_blends_order(tmp_path, seed):
    rng = np.random.default_rng(seed)
    user, item = np.nonzero(rng.random((60, 30)) < 0.4)
    liking = rng.normal(0, 0.5, 60)[user] + rng.normal(0, 0.5, 30)[item]
    rows = pd.DataFrame({"user": user, "item": item})
    (tmp_path / "data").mkdir()
    rows["rating"] = (liking + rng.normal(0, 0.9, len(rows)) > 0) * 1
    rows.to_csv(tmp_path / "data/train.csv", index=False)
    results = run(tmp_path, metric="auc", until=Stage.POSTPROCESS)
    final, blend = (results.entry(name).out_of_fold for name in ("final", "blend"))
    assert np.corrcoef(final, blend)[0, 1] > 0.98
    assert board(tmp_path).auc["final"] > board(tmp_path).auc["blend"] - 0.003


def test_a_decision_that_does_harm_gives_way_to_the_mean_rating(tmp_path, monkeypatch):
    def lowest(metric, values, chances):
        return np.tile(values[:, None], len(values)).astype(np.float32)

    write_data(tmp_path, "stars", users=40)
    monkeypatch.setattr(decision, "best_costs", lowest)
    finished = run(tmp_path, metric="mae").postprocessed
    np.testing.assert_array_equal(finished.final.out_of_fold, finished.estimate.out_of_fold)
    command(
        "predict", tmp_path / "data/test.csv", "--out", tmp_path / "out", "--to", tmp_path / "p"
    )
    for given in (submitted(tmp_path), pd.read_csv(tmp_path / "p").rating):
        np.testing.assert_allclose(given, finished.estimate.test, atol=1e-5)


def test_no_rating_of_a_part_reaches_that_parts_answers(tmp_path):
    write_data(tmp_path, "binary")
    results = run(tmp_path, head="holdout = 0.3", until=Stage.POSTPROCESS)
    problem, predictions = results.problem, stacked(results.models, results.blended)[0]
    own, ratings = problem.folds.parts == 0, problem.ratings.copy()
    ratings[own] = ratings[own][::-1]
    before, after = (
        decision.learn(replace(problem, ratings=each), METRICS["logloss"], predictions)[1]
        for each in (problem.ratings, ratings)
    )
    moved = np.abs(after - before)
    assert 20 * moved[own].mean() < moved[problem.folds.parts > 0].mean()


@pytest.mark.parametrize("name", ["f1", "qwk"])
def test_costs_that_depend_on_the_answers_beat_the_likeliest_and_the_nearest_level(name):
    rng, values, metric = np.random.default_rng(0), np.arange(5.0), METRICS[name]
    chances = np.exp(-((values[:, None] - rng.normal(2, 0.5, 20_000)) ** 2) / 2)
    chances /= chances.sum(axis=0)
    ratings = (chances.cumsum(axis=0) < rng.random(20_000)).sum(axis=0) * 1.0
    ours = (decision.best_costs(metric, values, chances) @ chances).argmin(axis=0)
    rivals = [metric.score(own, ratings) for own in (chances.argmax(0), (values @ chances).round())]
    assert metric.score(ours, ratings) > max(rivals) + 0.005


def test_another_metric_reuses_the_fits_and_starts_its_own_table(tmp_path, capsys):
    write_data(tmp_path, "stars")
    run(tmp_path, metric="mae")
    fits = {path: path.stat().st_mtime_ns for path in (tmp_path / "out/build/fits").iterdir()}
    (tmp_path / "data" / "competition.toml").write_text('metric = "accuracy"')
    run(tmp_path, until=Stage.REPORT)
    assert fits == {
        path: path.stat().st_mtime_ns for path in (tmp_path / "out/build/fits").iterdir()
    }
    assert "other run" not in capsys.readouterr().out
    assert "Expect an accuracy of" in (tmp_path / "out/reports/report.html").read_text()
    printed = command("leaderboard", "--out", tmp_path / "out")
    assert re.findall(r": (\w+) on 3 random", printed) == ["MAE", "accuracy"]

    again = "run", tmp_path / "data", "--out", tmp_path / "out", "--until", "postprocess"
    assert "Expect an MAE" in command(*again, "--preset", tmp_path / "out/history/run-0001.toml")
    assert "Expect an MSE" in command(*again, "--preset", "baselines", "--metric", "MSE")


def test_a_rise_is_called_better_where_higher_is_better(tmp_path, capsys):
    write_data(tmp_path, "binary")
    run(tmp_path, '[blend]\nmembers = ["user_mean"]', metric="auc", until=Stage.POSTPROCESS)
    before = board(tmp_path)
    run(tmp_path, metric="auc", until=Stage.POSTPROCESS)
    assert before.auc["final"] > before.auc["user_mean"] > before.auc["global_mean"]
    assert before.verdict["global_mean"] == "worse"
    rise = board(tmp_path).auc["final"] - before.auc["final"]
    said = re.search(r"other run \(1, mine\), the final is (\S+) (\w+)", capsys.readouterr().out)
    assert float(said[1]) * (1 if said[2] == "better" else -1) == pytest.approx(rise, abs=1e-4)


def test_a_metric_that_does_not_suit_the_ratings_stops_the_run_before_any_fit(tmp_path):
    write_data(tmp_path, "continuous")
    with pytest.raises(UserError, match="Accuracy needs ratings of at most"):
        run(tmp_path, metric="accuracy")
    assert not (tmp_path / "out" / "build" / "fits").exists()


@pytest.mark.parametrize("name", METRICS)
def test_a_handful_of_ratings_without_a_test_file_is_enough(tmp_path, name):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/train.csv").write_text(
        "user,item,rating\n1,1,0\n1,2,1\n2,1,0\n2,2,0\n3,1,1\n"
    )
    results = run(tmp_path, metric=name, until=Stage.REPORT if name == "auc" else Stage.SUBMISSION)
    assert np.isfinite(results.postprocessed.final.out_of_fold).all()
    assert np.isfinite(board(tmp_path).loc["final", name])


def test_validated_ratings_that_are_all_alike_are_refused_where_they_give_no_score(tmp_path):
    rows = pd.DataFrame({"user": np.arange(60) % 7, "item": np.arange(60) % 11, "time": range(60)})
    rows["rating"] = np.where(rows.time < 5, 1, 0)
    (tmp_path / "data").mkdir()
    rows[:50].to_csv(tmp_path / "data" / "train.csv", index=False)
    rows[50:].to_csv(tmp_path / "data" / "test.csv", index=False)
    (tmp_path / "data" / "competition.toml").write_text('validation.scheme = "time"')
    with pytest.raises(UserError, match="all of those that it would be scored on are 0"):
        run(tmp_path, metric="auc")
    run(tmp_path, metric="mae")
    assert (submitted(tmp_path) == 0).all()
