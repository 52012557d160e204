"""Which of the remaining tables are side tables, and which columns are their keys."""

from dataclasses import dataclass

import pandas as pd

from ratecraft.pipeline.competition.gathering import find_link, is_pairs
from ratecraft.pipeline.competition.source import optional
from ratecraft.pipeline.reading.folder import Folder
from ratecraft.pipeline.reading.ids import among, distinct
from ratecraft.pipeline.reading.names import (
    FILE_WORDS,
    ROLE_NAMES,
    TITLE_NAMES,
    is_id_name,
    is_row_index,
    likeliest,
    words,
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

NO_KEY = "no column clearly holds user or item ids"
MANY_ROWS = "it has many rows for each id"
GIVES_AWAY = "it has a row per user and item, so it could give ratings away"
UNRATED_PAIRS = "it has users and items without ratings, and is not the test file"
TABULAR = {".csv", ".tsv", ".parquet", ".xlsx"}  # other files may be prose that shows a header
REPEATS = 0.1  # the share of rows with a key seen before, above which a table is a log
CLEARLY = 1.1  # how many times better links must fit the items than the users


@dataclass(frozen=True)
class Found:
    sides: list[Side]
    reasons: dict[str, str]  # why a table is no side table


def find_sides(
    folder: Folder,
    names: list[str],
    passed_over: dict[str, str],
    train: list[str],
    roles: Roles,
    known: dict[str, pd.Series],
) -> Found:
    """``known`` has the ids of each role, and ``train`` the training file's columns."""
    sides, reasons = [], {}
    for name in names:
        called, stated = folder.name_words(name), folder.stated.get(name)
        about = [role for role in ("user", "item") if called & FILE_WORDS[role]]
        tabular = folder.file(name).suffix in TABULAR
        if folder.fault(name) and not (about and tabular):
            continue
        with optional(name):
            head = folder.preview(name)
            keys = {str(role): column for role, column in (stated.keys if stated else {}).items()}
            meant = bool(about or keys)
            if called & FILE_WORDS["answers"] and not meant:
                reasons[name] = "by its name, it may hold answers"
                continue
            if passed_over.get(name) == UNRATED_PAIRS and not head.has_header:
                keys = keys or dict(zip(("user", "item"), head.columns, strict=False))
            keys = keys or (_keys(folder, name, about, roles, known) if len(head) else {})
            if not len(head):
                reasons[name] = "it has no rows"
            elif not keys or not (meant or tabular or _has_known_ids(folder, name, keys, known)):
                reasons[name] = NO_KEY
            else:
                side = folder.completed(Side.model_validate({"file": name, "keys": keys}))
                if side.is_gathered:
                    sides.append(side)
                elif is_pairs(side) or (
                    not side.repeated and _is_log(folder, name, [*keys.values()])
                ):
                    log = _as_log(folder, side, passed_over.get(name), train, roles, known)
                    sides += [log] if isinstance(log, Side) else []
                    reasons |= {} if isinstance(log, Side) else {name: log}
                else:
                    sides.append(side)
    return Found(sides, reasons | passed_over)


def _as_log(
    folder: Folder,
    side: Side,
    objection: str | None,
    train: list[str],
    roles: Roles,
    known: dict[str, pd.Series],
) -> Side | str:
    """A table of tags, links or unrated pairs, or why it is not used."""
    table, keys = folder.read(FileSpec(file=side.file)), {str(r): c for r, c in side.keys.items()}
    rated = table.find(roles.rating) or likeliest(ROLE_NAMES["rating"], table.columns)
    if not all(_has_known_ids(folder, side.file, {role: keys[role]}, known) for role in keys):
        return NO_KEY
    if is_pairs(side):
        unrated = not rated and objection in (None, UNRATED_PAIRS)
        return side.but(repeated="all") if unrated else GIVES_AWAY
    first = table.columns[is_row_index(table.columns[0])]
    named = bool(folder.name_words(side.file) & FILE_WORDS["links"])
    if not any(key in (first, _named_key(table, role, roles)) for role, key in keys.items()):
        # The links' other end covers more ids; or tags' own ids happen to be among the items'.
        turned = side.but(keys=dict.fromkeys(side.keys, first))
        link = (named or _role_of_both(table)) and find_link(table, turned, known, named)
        return turned.but(link=link) if link else NO_KEY
    if link := find_link(table, side, known, named):
        return side.but(link=link)
    others = [name for name in table.columns if name not in keys.values()]
    if rated or objection or not others:
        return objection or MANY_ROWS
    if table.has_header and (shared := [n for n in others if plain(n) in map(plain, train)]):
        return f"{MANY_ROWS}, and would have to be joined on {shared[0]} too"
    return side.but(repeated="all")


def _keys(
    folder: Folder, name: str, about: list[str], roles: Roles, known: dict[str, pd.Series]
) -> dict[str, str]:
    head = folder.preview(name)
    named = {role: column for role in known if (column := _named_key(head, role, roles))}
    if "user" in named and "item" in named:
        if not _is_catalogue(head, about, named):
            return {role: named[role] for role in ("user", "item")}
        named = {about[0]: named[about[0]]}
    elif len(about) == 1 and about[0] not in named and head.find("id"):
        named = {}  # such as the author's user id, in a table of recipes
    if "item" in named:
        named.pop("group", None)
    if len(named) == 2 or (named and not head.find("id")):
        return named
    about = about or _linked_role(folder, name, known)
    table = folder.read(FileSpec(file=name)) if named or about or head.find("id") else head
    return _best_key(table, named, about, known)


def _linked_role(folder: Folder, name: str, known: dict[str, pd.Series]) -> list[str]:
    """Whose links a table holds, if names show it to hold any. Numbers may fit either role."""
    head, called = folder.preview(name), folder.name_words(name)
    ends = head.columns[:2]
    if (role := _role_of_both(head)) and _is_log(folder, name, ends[:1]):
        return [role]
    if not called & FILE_WORDS["links"]:
        return []
    table = folder.read(FileSpec(file=name))
    ids = pd.concat([distinct(table, end)[1] for end in ends]).drop_duplicates()
    shared = {role: among(ids, known[role]).sum() for role in ("user", "item")}
    fit = {role: n / (len(ids) + len(known[role]) - n) for role, n in shared.items()}
    of_items = fit["item"] > CLEARLY * fit["user"] and not called & FILE_WORDS["social"]
    return ["item" if of_items else "user"]


def _role_of_both(table: Table) -> str | None:
    """The role that the first two columns are both named for, as item_a and item_b are."""
    for role in ("user", "item"):
        if sum(bool(FILE_WORDS[role] & {*words(name)}) for name in table.columns[:2]) == 2:
            return role
    return None


def _has_known_ids(
    folder: Folder, name: str, keys: dict[str, str], known: dict[str, pd.Series]
) -> bool:
    table = folder.read(FileSpec(file=name))
    return any(
        among(distinct(table, keys[role])[1], known[role]).any() for role in keys.keys() & known
    )


def _named_key(table: Table, role: str, roles: Roles) -> str | None:
    """The training file's name for the role, or another that can only mean its id."""
    ids = [name for name in table.columns if is_id_name(name) or plain(name) == role]
    return table.find(getattr(roles, role)) or next(iter(likeliest(ROLE_NAMES[role], ids)), None)


def _is_catalogue(table: Table, about: list[str], named: dict[str, str]) -> bool:
    """Whether a table with both ids is still about one of them, as users with a favourite item."""
    rated = likeliest(ROLE_NAMES["rating"], table.columns)
    return len(about) == 1 and not rated and table.text(named[about[0]]).is_unique


def _is_log(folder: Folder, name: str, keys: list[str]) -> bool:
    def repeats(table: Table) -> bool:
        ids = pd.DataFrame({key: table.text(key) for key in keys})
        if not ids.duplicated().any():
            return False
        ids = ids[~pd.DataFrame({each: table.text(each) for each in table.columns}).duplicated()]
        return bool(ids[(ids != "").all(axis=1)].duplicated().sum() > max(REPEATS * len(ids), 2))

    return repeats(folder.preview(name)) or repeats(folder.read(FileSpec(file=name)))


def _best_key(
    table: Table, named: dict[str, str], about: list[str], known: dict[str, pd.Series]
) -> dict[str, str]:
    """A column named for a role is the key, unless a plain ``id`` clearly fits better."""
    first = table.find("id") or table.columns[0]

    def coverage(role: str, column: str) -> float:
        return float(among(known[role], distinct(table, column)[1]).mean())

    if named:
        ((role, column),) = named.items()
        return {role: first if coverage(role, first) > 2 * coverage(role, column) else column}
    if len(about) == 1:
        role = about[0]
        options = [name for name in table.columns if is_id_name(name) and not is_row_index(name)]
        options += likeliest(ROLE_NAMES[role] + TITLE_NAMES, table.columns)
        best = max([first, *options], key=lambda column: coverage(role, column))
        ids = distinct(table, best)[1]  # links and tags may be of only a few of the ids
        fits = coverage(role, best) > 0.5 or (
            len(ids) < len(table) and among(ids, known[role]).mean() > 0.8
        )
        return {role: best} if plain(best) == "id" or fits else {}
    ids = distinct(table, first)[1]
    if not table.find("id") and ids.str.fullmatch("[0-9]{1,7}").all():  # might count anything
        alike = [r for r in known if min(coverage(r, first), among(ids, known[r]).mean()) > 0.9]
        return {alike[0]: first} if len(alike) == 1 and not table.has_header else {}
    if not table.find("id"):
        return next(({r: first} for r in known if among(ids, known[r]).mean() > 0.5), {})
    likely = [r for r in known if coverage(r, first) > 0.5 and len(table) <= 2 * len(known[r])]
    if len(likely) > 1:
        problem = f"{table.name}: the column {first!r} fits the ids of more than one role."
        lines = [file_setting(table.name, f"keys.{role}", first)[0] for role in likely]
        raise OpenChoice(problem, lines)
    return dict.fromkeys(likely, first)
