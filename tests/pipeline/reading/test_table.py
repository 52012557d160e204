import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ratecraft.pipeline.errors import UserError
from ratecraft.pipeline.reading import limits
from ratecraft.pipeline.reading.formats import read_table
from ratecraft.pipeline.reading.sources import File
from ratecraft.pipeline.settings.description import FileSpec

CLEAN = "user,item,rating\n1,café,4\n2,cafè,3\n3,NA,5\n"
ROWS = [["1", "café", "4"], ["2", "cafè", "3"], ["3", "NA", "5"]]


def table_of(content, name="t.csv", **spec):
    content = content.encode() if isinstance(content, str) else content
    return read_table(File.of(name, content), FileSpec(file=name, **spec))


def rows_of(table):
    return [list(row) for row in zip(*map(table.text, table.columns), strict=True)]


SAVED_AS = {
    **{
        f"separator {mark!r}": CLEAN.replace(",", mark)
        for mark in (";", "\t", "|", "::", " ", ", ")
    },
    **{
        encoding: CLEAN.encode(encoding)
        for encoding in ("utf-8-sig", "cp1252", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
    },
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "empty rows": "\n" + CLEAN.replace("\n", "\n \n,,\n"),
    "quoted": '"' + CLEAN.strip().replace(",", '","').replace("\n", '"\n"') + '"',
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "title": "Ratings of 2024,,\n\n" + CLEAN,
    "one-word title": "Ratings\n" + CLEAN,
    "export details": "Exported by,admin\nDate,2024-01-31\n\n" + CLEAN,
    "group names": "Keys,,Values\n" + CLEAN,
    "comment": "# made by a script\n" + CLEAN,
    "separator hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "joined files": CLEAN.replace("3,NA", "user,item,rating\n3,NA"),
}


@pytest.mark.parametrize("way", SAVED_AS)
def test_every_way_of_saving_gives_the_same_table(way):
    table = table_of(SAVED_AS[way])
    assert (table.columns, rows_of(table)) == (["user", "item", "rating"], ROWS)


NAMES = [
    ("gb18030", "肖申克的救赎"),
    ("cp932", "となりのトトロと魔女の宅急便"),
    ("cp1251", "Иван"),
    ("cp1251", "Пользователь"),
    ("cp1250", "Jiří Dvořák"),
    ("cp1250", "Łukasz Michał"),
    ("cp1253", "Γιώργος"),
    ("cp1252", "café cafè"),
    ("cp1252", "José Müller"),
    ("cp1252", "Les Misérables et Amélie à Noël"),
]
AMBIGUOUS = [("cp1252", "Irène Geneviève"), ("cp1252", "£5 €6")]


@pytest.mark.parametrize(
    ("encoding", "name", "stated"),
    [*((*each, None) for each in NAMES), ("koi8-r", "Иван", "koi8-r")],
)
def test_other_scripts(encoding, name, stated):
    content = ("id,name\n" + "1,plain\n" * 20_000 + f"2,{name}\n" * 5).encode(encoding)
    table = table_of(content, encoding=stated)
    assert table.text("name").iloc[-1] == name
    assert bool(table.code_page) != bool(stated)


@pytest.mark.parametrize(("encoding", "name"), NAMES + AMBIGUOUS)
def test_one_name_far_down_is_read_as_stated_or_the_guess_is_known(encoding, name):
    content = ("id,name\n" + "1,plain\n" * 40_000 + f"2,{name}\n").encode(encoding)
    assert table_of(content, encoding=encoding).text("name").iloc[-1] == name
    guessed = table_of(content)
    assert guessed.text("name").iloc[-1].encode(guessed.code_page) == name.encode(encoding)


@pytest.mark.parametrize(
    "text",
    [
        "1,10,4\n2,20,3\n",
        "0,1,2\n1,2,3\n",
        "#1,10,4\n#2,20,3\n",
        "ann,jaws,4\nbob,up,3\n",
        "ann,jaws\nann,up\nbob,jaws\n",
        "u1,m7\nu2,m8\n",
        "1,student\n2,writer\n",
        "ann,student\nbob,writer\ncy,student\n",
        "ann,NULL\nbob,30\ncy,40\n",
        "A2SUAM1J3GNN3B,B000013714\nA14VAT5EAX3D9S,0000013715\n",
        "3.5\n4.25\n",
        "guest,10\n1,20\n2,30\n",
        "guest,10,4,5\n1,20,3,5\n2,30,1,4\n",
    ],
)
def test_a_first_row_of_data_is_never_lost(text):
    table = table_of(text)
    assert not table.has_header
    assert rows_of(table) == [line.split(",") for line in text.split()]


@pytest.mark.parametrize("header", ["who,what", "item,0", "film,2020", "v1,v2", ",rating"])
def test_unusual_headers(header):
    assert rows_of(table_of(f"{header}\n1,4\n2,5\n")) == [["1", "4"], ["2", "5"]]


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize("cell", ["Drama|War|Crime", "1 2 3 4 5", "Fly, The (1986)"])
def test_marks_inside_cells_are_not_taken_for_the_separator(separator, cell):
    rows = [[str(number), cell] for number in range(30)]
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows(rows)
    assert rows_of(table_of(text.getvalue())) == rows


def test_lines_count_titles_gaps_and_cells_with_line_breaks():
    table = table_of('My table\nid,text\n1,a\n\n2,"b,\nc ""d"""\n3,12" single\n')
    assert table.lines.tolist() == [3, 5, 7]
    assert table.text("text").tolist() == ["a", 'b,\nc "d"', '12" single']


def test_rows_of_several_widths_keep_their_order_and_lines():
    table = table_of('id,a,b\n1,x\n\n2,"y\nz w",3\n3,x\n4\n5,x,,\n6,x\n')
    assert table.text("id").tolist() == list("123456")
    assert table.lines.tolist() == [2, 4, 6, 7, 8, 9]
    assert table.surplus.tolist() == [-1, 0, -1, -2, 0, -1]


@pytest.mark.parametrize("separator", [", ", " ", "   ", "§"])
def test_a_quoted_cell_keeps_the_separator_in_it(separator):
    rows = [["id", "name", "n"], ["1", f'"a{separator}b"', "2"]]
    text = "".join(separator.join(row) + "\n" for row in rows)
    assert rows_of(table_of(text, separator=separator[0])) == [["1", f"a{separator}b", "2"]]


def test_a_review_over_two_lines_is_one_cell():
    table = table_of('id,text,rating\n1,"Good, fine\nwow, yes",4\n2,Bad,1\n')
    assert table.text("rating").tolist() == ["4", "1"]


def test_backslash_escapes_and_literal_quotes():
    escaped = table_of('"id";"title"\n"1";"A \\"B\\"; C"\n"2";"D"\n')
    assert escaped.text("title").tolist() == ['A "B"; C', "D"]
    literal = table_of('id\ttitle\n1\t"Heroes" live\n2\tLow\n')
    assert literal.text("title").tolist() == ['"Heroes" live', "Low"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("user,item,rating\n1,10,4,9\n2,20,3\n3,20,3\n", "line 2: the row has 4 values"),
        ("user,item,rating\n1,10,4\n2,20,3,5\n", "line 3: the row has 4 values"),
        ("1,10,4\n2,20,3\n3,20,3,5\n", "line 3: the row has 4 values"),
        ('user,item,rating\n1,"a,4\n2,b,3\n3,c",5\n4,d,1\n', "line 2: a quote"),
        ('user,item,rating\n1,a,4\n2,"b,3\n3,c,5\n', "line 3: a quote"),
        ("\n\n", "is empty"),
        (bytes(range(256)) * 9, "not a text table"),
    ],
)
def test_broken_files_are_named(text, message):
    with pytest.raises(UserError, match=message):
        table_of(text).require_full_rows()


