"""Folders shaped like those of well-known data sets, with made-up rows."""

import io

import pandas as pd
import pytest

from ratecraft.pipeline.datasets.loading import load
from ratecraft.pipeline.errors import UserError

PAIRS = [(user, item) for user in range(1, 31) for item in range(1, 31) if (user + item) % 5 == 0]


def table(header, row, over=PAIRS):
    rows = [
        row.format(u=u, i=i, r=u * i % 5 + 1, t=10**9 + u * i, n=n) for n, (u, i) in enumerate(over)
    ]
    return "".join(f"{line}\n" for line in filter(None, [header, *rows]))


def each(header, row):
    return table(header, row, [(n, n) for n in range(1, 31)])


def sides(competition):
    return {side.name: (side.keys, list(side.values)) for side in competition.data.sides}


@pytest.mark.parametrize(
    ("header", "roles"),
    [
        ("userId,movieId,rating,timestamp", "userId movieId rating timestamp"),
        ("reviewerID,asin,overall,unixReviewTime", "reviewerID asin overall unixReviewTime"),
        ("Customer ID,Product ID,Stars,Date", "Customer ID Product ID Stars Date"),
        (
            "review_userid,beer_beerid,review_overall,review_time",
            "review_userid beer_beerid review_overall review_time",
        ),
        ("who,what,score,ts", "who what score ts"),
        ("", "user item rating timestamp"),
    ],
)
def test_roles(only, header, roles):
    competition = only({"data.csv": table(header, "{u},{i},{r},{t}")})
    assert " ".join(competition.schema.roles.columns().values()) == roles
    assert competition.data.train.roles.iloc[0].tolist() == ["1", "4", 10**9 + 4, 5]


def test_the_rating_is_the_column_that_the_test_file_withholds(only):
    train, test = table("user,item,value,joy", "{u},{i},{n},{r}"), "user,item,value\n1,2,3\n"
    assert only({"train.csv": train, "test.csv": test}).schema.roles.rating == "joy"


@pytest.mark.parametrize(
    ("files", "choice"),
    [
        ({"a.csv": table("user,item,rating,score", "{u},{i},{r},{r}")}, "roles.rating"),
        ({"a.csv": table("user,movie_id,book_id,rating", "{u},{i},{i},{r}")}, "roles.item"),
        ({"a.csv": table("a,b,c,rating", "{u},{i},{i},{r}")}, "roles.user"),
        ({"a.csv": table("", "{u},{r},{n}")}, "roles.rating"),
        ({f"train_{x}.csv": table("user,item,rating", "{u},{i},{r}") for x in "ab"}, "train.file"),
        (
            {
                "train.csv": table("user,item,rating", "{u},{i},{r}"),
                "info.csv": each("id,x", "{u},{r}"),
            },
            "more than one role",
        ),
    ],
)
def test_doubt_stops_and_names_the_choice(only, files, choice):
    with pytest.raises(UserError, match=choice):
        only(files)


def test_movielens_csv_edition(only):
    competition = only(
        {
            "ml/ratings.csv": table("userId,movieId,rating,timestamp", "{u},{i},{r},{t}"),
            "ml/movies.csv": each("movieId,title,genres", '{i},"Film {i}, The",Drama|G{r}'),
            "ml/links.csv": each("movieId,imdbId,tmdbId", "{i},0{t},{t}"),
            "ml/tags.csv": table("userId,movieId,tag,timestamp", "{u},{i},fun,{t}"),
            "ml/genome-scores.csv": table("movieId,tagId,relevance", "{i},{u},0.{r}"),
            "ml/genome-tags.csv": each("tagId,tag", "{i},tag{r}"),
            "ml/README.txt": "Some words.\n",
        }
    )
    assert sides(competition) == {
        "genome-scores": (("item",), ["tagId", "relevance"]),
        "links": (("item",), []),
        "movies": (("item",), ["title", "genres"]),
    }
    assert competition.data.sides[2].values["genres"][0] == ("Drama", "G2")
    assert competition.titles["3"] == "Film 3, The"
    unused = " ".join(line for line in competition.notes if line.startswith("Not used"))
    assert all(name in unused for name in ("genome-tags", "README"))


def test_movielens_1m(only):
    competition = only(
        {
            "ratings.dat": table("", "{u}::{i}::{r}::{t}"),
            "movies.dat": each("", "{i}::Misérables: {i}, Les (1995)::Drama|War").encode("latin-1"),
            "users.dat": each("", "{u}::F::25::{r}::0213{r}"),
        }
    )
    assert sides(competition) == {
        "users": (("user",), ["gender", "age", "occupation", "zip"]),
        "movies": (("item",), ["title", "genres"]),
    }
    assert competition.data.sides[0].values["occupation"].dtype == "category"
    assert competition.titles["1"] == "Misérables: 1, Les (1995)"


