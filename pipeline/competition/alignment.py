"""Matching a file of test rows to the training file: its columns, then its ids."""

from itertools import permutations

import numpy as np
import pandas as pd

from ratecraft.features.tables import SideTable
from ratecraft.pipeline.competition.roles import (
    FEWEST_TO_TELL,
    check_twins,
    is_positional,
    is_time,
    is_unique,
    patterns_of,
)
from ratecraft.pipeline.competition.schema import SettledRoles
from ratecraft.pipeline.errors import UserError
from ratecraft.pipeline.reading.ids import (
    among,
    canonical,
    check_notation,
    rated_before,
    split_pairs,
)
from ratecraft.pipeline.reading.names import ROLE_NAMES, is_id_name, is_row_index, likeliest
from ratecraft.pipeline.reading.table import FEW, Table
from ratecraft.pipeline.settings.description import OpenChoice, file_setting, plain, setting

REPEATING = 1.5  # ratings per id, above which a test file should share ids with the training file


def align(test: Table, roles: SettledRoles, train_columns: list[str]) -> Table:
    """The rows under the training file's column names."""
    if is_positional(test):
        return test.renamed(_by_position(test, roles, train_columns))
    check_twins(test, roles)
    known = {plain(name) for name in train_columns}
    others = [column for column in test.columns if plain(column) not in known]
    renames = {}
    for role in ("user", "item", "time", "rating"):
        name = getattr(roles, role)
        found = likeliest(ROLE_NAMES[role][: 1 if role == "rating" else None], others)
        if name and not test.find(name) and len(found) == 1:
            renames[found[0]] = name
    return test.renamed(renames.get(name, name) for name in test.columns)


def _by_position(test: Table, roles: SettledRoles, train_columns: list[str]) -> list[str]:
    unrated = [name for name in train_columns if name != roles.rating]
    if unrated[-1] == roles.time and not is_time(test, test.columns[-1]):
        unrated[-1] = roles.rating
    ids = [name for name in train_columns if name in (roles.user, roles.item)]
    for names in (unrated, train_columns, ids, [*ids, roles.rating], [roles.pair or "id"]):
        if len(names) == len(test.columns):
            return names
    problem = (
        f"{test.name} has no header, and its {len(test.columns)} columns do not match the "
        f"training file's ({', '.join(train_columns)})."
    )
    if len(test.columns) < 3:
        raise UserError(problem)
    rest = test.columns[2:]
    options = [*ids, *rest], ["row", *ids, *rest[1:]]
    raise OpenChoice(problem, file_setting(test.spec.file, "columns", *options))


def ids_by_content(table: Table, trained: pd.DataFrame) -> tuple[str, ...]:
    """The columns of a narrow table that hold known users and items, in pairs that are new."""
    cells = {name: canonical(table.head(name)) for name in table.columns[:4]}
    recurring = [name for name, ids in cells.items() if not ids.is_unique]

    def fit(names: tuple[str, ...]) -> float:
        pairs = pd.DataFrame({"user": cells[names[0]], "item": cells[names[1]]})
        known = min(among(pairs[role], trained[role]).mean() for role in pairs)
        unlike = known < 0.8 or pairs.duplicated().mean() > FEW
        return 0 if unlike or rated_before(pairs, trained).mean() > 0.1 else float(known)

    fits = {names: fit(names) for names in permutations(recurring, 2) if len(table.columns) <= 4}
    return max(fits, key=fits.__getitem__) if any(fits.values()) else ()


def with_known_ids(test: Table, roles: SettledRoles, trained: pd.DataFrame) -> Table:
    """Columns of unfamiliar names are called the user and the item, if that is what they hold."""
    ours = (roles.user, roles.item)
    found = () if all(map(test.find, ours)) else ids_by_content(test, trained)
    names = dict(zip(found, ours, strict=False))
    if any(test.find(new) not in (None, old) for old, new in names.items()):
        return test
    return test.renamed(names.get(name, name) for name in test.columns)


