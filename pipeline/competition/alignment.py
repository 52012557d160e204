"""Matching a file of test rows to the training file: its columns, then its ids."""

import numpy as np
import pandas as pd

from ratecraft.features.tables import SideTable
from ratecraft.pipeline.competition.roles import check_twins, head, in_named_order, is_time
from ratecraft.pipeline.competition.schema import SettledRoles
from ratecraft.pipeline.errors import UserError
from ratecraft.pipeline.reading.ids import (
    among,
    canonical,
    check_notation,
    pair_patterns,
    split_pairs,
)
from ratecraft.pipeline.reading.names import ROLE_NAMES, likeliest
from ratecraft.pipeline.reading.table import Table
from ratecraft.pipeline.settings.description import OpenChoice, plain, setting

FEWEST_TO_TELL = 20  # test rows, below which ids may fit the other way round by chance
REPEATING = 1.5  # ratings per id, above which a test file should share ids with the training file


def align(test: Table, roles: SettledRoles, train_columns: list[str]) -> Table:
    """The rows under the training file's column names."""
    if not test.has_header and test.columns[0] == "column_1":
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
    for names in (unrated, train_columns, [roles.user, roles.item], [roles.pair or "id"]):
        if len(names) == len(test.columns):
            return names
    raise UserError(
        f"{test.name} has no header, and its {len(test.columns)} columns do not match the "
        f"training file's ({', '.join(train_columns)}). Add a header."
    )


def find_test_ids(test: Table, roles: SettledRoles, trained: pd.DataFrame) -> SettledRoles:
    """With the test file's row id or, where it has no user and item columns, its composite id."""
    others = [name for name in test.columns if name not in map(test.find, roles.columns().values())]
    if test.find(roles.user) or test.find(roles.item):
        if roles.row is None and roles.pair is None:
            return roles.but(row=next(iter(likeliest(ROLE_NAMES["row"], others)), None))
        return roles
    others = [name for name in others if not is_time(test, name)]
    for name in [roles.pair] if roles.pair and test.find(roles.pair) else others:
        found = in_named_order(name, pair_patterns(head(test, name)))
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
        parts = split_pairs(head(test, column), pattern).fillna("")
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
    cold: bool,
) -> None:
    """No match at all is a mistake, unless something explains why every id should be new."""
    if not (cold or (train.has_header and test.has_header)):
        _check_order(train, test, trained, asked)
    for role, seen in trained.items():
        new = asked[role].drop_duplicates()
        check_notation(role, (train.name, seen), (test.name, new))
        pools = [seen, *(side.ids[role] for side in sides if role in side.keys)]
        expected = cold or len(train) < REPEATING * len(seen)
        if not expected and not any(among(new, pool).any() for pool in pools):
            raise UserError(
                f"{test.name}: no {role} id matches any in {train.name}. It has ids like "
                f"{new.iloc[0]!r}, against {seen.iloc[0]!r}. If every {role} really is new, set "
                'validation.scheme = "cold" in competition.toml.'
            )


def _check_order(
    train: Table, test: Table, trained: dict[str, pd.Series], asked: pd.DataFrame
) -> None:
    """Columns that were named by their position may hold the user and the item the other way."""
    usual, swapped = (
        np.mean(among(asked[user], trained["user"]) & among(asked[item], trained["item"]))
        for user, item in (("user", "item"), ("item", "user"))
    )
    if swapped >= 0.95 and swapped - usual > 0.1 and len(asked) >= FEWEST_TO_TELL:
        raise UserError(
            f"{test.name} seems to have the user and the item in the other order than "
            f"{train.name}. Give both files a header, or set columns in competition.toml."
        )
