"""What the ranking track reads that a rating run does not: pairs, counts, and wanted users."""

from itertools import cycle

import numpy as np
import pytest

from ratecraft.pipeline.commands.init import write_description
from ratecraft.pipeline.datasets.loading import load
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


@pytest.mark.parametrize(
    ("header", "numbers", "values"),
    [
        ("", [1] * 11 + [2, 2, 2, 3, 3, 4, 4, 5, 5], "ratings"),
        ("user,item,grade\n", [1, 2, 3, 4, 5] * 5 + [99], "ratings"),
        ("", [1] * 19 + [2] * 11 + [3] * 5 + [4, 4, 5, 7, 11], "counts"),
    ],
)
def test_counts_are_told_from_ratings_by_their_thin_tail(only, header, numbers, values):
    lines = (f"{u},{i},{n}\n" for (u, i), n in zip(PAIRS, cycle(numbers)))
    files = {"train.csv": header + "".join(lines), "competition.toml": "scale = [1, 99]"}
    assert only(files, for_lists=True).schema.train.values == values


@pytest.mark.parametrize("line", ["{u},{i},{i}", "{u},{i},{u}"])
def test_a_fact_about_the_user_or_the_item_is_no_rating(only, line):
    found = only({"train.csv": rows("user,item,size", line)}, for_lists=True)
    assert found.schema.train.values == "none"


@pytest.mark.parametrize(("name", "said"), [("position", True), ("rating", False)])
def test_a_guess_at_what_the_numbers_are_is_said(only, name, said):
    found = only({"train.csv": rows(f"user,item,{name}", "{u},{i},{stars}")}, for_lists=True)
    assert ('train.values = "none"' in "".join(found.notes)) == said


@pytest.mark.parametrize("asking", ["test.txt", "target_users.csv"])
@pytest.mark.parametrize(
    "write",
    [
        lambda p: rows("user_id,item_id", "{u},{i}", p),
        lambda p: lists("", " ", pairs=p),
        lambda p: lists("user_id,items", ",", pairs=p),
    ],
)
def test_validation_pairs_are_trained_on(only, write, asking):
    files = {"train.txt": write(PAIRS), "valid.txt": write(LATER[::2])}
    files[asking] = write(LATER[1::2]) if asking == "test.txt" else "user_id\n3\n9\n"
    assert pairs_of(only(files, for_lists=True).data.train) == PAIRS + LATER[::2]


@pytest.mark.parametrize(
    "write",
    [
        lambda p: rows("user_id,item_id", "{u},{i}", p),
        lambda p: rows("", "{u} {i} {t}", p),
        lambda p: rows("user,song,play_count", "{u},{i},{plays}", p),
        lambda p: lists("", " ", pairs=p),
        lambda p: lists("user_id,items", ",", pairs=p),
    ],
)
@pytest.mark.parametrize("asking", ["test.txt", "sample_submission.csv"])
def test_a_description_by_init_changes_nothing(tmp_path, write, asking):
    (tmp_path / "train.txt").write_text(write(PAIRS))
    (tmp_path / asking).write_text(write(LATER) if asking == "test.txt" else SAMPLE)
    before = load(tmp_path, for_lists=True)
    assert "OPEN CHOICE" not in write_description(tmp_path).read_text()
    after = load(tmp_path, for_lists=True)
    assert not after.rated and bool(after.wanted) == bool(before.wanted)
    assert after.data.train.roles.equals(before.data.train.roles)
    assert pairs_of(after.data.test) == pairs_of(before.data.test)


def test_a_target_is_the_rating_although_a_duration_stands_beside_it(only):
    text = rows("user,item,duration,target", "{u},{i},{plays},{stars}")
    found = only({"train.csv": text}, for_lists=True)
    assert found.rated and found.schema.roles.rating == "target"


def test_lists_of_ids_without_digits_are_split(only):
    train, test = (
        [(user, item.translate(str.maketrans("0123456789", "abcdefghij"))) for user, item in pairs]
        for pairs in (PAIRS, LATER)
    )
    files = {"train.csv": train, "test.csv": test}
    found = only({k: lists("user,items", ",", pairs=v) for k, v in files.items()}, for_lists=True)
    assert (pairs_of(found.data.train), pairs_of(found.data.test)) == (train, test)


@pytest.mark.parametrize("train", [TRAIN["train.csv"], rows("user,item,rating", "{u},{i},{stars}")])
def test_the_test_files_lists_are_split_whatever_stands_beside_them(only, train):
    test = lists("", ",Public,", pairs=LATER)
    found = only({"train.csv": train, "test.csv": "user,Usage,items\n" + test}, for_lists=True)
    assert pairs_of(found.data.test) == LATER


def test_a_test_pair_with_a_label_of_zero_is_no_answer(only):
    test = "user_id,item_id,label\n1,101,0\n1,102,1\n2,101,1\n"
    assert only(TRAIN | {"test.csv": test}, for_lists=True).test_ratings.tolist() == [0, 1, 1]


@pytest.mark.parametrize(
    ("files", "listed"),
    [
        ({"test.csv": "user_id,item_id\n9,\n3,\n"}, "item_id"),
        ({"sample_submission.csv": "user_id,item_id\n9,100\n9,101\n3,100\n3,101\n"}, "items"),
    ],
)
def test_placeholders_name_users_and_are_no_answers(only, files, listed):
    found = only(TRAIN | files, for_lists=True)
    assert (list(found.wanted.users), found.wanted.columns[1]) == (["9", "3"], listed)
    assert not len(found.data.test)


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


@pytest.mark.parametrize(
    "write", [lambda p: rows("user_id,item_id", "{u},{i}", p), lambda p: lists("", " ", pairs=p)]
)
def test_the_table_that_both_files_were_cut_from_is_not_trained_on(only, write):
    files = {"train.txt": write(PAIRS), "test.txt": write(LATER)}
    files["ratings.csv"] = "user_id,item_id,rating\n" + "".join(
        f"{u},{i},{1 + n % 5}\n" for n, (u, i) in enumerate(PAIRS + LATER)
    )
    found = only(files, for_lists=True)
    assert (pairs_of(found.data.train), pairs_of(found.data.test)) == (PAIRS, LATER)
    assert not found.rated and not found.data.sides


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


def test_facts_about_the_test_users_stay_a_side_table(only):
    facts = "user_id,age\n" + "".join(f"{user},{20 + int(user) % 7}\n" for user in ITEMS)
    files = {"test.csv": rows("user_id,item_id", "{u},{i}", LATER), "test_users.csv": facts}
    found = only(TRAIN | files, for_lists=True)
    assert found.wanted is None and len(found.data.sides) == 1


def test_wanted_users_who_match_nobody_are_refused(only):
    with pytest.raises(UserError, match="csv: no user id matches"):
        only(TRAIN | {"target_users.csv": "user_id\nu1\nu2\n"}, for_lists=True)
