"""The predictions in a submission file from any tool, matched to the rows that they answer."""

import numpy as np
import pandas as pd

from ratecraft.pipeline.errors import UserError
from ratecraft.pipeline.reading.ids import canonical, pair_up, read_ids
from ratecraft.pipeline.reading.names import ROLE_NAMES, likeliest
from ratecraft.pipeline.reading.numbers import read_numbers
from ratecraft.pipeline.reading.table import Table


def answers(table: Table, ids: pd.DataFrame, other: str, column: str | None = None) -> np.ndarray:
    """A submission's prediction for each row of ``ids``, which belong to the file ``other``.

    Repeated ids pair up in order. Without id columns, rows do.
    """
    table.require_full_rows()
    rest = [name for name in table.columns if name not in map(table.find, ids.columns)]
    given = pd.DataFrame({name: read_ids(table, name) for name in ids})
    if not rest:
        raise UserError(f"{table.name}, line 1: there is no column for the prediction.")
    named = table.find(column) if table.has_header else None  # column_1 is no name
    column = named or (likeliest(ROLE_NAMES["rating"], rest) or rest)[-1]
    predictions = read_numbers(table, column)
    if len(ids.columns):
        return predictions[_matched(table, given, ids, other)]
    if _has_decimal_commas(table):
        raise UserError(
            f"{table.name}, line {table.lines[0]}: the numbers seem to have decimal commas, which "
            "make two columns of one. Write them with a dot."
        )
    if len(table) != len(ids):
        raise UserError(f"{_miscount(table, len(ids))}: {other} has {len(ids):,} rows.")
    return predictions


def _has_decimal_commas(table: Table) -> bool:
    """Whether lines such as ``3,25`` are numbers, since what comes before the comma is no id."""
    if table.has_header or table.separator != "," or len(table.columns) != 2:
        return False
    whole, fraction = map(table.text, table.columns)
    return not whole.is_unique and bool((whole + fraction).str.fullmatch("-?[0-9]+").all())


def _matched(table: Table, given: pd.DataFrame, wanted: pd.DataFrame, other: str) -> np.ndarray:
    wanted = wanted.apply(canonical)
    asked, found = pair_up(given, wanted)
    if (extra := asked < 0).any():
        row = int(extra.argmax())
        problem = "is repeated" if given.duplicated().iloc[row] else f"is not in {other}"
        typed = ", ".join(given.iloc[row])
        raise UserError(f"{table.name}, line {table.lines[row]}: the id {typed!r} {problem}.")
    if (lost := found < 0).any():
        row = int(lost.argmax())
        raise UserError(
            f"{_miscount(table, len(wanted))}: {other} has {len(wanted):,} rows. The first "
            f"missing id is {', '.join(wanted.iloc[row])!r}."
        )
    return found


def _miscount(table: Table, expected: int) -> str:
    if len(table) > expected:
        return (
            f"{table.name}, line {table.lines[expected]}: the file goes on to {len(table):,} rows"
        )
    gaps = np.flatnonzero(np.diff(table.lines) > 1)
    if 0 < len(gaps) <= expected - len(table):
        line = table.lines[gaps[0]] + 1
        return f"{table.name}, line {line}: the line is empty, which leaves {len(table):,} rows"
    line = table.lines[-1] if len(table) else 1
    return f"{table.name}, line {line}: the file ends after {len(table):,} rows"
