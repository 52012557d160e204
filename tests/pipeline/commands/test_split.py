import numpy as np
import pandas as pd
import pytest

from ratecraft.pipeline.datasets.loading import load
from ratecraft.pipeline.errors import UserError
from tests.pipeline.contest import board, command, run, write_data


def read(folder):
    names = ("data/train", "data/test", "solution")
    return [pd.read_csv(folder / "contest" / f"{name}.csv", dtype=str) for name in names]


@pytest.fixture
def reviews(tmp_path):
    """Every pair is rated twice, ids have leading zeros, and a column gives the rating away."""
    n = np.arange(600)
    table = pd.DataFrame({"id": n, "user": [f"{u:03}" for u in n % 50], "item": n // 100})
    table = table.assign(rating=n * 7 % 5 + 1, timestamp=10**9 + n * 10**4, mood=n * 7 % 5)
    table.to_csv(tmp_path / "ratings.csv", index=False, sep=";")
    return tmp_path / "ratings.csv"


def test_split_run_and_score(tmp_path):
    write_data(tmp_path / "source")
    command("split", tmp_path / "source", "--to", tmp_path / "contest")
    train, test, solution = read(tmp_path)
    whole = pd.concat([train, test.merge(solution)[train.columns]])
    original = pd.read_csv(tmp_path / "source" / "train.csv")
    assert sorted(whole.astype(float).values.tolist()) == sorted(original.values.tolist())
    assert len(test) / len(whole) == pytest.approx(0.2, abs=0.005)
    assert (solution.Usage == "Public").mean() == pytest.approx(0.3, abs=0.005)

    results = run(tmp_path, data="contest/data")
    assert [block.name for block in results.problem.rows.blocks] == ["users"]
    entries = (
        tmp_path / "contest/data/sample_submission.csv",
        tmp_path / "out/submissions/submission.csv",
    )
    best = command("score", *entries, "--solution", tmp_path / "contest/solution.csv").splitlines()[
        1
    ]
    squares = (results.entry("final").test - solution.rating.astype(float)) ** 2
    assert str(entries[1]) in best
    assert f"{squares[solution.Usage == 'Private'].mean() ** 0.5:.4f}" in best


@pytest.mark.parametrize("by", ["random", "time", "user"])
def test_nothing_gives_the_hidden_ratings_away(tmp_path, reviews, by):
    command("split", reviews, "--to", tmp_path / "contest", "--by", by)
    train, test, _ = read(tmp_path)
    assert list(test.columns) == ["row_id", "user", "item", "timestamp"]
    assert train.merge(test, on="user" if by == "user" else ["user", "item"]).empty
    assert (test.user.str.len() == 3).all()
    competition = load(tmp_path / "contest" / "data")
    assert competition.test_ratings is None
    assert competition.form.columns == ("row_id", "rating")


def test_by_time_hides_the_latest(tmp_path, reviews):
    command("split", reviews, "--to", tmp_path / "contest", "--by", "time")
    train, test, _ = read(tmp_path)
    first = [part.groupby(["user", "item"]).timestamp.min() for part in (train, test)]
    assert first[0].max() < first[1].min()


def test_the_seed_decides_the_split(tmp_path, reviews):
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        command("split", reviews, "--to", tmp_path / name, "--seed", seed)
    a, b, c = ((tmp_path / name / "data" / "test.csv").read_bytes() for name in "abc")
    assert a == b != c


def test_the_demo_keeps_its_side_tables_and_stays_labelled_synthetic(tmp_path):
    command("split", "--to", tmp_path / "contest")
    results = run(tmp_path, data="contest/data")
    assert [block.name for block in results.problem.rows.blocks] == ["users", "words", "rows"]
    assert board(tmp_path).synthetic.all()


@pytest.mark.parametrize(
    ("to", "options", "message"),
    [
        (".", [], "is in use"),
        ("source/contest", [], "inside the data"),
        ("new", ["--by", "time"], "needs a column with the time role"),
        ("new", ["--test-share", "0.0001"], "too few"),
    ],
)
def test_refusals_write_nothing(tmp_path, to, options, message):
    write_data(tmp_path / "source")
    before = set(tmp_path.rglob("*"))
    with pytest.raises(UserError, match=message):
        command("split", tmp_path / "source", "--to", tmp_path / to, *options)
    assert set(tmp_path.rglob("*")) == before


def test_side_tables_keep_the_code_page_that_they_were_read_in(tmp_path):
    rows = "".join(
        f"{user},{item},{item}\n" for user in ("Мария", "Пётр", "м") for item in range(9)
    )
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "train.csv").write_text(f"user,item,rating\n{rows}", "cp1251")
    (tmp_path / "data" / "users.csv").write_text("user,age\nм,30\n", "cp1251")
    command("split", tmp_path / "data", "--to", tmp_path / "contest")
    assert load(tmp_path / "contest" / "data").data.sides[0].ids["user"].tolist() == ["м"]
