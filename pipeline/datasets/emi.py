"""EMI: what its files are, and the cleaning rules of users.csv and words.csv.

With ``published``, the tables hold exactly the columns of the winning entry. Otherwise wordings
of one answer are merged, hours and ages are numbers, and the words on offer are a category.
"""

import hashlib
import re
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

from ratecraft.features.tables import TEXT
from ratecraft.pipeline.competition.layout import Cleaning, Layout
from ratecraft.pipeline.errors import UserError
from ratecraft.pipeline.reading.columns import typed_columns
from ratecraft.pipeline.reading.folder import Folder
from ratecraft.pipeline.reading.names import is_blank
from ratecraft.pipeline.reading.sources import File
from ratecraft.pipeline.reading.table import Table
from ratecraft.pipeline.settings.description import (
    ColumnType,
    Description,
    Roles,
    Side,
    Submission,
    Train,
    plain,
)

COLUMNS = ["Artist", "Track", "User", "Rating", "Time"]
KAGGLE = {"The winner (Shanda Innovations)": 13.196, "The runner-up's rank-8 libFM model": 13.311}
OFFERED = "Words offered"
OLDEST_BUCKET = 36
HOURS = ("LIST_OWN", "LIST_BACK")
PROFILE = ("GENDER", "WORKING", "REGION", "MUSIC", *HOURS)
ANSWERS = ("HEARD_OF", "OWN_ARTIST_MUSIC")

# Each answer, lowest first, with a pattern that finds all its wordings.
SCALES = {
    "HEARD_OF": {
        "Never heard of": "^never",
        "Heard of": "^(ever )?heard of$",
        "Listened to": "ever$|^ever heard music",
        "Listened to recently": "recently",
    },
    "MUSIC": {
        "No particular interest": "no particular",
        "No longer as important": "no longer",
        "Liked, but does not feature heavily": "^i like",
        "Important": "^music is important",
        "A passion": "means a lot",
    },
}


def describe(folder: Folder) -> Description | None:
    users, words = folder.with_columns("RESPID", "LIST_OWN"), folder.with_columns("HEARD_OF")
    rated = folder.with_columns(*COLUMNS)
    if not (users or words or (rated and len(folder.preview(rated).columns) <= 6)):
        return None
    sides = []
    if users := users or folder.called("users"):
        sides.append(Side(name="users", file=users, keys={"user": "RESPID"}))
    if words := words or folder.called("words"):
        sides.append(Side(name="words", file=words, keys={"user": "User", "group": "Artist"}))
    train = folder.called("train")
    return Description(
        name="EMI Music Data Science Hackathon",
        layout="emi",
        scale=(0, 100),
        train=Train(file=train, columns=COLUMNS) if train else None,
        roles=Roles(user="User", item="Track", rating="Rating", group="Artist"),
        sides=sides,
        submission=Submission(header=False, columns=["Rating"], prediction="Rating"),
    )


def layout(published: bool) -> Layout:
    cleaning = Cleaning(column_types, partial(clean, published=published))
    return Layout(
        published=published,
        cleaning={"users": cleaning, "words": cleaning},
        not_times=("Time",),  # a survey wave, in no order
        follows_sample=True,
        code_page="cp1252",
        labels=("UserKey", question_wordings),
        published_scores=KAGGLE,
        unreported=frozenset({OFFERED}),
    )


def column_types(table: Table, side: Side) -> dict[str, ColumnType]:
    """Every column but the keys and the worded answers is a number."""
    worded = [name for name in (PROFILE if side.name == "users" else ANSWERS) if table.find(name)]
    skipped = {table.find(name) for name in (*side.keys.values(), *worded)}
    numbers = [name for name in table.columns if name not in skipped and "Unnamed" not in name]
    types: dict[str, ColumnType] = dict.fromkeys(worded, "category")
    for name in numbers:
        known = re.fullmatch(r"age|q\d+|likeartist", plain(name))
        types[plain(name).upper().replace("LIKE", "LIKE_") if known else name] = "number"
    for name, kind in side.types.items():
        if kind not in (types.get(name), "ignored"):
            raise UserError(f'competition.toml: {name} in {table.name} can only be "ignored".')
    return types | side.types


def clean(table: Table, side: Side, published: bool) -> pd.DataFrame:
    values = typed_columns(table, side, None)
    for name in values.select_dtypes("category"):  # the surveys differ in their capitals
        values[name] = _reworded(values[name], _capitalised)
    values = (_users if side.name == "users" else _words)(values, published)
    if not published:
        for name, scale in SCALES.items():
            if name in values:
                values[name] = _on_scale(values[name], scale)
    return values[sorted(values, key=plain)]


