"""Which table is which is decided by what the tables hold."""

import io

import numpy as np
import pandas as pd
import pytest

from ratecraft.pipeline.datasets.loading import load
from ratecraft.pipeline.errors import UserError
from tests.pipeline.competition.shapes import (
    ASKED,
    EACH_ITEM,
    EACH_USER,
    HEADER,
    PAIRS,
    RATED,
    ROW,
    SPARE,
    TRAINED,
    check,
    grid,
    rating,
    rows,
    text,
)

ANSWERS = rows(HEADER, ROW, ASKED[::-1])
FIRST, SECOND = TRAINED[:150], TRAINED[150:]


def parquet(text):
    return pd.read_csv(io.StringIO(text)).to_parquet()


FOLDERS = {
    "no telling name": {"b.csv": RATED, "a.csv": PAIRS},
    "any extension": {"matrix.x": rows("", "{u}\t{i}\t{r}"), "input": rows("", "{u}\t{i}", ASKED)},
    "parquet by another name": {"a.bin": parquet(RATED), "b.bin": parquet(PAIRS)},
    "blank ratings": {"ratings_a.csv": rows(HEADER, "{u},{i},", ASKED), "ratings_b.csv": RATED},
    "one placeholder": {"a.csv": rows(HEADER, "{u},{i},3", ASKED), "b.csv": RATED},
    "train without ratings": {
        "train.csv": rows("user,item", "{u},{i}", SPARE),
        "stars.csv": RATED,
        "test.csv": PAIRS,
    },
    "named like a submission": {
        "train_submissions.csv": rows("user_id,problem_id,attempts", ROW),
        "test.csv": rows("user_id,problem_id", "{u},{i}", ASKED),
    },
    "a row id is not the item": {
        "train.csv": rows("Viewers_ID,Gag,Response_ID,Rating", "{u},g{i},{u}_g{i},{r}"),
        "test.csv": rows("Viewers_ID,Gag,Response_ID", "{u},g{i},{u}_g{i}", ASKED),
    },
    "nor if it is named so": {
        "train.csv": rows("item_id,user,movie,rating", "{n},{u},{i},{r}"),
        "test.csv": rows("item_id,user,movie", "{n},{u},{i}", ASKED),
    },
    "another language": {
        "daten.csv": rows("Kunde;Artikel;Note", "{u};{i};{r}"),
        "offen.csv": rows("Kunde;Artikel", "{u};{i}", ASKED),
    },
    "the test file shows the order": {"train.txt": rows("", "{i} {u} {r}"), "test.csv": PAIRS},
    "a side table shows the order": {
        "train.txt": rows("", "{i} u{u} {r}"),
        "test.txt": rows("", "{i} u{u}", ASKED),
        "users.txt": rows("", "u{u} {r}", EACH_USER),
    },
    "headerless side tables": {
        "r.csv": rows("", ROW),
        "p.csv": rows("", "{u},{i}", ASKED),
        "users.csv": rows("", "{u},{r},{r},{r}", EACH_USER),
        "trust.txt": rows("", "{u} {i} 1", SPARE),
    },
    "a wishlist beside the sample": {
        "train_ratings.csv": rows("sid_pid,rating", "{u}_{i},{r}"),
        "train_tbr.csv": rows("sid,pid", "{u},{i}", SPARE),
        "sample_submission.csv": rows("sid_pid,rating", "{u}_{i},3", ASKED),
    },
    "the sample shows the test file": {
        "train.csv": RATED,
        "test.csv": rows("user,item", "{u},{i}", SPARE[:50]),
        "final_test.csv": PAIRS,
        "sample.csv": rows("Id,y", "{n},0", ASKED),
    },
    "reviews beside the ratings": {
        "x_train.csv": RATED,
        "review_train.csv": rows(f"{HEADER},text", ROW + ",fine {n}"),
        "x_val_in.csv": PAIRS,
    },
    "colon pairs": {
        "ratings.csv": rows("UserId:ItemId,Prediction,Timestamp", "u{u}:i{i},{r},{t}"),
        "targets.csv": rows("UserId:ItemId", "u{u}:i{i}", ASKED),
        "content.csv": rows("ItemId,Content", 'i{i},{{"Genre": "a, b", "Year": 1{r}}}', EACH_ITEM),
    },
    "numbered parts": {
        "r/ratings_9.txt": rows(HEADER, ROW, FIRST),
        "r/ratings_10.txt": rows("", ROW, SECOND),
        "r/ratings_test.txt": PAIRS,
    },
    "Spark": {
        "train/part-00000-8f.parquet": parquet(rows(HEADER, ROW, FIRST)),
        "train/part-00003-8f.parquet": parquet(rows(HEADER, ROW, SECOND)),
        "train/_SUCCESS": "",
        "test.csv/part-00000": "",
        "test.csv/part-00001": PAIRS,
    },
    "Hugging Face": {
        "data/train-00000-of-00002.parquet": parquet(rows(HEADER, ROW, FIRST)),
        "data/train-00001-of-00002.parquet": parquet(rows(HEADER, ROW, SECOND)),
        "data/test-00000-of-00001.parquet": parquet(PAIRS),
    },
    **{
        f"train.file = {value}": {
            "old.dat": rows(HEADER, ROW, FIRST),
            "new.dat": rows("item,user,rating", "{i},{u},{r}", SECOND),
            "test.csv": PAIRS,
            "competition.toml": f"train.file = {value}",
        }
        for value in ('["old.dat", "new.dat"]', '"*.dat"')
    },
    "ratings row for row": {
        "X_train.csv": rows("", "{u},{i}"),
        "y_train.csv": rows("", "{r}"),
        "X_test.csv": rows("", "{u},{i}", ASKED),
    },
    "ratings by row id": {
        "train.csv": rows("id,user,item", "{u}-{i},{u},{i}"),
        "train_labels.csv": rows("id,target", "{u}-{i},{r}", TRAINED[::-1]),
        "test.csv": PAIRS,
    },
    **{
        f"known ratings beside {mark!r}": {
            "train.csv": rows(HEADER, ROW, FIRST),
            "test.csv": rows(HEADER, ROW, SECOND) + rows("", "{u},{i}," + mark, ASKED),
        }
        for mark in ("", "?", "0")
    },
    "the test file lists the row ids of the gaps": {
        "train.csv": rows(f"Id,{HEADER}", "a{n}," + ROW) + rows("", "b{n},{u},{i},", ASKED),
        "test.csv": rows("Id,rating", "b{n},", ASKED[::-1]),
    },
    "a word for the placeholder": {"a.csv": RATED, "b.csv": rows(HEADER, "{u},{i},TODO", ASKED)},
    "a few rows without an id": {"train.csv": RATED + ",3,4\n5,?,1\n", "test.csv": PAIRS},
    "train and test folders with side tables": {
        "train/train_submissions.csv": rows("user_id,problem_id,attempts", ROW),
        "train/problem_data.csv": rows("problem_id,level,tags,points", "{i},a,b,{r}", EACH_ITEM),
        "test/rows.csv": rows("user_id,problem_id", "{u},{i}", ASKED),
    },
    "one file with gaps": {"all.csv": RATED + rows("", "{u},{i},NA", ASKED)},
    "a few blank ratings": {"train.csv": RATED + rows("", "{u},{i},", SPARE[:9]), "q.csv": PAIRS},
    "test rows without their last cell": {
        "train.csv": RATED,
        "pairs.csv": rows("user,item,prediction", "{u},{i}", ASKED),
    },
}