def test_movielens_100k(only):
    files = {
        "u.data": table("", "{u}\t{i}\t{r}\t{t}"),
        "u1.base": table("", "{u}\t{i}\t{r}\t{t}", PAIRS[:170]),
        "u1.test": table("", "{u}\t{i}\t{r}\t{t}", PAIRS[170:]),
        "u.user": each("", "{u}|24|M|student|85711"),
        "u.item": each("", "{i}|Film {i}|01-Jan-1995||http://example.org" + "|0" * 19),
    }
    whole, split = only(files), only(files, split="u1")
    assert (len(whole.data.train), len(whole.data.test)) == (180, 0)
    assert (len(split.data.train), len(split.test_ratings)) == (170, 10)
    assert split.data.sides[1].values["released"][0] == pd.Timestamp("1995-01-01")
    with pytest.raises(UserError, match=r"no split 'u9'\. Its splits are: u1"):
        only(files, split="u9")
    own = only(files | {"train.csv": table("user_id,movie_id,rating", "{u},{i},{r}", PAIRS[:99])})
    assert (len(own.data.train), list(sides(own))) == (99, ["users", "items"])


def test_book_crossing(only):
    competition = only(
        {
            "BX-Book-Ratings.csv": table('"User-ID";"ISBN";"Book-Rating"', '"{u}";"0{i}X";"{r}"'),
            "BX-Users.csv": each('"User-ID";"Location";"Age"', '"{u}";"town{r}, usa";NULL')
            + '"99";"";"3"',
            "BX-Books.csv": each(
                '"ISBN";"Book-Title";"Book-Author";"Image-URL-S"',
                '"0{i}X";"A \\"tale\\" &amp; {i}";"Author {r}";"http://example.org/{i}.jpg"',
            ),
        }
    )
    assert sides(competition) == {
        "bx-books": (("item",), ["Book-Title", "Book-Author"]),
        "bx-users": (("user",), ["Location", "Age"]),
    }
    assert competition.titles["01X"] == 'A "tale" &amp; 1'


def test_goodbooks_is_keyed_by_id_and_not_by_its_namesake(only):
    competition = only(
        {
            "ratings.csv": table("book_id,user_id,rating", "{i},{u},{r}"),
            "books.csv": each("id,book_id,work_id,authors,title", "{i},{i}7,{t},A{r},Book {i}"),
            "book_tags.csv": table("goodreads_book_id,tag_id,count", "{i}7,{u},{n}"),
            "tags.csv": each("tag_id,tag_name", "{i},tag{r}"),
            "to_read.csv": table("user_id,book_id", "{u},{i}"),
        }
    )
    assert sides(competition) == {"books": (("item",), ["authors", "title"])}
    assert competition.titles["17"] == "Book 17"


def test_anime_with_its_mark_for_unrated(only):
    files = {
        "rating.csv": table("user_id,anime_id,rating", "{u},{i},{r}") + "1,1,-1\n",
        "anime.csv": each("anime_id,name,rating,members", "{i},Show {i},{r}.5,{t}"),
    }
    competition = only(files | {"competition.toml": "train.unrated = [-1]"})
    assert sides(competition) == {"anime": (("item",), ["name", "rating", "members"])}
    assert len(competition.data.train) == len(PAIRS)


def test_side_tables_by_group_by_plain_id_and_without_header(only):
    competition = only(
        {
            "train.csv": table("user,song,artist,rating", "{u},{i},a{i},{r}"),
            "test_no_labels.csv": "user,song,artist\n1,2,a2\n",
            "train_users.csv": each("id,age", "{u},2{r}"),
            "songs.txt": each("", "{i}\t{r}.5"),
            "artists.csv": each("artist,country", "a{i},c{r}"),
            "opinions.csv": table("user,artist,fan", "{u},a{i},{r}"),
            "solution.csv": each("id,rating", "{n},{r}"),
            "valid.csv": table("user,song,rating", "{u},{i},{r}"),
        }
    )
    assert len(competition.data.test) == 1
    assert {name: keys for name, (keys, _) in sides(competition).items()} == {
        "artists": ("group",),
        "opinions": ("user", "group"),
        "songs": ("item",),
        "train_users": ("user",),
    }


