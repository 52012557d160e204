import re
import sys

import numpy as np
import pandas as pd
import pytest

from ratecraft.pipeline.engineering import functions
from ratecraft.pipeline.errors import UserError
from tests.pipeline.contest import RIDGE, board, command, write_preset

NEAR = """
import numpy as np

def _gap(rows):
    return rows["users.x"] - rows["places.x"]

def distance(rows):
    return np.abs(_gap(rows))
"""
LEARNED = """
def user_mean(rows, known):
    return rows["user"].map(known.groupby("user")["rating"].mean())

def item_mean(rows, known):
    return rows["item"].map(known.groupby("item")["rating"].mean())

def own_pair(rows, known):
    return rows.merge(known, "left", ["user", "item"])["rating"]

def usual_food(rows, known):
    return rows["user"].map(known.groupby("user")["food"].mean())
"""
NOISE = """
import numpy as np

def noise(rows):
    return np.sin(rows["user"].astype(int) * 12.99 + rows["item"].astype(int) * 78.23) * 437.5 % 1
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """Synthetic diners, who dislike distant places. Only the training file has ``food``."""
    monkeypatch.setattr(sys, "path", [*sys.path])
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    user, item = np.nonzero(rng.random((400, 60)) < 0.15)
    home, place = rng.normal(size=400), rng.normal(size=60)
    rating = (
        rng.normal(size=400)[user]
        - np.abs(home[user] - place[item])
        + rng.normal(0, 0.5, len(user))
    )
    rows = pd.DataFrame({"user": user, "item": item, "rating": rating.round(2)})
    rows = rows.assign(food=(rating + rng.normal(0, 0.2, len(rows))).round(2)).sample(
        frac=1, random_state=0
    )
    (tmp_path / "data").mkdir()
    rows[900:].to_csv("data/train.csv", index=False)
    rows[:900].drop(columns="food").to_csv("data/test.csv", index=False)
    pd.DataFrame({"user": range(400), "x": home.round(3)}).to_csv("data/users.csv", index=False)
    places = {"item": range(60), "x": place.round(3), "title": [f"No {n}" for n in range(60)]}
    pd.DataFrame(places).to_csv("data/places.csv", index=False)
    write_preset(tmp_path, RIDGE)
    return tmp_path


def run(folder, text=None, *options):
    if text is not None:
        (folder / "features.py").write_text(text)
        options += ("--features", "features.py")
    return command(
        "run", "data", "--preset", "mine.toml", "--out", "out", "--until", "submission", *options
    )


def predict(*options, rows="data/test.csv"):
    command(
        "predict", rows, "--out", "out", "--to", "scored.csv", "--preset", "mine.toml", *options
    )
    return pd.read_csv("scored.csv")


def test_a_useful_feature_is_a_real_gain_and_noise_is_not(folder):
    run(folder)
    assert "a real gain" not in run(folder, NOISE)
    printed = run(folder, NEAR)
    assert "a real gain" in printed
    assert "feature distance" in printed


def test_features_that_learn_from_ratings_leave_the_estimate_honest(folder):
    run(folder)
    plain = board(folder).loc["final"]
    run(folder, LEARNED)
    final = board(folder).loc["final"]
    assert final.test_rmse < 1.02 * plain.test_rmse
    assert final.rmse - final.test_rmse == pytest.approx(plain.rmse - plain.test_rmse, abs=0.03)


def test_rows_and_known_hold_what_is_promised_and_no_more(folder):
    text = """
import pandas as pd

def look(rows, known):
    assert list(rows) == ["user", "item", "places.x", "places.title", "users.x"]
    assert set(known) - set(rows) == {"rating", "food"} and known["food"].dtype == float
    assert rows.merge(known, on=["user", "item"]).empty
    return pd.DataFrame({"sum": known["rating"].sum(), "long": rows["places.title"].str.len() > 4})
