"""Which columns are the user, the item, the rating and so on."""

import numpy as np
import pandas as pd

from ratecraft.features.tables import TEXT
from ratecraft.pipeline.competition.schema import SettledRoles
from ratecraft.pipeline.errors import UserError
from ratecraft.pipeline.reading.dates import looks_like_date
from ratecraft.pipeline.reading.ids import pair_patterns
from ratecraft.pipeline.reading.names import ROLE_NAMES, is_id_name, is_row_index, likeliest, words
from ratecraft.pipeline.reading.numbers import is_missing, parse_numbers
from ratecraft.pipeline.reading.table import Table
from ratecraft.pipeline.settings.description import OpenChoice, Roles, plain, setting

SAMPLE = 5_000


def name_columns(train: Table, roles: Roles) -> Table:
    """Call headerless columns user, item, rating and time, if they look the part."""
    if train.has_header or train.columns[0] != "column_1":
        return train
    if any(map(train.find, roles.columns().values())):
        return train
    names = ["user", "item", "rating", "timestamp"]
    width, first = len(train.columns), head(train, "column_1")
    numbers = parse_numbers(first)[0]
    counts_rows = np.array_equal(numbers, numbers[0] + np.arange(len(numbers)))
    if width == 2 and pair_patterns(first):
        names = ["id", "rating"]
    elif width > 3 and counts_rows and not is_time(train, "column_4"):
        names.insert(0, "id")
    if not names.index("rating") < width <= len(names):
        return train
    named = train.renamed(names[:width])
    if "timestamp" in named.columns and not is_time(named, "timestamp"):
        return train
    distinct = {name: head(named, name).nunique() for name in named.columns}
    whole = head(named, "rating").str.fullmatch("[0-9]+").all()
    more_like_an_id = whole and distinct["rating"] > 101 and min(distinct.values()) <= 11
    return train if more_like_an_id or is_time(named, "rating") else named


def head(table: Table, column: str) -> pd.Series:
    return pd.Series(table.column(column)[:SAMPLE], dtype=TEXT)


def is_filled(table: Table, column: str) -> bool:
    """Whether the table has this column, with anything in it."""
    return bool(table.find(column)) and not is_missing(table.distinct(column)[1]).all()


def is_time(table: Table, column: str) -> bool:
    cells = head(table, column)
    return bool((looks_like_date(cells) | (parse_numbers(cells)[0] > 1e7)).mean() > 0.5)


def _is_numeric(table: Table, column: str) -> bool:
    return bool(np.isfinite(parse_numbers(head(table, column))[0]).mean() > 0.5)


def named_roles(train: Table, given: Roles, ignored: list[str]) -> Roles:
    """The given roles under the file's own names, and a user and item that their names show."""
    for name in filter(None, (given.rating, given.group, given.time)):
        train.column(name)
    roles = given.but(**{role: train.find(name) or name for role, name in given.columns().items()})
    for role in ("user", "item"):
        if getattr(roles, role) is None:
            roles = roles.but(**{role: _by_name(train, role, _free(train, roles, ignored))})
    return roles


def _free(train: Table, roles: Roles, ignored: list[str]) -> list[str]:
    taken = {*roles.columns().values(), *map(train.find, ignored)}
    return [name for name in train.columns if name not in taken and not is_row_index(name)]


def find_roles(train: Table, test: Table | None, roles: Roles, ignored: list[str]) -> SettledRoles:
    """The roles that are still open, from what the columns hold."""

    def free() -> list[str]:
        return _free(train, roles, ignored)

    headed = test if test and test.has_header else None
    if roles.rating is None:
        roles = roles.but(rating=_rating(train, headed, free()))
    if not (roles.user or roles.item or roles.pair):
        roles = roles.but(**_composite(train, free()))
    if roles.pair and train.find(roles.pair) and not train.find(roles.user):
        composite = {} if roles.pattern else _composite(train, [roles.pair])
        roles = roles.but(user=roles.user or "user", item=roles.item or "item", **composite)
    if roles.time is None:
        times = [name for name in free() if is_time(train, name) or _is_numeric(train, name)]
        roles = roles.but(time=next(iter(likeliest(ROLE_NAMES["time"], times)), None))
    if not (roles.user and roles.item):
        roles = roles.but(**_remaining_ids(train, headed, roles, free()))
    if roles.time is None and train.find(roles.user) and train.find(roles.item):
        roles = roles.but(time=_unnamed_time(train, roles, free()))
    roles = roles.but(group=roles.group or _group(train, headed, roles, free()))
    check_twins(train, roles)
    return SettledRoles.of(roles)


def _by_name(train: Table, role: str, columns: list[str]) -> str | None:
    endings = tuple(name for rank in ROLE_NAMES[role] for name in rank if name.endswith("id"))
    found = likeliest(ROLE_NAMES[role], columns) or [
        name
        for name in columns
        if "".join(words(name)[-2:]) in endings or (words(name) or [""])[-1] in endings
    ]
    if len(found) > 1:
        problem = f"{train.name}: more than one column could be the {role}."
        raise OpenChoice(problem, setting(f"roles.{role}", *found))
    return found[0] if found else None


