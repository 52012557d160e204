"""A file as named columns of text, with the line that each row came from."""

import io
import json
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ratecraft.pipeline.errors import UserError
from ratecraft.pipeline.reading import header, limits, records
from ratecraft.pipeline.reading.names import plain
from ratecraft.pipeline.reading.sources import JSON_SUFFIXES, PARQUET_SUFFIXES, File, single_file
from ratecraft.pipeline.reading.text import to_utf8
from ratecraft.pipeline.settings.description import FileSpec

HEAD_ROWS = 40
PREVIEW_BYTES = 2**17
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
    code_page: str | None = None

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
        return pd.Series(self.column(column), dtype="str", name=column)

    def distinct(self, column: str) -> tuple[np.ndarray, pd.Series]:
        """Each row's position among the column's distinct cells, and those cells."""
        encoded = self.column(column).dictionary_encode().combine_chunks()
        return encoded.indices.to_numpy(), pd.Series(encoded.dictionary, dtype="str")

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

    def reject(self, bad: np.ndarray, column: str, problem: str) -> None:
        """Raise at the first of the ``bad`` rows, naming its line and value."""
        if bad.any():
            row, others = int(bad.argmax()), int(bad.sum()) - 1
            value = self.column(column)[row].as_py()[:60]
            more = f" {others:,} more rows have this fault." if others else ""
            raise UserError(
                f"{self.name}, line {self.lines[row]}: {column} {value!r} {problem}.{more}"
            )

    def require_full_rows(self) -> None:
        if self.short.any():
            raise UserError(
                f"{self.name}, line {self.lines[self.short.argmax()]}: the row is short; "
                f"{len(self.cells)} values are expected."
            )


def read_table(
    source: Path | File,
    spec: FileSpec | None = None,
    preview: bool = False,
    code_page: str | None = None,
) -> Table:
    """Read delimited text, Parquet or JSON lines; with ``preview``, only the first rows.

    ``code_page`` is the likely one, should the file not be Unicode.
    """
    file = single_file(source) if isinstance(source, Path) else source
    spec = spec or FileSpec(file=file.name)
    if file.suffix in PARQUET_SUFFIXES:
        return _from_arrow(file.name, _read_parquet(file, preview), spec)
    content = file.read(PREVIEW_BYTES if preview else -1)
    cut = preview and len(content) == PREVIEW_BYTES
    if cut and b"\0" not in content:
        content = content[: content.rfind(b"\n") + 1] or content
    text, found = to_utf8(file.name, content, spec.encoding, code_page)
    del content
    if cut:
        text = text[: text.rfind(b"\n") + 1] or text
    if file.suffix in JSON_SUFFIXES:
        return replace(_from_arrow(file.name, _read_json(file.name, text), spec), code_page=found)
    separator = spec.separator or records.find_separator(text)
    try:
        blocks = records.split(file.name, text, separator)
    except UserError:
        if cut:  # perhaps inside a quoted cell
            return read_table(file, spec, code_page=code_page)
        raise
    del text
    return replace(_from_blocks(file.name, blocks, spec, separator), code_page=found)


def _from_blocks(name: str, blocks: list[records.Block], spec: FileSpec, separator: str) -> Table:
    head = _head(name, blocks)
    if not head:
        raise UserError(f"{name} is empty.")
    head = head[header.title_rows([row for _, row in head]) :]
    rows = [row for _, row in head]
    has_header = header.is_header(rows) if spec.header is None else spec.header
    if has_header:
        names = rows[0][: header.extent(rows[0])]
    else:
        width = max(map(header.extent, rows))
        usual = int(np.median([len(row) for row in rows]))
        names = [f"column_{position + 1}" for position in range(min(width, usual))]
        if spec.columns and width <= len(spec.columns) <= usual:
            names = spec.columns
    given = sum(len(block.cells) for block in blocks)
    _check_cells(name, len(names) * sum(len(block.lines) for block in blocks), given)
    parts = []
    while blocks:
        parts.append(_rectangle(name, blocks.pop(0), names, head[0][0] + has_header, has_header))
    cells = {}
    for position, column in enumerate(_unique(names)):
        cells[column] = pa.chunked_array([part[0][position] for part in parts], pa.string())
        if not names[position] and not pc.any(pc.not_equal(cells[column], "")).as_py():
            del cells[column]
    lines, short = (np.concatenate([part[which] for part in parts]) for which in (1, 2))
    return Table(name, cells, lines, short, spec, has_header, separator)


def _head(name: str, blocks: list[records.Block]) -> list[tuple[int, list[str]]]:
    """The first rows that are not empty, with their lines."""
    head = []
    for block in blocks:
        for start, count, line in zip(block.starts, block.counts, block.lines, strict=True):
            _check_width(name, count)
            row = [cell.strip(SPACES) for cell in block.cells[start : start + count].to_pylist()]
            if any(row):
                head.append((int(line), row))
            if len(head) == HEAD_ROWS:
                return head
    return head


