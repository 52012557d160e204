"""A file as named columns of text, with the line that each row came from."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ratecraft.features.tables import TEXT
from ratecraft.pipeline.errors import UserError
from ratecraft.pipeline.settings.description import ColumnType, FileSpec, OpenChoice, plain

FEW = 0.05  # the share of rows up to which damage is counted, rather than refused
HEAD = 5_000  # rows that are enough to tell what a column is
PART = 2**32  # added to the lines of each further part of a table
SPACES = " \t\n\xa0\u200b\u202f\u3000\ufeff"


@dataclass(frozen=True)
class Table:
    """Cells are text without outer spaces. Empty rows are gone.

    Short rows are padded, and long ones have their last cells joined. Whoever cannot bear that
    calls ``require_full_rows``.
    """

    name: str
    cells: dict[str, pa.ChunkedArray]
    lines: np.ndarray
    surplus: np.ndarray  # how many values each row had too many or, if negative, too few
    spec: FileSpec
    has_header: bool = True
    separator: str = ","
    code_page: str | None = None  # where it was guessed
    remarks: tuple[str, ...] = ()  # what was skipped or mended, to be told
    faults: tuple[str, ...] = ()  # damage that was read past, each with its file and line
    declared: dict[str, ColumnType] = field(default_factory=dict)  # by the file itself
    parts: tuple[str, ...] = ()  # the files, if there are several
    # In a layout of its own: the text before each row's prediction, and after the last.
    around: Callable[[], list[str]] | None = None

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def columns(self) -> list[str]:
        return list(self.cells)

    def where(self, row: int) -> str:
        part, line = divmod(int(self.lines[row]), PART)
        return f"{self.parts[part] if self.parts else self.name}, line {line}"

    def find(self, wanted: str | None) -> str | None:
        """The column called ``wanted``, whatever its case, spaces and punctuation."""
        if wanted is None or wanted in self.cells:
            return wanted
        return next((name for name in self.cells if plain(name) == plain(wanted)), None)

    def column(self, wanted: str) -> pa.ChunkedArray:
        name = self.find(wanted)
        if name is None:
            raise UserError(
                f"{self.name}, line {max(self.lines[0] - 1, 1) if len(self) else 1}: there is no "
                f"column {wanted!r}. The columns are: {', '.join(self.columns[:30])}."
            )
        return self.cells[name]

    def text(self, column: str) -> pd.Series:
        return pd.Series(self.column(column), dtype=TEXT, name=column)

    def head(self, column: str) -> pd.Series:
        return pd.Series(self.column(column)[:HEAD], dtype=TEXT)

    def distinct(self, column: str) -> tuple[np.ndarray, pd.Series]:
        """Each row's position among the column's distinct cells, and those cells."""
        if column not in self.found:
            encoded = self.column(column).dictionary_encode().combine_chunks()
            cells = pd.Series(encoded.dictionary, dtype=TEXT)
            self.found[column] = encoded.indices.to_numpy(), cells
        return self.found[column]

    @cached_property
    def found(self) -> dict[object, tuple[np.ndarray, pd.Series]]:
        """Columns as codes and cells, kept to save time."""
        return {}

    def without(self, rows: np.ndarray, what: str) -> "Table":
        """Less the marked rows, which a remark counts."""
        if not rows.any():
            return self
        first = self.where(int(rows.argmax())).removeprefix(f"{self.name}, ")
        remark = f"{what}, left out: {rows.sum():,} (first on {first})"
        return replace(self.take(np.flatnonzero(~rows)), remarks=(*self.remarks, remark))

    def only(self, columns: Iterable[str]) -> "Table":
        """These columns, and of the file's settings just how it is written."""
        spec = FileSpec(**self.spec.model_dump(include=set(FileSpec.model_fields)))
        cells = {name: self.cells[name] for name in columns}
        return replace(self, cells=cells, spec=spec, around=None)

    def take(self, rows: np.ndarray) -> "Table":
        cells = {name: column.take(rows) for name, column in self.cells.items()}
        lines, surplus = self.lines[rows], self.surplus[rows]
        return replace(self, cells=cells, lines=lines, surplus=surplus, around=None)

    def with_columns(self, columns: dict[str, pd.Series]) -> "Table":
        added = {
            name: pa.chunked_array(pa.array(text, pa.large_string()))
            for name, text in columns.items()
        }
        return replace(self, cells=self.cells | added)

    def renamed(self, names: Iterable[str]) -> "Table":
        return replace(self, cells=dict(zip(names, self.cells.values(), strict=True)))

    def reject(
        self, bad: np.ndarray, column: str, problem: str, options: list[str] | None = None
    ) -> None:
        """Raise at the first of the ``bad`` rows, with the settings that would accept it."""
        if bad.any():
            row, others = int(bad.argmax()), int(bad.sum()) - 1
            value = self.column(column)[row].as_py()[:60]
            more = f" {others:,} more rows have this fault." if others else ""
            message = f"{self.where(row)}: {column} {value!r} {problem}.{more}"
            raise OpenChoice(message, options) if options else UserError(message)

    def require_full_rows(self) -> None:
        if self.faults:
            raise UserError(f"{self.faults[0]}.")
        if self.surplus.any():
            row, width = int((self.surplus != 0).argmax()), len(self.cells)
            if self.surplus[row] < 0:
                raise UserError(
                    f"{self.where(row)}: the row is short; {width} values are expected."
                )
            raise UserError(
                f"{self.where(row)}: the row has {width + self.surplus[row]} values, but the table "
                f"has {width} columns. A value that holds the separator needs quotes."
            )


