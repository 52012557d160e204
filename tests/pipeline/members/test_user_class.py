import re
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from ratecraft.pipeline import members
from ratecraft.pipeline.errors import UserError
from ratecraft.pipeline.members.base import Setup
from ratecraft.pipeline.settings import preset
from tests.pipeline.contest import RIDGE, board, command, run, write_data, write_preset

DOCS = Path(__file__).parents[3] / "docs" / "own-models.md"
MINE = 'mine = { kind = "models.Mine" }'
MODULE = """\
from amounts import STRETCH

class Mine:
    def fit(self, X, y):
        self.mean = y.mean()

    def predict(self, X):
        return self.mean + STRETCH * (X["user_offset"] + X["item_offset"])
"""


@pytest.fixture(autouse=True)
def module(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    (tmp_path / "models.py").write_text(MODULE)
    (tmp_path / "amounts.py").write_text("STRETCH = 1.5\n")


def member(name, path):
    return members.build(name, preset.load(str(path)).models[name], Setup(None, 0))


def test_the_example_in_the_docs(tmp_path):
    example = re.findall(r"```\w+\n# (\S+)\n(.*?)```", DOCS.read_text(), re.S)
    assert sum(len(text.splitlines()) + 1 for _, text in example) < 20
    for name, text in example:
        (tmp_path / name).write_text(text)
    write_data(tmp_path / "data")
    ratecraft = Path(sys.executable).with_name("ratecraft")
    arguments = [
        "run",
        "data",
        "--preset",
        "mine.toml",
        "--out",
        "out",
        "--jobs",
        "1",
        "--until",
        "blend",
    ]
    subprocess.run([ratecraft, *arguments], cwd=tmp_path, check=True, capture_output=True)
    table = board(tmp_path)
    assert (table.rmse[["offsets", "forest"]] < table.rmse["user_mean"]).all()
    assert table.weight[["offsets", "forest"]].notna().all()


def test_an_edit_retrains_that_model_alone(tmp_path, capsys):
    def fits():
        capsys.readouterr()
        run(tmp_path, f"{MINE}\n{RIDGE}")
        return int(re.search(r"Fits: (\d+) to run", capsys.readouterr().out)[1])

    assert [fits(), fits()] == [20, 0]
    scores = {board(tmp_path).rmse["mine"]}
    for name, old, new in (("models.py", "y.mean()", "y.max()"), ("amounts.py", "1.5", "0.25")):
        (tmp_path / name).write_text((tmp_path / name).read_text().replace(old, new))
        assert fits() == 4
        scores.add(board(tmp_path).rmse["mine"])
    assert len(scores) == 3


def test_predict_fits_it_again_from_the_named_preset_unless_its_code_has_changed(tmp_path):
    run(tmp_path, f'{MINE}\n[blend]\nmembers = ["mine"]')
    out, to = tmp_path / "out", tmp_path / "scored.csv"
    arguments = ("predict", tmp_path / "data" / "test.csv", "--out", out, "--to", to, "--preset")
    for named in (tmp_path / "mine.toml", out / "history" / "run-0001.toml"):
        assert "Fitting mine again" in command(*arguments, named)
        assert to.read_bytes() == (out / "submissions" / "submission.csv").read_bytes()
    other = write_preset(tmp_path, MINE.replace(" }", ", ids = true }"), name="other")
    with pytest.raises(UserError, match="Add --preset with the run's preset"):
        command(*arguments, other)
    (tmp_path / "amounts.py").write_text("STRETCH = 0\n")
    with pytest.raises(UserError, match="has changed since the run"):
        command(*arguments, tmp_path / "mine.toml")


def test_a_saved_run_neither_names_nor_runs_the_users_code(tmp_path):
    run(tmp_path, f'{MINE}\n[blend]\nmembers = ["mine"]')
    stored = (tmp_path / "out" / "build" / "saved-run.zip").read_bytes()
    assert [w for w in (b"Mine", b"models.", b"ratecraft.", bytes(tmp_path)) if w in stored] == []
    (tmp_path / "models.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    rows = tmp_path / "data" / "test.csv"
    with pytest.raises(UserError, match="a model of your own"):
        command("predict", rows, "--out", tmp_path / "out", "--to", tmp_path / "scored.csv")
    assert not (tmp_path / "ran").exists()


def test_a_cluster_is_sent_the_code_itself(tmp_path):
    cloudpickle = pytest.importorskip("cloudpickle")
    sent = cloudpickle.dumps(member("mine", write_preset(tmp_path, MINE)).model.regressor)
    code = (
        "import pickle, sys; model = pickle.load(sys.stdin.buffer); model.mean = 1;"
        "print(model.predict({'user_offset': 1, 'item_offset': 1}))"
    )
    assert subprocess.check_output([sys.executable, "-I", "-c", code], input=sent) == b"4.0\n"


def test_files_are_found_beside_the_preset_that_names_them(tmp_path):
    write_preset(tmp_path, 'mine = { kind = "models.py:Mine" }')
    (tmp_path / "elsewhere").mkdir()
    child = tmp_path / "elsewhere" / "child.toml"
    child.write_text('extends = "../mine.toml"')
    expected = {tmp_path / "models.py", tmp_path / "amounts.py"}
    assert set(member("mine", child).files) == expected


def test_pipelines_and_lightgbm_get_the_seed_and_one_thread(tmp_path):
    (tmp_path / "made.py").write_text(
        "from sklearn import ensemble, pipeline\n"
        "def forest(): return pipeline.make_pipeline(ensemble.ExtraTreesRegressor(5))\n"
    )
    models = (
        'a = { kind = "made.forest" }\nb = { kind = "made.forest" }\n'
        'boosted = { kind = "lightgbm.LGBMRegressor", n_estimators = 30, verbose = -1 }'
    )
    results = run(tmp_path, models)
    assert (results.entry("a").test == results.entry("b").test).all()
    assert member("boosted", tmp_path / "mine.toml").model.regressor.n_jobs == 1
    assert board(tmp_path).rmse["boosted"] < board(tmp_path).rmse["user_mean"]


def test_a_rating_model_subclass_is_given_the_rows(tmp_path):
    (tmp_path / "models.py").write_text(
        "from ratecraft.models.means import Mean\nclass Mine(Mean): pass\n"
    )
    run(tmp_path, 'mine = { kind = "models.Mine", by = "item" }')
    submissions = tmp_path / "out" / "submissions"
    assert pd.read_csv(submissions / "mine.csv").equals(pd.read_csv(submissions / "item_mean.csv"))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("y.mean()", "y.maen()", r"mine failed \(.*models.py, line 5\): AttributeError"),
        ("class Mine:", "class Mine", r"SyntaxError.*models.py, line 3"),
        ("class Mine", "class Other", "defines no class Mine"),
        ("from amounts", "from absent", "No module named 'absent'"),
        ("def predict", "def guess", "needs the methods fit and predict"),
        ("y.mean()", "float('nan')", "not a number"),
        ("return self.mean +", "return [1, 2] or", "predict gave 2 values"),
    ],
)
def test_faults_in_the_users_code_are_named(tmp_path, old, new, message):
    (tmp_path / "models.py").write_text(MODULE.replace(old, new))
    with pytest.raises(UserError, match=message):
        run(tmp_path, MINE)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ('kind = "sklearn.linear_model.Rigde"', "is no class with fit and predict"),
        ('kind = "absent.py:Mine"', "is no class with fit and predict"),
        ('kind = "./absent.py:Mine"', "is no class with fit and predict"),
        ('kind = "pathlib.Path"', "is no class with fit and predict"),
        ('kind = "sklearn.linear_model.Ridge", alhpa = 1', "alhpa"),
        ('kind = "sklearn.linear_model.Ridge", alpha = -1', "'alpha' parameter"),
        ('kind = "ridge"', "no kind 'ridge'"),
        ('kind = "mf", rnak = 1', "no setting 'rnak'"),
        ('kind = "mf", rank = 0', "rank = 0"),
    ],
)
def test_faults_in_the_preset_are_named(tmp_path, table, message):
    with pytest.raises(UserError, match=message):
        run(tmp_path, f"mine = {{ {table} }}")


