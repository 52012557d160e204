"""Rated and asked-for rows, from a table and the roles of its columns."""

import numpy as np
import pandas as pd

from ratecraft.features.tables import ID_ROLES, Ratings
from ratecraft.pipeline.competition.roles import is_filled
from ratecraft.pipeline.errors import UserError
from ratecraft.pipeline.reading.columns import resolve_types, typed_columns
from ratecraft.pipeline.reading.dates import is_day_first, read_times
from ratecraft.pipeline.reading.ids import read_ids, split_pairs
from ratecraft.pipeline.reading.names import ROLE_NAMES, likeliest
from ratecraft.pipeline.reading.numbers import read_numbers
from ratecraft.pipeline.reading.table import Table
from ratecraft.pipeline.settings.description import Description, Roles, Train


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
    """Type the other training columns, and return those that a prediction cannot count on.

    These are the columns that the test file lacks or, without one, all that are given no type:
    a review's length or sub-scores are not known before its rating is.
    """
    if roles.time and test and not is_filled(test, roles.time):
        roles.time = None
    others = [name for name in train.columns if name not in roles.columns().values()]
    stated = {train.find(name) for name in spec.types}
    lacking = [name for name in others if not (is_filled(test, name) if test else name in stated)]
    rows = [name for name in likeliest(ROLE_NAMES["row"], others) if name not in stated]
    spec.types = spec.types | dict.fromkeys([*lacking, *rows], "ignored")
    resolve_types(train, spec, others)
    if roles.time and spec.day_first is None:
        for table in filter(None, (train, test)):
            cells = pd.Series(table.column(roles.time).take(_spread(len(table))), dtype="str")
            spec.day_first = is_day_first(cells) if spec.day_first is None else spec.day_first
    return lacking


def _spread(rows: int) -> np.ndarray:
    return np.linspace(0, rows - 1, min(rows, 20_000)).astype(int)


def build_rows(table: Table, ids: pd.DataFrame, description: Description) -> Ratings:
    """The rows without their ratings. The training file comes first, and sets the kind of time."""
    spec, time, remembered = description.train, description.roles.time, description.remembered
    assert spec is not None
    day_first = spec.day_first if table.spec.day_first is None else table.spec.day_first
    if time:
        times = read_times(table, time, day_first)
        size = np.abs(times[~np.isnan(times)])
        if remembered.dated is None and len(size):
            remembered.dated = bool(np.median(size) > 1e7)
        elif len(size) and (size.max() < 1e5 if remembered.dated else size.min() > 1e8):
            table.reject(~np.isnan(times), time, f"is not written like the times in {spec.file}")
        ids = ids.assign(time=times)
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
    outside = (ratings < train.min()) | (ratings > train.max())
    if not table.has_header and outside.mean() > 0.25:
        table.reject(outside, column, "is no rating; the file needs a header to name its columns")
    return ratings
