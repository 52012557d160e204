"""Each stop's lines of competition.toml are followed, and must lead to the right entry."""

import re
import shutil
from pathlib import Path

import pytest

from ratecraft.pipeline import competition, reading
from ratecraft.pipeline.datasets.loading import load
from ratecraft.pipeline.errors import UserError
from ratecraft.pipeline.reading import limits
from ratecraft.pipeline.settings.description import OpenChoice
from tests.pipeline.competition.shapes import (
    ASKED,
    EACH_USER,
    HEADER,
    PAIRS,
    RATED,
    ROW,
    SPARE,
    TRAINED,
    check,
    grid,
    rows,
    text,
)

USERS = rows("user,age", "{u},{r}", EACH_USER)
DATED = {
    "train.csv": rows(f"{HEADER},date", ROW + ",0{r}/02/2020"),
    "test.csv": rows("user,item,date", "{u},{i},2020-03-01", ASKED),
}
NUMBERED = rows("ID,user,item", "{m},{u},{i}", ASKED).split("\n")

# What differs from a plain train.csv and test.csv, and a part of the line that is right.
STOPS = [
    ({"test.csv": None, "exam.csv": rows("Rater,Title", "{u},{i}", ASKED)}, "exam.csv"),
    ({"test.csv": None, "exam.csv": rows("n,b,a", "{n},{i},{u}", ASKED)}, "exam.csv"),
    ({"test.csv": None, "movie_unknown.txt": rows("", "{u},{i}", ASKED)}, "movie_unknown.txt"),
    (
        {"test.csv": None}
        | {"test_a.csv": rows("user,item", "{u},{i}", ASKED[:30])}
        | {"test_b.csv": rows("user,item", "{u},{i}", ASKED[30:])},
        '["test_a.csv", "test_b.csv"]',
    ),
    ({"train.csv": None, "a.csv": RATED, "b.csv": rows(HEADER, ROW, TRAINED[9:])}, '"a.csv"'),
    (
        {"train.csv": None}
        | {f"r_{n}.csv": rows(HEADER, ROW, TRAINED[n // 5 :: 2]) for n in (0, 5)},
        "r_*.csv",
    ),
    ({"train.csv": None, "solutions.csv": RATED}, "train.file"),
    ({"test.csv": None, "q1.csv": PAIRS, "q7.csv": rows("user,item", "{u},{i}", SPARE)}, "q1"),
    ({"test.csv": None, "other.csv": rows(HEADER, ROW, ASKED)}, "test.file"),
    ({f"sample_{x}.csv": rows("Id,y", "{n},0", ASKED) for x in "ab"}, "submission.sample"),
    (
        {
            "train.csv": rows("user,item", "{u},{i}"),
            "a.csv": rows("y", "{r}"),
            "b.csv": rows("z", "{n}"),
        },
        'train.ratings = "a',
    ),
    ({"train.csv": rows(f"{HEADER},score", ROW + ",{n}")}, 'roles.rating = "rating"'),
    (
        {
            "train.csv": rows("user,movie_id,book_id,rating", "{u},{i},{r},{r}"),
            "test.csv": rows("user,movie_id,book_id", "{u},{i},{r}", ASKED),
        },
        "movie_id",
    ),
    (
        {
            "train.csv": rows("user,a,b,rating", "{u},{i},{r},{r}"),
            "test.csv": rows("user,a,b", "{u},{i},{r}", ASKED),
        },
        'roles.item = "a"',
    ),
    ({"train.csv": RATED + rows("", "{u},{i},-1", SPARE)}, "train.unrated"),
    ({"train.csv": rows("user;item;rating", "{u};{i};{r},000")}, 'decimal = ","'),
    (DATED, "day_first = true"),
    ({"users.csv": (USERS + "é,1\nè,2\nà,3\n").encode() + b"\xff,4\n"}, "encoding"),
    ({"users.csv": USERS + "1,99\n"}, 'repeated = "last"'),
    ({"users.csv": rows("user,age", "x{u},{r}", EACH_USER)}, "ignored"),
    ({"users.csv": rows("user,age", "{u:03},{r}", EACH_USER)}, "ignored"),
    ({"users.csv": USERS + "7,1,2\n" * 9}, "ignored"),
    ({"users.xlsx": b"PK"}, "ignored"),
    ({"info.csv": rows("id,x", "{u},{r}", EACH_USER)}, "keys.user"),
    (
        {
            "users.csv": rows("user,size", "{u},s{r}", EACH_USER),
            "competition.toml": 'files."users.csv".types.size = "ordered"',
        },
        "levels",
    ),
    ({"sample_submission.csv": "Id,y\na,0\nb,0\n"}, "ignored"),
    ({"sample.csv": rows("Id,pred,value", "{n},{n},0", ASKED)}, 'prediction = "value"'),
    (
        {"test.csv": "\n".join([NUMBERED[0], *NUMBERED[:0:-1]]), "sample.csv": "ID,y\n1,0\n2,0\n"},
        "counters",
    ),
    ({"test.csv": rows("", "{i},{u}", ASKED)}, "columns"),
    ({"test.csv": rows("", "{n},{u},{i}", ASKED)}, '"row"'),
    ({"test.csv": rows("", "{u},{i},a,b", ASKED)}, '["user", "item"'),
    ({"train.csv": text(zip(*grid(TRAINED, 0), strict=True))}, "matrix"),
]


def follow(source, wanted, path=None):
    """Do as the message says, with the line that has ``wanted`` in it."""
    with pytest.raises(OpenChoice) as stop:
        load(source)
    message, path = str(stop.value), path or source / "competition.toml"
    assert str(path) in message
    (line, *_) = (line.strip() for line in message.split("\n")[1:] if wanted in line)
    described = path.read_text() if path.exists() else ""
    if replaced := re.search(r"now set for (\w+)", line):
        described = re.sub(rf"(?m)^{replaced[1]}\b.*", "", described)
    table = re.search(r"under (\[.*\])", line)
    described = (
        described.replace(table[1], f"{table[1]}\n{line}") if table else f"{line}\n{described}"
    )
    naming = re.search("with the line (.*):\n", message)
    path.write_text(described + (naming[1] if naming else ""))
    return load(source)


@pytest.mark.parametrize(("files", "wanted"), STOPS)
def test_the_advice_leads_to_the_entry(folder, submitted, files, wanted):
    found = follow(folder({"train.csv": RATED, "test.csv": PAIRS} | files), wanted)
    check(found)
    assert len(submitted(found.form).splitlines()) == len(ASKED) + 1


def test_a_stated_scale_keeps_the_odd_rating(folder):
    source = folder({"train.csv": RATED + "1,1,99\n", "test.csv": PAIRS})
    assert follow(source, "scale").data.scale == (1, 99)


def test_a_headerless_rating_that_comes_first(folder):
    files = {"train.csv": rows("", "{r},{u},{i}"), "test.csv": rows("", "{u},{i}", ASKED)}
    check(follow(folder(files), "column_1"))


def test_a_test_file_without_ratings_is_not_offered_for_training(folder):
    asked = rows("user,item,wave", "{u},{i},{r}", ASKED)
    with pytest.raises(UserError, match="no training file") as caught:
        load(folder({"train.csv": None, "test.csv": asked, "users.csv": USERS}))
    assert "test.csv" not in str(caught.value)


def test_new_users_only(folder):
    source = folder({"train.csv": RATED, "test.csv": rows("user,item", "x{u},{i}", ASKED)})
    check(follow(source, "validation.scheme"))


def test_the_order_within_a_composite_id(folder):
    trained, asked = [pair for pair in TRAINED if pair[0] <= 25], [[u, 9] for u in range(14, 34)]
    files = {"train.csv": rows(HEADER, ROW, trained), "test.csv": rows("Id", "{u}_{i}", asked)}
    check(follow(folder(files), "{user}_{item}"), trained, asked)


def test_too_many_categories(folder, monkeypatch):
    monkeypatch.setattr(limits, "CATEGORIES", 2)
    users = rows("user,town", "{u},t{r}", EACH_USER)
    check(follow(folder({"train.csv": RATED, "test.csv": PAIRS, "users.csv": users}), "types"))


def test_a_test_file_of_a_kind_that_is_not_read(folder):
    source = folder({"train.csv": RATED, "test.csv": None, "test.pkl": b"\x80"})
    assert follow(source, "test = false").form is None


def test_two_files_of_a_known_name(folder):
    users = rows("", "{u}|24|M|student|85711", EACH_USER)
    files = {"train.csv": RATED, "test.csv": PAIRS, "a/u.user": users, "b/u.user": users[:-21]}
    assert len(follow(folder(files), "b/u.user").data.sides[0].ids) == 40


@pytest.mark.parametrize(
    "described",
    [
        'train = "r.csv"',
        'train.file = "r.csv"',
        'train = { file = "r.csv", header = true }',
        '[train]\nfile = "r.csv"',
        '[train]\nfile = "r.csv"\nunrated = [98]',
    ],
)
def test_the_line_suits_the_description_that_is_there(folder, described):
    files = {"r.csv": RATED + "1,1,99\n", "test.csv": PAIRS, "competition.toml": described}
    check(follow(folder(files), "unrated"))


def test_beside_an_archive_the_description_names_it(folder, tmp_path):
    source = folder({"train.csv": RATED + "1,1,99\n", "test.csv": PAIRS})
    archive = Path(shutil.make_archive(tmp_path / "films", "zip", source))
    check(follow(archive, "unrated", tmp_path / "competition.toml"))


def test_no_stop_names_a_setting_without_its_line():
    for package in (competition, reading):
        for path in Path(package.__file__).parent.glob("*.py"):
            messages = re.findall(r"(?s)raise UserError\((.*?)\)\n", path.read_text("utf-8"))
            assert not [each for each in messages if re.search(r"\b[Ss]et\b|in competition", each)]