def find_test_ids(test: Table, roles: SettledRoles, trained: pd.DataFrame) -> SettledRoles:
    """With the test file's row id or, where it has no user and item columns, its composite id."""
    others = [name for name in test.columns if name not in map(test.find, roles.columns().values())]
    if test.find(roles.user) and test.find(roles.item):
        if roles.row is None and roles.pair is None:
            unique = (
                n for n in others if is_id_name(n) and not is_row_index(n) and is_unique(test, n)
            )
            return roles.but(row=next(iter(likeliest(ROLE_NAMES["row"], others) or unique), None))
        return roles
    others = [name for name in others if not is_time(test, name)]
    for name in [roles.pair] if roles.pair and test.find(roles.pair) else others:
        found = patterns_of(test, name)
        if patterns := [roles.pattern] if roles.pattern else found:
            return roles.but(pair=name, pattern=_best_pattern(test, name, patterns, trained))
    return roles


def _best_pattern(test: Table, column: str, patterns: list[str], trained: pd.DataFrame) -> str:
    """The user comes first, unless nearly every id is known and fits clearly better reversed.

    An id fits a role as well as it is frequent in that role among the training ratings.
    """
    known, fit = {}, {}
    frequencies = {role: trained[role].value_counts() for role in ("user", "item")}
    for pattern in patterns:
        parts = split_pairs(test.head(column), pattern).fillna("")
        counts = np.array(
            [frequencies[role].reindex(canonical(parts[role])).fillna(0) for role in parts]
        )
        known[pattern], fit[pattern] = (counts > 0).mean(), np.log(counts + 0.5).mean()
    usual, best = patterns[0], max(patterns, key=fit.__getitem__)
    if fit[best] - fit[usual] < 0.05 and known[best] - known[usual] < 0.01:
        return usual
    if known[best] >= 0.99 or known[usual] == 0:
        return best
    problem = f"{test.name}: {column} could hold the user and the item in either order."
    raise OpenChoice(problem, setting("roles.pattern", *patterns))


def check_test_ids(
    train: Table,
    test: Table,
    trained: dict[str, pd.Series],
    asked: pd.DataFrame,
    sides: tuple[SideTable, ...],
    roles: SettledRoles,
    cold: bool,
) -> None:
    """No match at all is a mistake, unless something explains why every id should be new."""
    if not (cold or (train.has_header and test.has_header and not train.spec.matrix)):
        _check_order(train, test, trained, asked, (roles.user, roles.item))
    for role, seen in trained.items():
        new = asked[role].drop_duplicates()
        check_notation(role, (train.name, seen), (test.name, new))
        pools = [seen, *(side.ids[role] for side in sides if role in side.keys)]
        expected = cold or len(train) < REPEATING * len(seen)
        if not expected and not any(among(new, pool).any() for pool in pools):
            raise OpenChoice(
                f"{test.name}: no {role} id matches any in {train.name}. It has ids like "
                f"{new.iloc[0]!r}, against {seen.iloc[0]!r}. Is every {role} really new?",
                setting("validation.scheme", "cold"),
            )


def _check_order(
    train: Table,
    test: Table,
    trained: dict[str, pd.Series],
    asked: pd.DataFrame,
    roles: tuple[str, str],
) -> None:
    """Columns that were named by their position may hold the user and the item the other way."""
    usual, swapped = (
        np.mean(among(asked[user], trained["user"]) & among(asked[item], trained["item"]))
        for user, item in (("user", "item"), ("item", "user"))
    )
    if swapped >= 0.95 and swapped - usual > 0.1 and len(asked) >= FEWEST_TO_TELL:
        problem = f"{test.name} seems to have the user and the item in the other order than "
        raise OpenChoice(
            f"{problem}{train.name}.",
            [line for each in (train, test) for line in _swapping(each, *roles)],
        )


def _swapping(table: Table, user: str, item: str) -> list[str]:
    """The line that reads a table's ids the other way round, if only their place names them."""
    if table.spec.matrix:
        return file_setting(table.spec.file, "matrix", "-".join(table.spec.matrix.split("-")[::-1]))
    names = [{user: item, item: user}.get(name, name) for name in table.columns]
    return [] if table.has_header else file_setting(table.spec.file, "columns", names)
