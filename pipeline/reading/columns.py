"""Typed columns from text cells, and the type that a column's cells suggest."""

import re
from collections.abc import Iterable
from itertools import chain
from typing import TypeVar

import numpy as np
import pandas as pd

from ratecraft.features.encoding import words
from ratecraft.features.tables import TEXT
from ratecraft.pipeline.reading import limits
from ratecraft.pipeline.reading.dates import is_day_first, looks_like_date, read_dates
from ratecraft.pipeline.reading.ids import canonical
from ratecraft.pipeline.reading.names import is_id_name, is_row_index
from ratecraft.pipeline.reading.numbers import (
    are_labels,
    fractions,
    is_missing,
    parse_numbers,
    reject_unsure,
)
from ratecraft.pipeline.reading.table import Table
from ratecraft.pipeline.settings.description import (
    ColumnType,
    OpenChoice,
    TypedFile,
    file_setting,
    plain,
    quoted,
)

SAMPLE = 20_000  # rows that a type is judged on
MOSTLY = 0.9
FEW_VALUES = 20  # so few are categories even if no two rows share one
PROSE_WORDS = 12
CODED = {"category", "genre", "type", "brand", "author", "publisher", "country", "occupation"}
Spec = TypeVar("Spec", bound=TypedFile)


def resolve_types(table: Table, given: Spec, columns: list[str]) -> Spec:
    """``given`` with the type of each of ``columns``, under the table's own names."""
    for name in (*given.types, *given.levels):
        table.column(name)
    levels = {table.find(name) or name: order for name, order in given.levels.items()}
    stated = table.declared | {str(table.find(name)): kind for name, kind in given.types.items()}
    sample = sample_of(table.only(columns))
    types = {
        name: stated.get(name) or ("ordered" if name in levels else suggest_type(sample, name))
        for name in columns
    }
    day_first = given.day_first
    for name, kind in types.items():
        if kind == "date" and day_first is None:
            day_first = is_day_first(table.distinct(name)[1])
        if kind == "ordered" and name not in levels:
            levels[name] = _numeric_order(table, name)
    return given.but(types=types, levels=levels, day_first=day_first)


def sample_of(table: Table) -> Table:
    if len(table) <= SAMPLE:
        return table
    return table.take(np.linspace(0, len(table) - 1, SAMPLE).astype(int))


