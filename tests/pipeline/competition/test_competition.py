"""Faults that users of other tools report, each with its right result."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from ratecraft.features.encoding.columns import ColumnCode
from ratecraft.pipeline.datasets.loading import load
from ratecraft.pipeline.errors import UserError


def rated(users, ratings=(4, 2)):
    rows = [f"{user},{item},{ratings[n]}\n" for user in users for n, item in enumerate((10, 20))]
    return "user,item,rating\n" + "".join(rows)


def test_a_plain_folder(read, submitted):
    competition = read()
    assert competition.data.train.roles.iloc[1].tolist() == ["1", "20", 2.5]
    assert list(competition.data.test.roles) == ["user", "item"]
    assert (competition.data.scale, competition.data.sides) == ((1, 5), ())
    assert competition.test_ratings is None
    assert [path.name for path in competition.files] == ["test.csv", "train.csv"]
    assert submitted(competition.form) == "user,item,rating\n1,30,1\n2,20,2\n3,10,3\n"


def test_spellings_of_a_whole_number_are_one_id(read, submitted):
    files = {
        "train.csv": rated(["7", "7.0", " 7", "７", "7.0E+00", "1e+05"]),
        "test.csv": "user,item\n7.0,10\n",
    }
    competition = read(files)
    assert set(competition.data.train.roles["user"]) == {"7", "100000"}
    assert competition.data.test.roles["user"].tolist() == ["7"]
    assert competition.typed_ids["user"] == {"7": "7.0", "100000": "1e+05"}
    assert submitted(competition.form) == "user,item,rating\n7.0,10,1\n"


def test_ids_that_only_look_alike_stay_apart_and_as_typed(read, submitted):
    users = ["007", "7", "9007199254740992", "9007199254740993", "NA", "null", "café", "cafè"]
    asked = "user,item\n" + "".join(f"{user},10\n" for user in users)
    competition = read({"train.csv": rated(users).encode("cp1252"), "test.csv": asked})
    assert competition.data.train.roles["user"].unique().tolist() == users
    assert [line.split(",")[0] for line in submitted(competition.form).split()[1:]] == users


@pytest.mark.parametrize(
    "files",
    [
        {"train.csv": rated(["001", "002", "100"]), "test.csv": "user,item\n1,10\n100,20\n"},
        {"test.csv": "user,item\n001,10\n"},
        {"users.csv": "user,age\n001,30\n002,40\n"},
        {"sample_submission.csv": "user,item,rating\n01,30,0\n02,20,0\n03,10,0\n"},
    ],
)
def test_lost_zeros_are_named(refusal, files):
    assert "leading zeros" in refusal(files)


def test_a_few_rounded_ids_are_kept_and_counted(read):
    competition = read({"train.csv": rated(["1.23457E+11", *map(str, range(40))])})
    assert competition.data.train.roles["user"].iloc[0] == "1.23457E+11"
    assert "  rows whose user a spreadsheet has rounded, kept: 2" in competition.notes


def test_ids_rounded_by_a_spreadsheet_are_refused(refusal):
    assert "line 2: user '1.23457E+11'" in refusal({"train.csv": rated(["1.23457E+11"])})


def test_the_share_of_unknown_ids_is_shown(read):
    competition = read({"test.csv": "user,item\n1,30\n9,20\n8,40\n2,20\n"})
    assert any("50.0% user, 25.0% item" in line for line in competition.notes)


def test_no_matching_id_is_an_error_unless_explained(read, refusal):
    strangers = {"test.csv": "user,item\nu1,10\nu2,20\n"}
    assert "test.csv: no user id matches" in refusal(strangers)
    assert "users.csv: no user id matches" in refusal({"users.csv": "user,age\nu1,30\n"})
    for explanation in (
        {"competition.toml": 'validation.scheme = "cold"'},
        {"users.csv": "user,age\n1,20\nu1,30\n"},
        {"train.csv": "user,item,rating\n1,10,4\n2,10,3\n3,20,5\n"},
    ):
        assert len(read(strangers | explanation).data.test) == 2


@pytest.mark.parametrize("value", ["inf", "four"])
def test_a_bad_rating_is_named_with_file_line_and_value(refusal, value):
    message = refusal({"train.csv": rated([1, 2]) + f"\n3,10,{value}\n"})
    assert message == f"train.csv, line 7: rating {value!r} is not a finite number."


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"train.csv": rated([1]) + "2,10\n"}, "train.csv, line 4: the row is short"),
        ({"test.csv": "user,item\n1,10\n2\n"}, "test.csv, line 3: the row is short"),
        ({"test.csv": "user,item\n1,10\n,20\n"}, "test.csv, line 3: user '' is no id"),
        ({"test.csv": "user,day\n1,10\n"}, "test.csv, line 1: there is no column 'item'"),
        ({"train.csv": "user,device,rating\n1,tv,4\n2,tv,3\n"}, "there is no column 'item'"),
        ({"train.csv": "user,item\n1,10\n2,20\n"}, "no column is clearly the rating"),
        ({"test.csv": "user,item,User\n1,10,2\n"}, "'user' more than once"),
        ({"test.csv": "user,item\n"}, "test.csv has a header but no rows"),
        ({"train.csv": None}, "has no training file"),
    ],
)
def test_mistakes_are_named(refusal, files, message):
    assert message in refusal(files)


@pytest.mark.parametrize(
    "test",
    ["ITEM , User\n30,1\n20,2\n10,3\n", "1;30\n2;20\n3;10\n", "movieId,userId\n30,1\n20,2\n10,3"],
)
def test_other_order_case_or_no_header_in_the_test_file(read, submitted, test):
    plain, other = read(), read({"test.csv": test})
    pd.testing.assert_frame_equal(other.data.test.roles, plain.data.test.roles)
    assert submitted(other.form) == submitted(plain.form)


def test_a_headerless_test_file_with_a_row_id_is_not_misread(refusal):
    assert "needs a header" in refusal({"test.csv": "1,1,30\n2,2,20\n3,3,10\n"})


def test_repeated_ratings_are_all_kept(read):
    assert len(read({"train.csv": rated([1, 1, 2, 2])}).data.train) == 8


@pytest.mark.parametrize("scale", [(0, 1), (-10, 10), (0, 10_000), (3, 3)])
def test_the_scale_follows_the_ratings(read, scale):
    assert read({"train.csv": rated([1, 2], scale)}).data.scale == scale


def test_decimal_commas(read):
    train = "user;item;rating\n1;10;3,5\n1;20;4\n2;10;0,25\n"
    assert read({"train.csv": train}).data.train.roles["rating"].tolist() == [3.5, 4, 0.25]


def test_test_ratings_stay_out_of_the_data(read):
    competition = read({"test.csv": "user,item,rating\n1,30,9\n2,20,\n3,10,2\n"})
    np.testing.assert_array_equal(competition.test_ratings, [9, np.nan, 2])
    assert "rating" not in competition.data.test.roles
    assert competition.data.test.values.empty and competition.data.scale == (1, 5)


@pytest.mark.parametrize("filler", ["", "?", "0"])
def test_placeholders_are_not_test_ratings(read, filler):
    assert (
        read({"test.csv": f"user,item,rating\n1,30,{filler}\n2,20,{filler}\n"}).test_ratings is None
    )


WITH_EXTRAS = "id,user,item,rating,device,votes,date\n" + "".join(
    f"{n},{n % 2},{n % 3},{n % 5},tv,{n},2024-01-0{n + 1}\n" for n in range(8)
)


def test_a_training_column_that_the_test_file_lacks_is_never_a_feature(read):
    test = "id,user,item,device,votes\n8,1,2,pc,\n"
    data = read({"train.csv": WITH_EXTRAS, "test.csv": test}).data
    assert list(data.train.values) == list(data.test.values) == ["device"]
    assert "time" not in data.train.roles


def test_without_a_test_file_only_stated_columns_are_features(only):
    competition = only({"ratings.csv": WITH_EXTRAS})
    assert (len(competition.data.test), competition.form) == (0, None)
    assert competition.data.train.values.shape == (8, 0)
    assert list(competition.data.test.roles) == ["user", "item", "time"]
    stated = 'train = {file = "ratings.csv", types = {device = "category"}}'
    competition = only({"ratings.csv": WITH_EXTRAS, "competition.toml": stated})
    assert list(competition.data.train.values) == ["device"]


def test_times_of_another_kind_in_the_test_file_are_refused(refusal):
    files = {"train.csv": WITH_EXTRAS, "test.csv": "user,item,date\n1,2,45300\n"}
    assert "test.csv, line 2: date '45300' is not written like" in refusal(files)


def test_a_key_repeated_in_a_side_table(read, refusal):
    (side,) = read({"users.csv": "user,age\n1,30\n2,40\n1.0,30.0\n,50\n"}).data.sides
    assert (side.ids["user"].tolist(), side.values["age"].tolist()) == (["1", "2"], [30, 40])
    message = refusal({"users.csv": "user,age\n1,30\n2,40\n1,31\n"})
    assert "users.csv, lines 2 and 4: user '1' is repeated" in message


def test_odd_cells_and_names_in_a_side_table(read):
    cells = ["1e9", "inf", "?", "NULL", "", "170"]
    users = 'user,"size, cm",a:b\n' + "".join(f"{n},{cell},x\n" for n, cell in enumerate(cells))
    competition = read({"users.csv": users + "6,180\n"})
    values = competition.data.sides[0].values
    np.testing.assert_array_equal(values["size, cm"], [1e9, *[np.nan] * 4, 170, 180])
    assert values["a:b"].isna().tolist() == [False] * 6 + [True]
    assert "  short rows, padded with empty cells: 1" in competition.notes


CELLS = ["1", "2", "02", "3.5", "3,5", "", "x", "1_2", "2024-01-31", "1/2/2024", "a|b", "inf", '"']
NAMES = ["user", "item", "rating", "id", "date", "artist", "title", "x", ""]
TABLES = st.builds(
    lambda header, rows: "\n".join(";".join(row[: len(header)]) for row in [header, *rows]),
    st.just(NAMES[:3]) | st.lists(st.sampled_from(NAMES + CELLS[:2]), min_size=1, max_size=5),
    st.lists(st.lists(st.sampled_from(CELLS[:2] * 9 + CELLS), min_size=5, max_size=5), max_size=5),
)
FILES = ["train.csv", "test.csv", "users.csv", "items.csv", "sample_submission.csv"]


@settings(max_examples=120, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(files=st.dictionaries(st.sampled_from(FILES), TABLES, min_size=1, max_size=2))
def test_any_folder_gives_sound_data_or_a_named_error(folder, files):
    try:
        competition = load(folder(files))
    except UserError as error:
        assert ".csv" in str(error)
        return
    data = competition.data
    assert np.isfinite(data.train.roles["rating"]).all()
    assert not any(side.ids.duplicated().any() for side in data.sides)
    lines = competition.form.render(np.full(len(data.test), data.scale[0]), data.scale).splitlines()
    assert len(lines) == len(data.test) + competition.form.header


def test_one_code_page_serves_all_files_and_is_named(read, submitted):
    train = "user,item,rating\nМария,10,4\nПётр,10,2\nм,20,3\nм,10,3\n".encode("cp1251")
    competition = read({"train.csv": train, "test.csv": "user,item\nм,20\n".encode("cp1251")})
    assert submitted(competition.form) == "user,item,rating\nм,20,1\n"
    assert any("test.csv is not UTF-8, and was read as cp1251" in n for n in competition.notes)


def test_categories_are_the_same_in_any_case_and_spacing(read):
    users = "user,sex,likes,size\n1,male,Pop|JAZZ,xl\n2, MALE ,pop|jazz,S\n3,not  said,Jazz,XL\n"
    described = '[[sides]]\nfile = "u.csv"\nkeys.user = "user"\nlevels.size = ["S", "XL"]'
    values = read({"u.csv": users, "competition.toml": described}).data.sides[0].values
    assert values.to_dict("list") == {
        "sex": ["male", "male", "not said"],
        "likes": [("Pop", "JAZZ"), ("Pop", "JAZZ"), ("JAZZ",)],
        "size": ["XL", "S", "XL"],
    }


def test_categories_stay_as_typed_and_match_in_any_case(read):
    train = "user,item,rating,land\n1,10,4,US\n1,20,3,NA\n2,10,5,US\n2,20,1,NA\n"
    data = read({"train.csv": train, "test.csv": "user,item,land\n1,10,us\n2,20,\n"}).data
    assert data.train.values["land"].tolist() == ["US", "NA", "US", "NA"]
    assert data.test.values["land"].tolist() == ["US", np.nan]
    saved = ColumnCode("land", "level", levels=("De", "Us"))
    assert saved.encode(data.test.values["land"]).toarray().tolist() == [[0, 1], [0, 0]]


def test_one_bad_byte_does_not_change_the_accented_ids(read, refusal):
    files = {"train.csv": rated(["José", "Zoë", "1"]).encode() + b"x\xff,10,3\n"}
    assert "train.csv, line 8: a byte is not UTF-8" in refusal(files)
    files["competition.toml"] = 'files."train.csv".encoding = "utf-8"'
    assert set(read(files).data.train.roles["user"]) == {"José", "Zoë", "1", "x\\xff"}


def test_a_side_table_in_two_files_is_one(read, refusal):
    files = {
        "train_users.csv": "user,age\n1,30\n2,40\n",
        "test_users.csv": "Age,User\n40,2\n50,3\n",
    }
    (side,) = read(files).data.sides
    assert dict(zip(side.ids["user"], side.values["Age"], strict=True)) == {
        "1": 30,
        "2": 40,
        "3": 50,
    }
    assert "repeated with different" in refusal(files | {"test_users.csv": "user,age\n2,9\n3,5\n"})
    assert len(read(files | {"test_users.csv": "user,age\n1,5\n2,6\n"}).data.sides) == 2


@pytest.mark.parametrize("mark", [",", ".", " "])
def test_ids_with_thousands_set_off_in_one_file_are_named(refusal, mark):
    train = f"user;item;rating\n7;10;4\n1{mark}020;10;2\n"
    message = refusal({"train.csv": train, "test.csv": "user,item\n7,10\n1020,10\n"})
    assert f"'1020' where train.csv has '1{mark}020'" in message


def test_headerless_ids_in_the_other_order_are_refused(read, refusal):
    pairs = [(user, item) for user in range(1, 31) for item in range(1, 6)]
    files = {"train.csv": "user,item,rating\n" + "".join(f"{u},{i},{i}\n" for u, i in pairs[::2])}
    assert read(files | {"test.csv": "".join(f"{u},{i}\n" for u, i in pairs[1::2])}).form
    swapped = files | {"test.csv": "".join(f"{i},{u}\n" for u, i in pairs[1::2])}
    assert "in the other order" in refusal(swapped)
    described = 'test = { file = "test.csv", columns = ["item", "user"] }'
    assert read(swapped | {"competition.toml": described}).data.test.roles["user"].nunique() == 30


def test_labelled_test_rows_that_are_training_rows_too_are_counted(read):
    notes = read({"test.csv": "user,item,rating\n1,10,4\n1,30,2\n"}).notes
    assert any(line.endswith("flatters test_rmse: 1 (50.0%)") for line in notes)
    notes = read({"test.csv": "user,item\n1,10\n1,30\n"}).notes
    assert "  rows whose pair is in the training file too: 1 (50.0%)" in notes
