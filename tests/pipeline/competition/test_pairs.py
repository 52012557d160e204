"""What the ranking track reads that a rating run does not: pairs, counts, and wanted users."""

import numpy as np
import pytest

from ratecraft.pipeline.errors import UserError

ITEMS = {f"{u}": [f"{100 + (7 * u + 3 * n) % 40}" for n in range(2 + u % 5)] for u in range(30)}
PAIRS = [(user, item) for user, items in ITEMS.items() for item in items]
LATER = [(user, f"{100 + (7 * int(user) + n) % 40}") for user in ITEMS for n in (1, 2)]
PLAYS = np.random.default_rng(0).zipf(1.7, len(PAIRS))


def rows(header, line, pairs=PAIRS):
    lines = (
        line.format(u=u, i=i, t=10**9 + 1000 * n, plays=PLAYS[n], stars=1 + n % 5, price=1.5**n % 9)
        for n, (u, i) in enumerate(pairs)
    )
    return "\n".join([header, *lines]).lstrip() + "\n"


def lists(header, first, between=" ", pairs=PAIRS):
    items = {user: [item for each, item in pairs if each == user] for user, _ in pairs}
    lines = (user + first + between.join(own) for user, own in items.items())
    return "\n".join([header, *lines]).lstrip() + "\n"


def pairs_of(ratings):
    return list(ratings.roles[["user", "item"]].itertuples(index=False, name=None))


TRAIN = {"train.csv": rows("user_id,item_id", "{u},{i}")}
SAMPLE = "user_id,item_ids\n" + "".join(f"{user},100 101 102 103\n" for user in (9, 3, 77))


@pytest.mark.parametrize(
    ("write", "values", "timed"),
    [
        (lambda p: rows("user,item", "{u},{i}", p), "none", False),
        (lambda p: rows("", "{u}\t{i}", p), "none", False),
        (lambda p: rows("playlist,tune", "{u},{i}", p), "none", False),
        (lambda p: rows("user,item,rating", "{u},{i},1", p), "none", False),
        (lambda p: rows("user,item,timestamp", "{u},{i},{t}", p), "none", True),
        (lambda p: rows("", "{u} {i} {t}", p), "none", True),
        (lambda p: rows("ts,customer_id,article_id,price", "{t},{u},{i},{price}", p), "none", True),
        (lambda p: rows("user,song,play_count", "{u},{i},{stars}", p), "counts", False),
        (lambda p: rows("", "{u}\t{i}\t{plays}", p), "counts", False),
        (lambda p: lists("", " ", pairs=p), "none", False),
        (lambda p: lists("", "\t", "\t", p).replace("\n", "\r\n"), "none", False),
        (lambda p: lists("", ",", ",", p), "none", False),
        (lambda p: lists("user_id,items", ",", pairs=p), "none", False),
    ],
)
def test_pairs_are_read_in_any_layout_and_the_test_pairs_are_answers(only, write, values, timed):
    found = only({"train.txt": write(PAIRS), "test.txt": write(LATER)}, for_lists=True)
    assert (pairs_of(found.data.train), pairs_of(found.data.test)) == (PAIRS, LATER)
    assert (found.schema.train.values, "time" in found.data.train.roles) == (values, timed)
    assert found.test_ratings.tolist() == [1] * len(LATER)
    assert "pairs without ratings" in found.notes[0]


@pytest.mark.parametrize("header", ["user,item,rating", "user,item,mark", ""])
def test_ratings_stay_ratings(only, header):
    assert only({"train.csv": rows(header, "{u},{i},{stars}")}, for_lists=True).rated


def test_a_setting_says_what_the_numbers_are(only):
    files = {"train.csv": rows("user,item,food,service", "{u},{i},{stars},{stars}")}
    with pytest.raises(UserError, match=r'(?s)rating = "food".*values = "none"'):
        only(files, for_lists=True)
    none = only(files | {"competition.toml": 'train.values = "none"'}, for_lists=True)
    assert set(none.data.train.roles["rating"]) == {1}
    setting = 'train.values = "counts"\nroles.rating = "food"'
    counts = only(files | {"competition.toml": setting}, for_lists=True)
    assert not counts.rated and counts.data.scale == (1, 5)


