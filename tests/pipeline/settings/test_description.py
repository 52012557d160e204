import re
import shutil
from pathlib import Path

import pandas as pd
import pytest
from pydantic import ValidationError

from ratecraft.pipeline.commands.init import write_description
from ratecraft.pipeline.competition.competition import read_competition
from ratecraft.pipeline.competition.source import open_path
from ratecraft.pipeline.datasets.demo import generate
from ratecraft.pipeline.datasets.loading import load
from ratecraft.pipeline.errors import UserError
from ratecraft.pipeline.settings.description import parse_description

DESCRIBED = {
    "a.csv": "x;y;z;w\n1;10;4;7\n1;20;2;7\n2;10;5;8\n",
    "b.csv": "x,y,w\n2,20,8\n",
    "c.csv": "k,size,code\n1,L,1\n2,S,2\n",
    "competition.toml": """
        name = "Shirts"
        scale = [0, 10]
        train = "a.csv"
        test = "b.csv"
        roles = {user = "X", item = "y", rating = "z"}
        validation = {scheme = "time", folds = 3}
        [[sides]]
        file = "c.csv"
        keys = {user = "k"}
        types = {code = "category"}
        levels = {size = ["S", "M", "L"]}
        [submission]
        columns = ["key", "guess"]
        patterns = {key = "{item}:{user}"}
    """,
}


def test_a_description_is_followed(read, submitted):
    competition = read(DESCRIBED)
    assert (competition.name, competition.data.scale) == ("Shirts", (0, 10))
    assert competition.validation.folds == 3
    values = competition.data.sides[0].values
    assert values["size"].cat.codes.tolist() == [2, 0] and values["size"].cat.ordered
    assert values["code"].tolist() == ["1", "2"]
    assert submitted(competition.form) == "key,guess\n20:2,1\n"


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("scale =", "scales =", "no setting 'scales'; did you mean 'scale'?"),
        ("[0, 10]", "[10, 0]", "scale is [lowest, highest]"),
        ("[0, 10]", "[0, 4]", "a.csv, line 4: z '5' is outside the scale"),
        ("[0, 10]", "[0, 10", "not valid TOML"),
        ('"a.csv"', '"d.csv"', "has no file 'd.csv'"),
        ('"b.csv"', '{file = "b.csv", encoding = "utf-9"}', "test.encoding: no encoding is called"),
        ('"b.csv"', '"a.csv"', "both the training file and the test file"),
        ('"z"}', '"q"}', "there is no column 'q'"),
        ('"z"}', '"y"}', "'y' has two roles"),
        ('"z"}', '"x"}', "has two roles"),
        ('"z"}', '"z", time = "q"}', "there is no column 'q'"),
        ('"time"', '"timed"', "validation.scheme: Input should be"),
        ('"category"', '"prose"', "sides.0.types.code: Input should be"),
        ("{code =", "{cod =", "there is no column 'cod'"),
        ('{user = "k"}', '{group = "k"}', "no column has that role"),
        ('"M", "L"', '"M"', "c.csv, line 2: size 'L' is not among"),
        ("{item}:", "", "needs {user} and {item}"),
        ('["key", "guess"]', '["key", "key"]', "names a column twice"),
    ],
)
def test_mistakes_are_named(refusal, right, wrong, message):
    toml = DESCRIBED["competition.toml"].replace(right, wrong)
    assert message in refusal(DESCRIBED | {"competition.toml": toml})


@pytest.mark.parametrize(
    "files",
    [
        {
            "users.csv": "1,30,a|b\n2,40,b\n",
            "sample_submission.csv": "Id,y\n3_10,0\n1_30,0\n2_20,0\n",
        },
        {"train.csv": "1\t10\t4\n1\t20\t3\n2\t10\t5\n", "test.csv": None},
        {
            "train.csv": "Id,y\nr1_c1,4\nr1_c2,3\n",
            "test.csv": None,
            "sample.csv": "Id,y\nr1_c2,0\n",
        },
        {file.name: file.read() for file in generate(users=60)[0]},
    ],
)
def test_the_written_description_reads_the_same_data(folder, tmp_path, files):
    source = folder(files)
    before = load(source)
    after = load(write_description(source, None, tmp_path / "elsewhere" / "mine.toml"))
    pd.testing.assert_frame_equal(after.data.train.roles, before.data.train.roles)
    for ours, theirs in zip(after.data.sides, before.data.sides, strict=True):
        pd.testing.assert_frame_equal(ours.values, theirs.values)
    assert after.schema.submission == before.schema.submission
    assert after.notes == before.notes


def test_an_open_choice_is_marked_and_nothing_is_overwritten(folder):
    source = folder({"train.csv": "user,item,rating,score\n1,10,4,7\n1,20,3,9\n", "test.csv": None})
    path = write_description(source, None, None)
    assert "OPEN CHOICE" in path.read_text() and "under [roles]" in path.read_text()
    edited = path.read_text().replace("\n[roles]", '\n[roles]\nrating = "score"')
    path.write_text(edited)
    assert load(source).data.scale == (7, 9)
    with pytest.raises(UserError, match="already exists"):
        write_description(source, None, None)
    assert path.read_text() == edited


@pytest.mark.parametrize("page", ["your-data.md", "competition-file.md"])
def test_the_manuals_examples_are_valid(page):
    text = (Path(__file__).parents[3] / "docs" / page).read_text("utf-8")
    examples = re.findall(r"```toml\n(.*?)```", text, re.DOTALL)
    assert examples and all(parse_description(page, each).model_fields_set for each in examples)


def test_it_is_written_where_a_setting_is_the_remedy(folder):
    source = folder({"test.csv": "user,item\n8,10\n9,20\n"})
    path = write_description(source)
    assert "OPEN CHOICE: test.csv: no user id matches" in path.read_text()
    path.write_text(path.read_text().replace('scheme = "auto"', 'scheme = "cold"'))
    assert len(load(source).data.test) == 2


def test_it_applies_to_the_file_beside_it_that_it_names(folder):
    source = folder({"other.csv": "user,item,rating\n1,1,1\n2,2,2\n"})
    path = write_description(source / "train.csv")
    path.write_text(path.read_text().replace('name = "train"', 'name = "Mine"'))
    assert [load(source / name).name for name in ("train.csv", "other.csv")] == ["Mine", "other"]


def test_it_applies_inside_a_zipped_folder(folder, tmp_path):
    source = folder({"competition.toml": 'train = "train.csv"\nscale = [0, 9]'})
    archive = shutil.make_archive(tmp_path / "packed", "zip", tmp_path, source.name)
    assert load(Path(archive)).data.scale == (0, 9)


def test_reading_leaves_the_users_settings_as_they_were(folder):
    source = open_path(folder(DESCRIBED))
    read_competition(source, None)
    assert source.description == parse_description("", DESCRIBED["competition.toml"])
    with pytest.raises(ValidationError, match="frozen"):
        source.description.roles.time = "w"


def test_the_schema_holds_no_path(folder):
    files = {
        "train.csv": "user,item,rating\n1,10,4\n2,20,3\n",
        "test.csv": "user,item\n1,20\n",
        "users.csv": "user,age\n1,30\n2,40\n",
        "sample_submission.csv": "user,item,rating\n1,20,0\n",
    }
    nested = {f"private/{name}": text for name, text in files.items()}
    schema = load(folder(dict.fromkeys(files) | nested)).schema
    assert (schema.sides[0].file, schema.submission.sample.file) == (
        "users.csv",
        "sample_submission.csv",
    )
    assert "/" not in schema.model_dump_json()