@pytest.mark.parametrize("case", FOLDERS)
def test_the_same_competition_is_found(only, case):
    competition = only(FOLDERS[case])
    check(competition)
    assert competition.test_ratings is None


@pytest.mark.parametrize(
    "files",
    [
        {"a.csv": RATED, "b.csv": PAIRS, "c.csv": ANSWERS},
        {"train.csv": RATED, "test_pairs.csv": PAIRS, "test_hidden.csv": ANSWERS},
        {"x_train.csv": RATED, "x_val_in.csv": PAIRS, "x_val.csv": ANSWERS},
        {"train.csv": RATED, "holdout.csv": rows(HEADER, ROW, ASKED)},
        FOLDERS["ratings row for row"] | {"y_test.csv": rows("", "{r}", ASKED)},
    ],
)
def test_answers_are_only_scored_against(only, files):
    competition = only(files)
    check(competition)
    assert competition.test_ratings.tolist() == [rating(*pair) for pair in ASKED]


def test_somebodys_predictions_are_no_answers(only):
    files = {"train.csv": RATED, "test.csv": PAIRS, "mine.csv": rows(HEADER, ROW + ".13", ASKED)}
    assert only(files).test_ratings is None


@pytest.mark.parametrize(
    "files",
    [
        {f"train_{n}.csv": rows(HEADER, ROW, TRAINED[50 * n :]) for n in (1, 2)},
        {f"train{n}.csv": rows(HEADER, ROW, TRAINED[n::2]) for n in (0, 1)}
        | {f"test{n}.csv": rows(HEADER, ROW, TRAINED[1 - n :: 2]) for n in (0, 1)},
    ],
)
def test_versions_and_folds_are_not_parts(only, files):
    with pytest.raises(UserError, match="More than one file could be the training file"):
        only(files)