def joined(name: str, tables: Sequence[Table]) -> Table:
    """The rows of several tables under the first one's columns, empty where a table lacks one."""
    cells = {}
    for column, first in tables[0].cells.items():
        each = (
            table.column(column) if table.find(column) else pa.chunked_array([[""] * len(table)])
            for table in tables
        )
        chunks = [chunk.cast(first.type) for part in each for chunk in part.chunks]
        cells[column] = pa.chunked_array(chunks, first.type)
    parts, lines = list[str](), []
    for table in tables:
        lines.append(table.lines + PART * len(parts))
        parts += table.parts or [table.name]
    return replace(
        tables[0],
        name=name,
        cells=cells,
        lines=np.concatenate(lines),
        surplus=np.concatenate([table.surplus for table in tables]),
        code_page=next((table.code_page for table in tables if table.code_page), None),
        remarks=tuple(dict.fromkeys(remark for table in tables for remark in table.remarks)),
        faults=tuple(fault for table in tables for fault in table.faults),
        parts=tuple(parts),
        around=None,
    )


def unique_names(names: list[str]) -> list[str]:
    taken: dict[str, None] = {}
    for position, name in enumerate(names):
        candidate = " ".join(name.split()) or f"Unnamed: {position}"
        while candidate in taken:
            candidate += "'"
        taken[candidate] = None
    return list(taken)


def as_cell(value: object) -> str:
    if isinstance(value, list | tuple):
        parts = (each.get("name", each) if isinstance(each, dict) else each for each in value)
        return "|".join(map(str, parts))
    return "" if value is None else str(value)


def from_arrow(name: str, table: pa.Table, spec: FileSpec) -> Table:
    """For adapters whose library gives named columns, of any type."""
    cells = {}
    for column, values in zip(unique_names(table.column_names), table.columns, strict=True):
        try:
            text = (
                _floats(values) if pa.types.is_floating(values.type) else values.cast(pa.string())
            )
        except pa.ArrowException:
            text = pa.chunked_array([list(map(as_cell, values.to_pylist()))], pa.string())
        cells[column] = pc.utf8_trim(text.fill_null(""), SPACES)
    if not cells:
        raise UserError(f"{name} is empty.")
    return Table(name, cells, np.arange(1, len(table) + 1), np.zeros(len(table), np.int16), spec)


def _floats(values: pa.ChunkedArray) -> pa.ChunkedArray:
    """Whole numbers in full, since they may be ids; NaN is an empty cell."""
    values = pc.if_else(pc.is_nan(values), None, values)
    text, size = values.cast(pa.string()), pc.abs(values.cast(pa.float64()))
    whole = pc.and_(pc.equal(pc.floor(size), size), pc.less(size, 2.0**63))
    return pc.if_else(
        whole, pc.if_else(whole, values, 0).cast(pa.int64(), False).cast(pa.string()), text
    )
