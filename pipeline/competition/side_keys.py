"""Which of the remaining files are side tables, and which columns are their keys."""

import pandas as pd

from ratecraft.pipeline.competition.discovery import ANSWER_WORDS, ROLE_WORDS
from ratecraft.pipeline.errors import UserError
from ratecraft.pipeline.reading.folder import Folder
from ratecraft.pipeline.reading.ids import among, canonical
from ratecraft.pipeline.reading.names import (
    ROLE_NAMES,
    TITLE_NAMES,
    is_id_name,
    is_row_index,
    likeliest,
)
from ratecraft.pipeline.reading.table import Table
from ratecraft.pipeline.settings.description import (
    FileSpec,
    OpenChoice,
    Roles,
    Side,
    file_setting,
    plain,
)

NO_KEY = "no column holds user or item ids"
MANY_ROWS = "it has many rows for each id"
ONE_ROW_PER_KEY = 0.7  # with fewer keys than this share of its rows, a table is a log of events


def find_sides(
    folder: Folder, names: list[str], roles: Roles, known: dict[str, pd.Series]
) -> tuple[list[Side], dict[str, str]]:
    """The side tables among ``names``, and why the others are none. ``known`` has the ids."""
    sides, reasons = [], {}
    for name in names:
        words = folder.name_words(name)
        about = [role for role, nouns in ROLE_WORDS.items() if words & nouns]
        try:
            head = folder.preview(name)
        except UserError:
            if about and folder.files[name].suffix in {".csv", ".tsv", ".parquet"}:
                raise
            continue
        if words & ANSWER_WORDS and not about:
            reasons[name] = "it may hold the answers"
        elif not len(head):
            reasons[name] = "it has no rows"
        elif isinstance(found := _as_side(folder, name, about, roles, known), Side):
            sides.append(found)
        else:
            reasons[name] = found
    return sides, reasons


def _as_side(
    folder: Folder, name: str, about: list[str], roles: Roles, known: dict[str, pd.Series]
) -> Side | str:
    """The side table that a file is, or the reason why it is none."""
    head = folder.preview(name)
    named = {role: column for role in known if (column := _named_key(head, role, roles))}
    if "user" in named and "item" in named:
        if not _is_catalogue(head, about, named):
            return "it has a row per user and item, so it could give ratings away"
        named = {about[0]: named[about[0]]}
    elif len(about) == 1 and about[0] not in named and head.find("id"):
        named = {}  # such as the author's user id, in a table of recipes
    if "item" in named:
        named.pop("group", None)
    fallback = head.find("id") or head.columns[0]
    if not (named or about or head.find("id")):
        return NO_KEY
    plainly_named = folder.stem(name) in ROLE_WORDS["user"] | ROLE_WORDS["item"]
    if not plainly_named and len(head) > 1000 and _is_log(head, list({*named.values(), fallback})):
        return MANY_ROWS
    table = folder.read(FileSpec(file=name))
    keys = named if len(named) == 2 else _best_key(table, named, about, fallback, known)
    if not keys:
        return NO_KEY
    if not plainly_named and _is_log(table, list(keys.values())):
        return MANY_ROWS
    return Side.model_validate({"file": name, "keys": keys})


def _named_key(table: Table, role: str, roles: Roles) -> str | None:
    """The training file's name for the role, or another that can only mean its id."""
    ids = [name for name in table.columns if is_id_name(name) or plain(name) == role]
    return table.find(getattr(roles, role)) or next(iter(likeliest(ROLE_NAMES[role], ids)), None)


def _is_catalogue(table: Table, about: list[str], named: dict[str, str]) -> bool:
    """Whether a table with both ids is still about one of them, as users with a favourite item."""
    rated = likeliest(ROLE_NAMES["rating"], table.columns)
    return len(about) == 1 and not rated and table.text(named[about[0]]).is_unique


def _is_log(table: Table, keys: list[str]) -> bool:
    rows = pd.DataFrame({name: table.text(name) for name in table.columns}).drop_duplicates()
    return len(rows[keys].drop_duplicates()) < ONE_ROW_PER_KEY * len(rows)


def _best_key(
    table: Table,
    named: dict[str, str],
    about: list[str],
    fallback: str,
    known: dict[str, pd.Series],
) -> dict[str, str]:
    """A column named for a role is the key, unless a plain ``id`` clearly fits better."""

    def coverage(role: str, column: str) -> float:
        return float(among(known[role], canonical(table.distinct(column)[1])).mean())

    if named:
        ((role, column),) = named.items()
        better = plain(fallback) == "id" and coverage(role, fallback) > 2 * coverage(role, column)
        return {role: fallback if better else column}
    if len(about) == 1:
        role = about[0]
        options = [name for name in table.columns if is_id_name(name) and not is_row_index(name)]
        options += likeliest(ROLE_NAMES[role] + TITLE_NAMES, table.columns)
        best = max([fallback, *options], key=lambda column: coverage(role, column))
        return {role: best} if plain(best) == "id" or coverage(role, best) > 0.5 else {}
    fitting = [role for role in known if coverage(role, fallback) > 0.5]
    likely = [role for role in fitting if len(table) <= 2 * len(known[role])]
    if len(likely) > 1:
        problem = f"{table.name}: the column {fallback!r} fits the ids of more than one role."
        raise OpenChoice(
            problem,
            [
                line
                for role in likely
                for line in file_setting(table.name, f"keys.{role}", fallback)
            ],
        )
    return dict.fromkeys(likely, fallback)