def test_a_fault_in_a_part_is_named_with_its_own_file(only):
    with pytest.raises(UserError, match=r"^r_2\.csv, line 252: rating 'x'"):
        only({"r_1.csv": rows(HEADER, ROW, FIRST), "r_2.csv": rows(HEADER, ROW, SECOND) + "1,1,x"})


def test_the_whole_of_a_split_is_not_offered_for_training(folder):
    """Its first rows are the test rows, as in MovieLens' u.data."""
    whole = rows(HEADER, ROW, [*ASKED, *SPARE])
    described = 'train.file = "train.csv"\ntest.file = "test.csv"'
    files = {"train.csv": RATED, "test.csv": rows(HEADER, ROW, ASKED), "all.csv": whole}
    notes = load(folder(files | {"competition.toml": described})).notes
    assert "give ratings away" in next(line for line in notes if "all.csv" in line)


def test_each_unused_table_has_its_true_reason(folder):
    files = {
        "users.csv": rows("user,month,stars", "{u},m{i},{r}"),
        "extra.csv": rows(HEADER, ROW, SPARE),
        "copy.csv": RATED,
        "colours.csv": "name,hue\nred,0\nblue,240\n",
    }
    source = folder({"train.csv": RATED, "test.csv": PAIRS} | files)
    unused = dict(line[10:-1].split(" (") for line in load(source).notes if "Not used" in line)
    assert "many rows" in unused["users.csv"]
    assert 'train.file = ["train.csv", "extra.csv"]' in unused["extra.csv"]
    assert "give ratings away" in unused["copy.csv"] and "no column" in unused["colours.csv"]


@pytest.mark.parametrize(
    ("line", "title", "said"),
    [
        ("1,7,Me, too", "Me,too", "long rows"),
        ('1,7,"Weird Al', '"Weird Al', "odd lines"),
        ('1,7,"Heroes" live', '"Heroes" live', "odd lines"),
    ],
)
def test_an_odd_line_in_a_side_table_is_read_past(only, line, title, said):
    items = f"item,price,title\n{line}\n" + rows("", '{i},{r},"Film, {i}"', EACH_ITEM[1:])
    competition = only({"train.csv": RATED, "items.csv": items})
    assert (competition.titles["1"], competition.titles["2"]) == (title, "Film, 2")
    assert any(said in note for note in competition.notes)