"""
    assert "Own features: look." in run(folder, text)


def test_a_folds_features_ignore_the_ratings_that_it_hides(folder):
    def held_out():
        run(folder, LEARNED)
        table = pd.read_csv("out/reports/out_of_fold.csv")
        return table.fold == 0, table.ridge[table.fold == 0]

    hidden, before = held_out()
    train = pd.read_csv("data/train.csv")
    train.loc[hidden, ["rating", "food"]] = train.loc[hidden, ["rating", "food"]].to_numpy()[::-1]
    train.to_csv("data/train.csv", index=False)
    pd.testing.assert_series_equal(held_out()[1], before)


def test_an_edit_recomputes_only_what_depends_on_it(folder):
    counted = (
        LEARNED
        + "\ndef slow(rows):\n    print('computing slow')\n    return rows['users.x'] ** 2\n"
    )
    first = run(folder, NEAR + counted).count("computing slow")
    assert "Fits: 0 to run" in run(folder, NEAR + "# a remark\n" + counted)
    printed = run(folder, NEAR.replace(" - rows", " + rows") + counted)
    assert "Fits: 4 to run, 12 reused" in printed
    assert printed.count("computing slow") < first


def test_a_file_that_a_feature_names_counts_as_part_of_it(folder):
    text = "import numpy as np\ndef f(rows):\n    return rows['users.x'] ** np.loadtxt('n.txt')"
    for power in "23":
        (folder / "n.txt").write_text(power)
        assert "Fits: 0 to run" not in run(folder, text)


def test_a_change_that_the_code_does_not_show_is_seen_too(folder, monkeypatch):
    text = "import os\ndef f(rows):\n    return rows['users.x'] ** int(os.environ['POWER'])"
    for power in "23":
        monkeypatch.setenv("POWER", power)
        assert "Fits: 0 to run" not in run(folder, text)


def test_every_row_gets_a_learned_value_where_the_test_file_repeats_pairs(folder):
    train = pd.read_csv("data/train.csv")
    pd.concat([train, train[:600]]).to_csv("data/train.csv", index=False)
    train.loc[400:900, ["user", "item"]].to_csv("data/test.csv", index=False)
    run(folder, LEARNED.partition("def own_pair")[0])
    assert np.isfinite(board(folder).rmse["final"])


def test_categories_are_text_that_can_be_compared_and_mapped(folder):
    for name, kinds in (("users", ["thai", "deli"]), ("places", ["deli", "pub", "thai"])):
        table = pd.read_csv(f"data/{name}.csv")
        table.assign(kind=np.resize(kinds, len(table))).to_csv(f"data/{name}.csv", index=False)
    text = """
def match(rows):
    return rows["users.kind"] == rows["places.kind"]

def kind_mean(rows, known):
    means = rows["places.kind"].map(known.groupby("places.kind")["rating"].mean())
    assert means.dtype == float
    return means

def by_number(rows):
    return rows["user"].map({1: 5.0})