def _rating(train: Table, test: Table | None, columns: list[str]) -> str:
    """By its name, or as the one number that the test file withholds."""
    numeric = [name for name in columns if _is_numeric(train, name) and not is_id_name(name)]
    numeric = [name for name in numeric if not likeliest(ROLE_NAMES["time"], [name])]
    withheld = [name for name in numeric if test and not is_filled(test, name)]
    named = [name for name in columns if likeliest(ROLE_NAMES["rating"], [name])]
    clear = [name for name in named if likeliest(ROLE_NAMES["rating"][:2], [name])]
    found = [name for name in named if name in withheld]
    if not found and (not withheld or likeliest(ROLE_NAMES["rating"][:1], named)):
        found = named
    found = [name for name in found if name in clear] or found or [*clear, *withheld]
    if not found and train.has_header and len(columns) == 1:
        found = numeric
    if len(found) == 1:
        return found[0]
    problem = "more than one column could be" if len(found) > 1 else "no column is clearly"
    options = setting("roles.rating", *(found or numeric or columns or train.columns))
    raise OpenChoice(f"{train.name}: {problem} the rating.", options)


def _composite(train: Table, columns: list[str]) -> dict[str, str]:
    for name in reversed(likeliest(ROLE_NAMES["row"], columns) if len(columns) > 1 else columns):
        if patterns := pair_patterns(head(train, name)):
            return {"pair": name, "pattern": in_named_order(name, patterns)[0]}
    return {}


def in_named_order(column: str, patterns: list[str]) -> list[str]:
    """The patterns that agree with a name such as ``movieId_userId``; all, if it names no order."""
    named = [
        role
        for word in words(column)
        for role in ("user", "item")
        if likeliest(ROLE_NAMES[role], [word])
    ]
    if len(set(named)) < 2:
        return patterns
    return [each for each in patterns if each.index(f"{{{named[0]}}}") == each.index("{")]


def _remaining_ids(
    train: Table, test: Table | None, roles: Roles, columns: list[str]
) -> dict[str, str]:
    """Unfamiliar names are taken in order, but only where no other column could be meant."""
    missing = [role for role in ("user", "item") if getattr(roles, role) is None]
    for role in missing:
        for name in likeliest(ROLE_NAMES[role], test.columns if test else ()):
            train.column(name)  # the test file has it, so the training file must
    rows = likeliest(ROLE_NAMES["row"], columns)
    columns = [name for name in columns if not (name in rows and train.text(name).is_unique)]
    columns = [name for name in columns if not looks_like_date(head(train, name)).all()]
    id_like = [name for name in columns if is_id_name(name)]
    found = id_like if len(id_like) == len(missing) else columns
    if len(found) != len(missing):
        problem = f"{train.name}: no column is clearly the {missing[0]}."
        raise OpenChoice(problem, setting(f"roles.{missing[0]}", *(columns or train.columns)))
    return dict(zip(missing, found, strict=True))


def _unnamed_time(train: Table, roles: Roles, columns: list[str]) -> str | None:
    """The one column of times that, unlike a birthday or a release, varies within each id."""

    def varies(name: str, ids: str) -> bool:
        pairs = pd.DataFrame({"id": head(train, ids), "time": head(train, name)})
        return len(pairs.drop_duplicates()) > 1.1 * pairs["id"].nunique()

    def holds_times(name: str) -> bool:
        if {"time", "timestamp", "date", "ts", "at"} & set(words(name)):
            return is_time(train, name)
        cells = head(train, name)
        return bool(looks_like_date(cells[~is_missing(cells)]).all())

    found = [
        name
        for name in columns
        if holds_times(name) and varies(name, str(roles.user)) and varies(name, str(roles.item))
    ]
    return found[0] if len(found) == 1 else None


def _group(train: Table, test: Table | None, roles: Roles, columns: list[str]) -> str | None:
    """A column such as the artist: never empty, and shared by several items."""
    for name in likeliest(ROLE_NAMES["group"], columns):
        if roles.item and train.find(roles.item) and (test is None or test.find(name)):
            pairs = pd.DataFrame({"item": head(train, roles.item), "group": head(train, name)})
            follows_item = len(pairs.drop_duplicates()) <= 1.1 * pairs["item"].nunique()
            filled = all((each.text(name) != "").all() for each in (train, test) if each)
            if follows_item and filled:
                return name
    return None


def check_twins(table: Table, roles: Roles) -> None:
    for name in roles.columns().values():
        twins = [column for column in table.columns if plain(column) == plain(name)]
        if len(twins) > 1:
            raise UserError(f"{table.name}: the header has the column {name!r} more than once.")