def test_a_long_row_never_shifts_numbers(only):
    items = "item,title,year,price\n1,Me, too,1999,7\n" + rows("", "{i},F,2000,{r}", EACH_ITEM[1:])
    (side,) = only({"train.csv": RATED, "items.csv": items}).data.sides
    assert set(side.values["year"]) == {2000} and len(side.ids) == 29


def test_a_no_break_space_does_not_split_an_id(only):
    train = only({"r.csv": f"{HEADER}\n1,a b,4\n2,a\xa0b,3\n2,c\xa0d,1\n"}).data.train
    assert train.roles["item"].tolist() == ["a b", "a b", "c\xa0d"]


def test_totals_under_a_side_table_are_no_row(only):
    items = rows("item,price", "{i},{r}", EACH_ITEM) + "Total,90\n"
    assert len(only({"train.csv": RATED, "items.csv": items}).data.sides[0].ids) == 30


def test_prose_is_no_test_file_and_a_sample_without_one_is_said(only):
    files = {"r.csv": RATED, "eval.txt": "1 Fit\n1 Fit\n", "submission.csv": "Id,y\n1,0\n"}
    competition = only(files)
    assert competition.form is None
    assert any("submission.csv (a sample submission" in note for note in competition.notes)


def test_float_ids_in_parquet_are_whole(only):
    train = pd.read_csv(io.StringIO(RATED)).assign(user=lambda rows: rows["user"] + 76561190000.0)
    assert only({"r.parquet": train.to_parquet()}).data.train.roles["user"].min() == "76561190001"


def test_a_very_wide_side_table_is_used(only):
    values = np.random.default_rng(0).normal(size=(30, 600)) / 1e9
    items = pd.DataFrame(values, index=pd.RangeIndex(1, 31, name="item")).add_prefix("e")
    (side,) = only(
        {"train.csv": RATED, "items.csv": items.to_csv(float_format="%.250f")}
    ).data.sides
    np.testing.assert_allclose(side.values, values)


def test_a_folder_called_data_does_not_name_the_competition(folder):
    assert load(folder({"films/data/r.csv": RATED}) / "films" / "data").name == "films"


def test_an_excerpt_of_a_sample_gives_the_form_of_all_rows(only, submitted):
    test = rows("ID,user,item", "{m}00,{u},{i}", ASKED)
    competition = only({"train.csv": RATED, "test.csv": test, "sample.csv": "ID,y\n1,3\n2,4\n"})
    assert submitted(competition.form) == rows("ID,y", "{m},{m}", ASKED)
    assert any('metric = "accuracy"' in note for note in competition.notes)


@pytest.mark.parametrize(
    ("files", "trained"),
    [
        ({"valid.csv": rows(HEADER, ROW, SPARE)}, TRAINED + SPARE),
        ({"dev.csv": rows(",item,user,rating", "{n},{i},{u},{r}", SPARE)}, TRAINED + SPARE),
        ({"valid.csv": rows(HEADER, ROW, SPARE + ASKED[:9])}, TRAINED),
        ({"valid.csv": rows(HEADER, ROW, TRAINED[:80])}, TRAINED),
        (
            {"valid.csv": rows(HEADER, ROW, SPARE), "competition.toml": 'train = "train.csv"'},
            TRAINED,
        ),
    ],
)
def test_a_validation_file_is_trained_on_unless_it_has_test_or_training_pairs(only, files, trained):
    train = rows(f"{HEADER},review", ROW + ",Fine {n}")
    check(only({"train.csv": train, "test.csv": PAIRS} | files), trained)


@pytest.mark.parametrize(
    "files",
    [
        {"ratings.csv": rows(HEADER, ROW, ASKED + TRAINED), "test.csv": rows(HEADER, ROW, ASKED)},
        {"ratings1.csv": RATED, "ratings2.csv": rows(HEADER, ROW, ASKED[::-1]), "test.csv": PAIRS},
        {"ratings.csv": rows(HEADER, ROW, ASKED + TRAINED), "probe.csv": PAIRS},
        {"set1.csv": RATED, "set2.csv": rows(HEADER, ROW, ASKED), "set3.csv": PAIRS},
    ],
)
def test_the_test_rows_own_ratings_are_never_trained_on(only, files):
    competition = only(files)
    check(competition)
    assert competition.test_ratings.tolist() == [rating(*pair) for pair in ASKED]


