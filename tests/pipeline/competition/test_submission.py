import numpy as np
import pytest

from ratecraft.pipeline.competition.new_rows import read_rows
from ratecraft.pipeline.competition.schema import Schema
from ratecraft.pipeline.datasets.loading import read_side
from ratecraft.pipeline.errors import UserError

WITH_ID = "id,user,item\n71,1,30\n72,2,20\n73,3,10\n"
SAMPLES = [
    (None, "Id,Predicted\n3_10,{2}\n1_30,{0}\n2_20,{1}\n"),
    (None, "Id,Prediction\nr2_c20,{1}\nr1_c30,{0}\nr3_c10,{2}\n"),
    (None, "key,y\n30-1,{0}\n20-2,{1}\n10-3,{2}\n"),
    (None, "Rating;Movie;User\n{2};10;3\n{1};20;2\n{0};30;1\n"),
    (None, "Id,rating\n0,{0}\n1,{1}\n2,{2}\n"),
    (None, ",rating\n0,{0}\n1,{1}\n2,{2}\n"),
    (None, "ID,Score\n2,{2}\n0,{0}\n1,{1}\n"),
    (None, "rating\n{0}\n{1}\n{2}\n"),
    (None, "{0}\n{1}\n{2}\n"),
    (WITH_ID, "ID,Expected\n73,{2}\n71,{0}\n72,{1}\n"),
    (WITH_ID, "RowKey,Expected\n73,{2}\n71,{0}\n72,{1}\n"),
    (WITH_ID, "Id,Expected\n3_10,{2}\n1_30,{0}\n2_20,{1}\n"),
    ("user,item\n1,30\n2,20\n1,30\n", "Id,rating\n2_20,{1}\n1_30,{0}\n1_30,{2}\n"),
]


def saved(competition):
    return Schema.model_validate_json(competition.schema.model_dump_json())


@pytest.mark.parametrize(("test", "sample"), SAMPLES)
def test_a_sample_is_followed_exactly_now_and_later(read, submitted, test, sample):
    files = {"sample_submission.csv": sample.format(0, 0, 0)} | ({"test.csv": test} if test else {})
    competition = read(files)
    assert submitted(competition.form) == sample.format(1, 2, 3)
    (test_file,) = (path for path in competition.files if path.name == "test.csv")
    assert submitted(read_rows(test_file, saved(competition))[1]) == sample.format(1, 2, 3)


@pytest.mark.parametrize(
    ("sample", "message"),
    [
        ("Id,rating\n1_30,0\n2_20,0\n", "test.csv, line 4: the id '3_10' is missing from sample"),
        ("Id,rating\n1_30,0\n2_20,0\n3_10,0\n9_9,0\n", "line 5: the id '9_9' is missing from test"),
        ("Id,rating\n1_30,0\n2_20,0\n2_20,0\n", "line 4: the id '2_20' is missing"),
        ("Id,rating\na,0\nb,0\nc,0\n", "Id 'a' matches nothing in test.csv"),
        ("rating\n0\n0\n", "has 2 rows, but test.csv has 3"),
    ],
)
def test_a_sample_that_does_not_fit(refusal, sample, message):
    assert message in refusal({"sample_submission.csv": sample})


def test_ids_that_are_both_row_numbers_and_users_are_a_choice(read, refusal, submitted):
    files = {"test.csv": "user,item\n3,30\n1,20\n2,10\n", "sample.csv": "Id,y\n1,0\n2,0\n3,0\n"}
    assert "Id could be the row number or user" in refusal(files)
    by_user = read(files | {"competition.toml": 'submission.copies = {Id = "user"}'})
    assert submitted(by_user.form) == "Id,y\n1,2\n2,3\n3,1\n"
    by_row = read(files | {"competition.toml": "submission.counters = {Id = 1}"})
    assert submitted(by_row.form) == "Id,y\n1,1\n2,2\n3,3\n"


def test_the_sample_may_be_the_test_file(read, submitted):
    competition = read(
        {"test.csv": None, "sample_submission.csv": "user,item,rating\n2,20,3\n1,30,4\n"}
    )
    assert competition.test_ratings is None
    assert submitted(competition.form) == "user,item,rating\n2,20,1\n1,30,2\n"


@pytest.mark.parametrize(
    ("predictions", "message"),
    [
        ([1, 2], "2 of them for 3"),
        ([1, np.nan, 2], "row 2 is not finite"),
        ([1, 2, 5.1], "5.1 is outside"),
    ],
)
def test_predictions_are_checked(read, predictions, message):
    with pytest.raises(UserError, match=message):
        read().form.render(np.array(predictions), (1, 5))


@pytest.mark.parametrize("scale", [(0, 1e-4), (1 / 3, 2 / 3), (-10, 10), (0, 1e4), (3, 3)])
def test_digits_suit_the_scale_and_stay_inside_it(read, scale):
    predictions = scale[0] + np.array([0, 0.123456789, 1]) * (scale[1] - scale[0])
    lines = read().form.render(predictions, scale).split()[1:]
    written = np.array([float(line.split(b",")[-1]) for line in lines])
    assert np.abs(written - predictions).max() <= 1e-6 * (scale[1] - scale[0])
    assert scale[0] <= written.min() and written.max() <= scale[1]


