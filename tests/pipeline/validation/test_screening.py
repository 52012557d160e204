"""Synthetic competitions, with columns made as people make them, honestly or not."""

import re

import numpy as np
import pandas as pd
import pytest

from ratecraft.pipeline.datasets.loading import load
from ratecraft.pipeline.errors import UserError
from ratecraft.pipeline.validation.screening.columns import screen
from tests.pipeline import contest

SHAPES = {"sparse": (1500, 400, 5000), "dense": (150, 60, 6000)}


def rated(shape="sparse", seed=0):
    """The training rows and the test rows, both with ratings."""
    users, items, count = SHAPES[shape]
    rng = np.random.default_rng(seed)
    user, item = np.divmod(rng.choice(users * items, count, replace=False), items)
    taste, quality = rng.normal(0, 0.5, users)[user], rng.normal(0, 0.5, items)[item]
    rating = (3.4 + taste + quality + rng.normal(0, 0.8, count)).round().clip(1, 5)
    food = (rating + rng.normal(0, 1, count)).round()
    rows = pd.DataFrame({"user": user, "item": item, "rating": rating, "food": food})
    rows = rows.assign(cause_user=taste, cause_item=quality)
    return rows[count // 5 :].copy(), rows[: count // 5].copy()


def write(folder, train, test, columns=(), settings="", **sides):
    folder.mkdir(exist_ok=True)
    train[["user", "item", "rating", "food", *columns]].to_csv(folder / "train.csv", index=False)
    if test is not None:
        test[["user", "item", *columns]].to_csv(folder / "test.csv", index=False)
    for name, table in sides.items():
        table.to_csv(folder / f"{name}.csv")
    if settings:
        (folder / "competition.toml").write_text(settings)
    return folder


def features(competition):
    tables = [competition.data.train, *competition.data.sides]
    return {name for table in tables for name in table.values}


def left_out(folder):
    competition = load(folder)
    return features(competition) - features(screen(competition))


def statistics(rows, key):
    ratings = rows.groupby(key)["rating"]
    mean, count = ratings.mean(), ratings.size()
    other = "item" if key == "user" else "user"
    offsets = rows["rating"] - rows.groupby(other)["rating"].transform("mean")
    return pd.DataFrame(
        {
            "mean": mean,
            "rounded": mean.round(1),
            "smoothed": ((ratings.sum() + 7 * 3.4) / (count + 7)).round(3),
            "total": ratings.sum(),
            "spread": ratings.std().round(2),
            "variance": ratings.var(ddof=0),
            "middle_half": ratings.quantile(0.75) - ratings.quantile(0.25),
            "lowest": ratings.min(),
            "place": mean.rank(ascending=False, method="first"),
            "band": pd.qcut(mean, 4, labels=["harsh", "cool", "warm", "kind"]),
            "liked": (rows["rating"] >= 4).groupby(rows[key]).mean(),
            "gaps": mean.where(mean.index % 3 > 0),
            "bias": offsets.groupby(rows[key]).mean(),
            "usual_food": rows.groupby(key)["food"].mean().round(2),
        }
    )


@pytest.mark.parametrize("where", ["side", "rows", "no test file"])
@pytest.mark.parametrize(
    ("shape", "key"), [("sparse", "user"), ("sparse", "item"), ("dense", "user")]
)
def test_statistics_of_the_training_ratings_are_left_out(tmp_path, shape, key, where):
    train, test = rated(shape)
    table = statistics(train, key)
    if where == "rows":
        write(tmp_path, train.join(table, on=key), test.join(table, on=key), table)
    else:
        write(tmp_path, train, test if where == "side" else None, facts=table)
    assert left_out(tmp_path) == set(table)


@pytest.mark.parametrize("key", ["user", "item"])
@pytest.mark.parametrize("shape", SHAPES)
def test_what_informs_about_test_ratings_stays(tmp_path, shape, key):
    train, test = rated(shape)
    both = pd.concat([train, test])
    outside = pd.concat([train, train[::3].assign(rating=4)])
    cause = both.groupby(key)[f"cause_{key}"].first()
    table = statistics(both, key).assign(
        elsewhere=outside.groupby(key)["rating"].mean(),
        count=train.groupby(key).size(),
        all_count=both.groupby(key).size(),
        cause=cause,
        side=cause > 0,
    )
    assert left_out(write(tmp_path, train, test, facts=table)) == set()


def test_a_cause_that_settles_the_rating_stays(tmp_path):
    train, test = rated()
    train["rating"] = 1 + 4 * (train["user"] % 2)
    fans = pd.DataFrame({"fan": np.arange(1500) % 2}).rename_axis("user")
    assert left_out(write(tmp_path, train, test, users=fans)) == set()


@pytest.mark.parametrize("key", ["user", "item"])
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("prior", [0, 5])
def test_leave_one_out_means_are_left_out(tmp_path, shape, key, prior):
    train, test = rated(shape)
    ratings = train.groupby(key)["rating"]
    total, count = ratings.sum() + 3.4 * prior, ratings.size() + prior
    train["x"] = (train[key].map(total) - train["rating"]) / (train[key].map(count) - 1)
    test["x"] = test[key].map(total / count)
    assert left_out(write(tmp_path, train.round(3), test, ["x"])) == {"x"}


@pytest.mark.parametrize("key", ["user", "item", "city", "author"])
def test_out_of_fold_target_encodings_are_left_out(tmp_path, key):
    train, test = (rows.assign(city=rows.index % 300, author=rows["item"] // 3) for rows in rated())
    fold = np.arange(len(train)) // 7 % 5
    for k in range(5):
        means = train[fold != k].groupby(key)["rating"].mean()
        train.loc[fold == k, "x"] = train[key].map(means).fillna(3.4)
    test["x"] = test[key].map(train.groupby(key)["rating"].mean()).fillna(3.4)
    books = pd.DataFrame({"author": [f"Writer {n // 3}" for n in range(400)]}).rename_axis("item")
    settings = '[train]\nfile = "train.csv"\ntypes = { x = "number", city = "category" }'
    write(tmp_path, train, test, ["x", "city"], settings, books=books)
    assert left_out(tmp_path) == {"x"}


def test_a_baseline_prediction_is_left_out_unless_it_covers_the_test_ratings(tmp_path):
    train, test = rated()
    for name, known in {"own": train, "covering": pd.concat([train, test])}.items():
        user, item = (known.groupby(key)["rating"].mean() for key in ("user", "item"))
        for rows in (train, test):
            rows[name] = (rows["user"].map(user) + rows["item"].map(item) - 3.4).round(2)
    assert left_out(write(tmp_path, train, test, ["own", "covering"])) == {"own"}


def test_means_of_repeated_pairs_are_left_out(tmp_path):
    train, _ = rated()
    train = pd.concat([train, train.assign(rating=train["food"].clip(1, 5))])
    train["x"] = train.groupby(["user", "item"])["rating"].transform("mean")
    assert left_out(write(tmp_path, train, train[:500], ["x"])) == {"x"}


def test_a_categorys_mean_is_left_out_unless_it_covers_the_test_ratings(tmp_path):
    train, test = (rows.assign(author=rows["item"] // 3) for rows in rated())
    books = pd.DataFrame({"author": np.arange(400) // 3}).rename_axis("item")
    for name, rows in {"own": train, "covering": pd.concat([train, test])}.items():
        books[name] = books["author"].map(rows.groupby("author")["rating"].mean())
    books["author"] = "Writer " + books["author"].astype(str)
    assert left_out(write(tmp_path, train, test, books=books)) == {"own"}


def test_means_that_new_users_have_too_stay_and_those_they_lack_do_not(tmp_path):
    rows = pd.concat(rated())
    train, test = rows[rows["user"] >= 300], rows[rows["user"] < 300]
    table = pd.DataFrame({"real": rows.groupby("user")["rating"].mean()})
    table["filled"] = table["real"].where(table.index >= 300, 3.4)
    assert left_out(write(tmp_path, train, test, users=table)) == {"filled"}


def test_counters_placeholders_and_other_scales_are_left_out(tmp_path):
    train, test = rated()
    train, rng = train.sort_values("rating"), np.random.default_rng(0)
    ours, theirs = np.arange(len(train)), np.arange(len(test))
    price, score = rng.lognormal(3, 1, len(train)), rng.normal(size=len(train))
    columns = {
        "continued": (ours, len(train) + theirs),
        "restarted": (ours, theirs),
        "nth": (train.groupby("user").cumcount(), test.groupby("user").cumcount()),
        "zeros": (train["rating"] // 4, 0),
        "fives": (train["rating"], 5),
        "unknown": (np.where(score > 0, "yes", "no"), "pending"),
        "sparse": (score, np.where(theirs % 20, np.nan, 1 + theirs % 3)),
        "recoded": (np.where(score > 0, "yes", "no"), np.where(theirs % 2, "Y", "N")),
        "cents": (price, 100 * price[theirs]),
        "thousands": (price, price[theirs] / 1000),
        "doubled": (train["rating"], 2 * test["rating"]),
        "standardised": (40 + 10 * score, score[theirs]),
    }
    for name, values in columns.items():
        train[name], test[name] = values
    assert left_out(write(tmp_path, train, test, columns)) == set(columns)


def test_drift_and_the_passing_of_time_stay(tmp_path):
    (train, test), rng = rated(), np.random.default_rng(0)
    ours, theirs = np.arange(len(train)), np.arange(len(test))
    days = ours // 10, (len(train) + theirs) // 10
    numbers = pd.concat([train, test])["rating"].rank(method="first")
    columns = {
        "launch": [pd.Timestamp("2020-01-01") + pd.to_timedelta(each, "D") for each in days],
        "elapsed": days,
        "vintage": (2015 + ours // 800, 2020),
        "drifting": (rng.normal(size=len(train)), rng.normal(0.8, 1.4, len(test))),
        "rare": (1 * (ours % 500 == 0), 0),
        "recommended": (train["rating"] // 4, test["rating"] // 4),
        "numbered_before_the_split": (numbers[train.index], numbers[test.index]),
    }
    for name, values in columns.items():
        train[name], test[name] = values
    settings = '[train]\nfile = "train.csv"\ntypes.launch = "date"'
    competition = screen(load(write(tmp_path, train, test, columns, settings)))
    assert features(competition) == set(columns)


def test_a_test_file_about_one_item_is_no_placeholder(tmp_path):
    train, test = (rows.assign(price=rows["item"] % 17) for rows in rated("dense"))
    assert left_out(write(tmp_path, train, test.assign(item=3, price=3), ["price"])) == set()


def test_the_line_that_is_given_keeps_a_column(tmp_path):
    train, test = rated()
    write(tmp_path, train, test, users=statistics(train, "user")[["mean"]])
    reason, advice = screen(load(tmp_path)).notes[-2:]
    assert reason.startswith("Left out of users.csv: mean (it follows each user's mean of rating")
    setting = re.search(r"put (.*) at the top", advice)[1]
    assert features(screen(load(write(tmp_path, train, test, settings=setting)))) == {"mean"}
    with pytest.raises(UserError, match=r"keep names 'maen'.*, mean\."):
        left_out(write(tmp_path, train, test, settings='keep = ["maen"]'))


def test_a_run_is_as_if_the_columns_were_not_there(tmp_path):
    train, test = rated()
    means = statistics(train, "user")[["mean"]]
    write(tmp_path / "plain", train, test)
    write(tmp_path / "data", train.assign(x=train["rating"]), test.assign(x=0), ["x"], users=means)
    submission, scored = tmp_path / "out/submissions/submission.csv", tmp_path / "scored.csv"
    contest.run(tmp_path, contest.RIDGE, data="plain")
    expected = submission.read_bytes()
    contest.run(tmp_path, contest.RIDGE)
    data, options = tmp_path / "data", ("--out", tmp_path / "out", "--to", scored)
    options += "--preset", tmp_path / "mine.toml"
    contest.command("predict", data / "test.csv", "--side", data / "users.csv", *options)
    assert submission.read_bytes() == scored.read_bytes() == expected


@pytest.mark.parametrize("name", [None, "MusicHackathon", "books-dense", "ciao"])
def test_no_column_of_the_demo_or_of_a_real_set_is_left_out(request, name):
    assert left_out(name and request.getfixturevalue("real_data") / f"{name}.zip") == set()