def test_a_model_gets_categories_and_context_features_on_request(tmp_path):
    write_data(tmp_path / "data")
    users = pd.read_csv(tmp_path / "data" / "users.csv")
    users.assign(fan=users.fan.map({0: "No", 1: "Yes"})).to_csv(
        tmp_path / "data/users.csv", index=False
    )
    (tmp_path / "models.py").write_text(
        "class Mine:\n"
        "    def fit(self, X, y):\n"
        "        self.means = X.assign(y=y).groupby('users_fan', observed=True).y.mean()\n"
        "        self.line = X.guess.mean(), y.mean(), y.std()\n"
        "        assert self.means['Yes'] > self.means['No'] + 1 and 'user_mean' in X\n"
        "    def predict(self, X):\n"
        "        return self.line[1] + self.line[2] * (X.guess - self.line[0])\n"
    )
    run(
        tmp_path,
        'gaussian = {}\nmine = { kind = "models.Mine", inputs = ["categories", "context"] }',
    )
    assert board(tmp_path).rmse["mine"] == pytest.approx(board(tmp_path).rmse["gaussian"], rel=0.02)


@pytest.mark.parametrize("step", [1, 0.5])
def test_a_classifier_is_scored_on_its_probabilities(tmp_path, step):
    write_data(tmp_path / "data")
    train = pd.read_csv(tmp_path / "data" / "train.csv")
    train.assign(rating=(train.rating / step).round() * step).to_csv(
        tmp_path / "data/train.csv", index=False
    )
    results = run(
        tmp_path,
        f'{RIDGE}\nlogit = {{ kind = "sklearn.linear_model.LogisticRegression", max_iter = 500 }}',
    )
    assert len(set(results.entry("logit").test)) > 100
    assert board(tmp_path).rmse["logit"] < 1.05 * board(tmp_path).rmse["ridge"]
    with pytest.raises(UserError, match="predict_proba, which this one lacks"):
        run(tmp_path, 'hard = { kind = "sklearn.linear_model.RidgeClassifier" }')
