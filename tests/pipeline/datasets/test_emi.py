import numpy as np
import pandas as pd
import pytest

from ratecraft.pipeline.competition.schema import Schema
from ratecraft.pipeline.datasets.demo import NOISE, generate
from ratecraft.pipeline.datasets.loading import load, read_side
from ratecraft.pipeline.errors import UserError

IMPORTANT = "Music is important to me but not necessarily more important"
FILES = {
    "train.csv": "Artist,Track,User,Rating,Time\r\n0,5,1,10,7\r\n1,5,2,90,3\r\n0,6,1,30,7\r\n",
    "test.csv": "Artist,Track,User,Time\r\n1,6,2,3\r\n0,5,3,7\r\n",
    "users.csv": (
        '"RESPID","GENDER","AGE","WORKING","REGION","MUSIC","LIST_OWN","LIST_BACK","Q1","Q16"\n'
        f'1,"Male",71,,"North Ireland","{IMPORTANT}","2","Less than an hour",50,\n'
        f'2,"Male",90,"Other","Northern Ireland","{IMPORTANT} than other hobbies",'
        '"2 hours","16+ hours",7.5,100\n'
        '3,"Female",,,,"Music has no particular interest for me",'
        '"0 Hours","More than 16 hours",0,\n'
    ),
    "words.csv": (
        b"Artist,User,HEARD_OF,OWN_ARTIST_MUSIC,LIKE_ARTIST,Good lyrics,Good Lyrics,Warm,\n"
        b"0,1,Heard of,Don\xd5t know,,1,\n"
        b"1,2,Ever heard of,Don\xcdt know,80,,1,0\n"
        b"0,3,Listened to recently,don`t know,,,0,1\n"
        b"1,3,,,,,\n"
    ),
    "UserKey.csv": "MUSIC,Chosen music -\nLIST_OWN,Radio\nQ1,Fun, I say (Thinking now, yes)\n",
}


def cells(side):
    return side.values.astype(object).where(side.values.notna(), None).to_dict("list")


def test_roles_and_submission(read, submitted):
    competition = read(FILES)
    train = competition.data.train
    assert train.roles.to_numpy().tolist()[:2] == [["1", "5", "0", 10], ["2", "5", "1", 90]]
    assert train.values["Time"].tolist() == ["7", "3", "7"]
    assert competition.data.scale == (0, 100)
    assert submitted(competition.form) == "1\n2\n"
    with_extra = competition.form.render(np.ones(2), (0, 100), {"low": np.zeros(2)})
    assert with_extra == b"Rating,low\n1,0\n1,0\n"
    assert (competition.labels["LIST_OWN"], competition.labels["Q1"]) == (
        "Chosen music",
        "Fun, I say",
    )


def test_the_published_encodings(read):
    users, words = read(FILES, published=True).data.sides
    assert cells(users) == {
        "AGE": ["35", "36", None],
        "GENDER": ["Male", "Male", "Female"],
        "LIST_BACK": ["0.5", "16", "16"],
        "LIST_OWN": ["2", "2", "0"],
        "MUSIC": [IMPORTANT, IMPORTANT, "Music has no particular interest for me"],
        "Q1": [0.5, 0.075, 0],
        "Q16": [None, 1, None],
        "REGION": ["Northern Ireland", "Northern Ireland", None],
        "WORKING": [None, "Other", None],
    }
    assert cells(words) == {
        "Good lyrics": [1, 1, 0, 0],
        "HEARD_OF": ["Heard of", "Ever heard of", "Listened to recently", None],
        "LIKE_ARTIST": [None, 0.8, None, None],
        "OWN_ARTIST_MUSIC": ["Don't know"] * 3 + [None],
        "Warm": [0, 0, 1, 0],
    }


