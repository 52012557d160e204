"""The field's layouts give the same ratings, and the submission goes back in the same layout."""

import io
import json
import zipfile
from xml.sax.saxutils import escape

import pandas as pd
import pytest

from ratecraft import inputs
from ratecraft.pipeline.commands.split import split
from ratecraft.pipeline.competition.competition import Competition
from ratecraft.pipeline.competition.new_rows import read_rows
from ratecraft.pipeline.datasets.loading import load
from ratecraft.pipeline.errors import UserError
from ratecraft.pipeline.reading import limits
from ratecraft.pipeline.store import archive
from tests.pipeline.competition.shapes import (
    ASKED,
    EACH_ITEM,
    EACH_USER,
    ITEMS,
    TRAINED,
    USERS,
    blocks,
    check,
    grid,
    rating,
    rows,
    text,
)

PAIRS = rows("user,item", "{u},{i}", ASKED)
NAMES = ["user", "item", "rating"]
TRIPLES = [[*pair, rating(*pair)] for pair in TRAINED]
FRAME = pd.DataFrame(TRIPLES, columns=NAMES)
WIDE = [[user, *row] for user, row in zip(USERS, grid(TRAINED), strict=True)]
OFFICE = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"


def workbook(last="", **sheets):
    """An .xlsx file of the fewest parts. ``last`` is more XML for the end of each sheet."""

    def cell(place, value):
        if isinstance(value, str):
            return f'<c r="{place}" t="inlineStr"><is><t>{escape(value)}</t></is></c>'
        return f'<c r="{place}"><v>{value}</v></c>'

    content, listed, linked = io.BytesIO(), "", ""
    with zipfile.ZipFile(content, "w") as parts:
        for name, table in sheets.items():
            body = "".join(
                f'<row r="{n}">{"".join(map(cell, (f"{x}{n}" for x in "ABCDE"), row))}</row>'
                for n, row in enumerate(table, 1)
            )
            sheet = f"<worksheet><sheetData>{body}{last}</sheetData></worksheet>"
            parts.writestr(f"xl/worksheets/{name}.xml", sheet)
            listed += f'<sheet name="{name}" r:id="{name}"/>'
            linked += f'<Relationship Id="{name}" Type="{OFFICE}/worksheet" '
            linked += f'Target="worksheets/{name}.xml"/>'
        book = f'<workbook xmlns:r="{OFFICE}"><sheets>{listed}</sheets></workbook>'
        parts.writestr("xl/workbook.xml", book)
        parts.writestr("xl/_rels/workbook.xml.rels", f"<Relationships>{linked}</Relationships>")
        start = f'<Relationship Id="a" Type="{OFFICE}/officeDocument" Target="xl/workbook.xml"/>'
        parts.writestr("_rels/.rels", f"<Relationships>{start}</Relationships>")
    return content.getvalue()


TRAINING_FILES = {
    "a.xlsx": workbook(Sheet1=[["Ratings, 2020"], [], NAMES, *TRIPLES], Sheet2=[]),
    "header.csv": text([["Who", *(f"Film {item}" for item in ITEMS)], *WIDE]),
    "survey.csv": text(
        [
            ["Timestamp", *ITEMS, "Average", "Name"],
            *(["2020-01-31", *row[1:], 3.5, f"u{row[0]}"] for row in WIDE),
        ]
    ),
    "pandas.csv": FRAME.pivot(index="user", columns="item").droplevel(0, axis=1).to_csv(),
    "r.csv": text([["", *ITEMS], *([row[0], *(x or "NA" for x in row[1:])] for row in WIDE)]),
    "by_item.csv": FRAME.pivot(index="item", columns="user").droplevel(0, axis=1).to_csv(),
    "zeros.txt": text(grid(TRAINED, 0), " "),
    "blanks.csv": text(grid(TRAINED)),
    "jester.csv": text([30 - row.count(99), *row] for row in grid(TRAINED, 99)),
    "netflix.txt": blocks("{}:", "{u},{r},{d}", TRAINED, 1),
    "kdd.txt": blocks("{}|{}", "{i}\t{r}\t40{r}\t12:30:00", TRAINED, 0),
    "a.inter": rows("user_id:token\titem_id:token\trating:float", "{u}\t{i}\t{r}"),
    "orange.tab": rows("user\titem\tscore\nc\tc\tc\nrow=1\tcol=1\tclass", "{u}\t{i}\t{r}"),
    "units.csv": rows("user,item,rating\nWho rated,What,1 to 5", "{u},{i},{r}"),
    "a.mtx": rows("%%MatrixMarket matrix coordinate real general\n%\n40 30 400", "{u} {i} {r}"),
    "literals.json": rows("", "{{'user': u'{u}', 'item': {i}, 'rating': {r}.0, 'new': True}}"),
    "records.json": FRAME.to_json(orient="records", indent=1),
    "columns.json": FRAME.to_json(),
    "table.json": FRAME.to_json(orient="table", index=False),
    "nested.json": json.dumps(
        {f"{u}": {f"{i}": r for v, i, r in TRIPLES if v == u} for u in USERS}
    ),
}


@pytest.mark.parametrize("name", TRAINING_FILES)
def test_each_layout_gives_the_same_ratings(only, name):
    asked = rows("user,item", "{u},Film {i}", ASKED) if name == "header.csv" else PAIRS
    asked = rows("user,item", "u{u},{i}", ASKED) if name == "survey.csv" else asked
    check(only({name: TRAINING_FILES[name], "test.csv": asked}))