"""
    assert re.findall(r"Feature (\w+) has one value or none", run(folder, text)) == ["by_number"]


def test_functions_count_however_the_file_defines_them(folder):
    (folder / "made.py").write_text(
        "from functools import partial\nfrom os.path import join\n"
        "def _power(rows, n):\n    return rows['users.x'] ** n\n"
        "square = partial(_power, n=2)\ncube = lambda rows: _power(rows, 3)\n"
        "if True:\n    def plain(rows):\n        return _power(rows, 1)\n"
    )
    assert [each.name for each in functions.load(folder / "made.py")] == ["square", "cube", "plain"]
    lambdas = functions.load([lambda rows: rows, lambda rows: -rows])
    assert [each.name for each in lambdas] == ["<lambda>", "<lambda>_2"]


def test_predict_repeats_the_submission_given_the_same_features(folder):
    count = "\ndef busy(rows):\n    return rows['user'].map(rows['user'].value_counts())\n"
    kinds = "\ndef side(rows):\n    return np.where(rows['users.x'] > 0, 'east', 'west')\n"
    run(folder, NEAR + LEARNED + count + kinds)
    submission = pd.read_csv("out/submissions/submission.csv")
    pd.testing.assert_frame_equal(predict("--features", "features.py"), submission)
    pd.read_csv("data/test.csv")[::-9].to_csv("some.csv", index=False)
    some = predict("--features", "features.py", rows="some.csv")
    pd.testing.assert_frame_equal(some, submission[::-9].reset_index(drop=True))
    with pytest.raises(UserError, match="used your feature distance"):
        predict()
    (folder / "features.py").write_text(
        NEAR.replace("np.abs", "np.square") + LEARNED + count + kinds
    )
    with pytest.raises(UserError, match="distance has changed since the run"):
        predict("--features", "features.py")


def test_predict_joins_further_side_rows_and_finds_the_file_in_a_preset(folder):
    (folder / "near.py").write_text(NEAR)
    write_preset(folder, RIDGE, head='folds = 3\nfeatures = "near.py"')
    run(folder)
    x = pd.read_csv("data/places.csv").x[0]
    (folder / "new.csv").write_text(f"user,x\n900,{x}\n901,{x + 2}\n902,{x - 2}\n")
    (folder / "rows.csv").write_text("user,item\n900,0\n901,0\n902,0\n")
    near, *far = predict("--side", "new.csv", rows="rows.csv").rating
    assert near > max(far) + 1
    assert 'features = "../../near.py"' in (folder / "out/history/run-0001.toml").read_text()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "def a(rows):\n    x = 1\n    return rows['rating']",
            r"Feature a failed \(.*features.py, line 3\): KeyError",
        ),
        (
            "def a(rows):\n    return rows['user'][:5]",
            "Feature a must return .* returned a Series of 5",
        ),
        ("def a(rows):\n    pass", "returned a NoneType"),
        ("def a(rows):\n    return [[], [1]]", "Feature a failed"),
        ("def a(rows):\n    return rows[['user', 'user']]", "two columns with the same name"),
        ("def a(x, y):\n    pass", r"take \(rows\) or \(rows, known\). .* call it _a"),
        ("def a(rows)\n", "features.py failed: SyntaxError.*line 1"),
    ],
)
def test_a_mistake_names_the_function(folder, text, message):
    with pytest.raises(UserError) as caught:
        run(folder, text)
    assert re.search(message, str(caught.value))


@pytest.mark.parametrize(
    ("result", "expected"),
    [
        (lambda rows: rows["n"].sort_values(), [3, 1, 2]),
        (lambda rows: rows["n"].astype("Int64").mask(rows["n"] == 1), [3, np.nan, 2]),
        (lambda rows: rows["n"] > 1, [1, 0, 1]),
        (lambda rows: [True, None, False], [1, np.nan, 0]),
        (lambda rows: pd.to_timedelta(rows["n"], "s"), [3, 1, 2]),
        (lambda rows: pd.Categorical([3.0, 1.0, 2.0]), ["3", "1", "2"]),
        (lambda rows: rows["n"].astype("category").map(lambda n: n / 2), [1.5, 0.5, 1]),
        (lambda rows: rows["n"].groupby(rows["n"]).apply(lambda own: own * 2), [6, 2, 4]),
        (lambda rows: rows["n"].map({1: "a", 2: 7, 3: "a"}), ["a", "a", "7"]),
    ],
)
def test_results_become_numbers_or_categories_in_the_order_of_the_rows(result, expected):
    (feature,) = functions.load([result])
    rows = pd.DataFrame({"n": [3, 1, 2]}, index=[7, 7, 0])
    np.testing.assert_equal(feature(rows, rows).iloc[:, 0].tolist(), expected)


def test_the_report_tells_a_useful_feature_from_noise(folder):
    run(folder, NEAR + NOISE, "--until", "report")
    section = (folder / "out/reports/report.html").read_text().partition('id="importance"')[2]
    rows = re.findall(r"<tr>(.*?)</tr>", section.partition("</section>")[0], re.S)[1:]
    verdicts = {cells[0]: cells[-1] for row in rows if (cells := re.findall(">([^<]+)<", row))}
    assert next(iter(verdicts.items())) == ("feature distance", "helps")
    assert verdicts["feature noise"] == "within noise"
    assert {"users.x", "places.x"} < verdicts.keys()


def test_a_new_or_changed_column_is_compared_and_named(folder):
    run(folder)
    users = pd.read_csv("data/users.csv")
    users.assign(far=users.x.abs()).to_csv("data/users.csv", index=False)
    assert re.search(r"Differs from run 1 in: column users.far.\nAgainst", run(folder))
    users.assign(far=users.x**2)[::-1].to_csv("data/users.csv", index=False)
    assert "Differs from run 2 in: column users.far (version 2).\n" in run(folder)
    write_preset(folder, RIDGE, head='folds = 3\nminmax = "off"')
    users.to_csv("data/users.csv", index=False)
    assert "Differs from run 3 in: no column users.far, minmax=off.\n" in run(folder)
    command("leaderboard", "--out", "out")
    table = pd.read_csv("out/reports/history.csv", keep_default_na=False)
    assert table.board.nunique() == 1
    ridge = table[table.model == "ridge"].set_index("run").differs_in
    assert ridge.to_dict() == {1: "", 2: "column users.far", 3: "column users.far (version 2)"}
