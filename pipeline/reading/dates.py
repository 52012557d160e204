"""Dates and times, as seconds since 1970 in UTC."""

import warnings

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.tseries.api import guess_datetime_format

from ratecraft.pipeline.reading.numbers import is_missing, parse_numbers
from ratecraft.pipeline.reading.table import FEW, Table
from ratecraft.pipeline.settings.description import file_setting

LATEST = 1e11  # seconds; a larger timestamp is in a smaller unit
_NUMERIC_DATE = r"^([0-9]{1,2})([-/. ]) ?([0-9]{1,2})[-/.,] ?[0-9]{2,4}"
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = (
    r"[0-9]{4}[-/.][0-9]{1,2}[-/.][0-9]{1,2}|[0-9]{1,2}[-/. ][0-9]{1,2}(?:[-/.]|, )[0-9]{2,4}"
    r"|(?:19|20)[0-9]{2}-(?:0[1-9]|1[0-2])"
    rf"|(?:[a-z]+,? )?(?:[0-9]{{1,2}}[-. ]+{_MONTH}|{_MONTH}\.? [0-9]{{1,2}})[-,. ]+[0-9]{{2,4}}"
    rf"|[a-z]{{3}} {_MONTH} +[0-9]{{1,2}} [0-9:]{{8}}(?: [-+a-z0-9]{{3,5}})? [0-9]{{4}}"
)


def looks_like_date(cells: pd.Series) -> np.ndarray:
    return cells.str.lower().str.fullmatch(rf"(?:{_DATE})(?:[t, ].{{0,28}})?").to_numpy()


def is_day_first(cells: pd.Series) -> bool | None:
    """What dates such as 25/12/2020 show about the order of day and month, if enough of them do."""
    parts = cells[cells.str.match(_NUMERIC_DATE)].str.extract(_NUMERIC_DATE)
    days_first, months_first = ((parts[at].astype(int) > 12).sum() for at in (0, 2))
    if abs(days_first - months_first) > FEW * len(parts):
        return bool(days_first > months_first)
    return True if (parts[1] == ".").mean() > 0.5 else None


def read_dates(table: Table, column: str, day_first: bool | None) -> np.ndarray:
    """NaN where a cell is no date, or has its day and month the other way round."""
    codes, cells = table.distinct(column)
    day_first = is_day_first(cells) if day_first is None else day_first
    if day_first is None:
        table.reject(
            cells.str.match(_NUMERIC_DATE).to_numpy()[codes],
            column,
            "may have the day or the month first, unlike 2024-01-31",
            file_setting(table.spec.file, "day_first", True, False),
        )
    dates = _parse(cells, "ISO8601")
    left = dates.isna() & looks_like_date(cells)
    month = cells[left].str.extract(_NUMERIC_DATE)[2 if day_first else 0].astype(float)
    left[month.index[month > 12]] = False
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
    """Dates become seconds, as does each timestamp in a smaller unit; other numbers stay."""
    try:
        times = np.array(table.column(column).cast(pa.int64()), dtype=float)
    except pa.ArrowInvalid:
        codes, cells = table.distinct(column)
        filled = ~is_missing(cells)
        if 2 * looks_like_date(cells.head(1000)).sum() >= filled[:1000].sum() > 0:
            return _all_dates(table, column, day_first)
        times = parse_numbers(cells, table.spec.decimal)[0][codes]
        table.reject(~np.isfinite(times) & filled[codes], column, "is not a date or a number")
    half = max(np.isfinite(times).sum() / 2, 1)
    compact = ((times >= 19000101) & (times <= 21001231)).sum() >= half  # as in 20240131
    if compact and np.isfinite(read_dates(table, column, day_first)).sum() >= half:
        return _all_dates(table, column, day_first)
    for _ in ("nanoseconds", "microseconds", "milliseconds"):
        times[np.abs(times) > LATEST] /= 1000
    return times


def _all_dates(table: Table, column: str, day_first: bool | None) -> np.ndarray:
    codes, cells = table.distinct(column)
    dates = read_dates(table, column, day_first)
    bad = np.isnan(dates) & ~is_missing(cells)[codes]
    if day_first is not None and is_day_first(cells[codes[bad][:1]]) == (not day_first):
        whole_file = is_day_first(cells) == (not day_first) and table.spec.day_first is None
        options = file_setting(table.spec.file, "day_first", not day_first) if whole_file else []
        first = "day" if day_first else "month"
        table.reject(bad, column, f"is not a date with the {first} first", options)
    table.reject(bad, column, "is not a date")
    return dates