def test_awkward_ids_are_quoted_and_extra_columns_follow(read):
    form = read({"test.csv": 'user,item\n1,10\n2,"a, ""b"""\n'}).form
    text = form.render(np.array([1.0, 2.0]), (1, 5), {"low": np.array([0.5, 1.5])}).decode()
    assert text == 'user,item,rating,low\n1,10,1,0.5\n2,"a, ""b""",2,1.5\n'


def test_later_rows_in_any_order_and_case(read, submitted, tmp_path):
    sample = "Id,Predicted\n3_10,0\n1_30,0\n2_20,0\n"
    schema = saved(read({"sample_submission.csv": sample}))
    (tmp_path / "rows.csv").write_text("ITEM;note;User\n20;x;2.0\n40;y;9\n")
    rows, form = read_rows(tmp_path / "rows.csv", schema)
    assert rows.roles.to_numpy().tolist() == [["2", "20"], ["9", "40"]]
    assert submitted(form) == "Id,Predicted\n2_20,1\n9_40,2\n"
    (tmp_path / "rows.csv").write_text("user,item\n002,20\n")
    with pytest.raises(UserError, match="line 2: user '002' has leading zeros"):
        read_rows(tmp_path / "rows.csv", schema)


def test_later_rows_keep_the_runs_reading_of_dates(only, tmp_path):
    schema = saved(only({"r.csv": "user,item,rating,date\n1,1,4,25/01/2024\n1,2,3,01/02/2024\n"}))
    (tmp_path / "rows.csv").write_text("user,item,date\n1,2,01/02/2024\n")
    assert read_rows(tmp_path / "rows.csv", schema)[0].roles["time"][0] == 1706745600
    (tmp_path / "rows.csv").write_text("user,item,date\n1,2,01/02/2024\n1,2,01/13/2024\n")
    with pytest.raises(UserError, match=r"line 3: .* not a date with the day first"):
        read_rows(tmp_path / "rows.csv", schema)
    (tmp_path / "rows.csv").write_text("user,item\n1,2\n")
    assert np.isnan(read_rows(tmp_path / "rows.csv", schema)[0].roles["time"][0])


def test_later_side_rows_take_the_runs_types(read, tmp_path):
    files = {"users.csv": "user,age,zone\n1,30,a\n2,40,7\n", "items.csv": "item,price\n10,1\n"}
    schema = saved(read(files))
    (tmp_path / "new.csv").write_text("ZONE,Age,User\n7,?,9\n")
    (side,) = read_side(tmp_path / "new.csv", schema)
    assert (side.name, side.ids["user"][0], side.values["zone"][0]) == ("users", "9", "7")
    assert list(side.values) == ["age", "zone"] and np.isnan(side.values["age"][0])
    (tmp_path / "new.csv").write_text("user,age\n9,20\n")
    with pytest.raises(UserError, match="no column 'zone'"):
        read_side(tmp_path / "new.csv", schema)


def test_later_files_are_read_with_the_settings_that_the_runs_needed(read, tmp_path):
    files = {
        "train.csv": "user,item,rating,date\nян,a,4,2024-01-01\nян,b,3,2024-01-02\n".encode(
            "koi8-r"
        ),
        "test.csv": "ян~a~01/02/2024\n".encode("koi8-r"),
        "users.csv": "user;height\nян;1,750\n".encode("koi8-r"),
        "competition.toml": """
            train = { file = "train.csv", encoding = "koi8-r" }
            test = { file = "test.csv", separator = "~", header = false, day_first = true }
            sides = [{ file = "users.csv", keys = { user = "user" }, decimal = "," }]
            """,
    }
    competition = read(files)
    schema, source = saved(competition), competition.files[0].parent
    expected = [["ян", "a", 1706745600]]
    assert read_rows(source / "test.csv", schema)[0].roles.to_numpy().tolist() == expected
    assert read_side(source / "users.csv", schema)[0].values["height"][0] == 1.75
    (tmp_path / "rows.csv").write_text("userId,movie,day\nян,a,2024-02-01\n", "utf-8")
    assert read_rows(tmp_path / "rows.csv", schema)[0].roles.to_numpy().tolist() == expected


def test_later_side_rows_that_fit_two_tables_go_by_the_files_name(read, tmp_path):
    schema = saved(read({"users.csv": "1,30\n2,40\n3,9\n", "items.csv": "10,7\n20,8\n"}))
    for name in ("new_items.csv", "new_users.csv", "new.csv"):
        (tmp_path / name).write_text("9,20\n")
    for name in ("items", "users"):
        assert read_side(tmp_path / f"new_{name}.csv", schema)[0].name == name
    with pytest.raises(UserError, match="could add to items or users"):
        read_side(tmp_path / "new.csv", schema)