def test_composite_ids_in_train_and_sample_only(only, submitted):
    competition = only(
        {
            "data_train.csv": table("Id,Prediction", "r{u}_c{i},{r}"),
            "sampleSubmission.csv": "Id,Prediction\nr7_c1,3\nr2_c30,4\n",
        }
    )
    assert competition.data.test.roles.to_numpy().tolist() == [["7", "1"], ["2", "30"]]
    assert competition.test_ratings is None
    assert submitted(competition.form) == "Id,Prediction\nr7_c1,1\nr2_c30,2\n"


@pytest.mark.parametrize("asked", ["1_30\n2_20", "30_1\n20_2", "1-30\n2-20"])
def test_a_test_file_of_composite_ids(read, submitted, asked):
    competition = read({"test.csv": f"Id\n{asked}\n"})
    assert competition.data.test.roles.to_numpy().tolist() == [["1", "30"], ["2", "20"]]
    assert submitted(competition.form) == "Id,rating\n{},1\n{},2\n".format(*asked.split())


def test_the_order_within_a_composite_id_is_named_or_asked(only):
    train = {
        "train.csv": table("user,item,rating", "{u},{i},{r}", [(u, i) for u, i in PAIRS if u < 20])
    }
    asked = "".join(f"{user}_{user % 19 + 1}\n" for user in range(15, 32))
    with pytest.raises(UserError, match="in either order"):  # new users, or known ids reversed
        only(train | {"test.csv": f"Id\n{asked}"})
    for header, user in (("userId_movieId", "15"), ("movie_user", "16")):
        assert only(train | {"test.csv": f"{header}\n{asked}"}).data.test.roles["user"][0] == user


def test_parquet_and_saved_row_numbers(read):
    parquet = io.BytesIO()
    pd.DataFrame({"user": [1.0, 2.0], "tags": [["a", "b"], None]}, index=[5, 3]).to_parquet(parquet)
    train = ",user,item,rating\n0,1,10,4\n1,1,20,3\n2,2,10,5\n"
    data = read({"users.parquet": parquet.getvalue(), "train.csv": train}).data
    assert data.sides[0].values.to_dict("list") == {"tags": [("a", "b"), ()]}
    assert data.train.roles["user"].tolist() == ["1", "1", "2"]


def test_a_single_file_is_read_alone(folder):
    competition = load(folder({"users.csv": "user,age\n1,30\n"}) / "train.csv")
    assert (len(competition.data.train), len(competition.data.test), sides(competition)) == (
        6,
        0,
        {},
    )


def test_real_movielens_and_jester(real_data):
    movielens = load(real_data / "ml-100k.zip", "u1")
    assert (len(movielens.data.train), len(movielens.test_ratings)) == (80_000, 20_000)
    assert [len(side.ids) for side in movielens.data.sides] == [943, 1682]
    assert any("é" in title for title in movielens.titles.values())
    jester = load(real_data / "jester.zip")
    assert (len(jester.data.train), jester.data.scale) == (323_433, (-10, 10))
    assert any("42.0% item" in line for line in jester.notes)


def test_ids_that_pandas_saved_as_a_parquet_index(read):
    users = pd.DataFrame({"age": [30, 40, 50]}, index=pd.RangeIndex(1, 4, name="user"))
    (side,) = read({"users.parquet": users.to_parquet()}).data.sides
    assert side.ids["user"].tolist() == ["1", "2", "3"]


@pytest.mark.parametrize(
    ("header", "cell", "time"),
    [
        ("Kunde,Artikel,score,Datum", "{user}.{month}.2024", "Datum"),
        ("user,item,score,event_time", "17000{user:02}{item:03}", "event_time"),
        ("user,item,score,month", "2001-{month:02}", "month"),
        ("user,item,score,released", "2001-01-{item:02}", None),
        ("user,item,score,joined", "2001-01-{user:02}", None),
    ],
)
def test_the_time_is_found_by_its_cells(only, header, cell, time):
    rows = [
        f"{user},{item},{item % 5},"
        + cell.format(user=user % 28 + 1, item=item, month=(user + item) % 12 + 1)
        for user, item in PAIRS
    ]
    assert only({"r.csv": "\n".join([header, *rows])}).schema.roles.time == time


def test_train_and_test_folders(only):
    rated = "user,item,rating\n1,1,4\n2,2,3\n"
    data = only({"train/data.csv": rated, "test/data.csv": f"{rated}1,2,5\n"}).data
    assert len(data.test) == len(data.train) + 1
