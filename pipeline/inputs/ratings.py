"""Rated and asked-for rows, from a table and the roles of its columns."""

import numpy as np
import pandas as pd

from features.tables import ID_ROLES, Ratings
from pipeline.errors import UserError
from pipeline.inputs.columns import resolve_types, typed_columns
from pipeline.inputs.dates import is_day_first, read_times
from pipeline.inputs.description import Roles, Train
from pipeline.inputs.ids import read_ids, split_pairs
from pipeline.inputs.names import ROLE_NAMES, likeliest
from pipeline.inputs.numbers import read_numbers
from pipeline.inputs.table import Table


def require_rows(table: Table) -> Table:
    if not len(table):
        raise UserError(f"{table.name} has a header but no rows.")
    table.require_full_rows()
    return table


def with_ids(table: Table, roles: Roles) -> Table:
    """Give a table that has only a composite id its user and item columns."""
    if table.find(roles.user) or not (roles.pair and roles.pattern and table.find(roles.pair)):
        return table
    parts = split_pairs(table.text(roles.pair), roles.pattern)
    table.reject(parts["user"].isna().to_numpy(), roles.pair, f"is not like {roles.pattern}")
    return table.with_columns({getattr(roles, role): parts[role].str.strip() for role in parts})


def id_columns(table: Table, roles: Roles) -> pd.DataFrame:
    names = roles.columns()
    return pd.DataFrame({role: read_ids(table, names[role]) for role in ID_ROLES if role in names})


def settle_columns(train: Table, test: Table | None, roles: Roles, spec: Train) -> list[str]:
    """Type the other training columns. Those that the test file lacks are left out and returned."""
    others = [name for name in train.columns if name not in roles.columns().values()]
    stated = {train.find(name) for name in spec.types}
    lacking = [name for name in others if test and not test.find(name)]
    if roles.time and test and not test.find(roles.time):
        lacking.append(roles.time)
        others.append(roles.time)
        roles.time = None
    resolve_types(train, spec, others)
    rows = likeliest(ROLE_NAMES["row"], others)
    for name in others:
        if name in lacking or (name in rows and name not in stated):
            spec.types[name] = "ignored"
    if roles.time and spec.day_first is None:
        for table in filter(None, (train, test)):
            cells = pd.Series(table.column(roles.time).take(_spread(len(table))), dtype="str")
            spec.day_first = is_day_first(cells) if spec.day_first is None else spec.day_first
    return lacking


def _spread(rows: int) -> np.ndarray:
    return np.linspace(0, rows - 1, min(rows, 20_000)).astype(int)


def build_rows(table: Table, ids: pd.DataFrame, roles: Roles, spec: Train) -> Ratings:
    day_first = spec.day_first if table.spec.day_first is None else table.spec.day_first
    if roles.time:
        ids = ids.assign(time=read_times(table, roles.time, day_first))
    return Ratings(ids, typed_columns(table, spec, day_first))


def training_ratings(table: Table, column: str, scale: tuple[float, float] | None) -> np.ndarray:
    ratings = read_numbers(table, column)
    low, high = scale or (-1e12, 1e12)
    outside = (ratings < low) | (ratings > high)
    table.reject(outside, column, f"is outside the scale, {low:g} to {high:g}")
    return ratings


def held_out_ratings(
    table: Table, column: str, spec: Train, train: np.ndarray
) -> np.ndarray | None:
    """The test file's own ratings, unless the column is absent, empty or a placeholder."""
    if not table.find(column):
        return None
    ratings = read_numbers(table, column, allow_missing=True)
    ratings[np.isin(ratings, spec.unrated)] = np.nan
    known = ratings[~np.isnan(ratings)]
    if not len(known) or (len(known) > 1 and np.ptp(known) == 0 and np.ptp(train) > 0):
        return None
    return ratings