def _rectangle(
    name: str, block: records.Block, names: list[str], first_line: int, has_header: bool
) -> tuple[list[pa.Array], np.ndarray, np.ndarray]:
    """One block's columns, lines and short rows, without empty rows and repeats of the header."""
    cells = pa.concat_arrays([pc.utf8_trim(block.cells, SPACES), pa.array([""])])
    offsets = np.frombuffer(cells.buffers()[1], np.int32, len(cells) + 1)  # bytes before each cell
    starts, ends = block.starts, block.starts + block.counts
    keep = (offsets[ends] > offsets[starts]) & (block.lines >= first_line)
    overlong = keep & (offsets[ends] > offsets[np.minimum(starts + len(names), ends)])
    if overlong.any():
        row = overlong.argmax()
        raise UserError(
            f"{name}, line {block.lines[row]}: the row has {block.counts[row]} values, but the "
            f"table has {len(names)} columns. A value that holds the separator needs quotes."
        )
    if has_header:
        for row in np.flatnonzero(pc.equal(cells.take(starts), names[0]).to_numpy(False)):
            keep[row] &= cells[starts[row] : ends[row]].to_pylist()[: len(names)] != names
    starts, counts = starts[keep], block.counts[keep]
    columns = [
        cells.take(np.where(position < counts, starts + position, len(cells) - 1))
        for position in range(len(names))
    ]
    return columns, block.lines[keep], counts < len(names)


def _unique(names: list[str]) -> list[str]:
    taken: dict[str, None] = {}
    for position, name in enumerate(names):
        candidate = " ".join(name.split()) or f"Unnamed: {position}"
        while candidate in taken:
            candidate += "'"
        taken[candidate] = None
    return list(taken)


def _check_width(name: str, width: int) -> None:
    if width > limits.COLUMNS:
        raise UserError(f"{name} has {width:,} columns; the limit is {limits.COLUMNS:,}.")


def _check_cells(name: str, cells: int, size: int) -> None:
    """Padding and Parquet's encodings can blow a small file up, as an archive can."""
    if cells > limits.expanded(size):
        raise UserError(f"{name} expands to {cells:,} cells, over the limit for its size.")


def _read_parquet(file: File, preview: bool) -> pa.Table:
    import pyarrow.parquet as pq

    content = file.read()
    try:
        parquet = pq.ParquetFile(io.BytesIO(content))
        width = parquet.metadata.num_columns
        _check_width(file.name, width)
        _check_cells(file.name, width * parquet.metadata.num_rows, len(content))
        if preview and parquet.metadata.num_rows:
            return _with_index(pa.Table.from_batches([next(parquet.iter_batches(5_000))]))
        return _with_index(parquet.read())
    except (pa.ArrowException, OSError) as error:
        raise UserError(f"{file.name} cannot be read as Parquet: {error}") from error


def _with_index(table: pa.Table) -> pa.Table:
    """pandas saves an index of consecutive ids as a range in the metadata, and not as a column."""
    for index in (table.schema.pandas_metadata or {}).get("index_columns", ()):
        if isinstance(index, dict) and index["name"] and index["name"] not in table.column_names:
            ids = index["start"] + index["step"] * np.arange(len(table))
            table = table.add_column(0, str(index["name"]), pa.array(ids))
    return table


def _read_json(name: str, text: bytes) -> pa.Table:
    rows = []
    for number, line in enumerate(text.splitlines(), 1):
        try:
            rows.append(dict(json.loads(line, parse_int=str, parse_float=str) if line else {}))
        except (ValueError, TypeError, RecursionError):
            raise UserError(f"{name}, line {number}: one JSON object a line is needed.") from None
    keys = list({key: None for row in rows for key in row})
    _check_width(name, len(keys))
    return pa.table({key: [_cell(row.get(key)) for row in rows if row] for key in keys})


def _cell(value: object) -> str:
    if isinstance(value, list):
        return "|".join(map(_cell, value))
    return "" if value is None else str(value)


def _from_arrow(name: str, table: pa.Table, spec: FileSpec) -> Table:
    names = ["" if column == "__index_level_0__" else column for column in table.column_names]
    cells = {}
    for column, values in zip(_unique(names), table.columns, strict=True):
        try:
            text = values.cast(pa.string())
        except pa.ArrowException:
            text = pa.chunked_array([[_cell(value) for value in values.to_pylist()]], pa.string())
        cells[column] = pc.utf8_trim(text.fill_null(""), SPACES)
    if not cells:
        raise UserError(f"{name} is empty.")
    return Table(name, cells, np.arange(1, len(table) + 1), np.zeros(len(table), bool), spec)