def test_a_second_rating_of_a_pair_is_no_copy_of_the_first(only):
    again = rows(HEADER, "{u},{i},3", TRAINED[:40]) + rows("", ROW, TRAINED[40:80])
    check(only({"train.csv": RATED, "test.csv": again}), asked=TRAINED[:80])


def test_a_numbered_file_of_placeholders_is_no_part(only):
    check(only({"hw1.csv": RATED, "hw2.csv": rows(HEADER, "{u},{i},0", ASKED)}))


def test_a_wishlist_is_no_test_file(only):
    check(only({"ratings.csv": RATED, "to_read.csv": PAIRS}), asked=[])


@pytest.mark.parametrize(
    "train",
    [
        "400\n" + rows("", ROW),
        f"```csv\n{RATED}```\n",
        "% A note\n@RELATION r\n\n@ATTRIBUTE 'user' NUMERIC\n@attribute item NUMERIC\n"
        "@attribute rating {1,2,3,4,5}\n\n@DATA\n" + rows("", ROW),
    ],
    ids=["count", "fence", "arff"],
)
def test_what_frames_a_table_is_no_row(only, train):
    items = "```\n" + rows("item,genre", "{i},g{r}", EACH_ITEM) + "```"
    competition = only({"train.txt": train, "test.csv": PAIRS, "items.csv": items})
    check(competition)
    assert len(competition.data.sides[0].ids) == len(EACH_ITEM)


@pytest.mark.parametrize("odd", ["train.csv", "test.csv", "users.csv"])
def test_a_no_break_space_in_one_file_does_not_make_a_new_id(only, odd):
    files = {
        "train.csv": rows(HEADER, "Ann " + ROW),
        "test.csv": rows("user,item", "Ann {u},{i}", ASKED),
        "users.csv": rows("user,age", "Ann {u},{r}", EACH_USER),
    }
    data = only(files | {odd: files[odd].replace("Ann 7,", "Ann\xa07,")}).data
    trained = set(data.train.roles["user"])
    assert trained == set(data.sides[0].ids["user"]) >= set(data.test.roles["user"])


def test_question_marks_in_a_matrix_are_what_is_asked_for(only):
    cells = grid(TRAINED)
    for user, item in ASKED:
        cells[user - 1][item - 1] = "?"
    check(only({"ratings.csv": text(cells)}))


def test_headerless_side_rows_may_end_in_a_list(only):
    tracks = "".join(f"{i}|7" + "|8|9|6"[: 2 + i % 3 * 2] + "\n" for _, i in EACH_ITEM)
    (side,) = only({"train.csv": RATED, "test.csv": PAIRS, "tracks.txt": tracks}).data.sides
    assert len(side.ids) == len(EACH_ITEM)


def test_dates_as_goodreads_writes_them(only):
    train = rows(f"{HEADER},date", ROW + ",Sun Jul 30 07:44:1{r} -0700 2017")
    roles = only({"train.csv": train}).data.train.roles
    assert (roles["time"] - roles["rating"] == 1501425850).all()


def test_a_word_and_a_number_is_one_id(only):
    done = rows("user_id,problem_id,tries", "user_{u},prob_{i},{r}")
    check(only({"a.csv": done, "b.csv": rows("user_id,problem_id", "user_{u},prob_{i}", ASKED)}))


def test_gaps_of_new_users_are_asked_for_under_any_name(only):
    old, new = ([pair for pair in TRAINED if (pair[0] > 30) == late] for late in (False, True))
    asked = [pair for pair in ASKED if pair[0] > 30]
    exam = rows("", ROW, new) + rows("", "{u},{i},0", asked)
    check(only({"past.txt": rows("", ROW, old), "exam.txt": exam}), asked=asked)