def test_the_richer_encodings(read):
    users, words = read(FILES).data.sides
    assert (cells(users)["AGE"], cells(users)["LIST_BACK"]) == ([71, 90, None], [0.5, 16, 16])
    assert users.values["MUSIC"].cat.codes.tolist() == [3, 3, 0]
    assert words.values["HEARD_OF"].cat.codes.tolist() == [1, 1, 3, -1]
    assert [name[:7] for name in words.values["Words offered"]] == [
        "1 words",
        "2 words",
        "2 words",
        "0 words",
    ]


@pytest.mark.parametrize("published", [False, True])
def test_later_side_rows_are_cleaned_alike(read, tmp_path, published):
    competition = read(FILES, published=published)
    schema = Schema.model_validate_json(competition.schema.model_dump_json())
    for side in competition.data.sides:
        content = FILES[f"{side.name}.csv"]
        lines = (content if isinstance(content, bytes) else content.encode()).splitlines(True)
        (tmp_path / "new.csv").write_bytes(lines[0].lower() + lines[3])
        (later,) = read_side(tmp_path / "new.csv", schema)
        assert later.name == side.name
        assert cells(later) == {name: column[2:3] for name, column in cells(side).items()}


@pytest.mark.parametrize("missing", [["users"], ["words"], ["users", "words"]])
def test_side_files_may_be_missing(read, missing):
    competition = read(FILES | {f"{name}.csv": None for name in missing})
    assert competition.schema.layout == "emi"
    assert {side.name for side in competition.data.sides} == {"users", "words"} - set(missing)


def test_a_missing_column_or_training_file_is_named(refusal):
    assert "no column 'Artist'" in refusal(
        FILES | {"train.csv": "Track,User,Rating\n5,1,9\n5,2,8\n"}
    )
    assert "no column 'Rating'" in refusal(FILES | {"train.csv": FILES["test.csv"]})
    assert "no training file" in refusal(FILES | {"train.csv": None})


def test_other_ways_of_saving_give_the_same_data(read):
    files = {file.name: file.read().decode("latin-1") for file in generate(users=80)[0]}
    resaved = {
        name.upper(): (header.upper() + "\n" + rest)
        .replace(",", ";")
        .replace(".", ",")
        .encode("utf-16")
        for name, text in files.items()
        for header, rest in [text.split("\n", 1)]
    }
    ours, theirs = read(files).data, read(dict.fromkeys(files) | resaved).data
    pd.testing.assert_frame_equal(ours.train.roles, theirs.train.roles)
    assert [cells(side) for side in ours.sides] == [cells(side) for side in theirs.sides]


def test_the_demo_is_seeded_labelled_and_has_structure():
    demo = load(None)
    assert demo.synthetic and "synthetic" in demo.name and demo.files == []
    assert demo.noise_floor == pytest.approx(NOISE, rel=0.05)
    assert demo.test_ratings.std() > 1.5 * demo.noise_floor
    assert [file.read() for file in generate(users=50)[0]] == [
        file.read() for file in generate(users=50)[0]
    ]
    words = demo.data.sides[1]
    joined = demo.data.train.roles.merge(words.ids.join(words.values))
    assert (
        joined["rating"].corr(joined["Catchy"])
        > 0.15
        > -0.15
        > joined["rating"].corr(joined["Boring"])
    )
    with pytest.raises(UserError, match="no split"):
        load(None, "u1")


def test_the_real_files(real_data):
    data = load(real_data / "MusicHackathon.zip").data
    assert (len(data.train), len(data.test)) == (188_690, 125_794)
    assert [data.train.roles[role].nunique() for role in ("item", "group")] == [184, 50]
    users, words = (side.values for side in data.sides)
    assert users[["WORKING", "AGE", "REGION"]].isna().sum().tolist() == [13_125, 467, 1_040]
    assert (users["REGION"].nunique(), users["MUSIC"].nunique(), users["MUSIC"].isna().sum()) == (
        5,
        5,
        0,
    )
    assert (words["HEARD_OF"].nunique(), words["OWN_ARTIST_MUSIC"].nunique()) == (4, 5)
    assert words["Words offered"].nunique() == 8
