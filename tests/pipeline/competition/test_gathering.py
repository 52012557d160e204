"""Tags, links, unrated pairs and text: read, told, saved, and given again to ``predict``."""

import sys
from importlib.util import find_spec

import numpy as np
import pandas as pd
import pytest

from ratecraft.features.encoding import words
from ratecraft.features.encoding.encoder import Encoder
from ratecraft.features.tables import TEXT
from ratecraft.pipeline.datasets.loading import load
from ratecraft.pipeline.errors import UserError
from tests.pipeline.contest import command, run

USERS, ITEMS = 200, 60
GOOD = ["superb", "wonderful", "excellent", "delightful"]
BAD = ["awful", "terrible", "dreadful", "horrible"]
MODEL = "gaussian = {}"


def write(folder, **tables):
    folder.mkdir(exist_ok=True)
    for name, columns in tables.items():
        pd.DataFrame(columns).to_csv(folder / f"{name}.csv", index=False)
    return folder


@pytest.fixture
def data(tmp_path):
    """A rating is its user's circle's level, its item's tag's, and the mood in its remark."""
    rng = np.random.default_rng(0)
    user, item = np.nonzero(rng.random((USERS, ITEMS)) < 0.2)
    glad = rng.integers(2, size=len(user))
    rating = 2 * (user // 10 % 2) + 2 * (item % 2) + 2 * glad + rng.normal(0, 0.3, len(user))

    def prose(moods):
        return [
            f"it was {rng.choice(GOOD if m else BAD)} on day {rng.integers(999)}" for m in moods
        ]

    rows = pd.DataFrame({"user": user, "item": item, "remark": prose(glad), "diary": prose(glad)})
    rows = rows.assign(rating=rating.round(1)).sample(frac=1, random_state=0)
    first, tagged = np.repeat(np.arange(USERS), 4), np.repeat(np.arange(ITEMS), 2)
    wished = rng.integers([USERS, ITEMS], size=(900, 2))
    tags = [f"other {n % 7}" if n % 2 else ["even", "odd"][at % 2] for n, at in enumerate(tagged)]
    return write(
        tmp_path / "data",
        train=rows[400:],
        test=rows[:400][["user", "item", "remark"]],
        trust={"truster": first, "trustee": first // 10 * 10 + rng.integers(10, size=len(first))},
        item_tags={"item": tagged, "tag": tags},
        wishlist={"user": wished[:, 0], "item": wished[:, 1]},
        items={"item": range(ITEMS), "title": [f"Film {n} ({1950 + n})" for n in range(ITEMS)]},
    )


def side(competition, name):
    found = next(each for each in competition.data.sides if each.name == name)
    return found.values.set_axis(found.ids.agg(" ".join, axis=1))


def test_each_table_is_gathered_and_told(data):
    competition = load(data)
    assert set(side(competition, "item_tags").loc["3", "tag"]) == {"odd", "other 0"}
    assert {int(n) // 10 for n in side(competition, "trust").loc["57", "trustee"]} == {5}
    wished = pd.read_csv(data / "wishlist.csv", dtype=str).query("user == '7'")["item"]
    assert set(side(competition, "wishlist by user").loc["7", "items"]) == set(wished)
    told = "\n".join(competition.notes)
    for line in ("links between 200 users", "implicit feedback", "gathered", "text: remark"):
        assert line in told
    assert "for other rows only: diary" in told and "Not used" not in told
    code = next(t.code for t in Encoder.learn(competition.data).tables if t.code.name == "items")
    assert code.codes[0].centre == pytest.approx(1979.5)  # the titles' year


def test_links_go_both_ways_and_negative_ones_apart(data):
    write(
        data,
        trust={
            "user": [1, 1, 1, 2] * 2,
            "friend": [2, 3, 4, 5, 6, 7, 8, 9],
            "weight": [1, 1, -1, 1] * 2,
        },
    )
    links = side(load(data), "trust").map(set)
    assert links.loc["2", "friend"] == {"1", "2", "5", "9"}
    assert links.loc["1", "friend (negative)"] == {"4", "8"}


@pytest.mark.parametrize(
    ("name", "ends", "count", "role"),
    [
        ("edges", ("a", "b"), ITEMS, "item"),
        ("edges", ("a", "b"), USERS, "user"),
        ("links", ("src", "dst"), ITEMS, "item"),
        ("friends", ("from_id", "to_id"), ITEMS, "user"),
        ("bought_together", ("item_id_1", "item_id_2"), ITEMS, "item"),
        ("knows", ("user_a", "user_b"), ITEMS, "user"),
    ],
)
def test_numbered_links_go_to_the_role_that_they_name_or_fit(data, name, ends, count, role):
    links = np.random.default_rng(0).integers(count, size=(2, 5 * count))
    links[0] = links[0].clip(5)  # so the second end has more of the ids
    write(data, **{name: dict(zip(ends, links, strict=True))})
    (found,) = (each for each in load(data).schema.sides if each.file == f"{name}.csv")
    assert (found.keys, found.link) == ({role: ends[0]}, ends[1])


def test_numbered_tags_are_no_links_and_scores_pick_among_them(data):
    item, tag = np.indices((ITEMS, 10)).reshape(2, -1)
    write(
        data, item_tags={"item": item, "tag_id": tag, "relevance": 0.1 + 0.8 * (tag == item % 10)}
    )
    assert side(load(data), "item_tags").loc["23", "tag_id"] == ("3",)


def test_pairs_drawn_from_the_training_ratings_are_left_out(data):
    liked = pd.read_csv(data / "train.csv").query("rating > 3")[["user", "item"]]
    write(data, wishlist=pd.concat([liked, pd.DataFrame({"user": [999], "item": [1]})]))
    competition = load(data)
    assert list(side(competition, "wishlist").index) == ["999 1"]
    assert any("pairs of the training file, left out" in line for line in competition.notes)


def test_a_table_by_user_and_period_is_left_out(data):
    for name in ("train", "test"):
        write(data, **{name: pd.read_csv(data / f"{name}.csv").assign(month=1)})
    write(
        data, users={"user": [*range(USERS)] * 2, "month": np.repeat([1, 2], USERS), "spend": 1.5}
    )
    assert any("joined on month" in line for line in load(data).notes)


def test_init_and_split_keep_how_they_are_read(data, tmp_path):
    before = load(data)
    command("init", data)
    assert load(data).notes == before.notes
    command("split", data, "--to", tmp_path / "home")
    after = load(tmp_path / "home" / "data")
    ours, theirs = ([(s.name, s.link, s.repeated) for s in c.schema.sides] for c in (before, after))
    assert ours == theirs
    assert list(pd.read_csv(tmp_path / "home/data/test.csv")) == ["id", "user", "item", "remark"]
    assert after.data.reviews == ("diary",)


def predict(folder, rows, **sides):
    write(folder / "later", rows=rows, **sides)
    more = [part for name in sides for part in ("--side", folder / "later" / f"{name}.csv")]
    to = folder / "scored.csv"
    command("predict", folder / "later/rows.csv", "--out", folder / "out", "--to", to, *more)
    return pd.read_csv(to)["rating"].to_numpy()


def test_the_saved_run_reads_new_text_links_and_tags(data, tmp_path):
    run(tmp_path, f'{MODEL}\nlightgbm = {{ trees = 5 }}\n[blend]\nmethod = "mean"')
    submitted = pd.read_csv(tmp_path / "out/submissions/submission.csv")["rating"].to_numpy()
    test = pd.read_csv(data / "test.csv")
    np.testing.assert_allclose(predict(tmp_path, test[::-7]), submitted[::-7], atol=1e-5)
    rows = {"user": [900, 900, 901, 900], "item": [800, 800, 800, 801]}
    rows["remark"] = [
        "it was awful on day 1",
        "it was superb on day 1",
        *["it was awful on day 1"] * 2,
    ]
    base, *raised = predict(
        tmp_path,
        rows,
        trust={"truster": np.repeat([900, 901], 10), "trustee": range(20)},
        item_tags={"item": [800, 801], "tag": ["even", "odd"]},
        wishlist={"user": [900], "item": [5]},
        items={"item": [800]},
    )
    assert min(raised) > base + 0.5


def test_own_features_read_the_text_and_the_lists(data, tmp_path):
    seen = {}

    def length(rows, known):
        seen.update(rows=rows.iloc[0], known=known.iloc[0])
        return rows["remark"].str.len()

    run(tmp_path, features=[length])
    assert seen["known"]["diary"].startswith("it was") and "diary" not in seen["rows"]
    assert (
        seen["rows"]["items.title"].startswith("Film") and len(seen["rows"]["item_tags.tag"]) == 2
    )


def test_words_are_found_in_any_script():
    rows, codes, names = words.terms(pd.Series(["Не БЕДА!", None, "好书", "?"], dtype=TEXT))
    assert sorted(zip(rows, names[codes], strict=True)) == [
        *((0, term) for term in ("беда", "не", "не беда")),
        *((2, term) for term in ("书", "好", "好 书")),
    ]


def test_a_sentence_model_is_used_only_when_named_and_then_needs_its_extra(
    data, tmp_path, monkeypatch
):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    run(tmp_path)
    (data / "competition.toml").write_text('text_model = "some/model"')
    with pytest.raises(UserError, match=r"\[text\]"):
        run(tmp_path)


@pytest.mark.skipif(find_spec("sentence_transformers") is None, reason="needs the text extra")
def test_a_sentence_model_knows_words_that_the_data_lacks(data, tmp_path):
    (data / "competition.toml").write_text('text_model = "sentence-transformers/all-MiniLM-L6-v2"')
    run(tmp_path, MODEL)
    remarks = [f"it was {word} on day 1" for word in ("atrocious", "fantastic")]
    low, high = predict(tmp_path, {"user": 1, "item": 1, "remark": remarks})
    assert high > low + 0.3
