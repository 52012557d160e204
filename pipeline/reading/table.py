"""A file as named columns of text, with the line that each row came from."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ratecraft.features.tables import TEXT
from ratecraft.pipeline.errors import UserError
from ratecraft.pipeline.settings.description import FileSpec, OpenChoice, plain

FEW = 0.05  # the share of rows up to which damage is counted, rather than refused
SPACES = " \t\n\xa0\u200b\u202f\u3000\ufeff"


@dataclass(frozen=True)
class Table:
    """Cells are text without outer spaces. Empty rows are gone and short rows are padded."""

    name: str
    cells: dict[str, pa.ChunkedArray]
    lines: np.ndarray
    short: np.ndarray  # which rows were padded
    spec: FileSpec
    has_header: bool = True
    separator: str = ","
    code_page: str | None = None  # where it was guessed
    remarks: tuple[str, ...] = ()  # what was skipped or mended, to be told

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def columns(self) -> list[str]:
        return list(self.cells)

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

    def distinct(self, column: str) -> tuple[np.ndarray, pd.Series]:
        """Each row's position among the column's distinct cells, and those cells."""
        if column not in self._distinct:
            encoded = self.column(column).dictionary_encode().combine_chunks()
            cells = pd.Series(encoded.dictionary, dtype=TEXT)
            self._distinct[column] = encoded.indices.to_numpy(), cells
        return self._distinct[column]

    @cached_property
    def _distinct(self) -> dict[str, tuple[np.ndarray, pd.Series]]:
        return {}

    def without(self, rows: np.ndarray, what: str) -> "Table":
        """Less the marked rows, which a remark counts."""
        if not rows.any():
            return self
        remark = f"{what}, left out: {rows.sum():,} (first on line {self.lines[rows.argmax()]})"
        return replace(self.take(np.flatnonzero(~rows)), remarks=(*self.remarks, remark))

    def only(self, columns: Iterable[str]) -> "Table":
        """These columns, and of the file's settings just how it is written."""
        spec = FileSpec(**self.spec.model_dump(include=set(FileSpec.model_fields)))
        return replace(self, cells={name: self.cells[name] for name in columns}, spec=spec)

    def take(self, rows: np.ndarray) -> "Table":
        cells = {name: column.take(rows) for name, column in self.cells.items()}
        return replace(self, cells=cells, lines=self.lines[rows], short=self.short[rows])

    def with_columns(self, columns: dict[str, pd.Series]) -> "Table":
        added = {
            name: pa.chunked_array(pa.array(text, pa.large_string()))
            for name, text in columns.items()
        }
        return replace(self, cells=self.cells | added)

    def followed_by(self, other: "Table") -> "Table":
        """With the rows of a table that has the same columns."""
        cells = {
            name: pa.chunked_array([*column.chunks, *other.column(name).chunks])
            for name, column in self.cells.items()
        }
        lines, short = np.append(self.lines, other.lines), np.append(self.short, other.short)
        name = f"{self.name} and {other.name}"
        return replace(self, name=name, cells=cells, lines=lines, short=short)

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
            message = f"{self.name}, line {self.lines[row]}: {column} {value!r} {problem}.{more}"
            raise OpenChoice(message, options) if options else UserError(message)

    def require_full_rows(self) -> None:
        if self.short.any():
            raise UserError(
                f"{self.name}, line {self.lines[self.short.argmax()]}: the row is short; "
                f"{len(self.cells)} values are expected."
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
    if isinstance(value, list):
        return "|".join(map(as_cell, value))
    return "" if value is None else str(value)


def from_arrow(name: str, table: pa.Table, spec: FileSpec) -> Table:
    """For adapters whose library gives named columns, of any type."""
    cells = {}
    for column, values in zip(unique_names(table.column_names), table.columns, strict=True):
        try:
            text = values.cast(pa.string())
        except pa.ArrowException:
            text = pa.chunked_array([list(map(as_cell, values.to_pylist()))], pa.string())
        cells[column] = pc.utf8_trim(text.fill_null(""), SPACES)
    if not cells:
        raise UserError(f"{name} is empty.")
    return Table(name, cells, np.arange(1, len(table) + 1), np.zeros(len(table), bool), spec)
