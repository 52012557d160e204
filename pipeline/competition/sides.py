"""Side tables: finding them by their key columns, and reading them."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ratecraft.features.tables import ID_ROLES, SideTable
from ratecraft.pipeline.competition.discovery import ANSWER_WORDS, ROLE_WORDS
from ratecraft.pipeline.datasets import emi
from ratecraft.pipeline.errors import UserError
from ratecraft.pipeline.reading.columns import resolve_types, typed_columns
from ratecraft.pipeline.reading.folder import Folder
from ratecraft.pipeline.reading.ids import NO_ID, among, canonical, check_notation, read_ids
from ratecraft.pipeline.reading.names import (
    ROLE_NAMES,
    TITLE_NAMES,
    is_id_name,
    is_row_index,
    likeliest,
    plain,
)
from ratecraft.pipeline.reading.table import Table, read_table
from ratecraft.pipeline.settings.description import Description, OpenChoice, Roles, Side

NO_KEY = "no column holds user or item ids"
MANY_ROWS = "it has many rows for each id"
ONE_ROW_PER_KEY = 0.7  # with fewer keys than this share of its rows, a table is a log of events


def find_sides(folder: Folder, roles: Roles, known: dict[str, pd.Series]) -> list[Side]:
    """The unused tables that describe users, items or groups. ``known`` has each role's ids."""
    sides = []
    for name in [name for name in folder.tables if name not in folder.used]:
        words = folder.name_words(name)
        about = [role for role, nouns in ROLE_WORDS.items() if words & nouns]
        try:
            head = folder.preview(name)
        except UserError:
            if about and folder.files[name].suffix in {".csv", ".tsv", ".parquet"}:
                raise
            continue
        if words & ANSWER_WORDS and not about:
            folder.unused[name] = "it may hold the answers"
        elif not len(head):
            folder.unused[name] = "it has no rows"
        elif isinstance(found := _as_side(folder, name, about, roles, known), Side):
            sides.append(found)
        else:
            folder.unused[name] = found
    return sides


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
    table = read_table(folder.files[name], code_page=folder.code_page)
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
        raise OpenChoice(problem, "the key of this file, under [[sides]],", likely)
    return dict.fromkeys(likely, fallback)


def read_joined(folder: Folder, sides: list[Side]) -> list[tuple[Table, list[Side]]]:
    """Each side table with its files. Those such as train_users.csv and test_users.csv are one.

    Kept apart, what is learned from the columns of one would never reach the ids of the other.
    """
    joined: list[tuple[Table, list[Side]]] = []
    for side in sides:
        table = folder.read(side)
        for position, (earlier, specs) in enumerate(joined):
            if _continues(earlier, specs[0], table, side):
                specs[0].types = side.types | specs[0].types
                specs[0].levels = side.levels | specs[0].levels
                joined[position] = earlier.followed_by(table), [*specs, side]
                break
        else:
            joined.append((table, [side]))
    return joined


def _continues(first: Table, ours: Side, second: Table, theirs: Side) -> bool:
    """Whether two tables have the same keys and columns, and do not mostly differ on shared ids."""
    keys = {role: first.find(name) for role, name in ours.keys.items()}
    if keys != {role: first.find(name) for role, name in theirs.keys.items()}:
        return False
    if None in keys.values() or sorted(map(plain, first.columns)) != sorted(
        map(plain, second.columns)
    ):
        return False
    top, bottom = (
        pd.DataFrame(
            {name: canonical(table.text(name)) for name in first.columns}
        ).drop_duplicates()
        for table in (first, second)
    )
    rows = pd.concat([top, bottom]).drop_duplicates()
    return bool(rows.duplicated(list(keys.values())).sum() <= min(len(top), len(bottom)) / 2)


def settle_side(table: Table, side: Side, description: Description) -> None:
    """Complete ``side`` with its title column and the type of every column."""
    keys = [table.find(column) for column in side.keys.values()]
    others = [name for name in table.columns if name not in keys]
    if _is_emi(side, description):
        side.types = emi.column_types(table, side)
        return
    if side.title is None and list(side.keys) == ["item"]:
        side.title = next(iter(likeliest(TITLE_NAMES, others)), None)
    if side.title and not any(table.find(name) == table.find(side.title) for name in side.types):
        side.types = side.types | {side.title: "ignored"}
    resolve_types(table, side, others)


def _is_emi(side: Side, description: Description) -> bool:
    return description.layout == "emi" and side.name in ("users", "words")


def build_side(table: Table, side: Side, description: Description) -> tuple[SideTable, Table]:
    """The typed table with one row per key, and the text rows that it kept."""
    keys = {role: side.keys[role] for role in ID_ROLES if role in side.keys}
    keyed = np.all([~table.text(column).isin(NO_ID) for column in keys.values()], axis=0)
    if not keyed.all():
        table = table.take(np.flatnonzero(keyed))
    ids = pd.DataFrame({role: read_ids(table, column) for role, column in keys.items()})
    if _is_emi(side, description):
        values = emi.clean(table, side, description.remembered.published)
    else:
        values = typed_columns(table, side, side.day_first)
    built = SideTable(side.name or side.file, tuple(keys), ids, values)
    if not ids.duplicated().any():
        return built, table
    _check_repeats(table, built, side)
    kept = np.flatnonzero(~ids.duplicated())
    ids, values = (frame.iloc[kept].reset_index(drop=True) for frame in (ids, values))
    return replace(built, ids=ids, values=values), table.take(kept)


def _check_repeats(table: Table, built: SideTable, side: Side) -> None:
    repeated = built.ids.duplicated(keep=False)
    compared = [built.ids, built.values, *([table.text(side.title)] if side.title else [])]
    rows = pd.concat([part[repeated] for part in compared], axis=1, ignore_index=True)
    ids = built.ids.loc[rows.drop_duplicates().index]
    clashing = ids[ids.duplicated(keep=False)]
    if len(clashing):
        first = clashing.iloc[0]
        lines = table.lines[clashing.index[(clashing == first).all(axis=1)]]
        key = ", ".join(f"{role} {value!r}" for role, value in first.items())
        raise UserError(
            f"{table.name}, lines {lines[0]} and {lines[1]}: {key} is repeated with different "
            "values. Keep one of the rows."
        )


def check_side_ids(name: str, side: SideTable, known: dict[str, pd.Series], source: str) -> None:
    for role in side.keys:
        ids = side.ids[role].drop_duplicates()
        check_notation(role, (name, ids), (source, known[role]))
        if len(ids) and not among(ids, known[role]).any():
            raise UserError(
                f"{name}: no {role} id matches any in {source}. It has ids like "
                f"{ids.iloc[0]!r}, against {known[role].iloc[0]!r}."
            )
