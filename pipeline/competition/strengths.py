"""What the training file says of each pair, for the ranking track: a rating, a count or nothing."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd

from ratecraft.features.tables import TEXT
from ratecraft.pipeline.competition import roles as columns
from ratecraft.pipeline.errors import UserError
from ratecraft.pipeline.reading.names import COUNT_NAMES, ROLE_NAMES, likeliest
from ratecraft.pipeline.reading.numbers import parse_numbers, read_numbers
from ratecraft.pipeline.reading.table import Table
from ratecraft.pipeline.settings.description import OpenChoice, Roles, Train, Values, setting

ONES = "(no rating)"  # the column that stands in for one
MARK_NAMES = [*ROLE_NAMES["rating"][:3], ["relevant", "relevance", "clicked"], COUNT_NAMES[0]]
THIN_TAIL = 0.1  # fewer counts than this lie in the upper half of their range, unlike ratings


def name_pairs(table: Table, given: Roles, item_first: bool) -> Table:
    """Call headerless columns user, item and timestamp, if they are no more than that."""
    if not columns.is_positional(table) or any(map(table.find, given.columns().values())):
        return table
    names = ["item", "user"] if item_first else ["user", "item"]
    names += ["timestamp" for name in table.columns[2:3] if columns.is_time(table, name)]
    paired = len(names) == len(table.columns) and not columns.composite_column(table, table.columns)
    return table.renamed(names) if paired else table


def settle(
    table: Table, test: Table | None, roles: Roles, spec: Train
) -> tuple[Table, Roles, Values]:
    """The pairs, with a column of numbers in the rating's role, and what those numbers are."""
    column = roles.rating
    if column is None and spec.values != "none":
        column = _column(table, test, roles, spec)
    values = spec.values or (_kind(table, column, roles) if column else "none")
    if column and values != "none" and not (spec.values or roles.rating or _named(table, column)):
        (line,) = setting("train.values", "none")
        remark = f"{column} is taken for {values} by its numbers; if it is neither, set {line}"
        table = replace(table, remarks=(*table.remarks, remark))
    if column is None or (values == "none" and len(table.distinct(column)[1]) > 1):
        column = ONES
        table = table.with_columns({ONES: pd.Series(["1"], dtype=TEXT).repeat(len(table))})
    elif values == "counts":
        counts = read_numbers(table, column, allow_missing=True)
        counts[np.isin(counts, spec.unrated)] = np.nan
        table.reject(counts < 0, column, "is no count", setting("train.values", "ratings", "none"))
        table = table.without(counts == 0, "rows with a count of 0")
    return table, roles.but(rating=column), values


def answers(test: Table, ids: Collection[str] = (), column: str | None = None) -> np.ndarray:
    """Every test pair is one that its user chose, unless the file marks some with a 0."""
    others = (name for name in test.columns if name not in map(test.find, ids))
    numeric = [name for name in others if columns.could_be_rating(test, name)]
    marks = [*filter(None, [test.find(column)]), *likeliest(MARK_NAMES, numeric)]
    if not marks or len(test.distinct(marks[0])[1]) == 1:
        return np.ones(len(test))
    return 1.0 - (read_numbers(test, marks[0], allow_missing=True) <= 0)


def _column(table: Table, test: Table | None, roles: Roles, spec: Train) -> str | None:
    taken = {*roles.columns().values(), *map(table.find, spec.types)}
    free = [name for name in table.columns if name not in taken]
    numeric = [name for name in free if columns.could_be_rating(table, name)]
    stepped = [name for name in numeric if 2 < table.head(name).nunique() <= columns.STEPS]
    clear = spec.values != "counts" and (
        likeliest(ROLE_NAMES["rating"][:2], free) or likeliest(ROLE_NAMES["rating"][2:3], stepped)
    )
    if not clear and spec.values != "ratings" and (counted := likeliest(COUNT_NAMES, numeric)):
        return counted[0]
    if len(table.columns) == 2 and not columns.composite_column(table, table.columns):
        return None
    try:
        return columns.find_roles(table, test, roles, list(spec.types)).rating
    except UserError as error:
        if spec.values or likeliest(ROLE_NAMES["rating"], free):
            raise
        if stepped and isinstance(error, OpenChoice) and "roles.rating" in error.options[0]:
            options = error.options + setting("train.values", "none")
            raise OpenChoice(error.problem.removesuffix(f" {columns.UNRATED}"), options) from None
        return None


def _named(table: Table, column: str) -> bool:
    return table.has_header and bool(likeliest([*ROLE_NAMES["rating"], *COUNT_NAMES], [column]))


def _kind(table: Table, column: str, roles: Roles) -> Values:
    codes, cells = table.distinct(column)
    numbers = parse_numbers(cells, table.spec.decimal)[0]
    if len(np.unique(numbers)) == 1 and np.isfinite(numbers[0]):
        return "none"
    if table.has_header and likeliest(ROLE_NAMES["rating"][:2], [column]):
        return "ratings"
    if likeliest(COUNT_NAMES, [column]):
        return "counts"
    if roles.rating:
        return "ratings"
    for name in filter(None, map(table.find, (roles.user, roles.item))):
        each = pd.Series(codes).groupby(table.distinct(name)[0]).nunique()
        if 2 * len(each) <= len(table) and each.max() == 1:  # as an age or a price is
            return "none"
    positive = numbers[codes][numbers[codes] > 0]
    levels = np.unique(numbers[numbers > 0])
    if (numbers < 0).any() or len(levels) < 4:
        return "ratings"
    if (positive > (levels[0] + levels[-2]) / 2).mean() >= THIN_TAIL:  # the highest may be a marker
        return "ratings"
    return "counts" if (positive % 1 == 0).all() or not table.has_header else "none"