def suggest_type(table: Table, column: str) -> ColumnType:
    if not (is_id_name(column) or is_row_index(column)) and fractions(table, column) is not None:
        return "number"
    codes, cells = table.distinct(column)
    present = ~is_missing(cells)
    counts = np.bincount(codes, minlength=len(cells))[present]
    cells = cells[present]
    if cells.empty or is_row_index(column):
        return "ignored"
    unique = len(cells) > FEW_VALUES and len(cells) > 0.5 * counts.sum()
    numeric = ~np.isnan(parse_numbers(cells)[0]) & (not are_labels(cells))
    stray_words = (~numeric).sum() <= 2 < numeric.sum() and _share(numeric, counts) > 0.5
    if _share(numeric, counts) >= MOSTLY or stray_words:
        is_coded = plain(column) in CODED and canonical(cells[numeric]).str.isdigit().all()
        if not (is_id_name(column) or (is_coded and len(cells) > 2)):
            return "number"
        return "ignored" if unique else "category"
    if _share(looks_like_date(cells), counts) >= MOSTLY:
        return "date"
    if _share(cells.str.contains(r"^(?:https?:|www\.|/)|\.(?:jpe?g|png)$"), counts) > 0.5:
        return "ignored"
    if _is_list(cells, counts):
        return "list"
    if len(cells) <= FEW_VALUES:
        return "category"
    some, shared = cells.iloc[:: len(cells) // 500 + 1], counts[counts > 1].sum() / counts.sum()
    # Codes such as 3f2a-77b1 fall into words too, but have no spaces and only plain letters.
    is_worded = some.str.contains(r"[^!-~]").mean() > 0.2
    length = len(words.split(some)[0]) / len(some) * is_worded
    if length > PROSE_WORDS or (length > (1.3 if shared < 0.3 else 3) and unique):
        return "text"
    return "ignored" if shared < 0.3 else "category"


def _share(marked: np.ndarray | pd.Series, counts: np.ndarray) -> float:
    return float(counts[np.asarray(marked)].sum() / counts.sum())


def _is_list(cells: pd.Series, counts: np.ndarray) -> bool:
    """Whether cells are made of short parts, set off by bars or recurring in other cells."""
    if _share(cells.str.contains(r"[|;,]|^\["), counts) < 0.05:
        return False
    lists = _lists(cells.head(2000))
    parts = pd.Series([part for each in lists for part in each], dtype=TEXT)
    if parts.empty or parts.str.count(" ").mean() > 1.5:
        return False
    marked = _share(cells.str.contains(r"\||^\["), counts) >= 0.05
    return marked or bool(parts.duplicated(keep=False).mean() > 0.6)


def _lists(cells: pd.Series, earlier: Iterable[str] = ()) -> list[tuple[str, ...]]:
    lists = [_parts(cell) for cell in cells.mask(_is_unstated(cells), "")]
    spelt = _spellings(earlier, *lists)
    return [tuple(dict.fromkeys(spelt[part.casefold()] for part in each)) for each in lists]


def _spellings(*words: Iterable[str]) -> dict[str, str]:
    """``male``, ``Male`` and ``MALE`` are one value, which is spelt as it was first typed."""
    return {word.casefold(): word for word in reversed(list(chain(*words)))}


def _is_unstated(cells: pd.Series) -> np.ndarray:
    """Among words, ``NA`` is one more: it may be Namibia, or North America."""
    return is_missing(cells) & (cells.str.lower() != "na").to_numpy()


def _parts(cell: str) -> tuple[str, ...]:
    if cell.startswith("[{"):  # as in [{"id": 16, "name": "Animation"}]
        parts = re.findall(r"""["']name["']: ["'](.*?)["'][,}]""", cell)
    else:
        parts = cell.strip("[]{}").split(next((mark for mark in "|;" if mark in cell), ","))
    return tuple(filter(None, (part.strip(" '\"") for part in parts)))


def _numeric_order(table: Table, column: str) -> list[str]:
    names = _categories(table, column).categories.to_series()
    names = names[~is_missing(names)]
    values = parse_numbers(names)[0]
    if np.isnan(values).any():
        raise OpenChoice(
            f"{table.name}: the ordered column {column!r} holds words. Sort these from lowest to "
            "highest.",
            file_setting(table.spec.file, f"levels.{quoted(column)}", list(names[:200])),
        )
    return list(names.iloc[np.argsort(values)])


def typed_columns(
    table: Table, spec: TypedFile, day_first: bool | None, like: pd.DataFrame | None = None
) -> pd.DataFrame:
    """The columns that ``spec`` does not ignore, with the dtypes of ``features.tables``.

    Words that are also in ``like`` are spelt as they are there.
    """
    values: dict[str, object] = {}
    for name, kind in spec.types.items():
        if kind == "number":
            values[name] = _numbers(table, name)
        elif kind == "category":
            values[name] = _categories(
                table, name, () if like is None else like[name].cat.categories
            )
        elif kind == "ordered":
            values[name] = _ordered(table, name, spec.levels[name])
        elif kind == "date":
            values[name] = pd.to_datetime(read_dates(table, name, day_first).round(), unit="s")
        elif kind == "text":
            values[name] = _text(table, name)
        elif kind == "list":
            codes, cells = table.distinct(name)
            lists = _lists(cells, () if like is None else chain(*like[name].unique()))
            _check_categories(table, name, len({part for each in lists for part in each}))
            values[name] = pd.Series(lists, dtype=object).to_numpy()[codes]
    return pd.DataFrame(values, index=pd.RangeIndex(len(table)))


def _text(table: Table, column: str) -> pd.Series:
    cells = table.text(column)
    return cells.mask(is_missing(cells))


def _numbers(table: Table, column: str) -> np.ndarray:
    if (values := fractions(table, column)) is not None:
        return values
    codes, cells = table.distinct(column)
    values, unsure = parse_numbers(cells, table.spec.decimal)
    if table.separator != ",":  # where commas part the columns, the decimal mark is a dot
        reject_unsure(table, column, unsure[codes])
    return np.where(np.isfinite(values), values, np.nan)[codes]


def _categories(table: Table, column: str, earlier: Iterable[str] = ()) -> pd.Categorical:
    codes, cells = table.distinct(column)
    _check_categories(table, column, len(cells))
    words = _tidied(cells).tolist()
    spelt = _spellings(earlier, words)
    names = pd.Series([spelt[word.casefold()] for word in words], dtype=TEXT)
    return pd.Categorical(names.mask(_is_unstated(cells))).take(codes)


def _tidied(cells: pd.Series) -> pd.Series:
    return canonical(cells.str.normalize("NFKC").str.replace(r"\s+", " ", regex=True).str.strip())


def _ordered(table: Table, column: str, levels: list[str]) -> pd.Categorical:
    typed = dict(zip(_tidied(pd.Series(levels, dtype=TEXT)), levels, strict=True))
    found = _categories(table, column, typed)
    ordered = found.set_categories(list(typed), ordered=True).rename_categories(typed)
    unknown = ordered.isna() & ~is_missing(table.text(column))
    table.reject(unknown, column, "is not among the column's levels")
    return ordered


def _check_categories(table: Table, column: str, count: int) -> None:
    if count > limits.CATEGORIES:
        raise OpenChoice(
            f"{table.name}: {column!r} has {count:,} distinct values; the limit is "
            f"{limits.CATEGORIES:,}.",
            file_setting(table.spec.file, f"types.{quoted(column)}", "ignored"),
        )


def ignored_columns(table: Table, spec: TypedFile) -> pd.DataFrame:
    """Those that ``spec`` ignores: as numbers where the cells are, else as text; and reviews."""
    values = {}
    for name in filter(table.find, spec.typed("ignored")):
        codes, cells = table.distinct(name)
        missing = is_missing(cells)
        tried = cells[~missing].head(SAMPLE)
        is_number = not is_id_name(name) and np.isfinite(parse_numbers(tried)[0]).all()
        found = (
            parse_numbers(cells, table.spec.decimal)[0] if is_number else cells.mask(missing).array
        )
        values[name] = found.take(codes)
    values |= {name: _text(table, name) for name in filter(table.find, spec.typed("review"))}
    return pd.DataFrame(values, index=pd.RangeIndex(len(table)))
