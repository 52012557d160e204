"""Rated and asked-for rows, from a table and the roles of its columns."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ratecraft.features.tables import ID_ROLES, TEXT, Ratings
from ratecraft.pipeline.competition.roles import is_filled
from ratecraft.pipeline.competition.schema import SettledRoles, SettledTrain
from ratecraft.pipeline.errors import UserError
from ratecraft.pipeline.reading.columns import (
    ignored_columns,
    resolve_types,
    sample_of,
    suggest_type,
    typed_columns,
)
from ratecraft.pipeline.reading.dates import is_day_first, looks_like_date, read_times
from ratecraft.pipeline.reading.ids import NO_ID, read_ids, split_pairs
from ratecraft.pipeline.reading.names import ROLE_NAMES, TOTALS, likeliest
from ratecraft.pipeline.reading.numbers import are_labels, read_numbers
from ratecraft.pipeline.reading.table import FEW, Table
from ratecraft.pipeline.settings.description import Roles, Train, file_setting

FEWEST_RATINGS = 2


def require_rows(table: Table, full: bool = True) -> Table:
    if not len(table):
        raise UserError(f"{table.name} has a header but no rows.")
    if full:
        table.require_full_rows()
    return table


def asked_rows(table: Table, roles: Roles) -> Table:
    """Rows to predict are whole, but for a last cell that is there for the prediction."""
    last = table.columns[-1]
    if rating := table.find(roles.rating):
        cells = table.head(rating)
        if cells.str.fullmatch("[A-Za-z_]+").all() and not are_labels(cells):  # as in "TODO"
            table = table.with_columns({rating: pd.Series([""] * len(table))})
    if last == table.find(roles.rating) or (table.surplus.any() and not is_filled(table, last)):
        table = replace(table, surplus=np.where(table.surplus == -1, 0, table.surplus))
    return require_rows(table)


def without_totals(table: Table) -> Table:
    """Less the last rows, if they are a spreadsheet's sums."""
    totals = np.zeros(len(table), bool)
    for name in table.columns[:2]:
        last = pd.Series(table.column(name)[-3:], dtype=TEXT)
        labels = last.str.fullmatch(TOTALS, case=False).to_numpy()
        if labels.any() and table.text(name).isin(last[labels]).sum() == labels.sum():
            totals[-len(last) :] |= np.logical_and.accumulate(labels[::-1])[::-1]
    return table.without(totals, "rows of totals")


def is_unrated(table: Table, rating: str, unrated: list[float]) -> np.ndarray:
    values = read_numbers(table, rating, allow_missing=True)
    return np.isnan(values) | np.isin(values, unrated)


def rated_rows(table: Table, unrated: np.ndarray) -> Table:
    table = table.without(unrated, "rows without a rating")
    if len(table) < FEWEST_RATINGS:
        raise UserError(f"{table.name} has too few ratings to learn from: {len(table)}.")
    return table


def with_ids(table: Table, roles: Roles) -> Table:
    """Give a table that has only a composite id its user and item columns."""
    has_both = table.find(roles.user) and table.find(roles.item)
    if has_both or not (roles.pair and roles.pattern and table.find(roles.pair)):
        return table
    parts = split_pairs(table.text(roles.pair), roles.pattern)
    table.reject(parts["user"].isna().to_numpy(), roles.pair, f"is not like {roles.pattern}")
    names = {role: table.find(name := getattr(roles, role)) or name for role in parts}
    return table.with_columns({names[role]: parts[role].str.strip() for role in parts})


def with_blank(table: Table, column: str) -> Table:
    return table.with_columns({column: pd.Series([""] * len(table))})


def without_nameless(table: Table, roles: Roles) -> Table:
    """Less the training rows that lack a user or an item, if they are few."""
    nameless = np.zeros(len(table), bool)
    for column in filter(None, (roles.user, roles.item)):
        codes, cells = table.distinct(column)
        nameless |= cells.isin(NO_ID).to_numpy()[codes]
    return table.without(nameless & (nameless.mean() <= FEW), "rows without a user or an item")


def id_columns(table: Table, roles: Roles) -> pd.DataFrame:
    names = roles.columns()
    return pd.DataFrame({role: read_ids(table, names[role]) for role in ID_ROLES if role in names})


def without_unknown_time(roles: SettledRoles, test: Table | None) -> SettledRoles:
    return (
        roles.but(time=None) if roles.time and test and not is_filled(test, roles.time) else roles
    )


def settle_columns(
    train: Table, test: Table | None, roles: Roles, spec: SettledTrain
) -> tuple[SettledTrain, list[str]]:
    """The types of the other training columns, and those that a prediction cannot count on.

    These are the columns that the test file lacks or, without one, all that are given no type:
    a review's length or sub-scores are not known before its rating is. Text among them is a review.
    """
    others = [name for name in train.columns if name not in roles.columns().values()]
    stated = {train.find(name): kind for name, kind in spec.types.items()}
    lacking = [
        name
        for name in others
        if stated.get(name) == "review" or not (is_filled(test, name) if test else name in stated)
    ]
    rows = [name for name in likeliest(ROLE_NAMES["row"], others) if name not in stated]
    unused = dict.fromkeys([*lacking, *rows], "ignored")
    sample = sample_of(train.only(lacking))
    for name in lacking:
        if (stated.get(name) or suggest_type(sample, name)) in ("text", "review"):
            unused[name] = "review"
    spec = resolve_types(train, spec.but(types=spec.types | unused), others)
    for table in filter(None, (train, test)):
        if roles.time and spec.day_first is None and _holds_dates(table, roles.time):
            spec = spec.but(day_first=is_day_first(table.distinct(roles.time)[1]))
    return spec, lacking


def _holds_dates(table: Table, column: str) -> bool:
    spread = np.linspace(0, len(table) - 1, min(len(table), 20_000)).astype(int)
    return bool(looks_like_date(pd.Series(table.column(column).take(spread), dtype=TEXT)).any())


def build_rows(
    table: Table,
    ids: pd.DataFrame,
    roles: Roles,
    spec: Train,
    dated: bool | None,
    like: pd.DataFrame | None = None,
) -> Ratings:
    """The rows without their ratings. Their times must be of the kind that ``dated`` says."""
    day_first = spec.day_first if table.spec.day_first is None else table.spec.day_first
    if time := roles.time:
        times = read_times(table, time, day_first)
        size = np.abs(times[~np.isnan(times)])
        if dated is not None and len(size) and (size.max() < 1e5 if dated else size.min() > 1e8):
            table.reject(~np.isnan(times), time, f"is not written like the times in {spec.file}")
        ids = ids.assign(time=times)
    return Ratings(ids, typed_columns(table, spec, day_first, like), ignored_columns(table, spec))


def is_dated(rows: Ratings) -> bool | None:
    """Whether the times are dates, rather than small numbers. None if there are no times."""
    if "time" not in rows.roles or rows.roles["time"].isna().all():
        return None
    return bool(rows.roles["time"].abs().median() > 1e7)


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
        ids = [name for name in table.columns if name != column]
        options = file_setting(table.spec.file, "columns", ["row", *ids], [*ids, "other"])
        table.reject(outside, column, "is no rating; the file needs a header or names", options)
    return ratings
