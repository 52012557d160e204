"""Which columns are the user, the item, the rating and so on."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ratecraft.pipeline.competition.schema import SettledRoles
from ratecraft.pipeline.errors import UserError
from ratecraft.pipeline.reading.dates import looks_like_date
from ratecraft.pipeline.reading.ids import pair_patterns, split_pairs
from ratecraft.pipeline.reading.names import ROLE_NAMES, is_id_name, is_row_index, likeliest, words
from ratecraft.pipeline.reading.numbers import is_missing, parse_numbers
from ratecraft.pipeline.reading.table import Table
from ratecraft.pipeline.settings.description import OpenChoice, Roles, plain, setting

UNRATED = "Pairs without ratings are for `ratecraft rank`."
FEWEST_TO_TELL = 20  # rows, below which a column may be unique by chance
STEPS = 21  # a column of no more distinct numbers looks like ratings


def is_positional(table: Table) -> bool:
    """Whether neither a header nor a setting names its columns."""
    return not table.has_header and table.columns[0] == "column_1"


def after_row_numbers(table: Table) -> list[str]:
    """The columns of a headerless table, less a first one that only counts the rows."""
    numbers = parse_numbers(table.head(table.columns[0]))[0]
    counts = len(numbers) > 1 and np.array_equal(numbers, numbers[0] + np.arange(len(numbers)))
    return table.columns[counts and len(table.columns) > 3 and not is_time(table, "column_4") :]


def name_columns(train: Table, roles: Roles, item_first: bool) -> Table:
    """Call headerless columns user, item, rating and timestamp, if they look the part."""
    if not is_positional(train) or any(map(train.find, roles.columns().values())):
        return train
    columns, ids = after_row_numbers(train), ["item", "user"] if item_first else ["user", "item"]
    names = {} if columns == train.columns else {"column_1": "id"}
    ids = ["id"] if composite_column(train, columns) else ids
    times = [name for name in columns[len(ids) :] if is_time(train, name)]
    others = [name for name in columns[len(ids) :] if name not in times]
    if not others:
        return train
    distinct = {name: train.head(name).nunique() for name in columns}
    whole = train.head(others[0]).str.fullmatch("[0-9]+").all()
    if whole and distinct[others[0]] > 101 and min(distinct.values()) <= 11:  # more like an id
        return train
    pairs = pd.DataFrame({name: train.head(name) for name in columns[:2]})
    stepped = whole and distinct[columns[0]] <= 11 and distinct[others[0]] > STEPS
    if stepped and pairs.duplicated().mean() > 0.3:  # the rating may come first
        return train
    if others[1:] and not distinct[others[0]] <= STEPS < min(distinct[n] for n in columns[:2]):
        return train
    names |= dict(
        zip([*columns[: len(ids)], others[0], *times], [*ids, "rating", "timestamp"], strict=False)
    )
    remarks = ("the item comes first, as the ids in the other files show",) * item_first
    train = train.renamed(names.get(name, name) for name in train.columns)
    return replace(train, remarks=train.remarks + remarks)


def is_unique(table: Table, column: str) -> bool:
    """Whether no cell recurs, as in a row id."""
    if len(table) < FEWEST_TO_TELL or not table.head(column).is_unique:
        return False
    return len(table.distinct(column)[1]) == len(table)


def could_be_rating(table: Table, column: str) -> bool:
    named = is_id_name(column) or is_row_index(column) or likeliest(ROLE_NAMES["time"], [column])
    return not named and _is_numeric(table, column) and not is_time(table, column)


def is_filled(table: Table, column: str) -> bool:
    """Whether the table has this column, with anything in it."""
    return bool(table.find(column)) and not is_missing(table.distinct(column)[1]).all()


def is_time(table: Table, column: str) -> bool:
    cells = table.head(column)
    return bool((looks_like_date(cells) | (parse_numbers(cells)[0] > 1e7)).mean() > 0.5)


def _is_numeric(table: Table, column: str) -> bool:
    cells = table.head(column)
    return bool(2 * np.isfinite(parse_numbers(cells)[0]).sum() > (~is_missing(cells)).sum())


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
        roles = roles.but(**composite)
        parts = split_pairs(pd.Series([roles.pair]), roles.pattern or "{user}_{item}").iloc[0]
        told = parts.notna().all() and parts.is_unique and not any(map(train.find, parts))
        user, item = parts if told and min(map(len, parts)) > 2 else parts.index  # as in sid_pid
        roles = roles.but(user=roles.user or user, item=roles.item or item)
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


def named(table: Table, role: str, columns: list[str] | None = None) -> list[str]:
    """The columns named for a user or item. One whose cells never recur yields to the others."""
    endings = tuple(name for rank in ROLE_NAMES[role] for name in rank if name.endswith("id"))
    columns = table.columns if columns is None else columns
    found = likeliest(ROLE_NAMES[role], columns) or [
        name
        for name in columns
        if "".join(words(name)[-2:]) in endings or (words(name) or [""])[-1] in endings
    ]
    unique = [name for name in found if is_unique(table, name) or _holds_both(table, name)]
    recurring = unique and named(table, role, [name for name in columns if name not in unique])
    return recurring or [name for name in found if not _holds_both(table, name)]


def _holds_both(table: Table, column: str) -> bool:
    """Whether it is named for two ids, as ``sid_pid`` is, and has them."""
    two = sum(len(word) > 2 and word.endswith("id") for word in words(column)) == 2
    return bool((two or _named_order(column)) and patterns_of(table, column))


def _by_name(train: Table, role: str, columns: list[str]) -> str | None:
    found = named(train, role, columns)
    if len(found) > 1:
        problem = f"{train.name}: more than one column could be the {role}."
        raise OpenChoice(problem, setting(f"roles.{role}", *found))
    return found[0] if found else None


def _rating(train: Table, test: Table | None, columns: list[str]) -> str:
    """By its name, or as the one number that the test file withholds."""
    numeric = [name for name in columns if could_be_rating(train, name)]
    withheld = [name for name in numeric if test and _withholds(test, train, name)]
    likely = [name for name in columns if likeliest(ROLE_NAMES["rating"], [name])]
    clear = [name for name in likely if likeliest(ROLE_NAMES["rating"][:2], [name])]
    found = [name for name in likely if name in withheld]
    if not found and (not withheld or likeliest(ROLE_NAMES["rating"][:1], likely)):
        found = likely
    found = [name for name in found if name in clear] or found or [*clear, *withheld]
    if not found and train.has_header:  # the one number left, or the last and only one in few steps
        stepped = [name for name in numeric if train.head(name).nunique() <= STEPS]
        alone = len(numeric) == 1 and (len(columns) == 1 or stepped)
        found = numeric if alone else stepped if stepped == train.columns[-1:] else []
    if len(found) == 1:
        return found[0]
    problem = "more than one column could be" if len(found) > 1 else "no column is clearly"
    if not (options := found or numeric or [name for name in columns if _is_numeric(train, name)]):
        raise UserError(f"{train.name}: {problem} the rating, as no other holds numbers. {UNRATED}")
    problem = f"{train.name}: {problem} the rating." + f" {UNRATED}" * (not found)
    raise OpenChoice(problem, setting("roles.rating", *options))


def _withholds(test: Table, train: Table, column: str) -> bool:
    """Whether the test file lacks a column, or has one placeholder throughout."""
    if not is_filled(test, column):
        return True
    constant = len(test) >= FEWEST_TO_TELL and len(test.distinct(column)[1]) == 1
    return constant and column == train.columns[-1]


def composite_column(table: Table, columns: list[str]) -> str | None:
    """One that holds both ids. It is called an id, or after both, or has little beside it."""
    likely = [n for n in columns if table.has_header and (is_id_name(n) or _holds_both(table, n))]
    likely = [*likeliest(ROLE_NAMES["row"], columns), *likely, *columns[: len(table.columns) < 3]]
    plain_ids = [each for role in ("user", "item") for each in named(table, role)]
    likely = [n for n in likely if n not in plain_ids and not _is_prefixed(table.head(n))]
    return next((n for n in likely if patterns_of(table, n)), None)


def _is_prefixed(cells: pd.Series) -> bool:
    """Whether each is one word and a number, as ``prob_30`` is, and so a single id."""
    words = cells.str.replace(r"^([A-Za-z]+)[-_:][0-9]+$", r"\1", regex=True)
    return len(cells) >= FEWEST_TO_TELL and words.nunique() == 1 < cells.nunique()


def _composite(train: Table, columns: list[str]) -> dict[str, str]:
    name = columns[0] if len(columns) == 1 else composite_column(train, columns)
    patterns = patterns_of(train, name) if name else []
    return {"pair": name, "pattern": patterns[0]} if name and patterns else {}


def patterns_of(table: Table, column: str) -> list[str]:
    """The shapes that a composite id may have. A name such as ``movieId:userId`` narrows them."""
    patterns = pair_patterns(table.head(column))
    if order := _named_order(column):
        patterns = [each for each in patterns if each.index(f"{{{order[0]}}}") == each.index("{")]
    name = pd.Series([column])
    return sorted(
        patterns, key=lambda each: not order or split_pairs(name, each).isna().any(axis=None)
    )


def _named_order(column: str) -> list[str]:
    found = [
        role
        for word in words(column)
        for role in ("user", "item")
        if len(word) > 1 and likeliest(ROLE_NAMES[role], [word])
    ]
    return found if len(set(found)) == 2 else []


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
    columns = [name for name in columns if not is_unique(train, name)] or columns
    columns = [name for name in columns if not looks_like_date(train.head(name)).all()]
    id_like = [name for name in columns if is_id_name(name)]
    found = id_like if len(id_like) == len(missing) else columns
    if len(found) != len(missing):
        problem = f"{train.name}: no column is clearly the {missing[0]}."
        if len(columns) < len(missing):
            raise UserError(f"{problem} The columns are: {', '.join(train.columns[:30])}.")
        raise OpenChoice(problem, setting(f"roles.{missing[0]}", *columns))
    return dict(zip(missing, found, strict=True))


def _unnamed_time(train: Table, roles: Roles, columns: list[str]) -> str | None:
    """The one column of times that, unlike a birthday or a release, varies within each id."""

    def varies(name: str, ids: str) -> bool:
        pairs = pd.DataFrame({"id": train.head(ids), "time": train.head(name)})
        return len(pairs.drop_duplicates()) > 1.1 * pairs["id"].nunique()

    def holds_times(name: str) -> bool:
        if {"time", "timestamp", "date", "ts", "at"} & set(words(name)):
            return is_time(train, name)
        cells = train.head(name)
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
            pairs = pd.DataFrame({"item": train.head(roles.item), "group": train.head(name)})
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