def _capitalised(answer: str) -> str | None:
    return None if is_blank(answer) else answer.capitalize()


def _users(values: pd.DataFrame, published: bool) -> pd.DataFrame:
    if "REGION" in values:
        values["REGION"] = _reworded(
            values["REGION"], lambda text: re.sub("North(ern)? i", "Northern I", text)
        )
    if "MUSIC" in values:
        values["MUSIC"] = _reworded(values["MUSIC"], lambda text: text.split(" than other")[0])
    for name in values.columns.intersection(HOURS):
        hours = values[name].map(_hours, na_action="ignore").astype(float)
        values[name] = _as_category(hours) if published else hours
    if published:
        questions = [name for name in values if re.fullmatch(r"Q\d+", name)]
        values[questions] = (values[questions] / 100).clip(0, 1)
        if "AGE" in values:
            age = values["AGE"].where(values["AGE"] > 0)
            values["AGE"] = _as_category((age // 2).clip(upper=OLDEST_BUCKET))
    return values


def _words(values: pd.DataFrame, published: bool) -> pd.DataFrame:
    others = [name for name in values if name in (*ANSWERS, "LIKE_ARTIST")]
    flags: dict[str, np.ndarray] = {}
    for name in sorted(values.columns.difference(others), key=plain):
        word = name.rstrip("'").replace("_", " ").capitalize()  # joins the two "Good lyrics"
        column = values[name].to_numpy()
        flags[word] = np.fmax(flags[word], column) if word in flags else column
    columns = {name: values[name] for name in others}
    columns |= {word: (column > 0).astype(float) for word, column in flags.items()}
    if "OWN_ARTIST_MUSIC" in columns:
        columns["OWN_ARTIST_MUSIC"] = _reworded(
            values["OWN_ARTIST_MUSIC"], lambda text: re.sub(r"(?i)^don.*know$", "Don't know", text)
        )
    if published and "LIKE_ARTIST" in columns:
        columns["LIKE_ARTIST"] = (values["LIKE_ARTIST"] / 100).clip(0, 1)
    if flags and not published:
        columns[OFFERED] = _offered(flags)
    return pd.DataFrame(columns)


def _offered(flags: dict[str, np.ndarray]) -> pd.Categorical:
    """Which words a row's survey offered, named after the words alone so that later rows agree."""
    offered = np.packbits([~np.isnan(column) for column in flags.values()], axis=0).T.copy()
    patterns, codes = np.unique(offered.view(f"V{offered.shape[1]}").ravel(), return_inverse=True)
    names = [
        f"{int.from_bytes(bits).bit_count()} words ({hashlib.sha256(bits).hexdigest()[:6]})"
        for bits in map(bytes, patterns)
    ]
    return pd.Categorical(names).take(codes)


def _hours(text: str) -> float:
    number = re.search(r"\d+(\.\d+)?", text)
    if number:
        return min(float(number[0]), 16)  # most surveys stop at "16+ hours"
    return 0.5 if "less than" in text.lower() else np.nan


def _as_category(numbers: pd.Series) -> pd.Series:
    return _reworded(numbers.astype("category"), "{:g}".format)


def _reworded(column: pd.Series, reword: Callable[[str], str | None]) -> pd.Series:
    names = pd.Categorical(pd.array([reword(text) for text in column.cat.categories], dtype=TEXT))
    return pd.Series(names.take(column.cat.codes.to_numpy(), allow_fill=True))


def _on_scale(column: pd.Series, scale: dict[str, str]) -> pd.Series:
    def answer(text: str) -> str | None:
        return next((name for name, form in scale.items() if re.search(form, text.lower())), None)

    return _reworded(column, answer).cat.set_categories(list(scale), ordered=True)


def question_wordings(file: File) -> dict[str, str]:
    """UserKey.csv has no header and unquoted commas, and two texts sit one row too high."""
    rows = (re.split(r"[,;\t]", line, maxsplit=1) for line in file.text().splitlines())
    labels = {
        row[0].strip('" '): re.split(r"[-(] ?Thinking now", row[1])[0].strip('" -')
        for row in rows
        if len(row) == 2
    }
    if "MUSIC" in labels:
        labels["LIST_OWN"], labels["MUSIC"] = labels["MUSIC"], "How important music is"
    return labels
