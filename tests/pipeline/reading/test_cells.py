import numpy as np
import pandas as pd
import pytest

from ratecraft.pipeline.errors import UserError
from ratecraft.pipeline.reading import limits
from ratecraft.pipeline.reading.columns import suggest_type
from ratecraft.pipeline.reading.dates import read_times
from ratecraft.pipeline.reading.formats import read_table
from ratecraft.pipeline.reading.numbers import read_numbers
from ratecraft.pipeline.reading.sources import File
from ratecraft.pipeline.settings.description import FileSpec


def column(cells, name="x", **spec):
    text = f"n\t{name}\n" + "".join(f"{n}\t{cell}\n" for n, cell in enumerate(cells))
    spec = FileSpec(file="t.tsv", header=True, separator="\t", **spec)
    return read_table(File.of("t.tsv", text.encode()), spec)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1", "+2.5", "1e2", ".5", "−3", "５"], [1, 2.5, 100, 0.5, -3, 5]),
        (["3,5", "4", "1,250"], [3.5, 4, 1.25]),
        (["1.234,5", "2.000"], [1234.5, 2000]),
        (["1,234.5", "2,000", "1 500"], [1234.5, 2000, 1500]),
        (["3.125", "4.250", "5"], [3.125, 4.25, 5]),
    ],
)
def test_numbers(cells, values):
    assert read_numbers(column(cells), "x").tolist() == values


@pytest.mark.parametrize(("cells", "decimal"), [(["1,250", "7"], "."), (["1.250", "900"], ",")])
def test_thousands_or_fraction_is_asked(cells, decimal):
    with pytest.raises(UserError, match=r"line 2: x .*\n.*decimal = "):
        read_numbers(column(cells), "x")
    assert read_numbers(column(cells, decimal=decimal), "x")[0] == 1250


@pytest.mark.parametrize(
    "cell",
    [
        "2024-01-31",
        "2024-01-31T01:00:00+01:00",
        "31/01/2024",
        "1/31/2024",
        "31.01.2024 00:00",
        "31-Jan-2024",
        "January 31, 2024",
        "01 31, 2024",
        "20240131",
        "1706659200",
        "1706659200.0",
        "1706659200000",
    ],
)
def test_times(cell):
    np.testing.assert_array_equal(read_times(column([cell, ""]), "x", None), [1706659200, np.nan])


def test_day_or_month_first_is_asked_unless_another_date_shows_it():
    with pytest.raises(UserError, match=r"line 2: .*\n.*day_first = true"):
        read_times(column(["01/02/2024"]), "x", None)
    february = pd.Timestamp("2024-02-01").timestamp()
    assert read_times(column(["01/02/2024"]), "x", True)[0] == february
    assert read_times(column(["01/02/2024", "25/02/2024"]), "x", None)[0] == february


def test_each_timestamp_has_its_own_unit():
    cells = [1706659200, 1706659201000, 1706659202000000, 1706659203]
    assert (read_times(column(cells), "x", None) - 1706659200).tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("cells", "day_first"),
    [
        (["13/01/2021", "03/04/2021"], False),
        (["01/13/2021", "03/04/2021"], True),
        (["13/01/2021", "05/31/2021", "05/30/2021"], None),
        (["0", "20210531", "20210530"], None),
        (["2021-05-31", "1706659200", "1706659201"], None),
    ],
)
def test_the_odd_time_is_refused_and_decides_nothing(cells, day_first):
    with pytest.raises(UserError, match=f"line 2: x '{cells[0]}' is not a date"):
        read_times(column(cells), "x", day_first)


def test_one_cell_does_not_settle_the_order_of_dates_or_the_decimal_mark():
    dates = [f"{month:02}/{day:02}/2021" for month in range(1, 13) for day in range(1, 13)]
    with pytest.raises(UserError, match="the day or the month first"):
        read_times(column([*dates, "13/01/2021"]), "x", None)
    assert read_numbers(column([*(f"3.{n}" for n in range(101, 150)), "3,5"]), "x").max() == 3.5


def test_a_bad_time_is_named():
    with pytest.raises(UserError, match="line 3: x 'soon' is not a date"):
        read_times(column(["2024-01-31", "soon"]), "x", None)


@pytest.mark.parametrize(
    ("name", "cell", "kind"),
    [
        ("age", lambda n: [n, n, n, "?", "NULL"][n % 5], "number"),
        ("episodes", lambda n: n if n % 5 else "Unknown", "number"),
        ("studio_id", lambda n: n % 7, "category"),
        ("imdbId", lambda n: 1000 + n, "ignored"),
        ("city", lambda n: ["Oslo", "Rome"][n % 2], "category"),
        ("genres", lambda n: ["Comedy|Drama", "Drama", "War|Comedy"][n % 3], "list"),
        ("genre", lambda n: ["Action, Drama", "Drama, Sci-Fi", "Action"][n % 3], "list"),
        ("tags", lambda n: ["['a', 'b']", "['b']", "[]"][n % 3], "list"),
        ("joined", lambda n: f"2020-01-{n % 28 + 1:02}", "date"),
        ("link", lambda n: f"https://example.org/{n % 3}", "ignored"),
        ("review", lambda n: f"Well, I saw it {n} times, and liked it", "text"),
        ("Unnamed: 0", lambda n: n, "ignored"),
    ],
)
def test_suggested_types(name, cell, kind):
    assert suggest_type(column([cell(n) for n in range(100)], name), name) == kind


def test_too_many_categories(refusal, monkeypatch):
    monkeypatch.setattr(limits, "CATEGORIES", 2)
    assert "'city' has 3 distinct" in refusal({"users.csv": "user,city\n1,a\n2,b\n3,c\n"})
