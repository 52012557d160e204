"""Dates and times, as seconds since 1970 in UTC."""

import warnings

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.tseries.api import guess_datetime_format

from ratecraft.pipeline.reading.numbers import is_missing, parse_numbers
from ratecraft.pipeline.reading.table import Table

_NUMERIC_DATE = r"^([0-9]{1,2})([-/. ]) ?([0-9]{1,2})[-/.,] ?[0-9]{2,4}"
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = (
    r"[0-9]{4}[-/.][0-9]{1,2}[-/.][0-9]{1,2}|[0-9]{1,2}[-/. ][0-9]{1,2}(?:[-/.]|, )[0-9]{2,4}"
    r"|(?:19|20)[0-9]{2}-(?:0[1-9]|1[0-2])"
    rf"|(?:[a-z]+,? )?(?:[0-9]{{1,2}}[-. ]+{_MONTH}|{_MONTH}\.? [0-9]{{1,2}})[-,. ]+[0-9]{{2,4}}"
)


def looks_like_date(cells: pd.Series) -> np.ndarray:
    return cells.str.lower().str.fullmatch(rf"(?:{_DATE})(?:[t, ].{{0,28}})?").to_numpy()


def is_day_first(cells: pd.Series) -> bool | None:
    """What dates such as 25/12/2020 show about the order of day and month, if anything."""
    parts = cells[cells.str.match(_NUMERIC_DATE)].str.extract(_NUMERIC_DATE)
    if (parts[0].astype(int) > 12).any():
        return True
    if (parts[2].astype(int) > 12).any():
        return False
    return True if (parts[1] == ".").any() else None


def read_dates(table: Table, column: str, day_first: bool | None) -> np.ndarray:
    """NaN where a cell is no date. ``day_first`` decides only where the cells do not."""
    codes, cells = table.distinct(column)
    shown = is_day_first(cells)
    day_first = day_first if shown is None else shown
    if day_first is None:
        table.reject(
            cells.str.match(_NUMERIC_DATE).to_numpy()[codes],
            column,
            "may have the day or the month first; set day_first = true or false for this file in "
            "competition.toml, or write dates as 2024-01-31",
        )
    dates = _parse(cells, "ISO8601")
    left = dates.isna() & looks_like_date(cells)
    for group, swap in (
        (left & cells.str.match(_NUMERIC_DATE), bool(day_first)),
        (left & ~cells.str.match(_NUMERIC_DATE), False),
    ):
        if group.any():
            with warnings.catch_warnings(action="ignore"):
                usual = guess_datetime_format(cells[group].iloc[0], dayfirst=swap)
                dates[group] = _parse(cells[group], usual or "mixed", swap)
                group &= dates.isna()
                dates[group] = _parse(cells[group], "mixed", swap)
    return ((dates - pd.Timestamp(0, tz="UTC").as_unit("s")).dt.total_seconds()).to_numpy()[codes]


def _parse(cells: pd.Series, form: str, day_first: bool = False) -> pd.Series:
    dates = pd.to_datetime(cells, format=form, dayfirst=day_first, utc=True, errors="coerce")
    return dates.dt.as_unit("ms")


def read_times(table: Table, column: str, day_first: bool | None) -> np.ndarray:
    """Dates become seconds, as do timestamps in smaller units; other numbers stay as they are."""
    try:
        times = np.array(table.column(column).cast(pa.int64()), dtype=float)
    except pa.ArrowInvalid:
        codes, cells = table.distinct(column)
        dated = looks_like_date(cells.head(1000)).any()
        if dated:
            times = read_dates(table, column, day_first)
        else:
            times = parse_numbers(cells, table.spec.decimal)[0][codes]
        bad = ~np.isfinite(times) & ~is_missing(cells)[codes]
        table.reject(bad, column, "is not a date" if dated else "is not a date or a number")
        if dated:
            return times
    known = times[np.isfinite(times)]
    if len(known) and known.min() >= 19000101 and known.max() <= 21001231:  # as in 20240131
        dates = read_dates(table, column, day_first)
        if np.isfinite(dates).sum() == len(known):
            return dates
    size = np.abs(known).max(initial=0)
    return times / 1000.0 ** sum(size > bound for bound in (1e11, 1e14, 1e17))