def test_a_count_of_zero_is_no_pair_and_a_negative_one_is_refused(only):
    text = rows("user,item,clicks", "{u},{i},{plays}")
    assert pairs_of(only({"a.csv": text + "0,139,0\n"}, for_lists=True).data.train) == PAIRS
    with pytest.raises(UserError, match=f"line {len(PAIRS) + 2}: clicks '-3' is no count"):
        only({"a.csv": text + "0,139,-3\n"}, for_lists=True)


@pytest.mark.parametrize("text", [TRAIN["train.csv"], lists("", " ")])
def test_a_rating_run_points_to_rank(only, text):
    with pytest.raises(UserError, match="ratecraft rank"):
        only({"train.txt": text})


def test_times_are_kept_although_the_answers_have_none(only):
    files = {"train.csv": rows("user,item,time", "{u},{i},{t}")}
    found = only(files | {"test.csv": rows("user,item", "{u},{i}", LATER)}, for_lists=True)
    assert found.data.train.roles["time"].notna().all()


def test_the_id_maps_beside_adjacency_lists_are_no_targets(only):
    maps = {
        "user_list.txt": "org_id remap_id\n" + "".join(f"A{user}X {user}\n" for user in ITEMS),
        "item_list.txt": "org_id remap_id\n" + "".join(f"B{n}X {n}\n" for n in range(100, 140)),
    }
    files = {"train.txt": lists("", " "), "test.txt": lists("", " ", pairs=LATER) + "29000\n"}
    found = only(files | maps, for_lists=True)
    assert found.wanted is None and pairs_of(found.data.test) == LATER


@pytest.mark.parametrize("train", [TRAIN["train.csv"], rows("user,item,rating", "{u},{i},{stars}")])
@pytest.mark.parametrize(
    ("files", "heading", "length"),
    [
        ({"sample_submission.csv": SAMPLE}, "user_id,item_ids", 4),
        ({"sampleSubmission.csv": "Id;Predicted\n9;1 2\n3;1 2\n77;1 2\n"}, "Id;Predicted", None),
        ({"data_target_users_test.csv": "user_id\n9\n3\n77\n"}, "user_id,items", None),
        ({"target_users.txt": "9\n3\n77\n9\n"}, "user,items", None),
        ({"test.csv": "user_id\n3\n77\n9\n", "submission.csv": SAMPLE}, "user_id,item_ids", 4),
    ],
)
def test_a_sample_or_a_file_of_users_says_who_is_wanted(only, train, files, heading, length):
    found = only({"train.csv": train} | files, for_lists=True)
    wanted, separator = found.wanted, ";" if ";" in heading else ","
    lines = wanted.render(wanted.table(["a b", "c d", "e"])).decode().splitlines()
    assert lines == [
        heading,
        *(separator.join(r) for r in (("9", "a b"), ("3", "c d"), ("77", "e"))),
    ]
    assert (wanted.length, len(found.data.test), found.data.sides) == (length, 0, ())


def test_a_sample_may_be_an_excerpt_and_have_the_targets_row_ids(only):
    files = {"test.csv": "Id,user_id\nq1,9\nq2,9\nq3,4\n", "sample.csv": "Id,Items\nq1,100 101\n"}
    wanted = only(TRAIN | files, for_lists=True).wanted
    assert (list(wanted.labels), list(wanted.users)) == (["q1", "q2", "q3"], ["9", "9", "4"])


def test_wanted_users_who_match_nobody_are_refused(only):
    with pytest.raises(UserError, match="csv: no user id matches"):
        only(TRAIN | {"target_users.csv": "user_id\nu1\nu2\n"}, for_lists=True)
