"""Numbers as people and spreadsheets write them."""

import unicodedata
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ratecraft.features.tables import TEXT
from ratecraft.pipeline.reading.names import MISSING
from ratecraft.pipeline.reading.table import FEW, Table
from ratecraft.pipeline.settings.description import file_setting

_PLAIN = r"[-+]?(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[-+]?[0-9]+)?|inf|infinity)"
_DOT_DECIMAL = r"[-+]?(?:[1-9][0-9]{0,2}(?:,[0-9]{3})+|[0-9]*)(?:\.[0-9]*)?(?:e[-+]?[0-9]+)?"
LABELS = {"true": 1, "false": 0, "yes": 1, "no": 0}
_COMMA_DECIMAL = r"[-+]?(?:[1-9][0-9]{0,2}(?:\.[0-9]{3})+|[0-9]*)(?:,[0-9]*)?(?:e[-+]?[0-9]+)?"


def is_missing(cells: pd.Series) -> np.ndarray:
    return cells.str.lower().isin(MISSING).to_numpy()


def is_ascii(cells: pd.Series) -> bool:
    return pc.all(pc.string_is_ascii(pa.array(cells, pa.large_string())), min_count=0).as_py()


def normalised(cells: pd.Series, form: Literal["NFC", "NFKC"]) -> pd.Series:
    """By Python's rules: before version 26, pyarrow's ``utf8_normalize`` does not compose."""
    cells = cells.astype(TEXT).reset_index(drop=True)
    if not is_ascii(cells):
        wide = cells.str.contains(r"[^\x00-\x7f]", na=False)
        cells[wide] = cells[wide].map(lambda cell: unicodedata.normalize(form, cell))
    return cells


def are_labels(cells: pd.Series) -> bool:
    """Whether they say nothing but true and false, which then count as 1 and 0."""
    return bool(cells.str.lower().isin([*LABELS, *MISSING]).all())


def parse_numbers(cells: pd.Series, decimal: str | None = None) -> tuple[np.ndarray, np.ndarray]:
    """The values, NaN where a cell is no number, and which cells could be read in two ways.

    ``1,234`` follows the other cells: beside ``0,5`` it is a fraction, beside ``0.5`` a thousand.
    """
    if decimal != "," and (values := _plain_numbers(cells)) is not None:
        return values, np.zeros(len(values), bool)
    if are_labels(cells):
        return cells.str.lower().map(LABELS).to_numpy(np.float64), np.zeros(len(cells), bool)
    text = normalised(cells, "NFKC")
    text = (
        text.str.lower().str.replace("−", "-").str.replace(r"^[$€£']\s*|\s*[$€£%]$", "", regex=True)
    )
    text = text.str.replace("([0-9])[ '’]([0-9]{3})", r"\1\2", regex=True)
    as_dot = _floats(text.str.replace(",", "").where(text.str.fullmatch(_DOT_DECIMAL), text))
    swapped = text.str.replace(".", "").str.replace(",", ".")
    as_comma = _floats(swapped.where(text.str.fullmatch(_COMMA_DECIMAL), ""))
    unsure = np.isfinite(as_dot) & np.isfinite(as_comma) & (as_dot != as_comma)
    dots = (np.isfinite(as_dot) & np.isnan(as_comma)).sum() > FEW * unsure.sum()
    commas = (np.isfinite(as_comma) & np.isnan(as_dot)).sum() > FEW * unsure.sum()
    if decimal or dots != commas:
        unsure[:] = False
    elif not commas and not _dots_may_group(as_dot[unsure], as_dot[~unsure]):
        unsure &= text.str.contains(",").to_numpy()
    comma_first = decimal == "," if decimal else commas and not dots
    first, second = (as_comma, as_dot) if comma_first else (as_dot, as_comma)
    return np.where(np.isnan(first), second, first), unsure


def _plain_numbers(cells: pd.Series) -> np.ndarray | None:
    """The usual case, quickly: nothing but empty cells and numbers that need no second look."""
    text = pa.array(cells, pa.large_string())
    try:
        values = np.array(pc.if_else(pc.equal(text, ""), "nan", text).cast(pa.float64()))
    except pa.ArrowInvalid:
        return None
    dotted = np.array(pc.match_substring(text, "."))
    return None if _dots_may_group(values[dotted], values[~dotted]) else values


def fractions(table: Table, column: str) -> np.ndarray | None:
    """A full column of small numbers such as 0.25, at little cost: a table may have thousands."""
    try:
        for cells in (table.column(column)[:500], table.column(column)):  # failing is slow
            values = np.array(cells.cast(pa.float64()))
            if (values == values.round()).all():
                return None
    except pa.ArrowInvalid:
        return None
    return values if np.isfinite(values).all() and values[np.abs(values) < 1].any() else None


def _dots_may_group(dotted: np.ndarray, whole: np.ndarray) -> bool:
    """Whether the cells look like 250, 999, 1.000, 1.250: no fraction comes near the others."""
    whole = np.abs(whole[np.isfinite(whole)])
    return bool(len(dotted) and len(whole) and 10 * np.abs(dotted).max() < whole.max() < 1000)


def _floats(text: pd.Series) -> np.ndarray:
    valid = text.where(text.str.fullmatch(_PLAIN), "nan")
    return np.array(pa.array(valid, pa.large_string()).cast(pa.float64()))


def read_numbers(table: Table, column: str, allow_missing: bool = False) -> np.ndarray:
    """A column of finite numbers. Anything else is an error, or NaN if it may be missing."""
    codes, cells = table.distinct(column)
    values, unsure = parse_numbers(cells, table.spec.decimal)
    reject_unsure(table, column, unsure[codes])
    bad = ~np.isfinite(values)
    if allow_missing:
        bad &= ~is_missing(cells)
    advice = ": write two labels as 0 and 1" if bad.sum() == len(cells) == 2 else ""
    table.reject(bad[codes], column, f"is not a finite number{advice}")
    return values[codes]


def reject_unsure(table: Table, column: str, unsure: np.ndarray) -> None:
    options = file_setting(table.spec.file, "decimal", ".", ",")
    table.reject(unsure, column, "may be thousands or a fraction", options)