def test_too_many_columns():
    with pytest.raises(UserError, match="the limit is 5,000"):
        table_of(",".join(["1"] * (limits.COLUMNS + 1)) + "\n", separator=",")


def test_padding_cannot_blow_a_file_up():
    header = ",".join(f"c{number}" for number in range(limits.COLUMNS))
    with pytest.raises(UserError, match="cells, over the limit"):
        table_of(f"id{header}\n" + "1,2\n" * 30_000, separator=",")


def test_json_lines():
    table = table_of('{"id": 9007199254740993, "tags": ["a", "b"]}\n{"id": "x"}\n', "t.jsonl")
    assert rows_of(table) == [["9007199254740993", "a|b"], ["x", ""]]


CELL = st.text('ab1 ,;"é\t', max_size=6).map(str.strip)


@given(st.lists(st.tuples(CELL, CELL), min_size=1, max_size=8), st.sampled_from(",;\t"))
def test_what_a_csv_writer_wrote_is_read_back(pairs, separator):
    rows = [[str(number), *pair] for number, pair in enumerate(pairs)]
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([["id", "left", "right"], *rows])
    assert rows_of(table_of(text.getvalue(), separator=separator)) == rows


@settings(max_examples=300)
@given(
    st.binary(max_size=80) | st.text('u1.,;"\\\n\r\t :|#', max_size=60),
    st.sampled_from(["t.csv", "t.csv", "t.json", "t.parquet"]),
)
def test_any_input_gives_a_table_or_a_named_error(content, name):
    try:
        table = table_of(content, name)
    except UserError as error:
        assert name in str(error)
    else:
        assert all(len(table.text(column)) == len(table.lines) for column in table.columns)