def test_a_matrix_counts_from_0_if_the_test_file_does(only):
    trained, asked = ([[u - 1, i - 1] for u, i in pairs] for pairs in (TRAINED, ASKED))
    data = only({"m.txt": TRAINING_FILES["zeros.txt"], "test.txt": rows("", "{u} {i}", asked)}).data
    found = data.train.roles[["user", "item"]].astype(int).to_numpy().tolist()
    assert found == sorted(trained)


def test_a_bad_cell_of_a_matrix_is_named(only):
    with pytest.raises(UserError, match="line 42: rating 'good'"):
        only({"m.csv": TRAINING_FILES["header.csv"] + "41,good" + "," * 29})


def test_a_matrix_is_filled_in(only, submitted):
    competition = only({"m.csv": 'name,a,b,c,"d, e"\nann,5,,3,1\nbob,,2,4,\n'})
    stored = archive.pack(competition).open(Competition)
    assert submitted(stored.form) == 'name,a,b,c,"d, e"\nann,5,1,3,1\nbob,2,2,4,3\n'


def test_a_fuller_matrix_has_the_answers(only):
    files = {"a.txt": text(grid(TRAINED, 0), " "), "films.txt": text(grid(TRAINED + ASKED, 0), " ")}
    competition = only(files | {"competition.toml": 'train = "a.txt"'})
    check(competition)
    assert competition.test_ratings.tolist() == [rating(*pair) for pair in sorted(ASKED)]


@pytest.mark.parametrize(
    ("train", "test", "entry"),
    [
        ("netflix.txt", "7:\n1,2020-01-01\n2,2020-01-02\n3:\n9,2020-01-01\n", "7:\n1\n2\n3:\n3\n"),
        ("kdd.txt", "7|2\n1\n2\n3|1\n9\n", "7|2\n1  1\n2  2\n3|1\n9  3\n"),
    ],
)
def test_blocks_are_answered_in_blocks_now_and_later(only, submitted, train, test, entry):
    competition = only({"train.txt": TRAINING_FILES[train], "qualifying.txt": test})
    assert submitted(competition.form) == entry
    assert submitted(read_rows(competition.files[0], competition.schema)[1]) == entry


def test_a_block_that_lacks_rows_is_refused(only):
    with pytest.raises(UserError, match="line 4: the block has 1 rows, not 2"):
        only({"train.txt": "1|2\n5 80\n6 20\n2|2\n5 40\n"})


def test_each_sheet_is_a_table_and_can_be_split(folder, tmp_path):
    users = [["user", "age"], *([user, user + 0.5] for user in USERS)]
    book = workbook(a=[NAMES, *TRIPLES], b=[NAMES[:2], *ASKED], people=users)
    source = folder({"book.xlsx": book}) / "book.xlsx"
    check(load(source))
    split(source, tmp_path / "home", "random", 0.2, 0.5, 0)
    for competition in (load(source), load(tmp_path / "home" / "data")):
        assert competition.data.sides[0].values["age"][0] == 1.5


def test_a_far_cell_is_refused_before_the_sheet_is_loaded(only):
    far = '<row r="1048576"><c r="XFD1048576"><v>1</v></c></row>'
    with pytest.raises(UserError, match="the limit is 20,000,000 cells"):
        only({"r.xlsx": workbook(far, a=[NAMES, *TRIPLES])})


def test_the_limit_on_empty_cells(only, monkeypatch):
    monkeypatch.setattr(limits, "EMPTY_CELLS", 799)
    with pytest.raises(UserError, match="800 empty cells"):
        only({"m.csv": TRAINING_FILES["header.csv"]})


def test_types_and_nested_keys_become_columns(only):
    files = {
        "a.inter": TRAINING_FILES["a.inter"],
        "a.item": rows("item_id:token\tclass:token_seq\tyear:token", "{i}\ta b\t7", EACH_ITEM),
        "users.json": rows("", '{{"user_id": {u}, "is": {{"aged": {{"now": {u}}}}}}}', EACH_USER),
    }
    items, users = (side.values for side in only(files).data.sides)
    assert items.iloc[0].tolist() == [("a", "b"), "7"]
    assert users["is.aged.now"].tolist() == list(USERS)


def test_python_literals_are_never_evaluated(only, tmp_path):
    line = f"{{'user': open({str(tmp_path / 'made')!r}, 'w'), 'item': 1, 'rating': 1}}\n"
    with pytest.raises(UserError, match="line 401: this is no record"):
        only({"train.json": TRAINING_FILES["literals.json"] + line})
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize(
    ("files", "asked"),
    [
        ({"ratings.csv": text([["user", *ITEMS], *WIDE])}, "ratings.csv"),
        ({"train.txt": text(grid(TRAINED, 0)), "test.txt": text(grid(ASKED, 0))}, "test.txt"),
        (
            {"all.xlsx": workbook(train=[NAMES, *TRIPLES], test=[NAMES[:2], *ASKED])},
            "all.xlsx",
        ),
    ],
)
def test_predict_reads_a_matrix_or_a_workbook_as_the_run_did(folder, files, asked):
    source = folder({"train.csv": None, "test.csv": None} | files)
    competition = load(source)
    found, form = read_rows(source / asked, competition.schema)
    assert found.roles.equals(competition.data.test.roles)
    threes = pd.Series(3.0, form.order).to_numpy()
    assert form.render(threes, (1, 5)) == competition.form.render(threes, (1, 5))


def test_the_index_of_a_wide_frame_has_the_users_even_without_a_name():
    wide = FRAME[::-1].pivot(index="user", columns="item", values="rating")[::-1].rename_axis(None)
    with inputs.competition(None, wide, None, None, {}) as (path, settings):
        check(load(path, settings=settings), asked=[])
