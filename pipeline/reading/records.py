"""Delimited text to records of text cells, each with the line on which it starts."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import clevercsv
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ratecraft.pipeline.errors import UserError
from ratecraft.pipeline.reading import limits

BLOCK_BYTES = 4 * 2**20
BLOCK_ROWS = 20_000
SAMPLE_BYTES = 2**13
SAMPLE_LINES = 25


@dataclass(frozen=True)
class Block:
    """Consecutive records: all their cells end to end, and how many belong to each."""

    cells: pa.Array
    counts: np.ndarray
    lines: np.ndarray

    @property
    def starts(self) -> np.ndarray:
        return np.cumsum(self.counts) - self.counts


def find_separator(text: bytes) -> str:
    """The candidates are what ends a line's first cell: later ones may hold lists and prose."""
    sample = re.sub(r'"[^"]*("|$)', "x", text[:SAMPLE_BYTES].decode(errors="ignore"))
    lines = [line for line in sample.split("\n") if line.strip()][:SAMPLE_LINES]
    marks = [match[0] if (match := re.search(r"::|[,;\t|]", line)) else " " for line in lines]
    candidates = sorted(set(marks) - {"::"})
    if "::" in marks[-2:]:
        return "::"
    dialect = clevercsv.Detector().detect("\n".join(lines), delimiters=candidates)
    return (dialect and dialect.delimiter) or ","


def split(name: str, text: bytes, separator: str) -> list[Block]:
    """Arrow splits plain stretches; from the first awkward quote on, ``csv`` takes over."""
    blocks: list[Block] = []
    start, line = 0, 1
    while start < len(text):
        end = text.find(b"\n", start + BLOCK_BYTES) + 1 or len(text)
        if end - start > BLOCK_BYTES + limits.LINE_BYTES:
            raise UserError(f"{name} has a line over {limits.LINE_BYTES // 2**20} MB, the limit.")
        stretch = text[start:end]
        block: Block | None = _split_plainly(stretch, separator, line)
        if block and b'"' in stretch and separator != "::":
            block = _unquoted(block)
        if block is None:
            return blocks + _split_quoted(name, text[start:], separator, line)
        blocks.append(block)
        start, line = end, line + len(block.lines)
    return blocks


def _split_plainly(text: bytes, separator: str, first_line: int) -> Block:
    whole = pa.array([text.removesuffix(b"\n")], pa.binary()).cast(pa.string())
    lines = pc.split_pattern(whole, "\n").flatten()
    if separator == " ":
        records = pc.ascii_split_whitespace(pc.ascii_trim_whitespace(lines))
    else:
        records = pc.split_pattern(lines, separator)
    return _block(records, np.arange(first_line, first_line + len(lines)))


def _block(records: pa.Array, lines: np.ndarray) -> Block:
    return Block(records.flatten(), np.diff(records.offsets.to_numpy()), lines)


def _unquoted(block: Block) -> Block | None:
    """The block without its quotes, if each pair merely wraps one cell."""
    cells = pc.ascii_trim(block.cells, " ")
    quoted = pc.starts_with(cells, '"')
    wrapped = pc.match_substring_regex(cells.filter(quoted), r'^"[^"]*"$')
    if not pc.all(wrapped, min_count=0).as_py():
        return None
    return Block(pc.if_else(quoted, pc.ascii_trim(cells, '"'), cells), block.counts, block.lines)


def _split_quoted(name: str, text: bytes, separator: str, first_line: int) -> list[Block]:
    """Quotes are doubled, or escaped by a backslash, or (if rows then line up) plain text."""
    csv.field_size_limit(limits.LINE_BYTES)
    text = re.sub(rb'" +(?=%s|\n)' % re.escape(separator).encode(), b'"', text)
    failures = []
    for escape in [None, "\\"] if b'\\"' in text else [None]:
        records = _csv_records(name, text, separator, first_line, escape)
        blocks = []
        try:
            while batch := list(islice(records, BLOCK_ROWS)):
                lines, rows = zip(*batch, strict=True)
                blocks.append(_block(pa.array(rows, pa.list_(pa.string())), np.array(lines)))
        except UserError as error:
            failures.append(error)
        else:
            return blocks
    literal = _split_plainly(text, separator, first_line)
    if separator in "\t|" and len(set(literal.counts[literal.counts > 1])) == 1:
        return [literal]
    raise failures[-1]


def _csv_records(
    name: str, text: bytes, separator: str, first_line: int, escape: str | None
) -> Iterator[tuple[int, list[str]]]:
    stream = io.TextIOWrapper(io.BytesIO(text), encoding="utf-8", newline="\n")
    reader = csv.reader(
        stream, delimiter=separator, escapechar=escape, skipinitialspace=True, strict=True
    )
    line = first_line
    try:
        for row in reader:
            following = first_line + reader.line_num
            if following > line + 1 and _swallows_rows(row, separator):
                raise csv.Error("the rows after it would become part of one cell")
            yield line, row or [""]
            line = following
    except csv.Error as error:
        raise UserError(f"{name}, line {line}: a quote is not closed properly ({error}).") from None


def _swallows_rows(row: list[str], separator: str) -> bool:
    """Whether each line of a record is a whole row by itself, as when two stray quotes pair up."""
    lines = [line.split(separator) for line in separator.join(row).split("\n")]
    shapes = {tuple(cell.lstrip("-")[:1].isdigit() for cell in line) for line in lines}
    alike = len(shapes) == 1 and len(lines[0]) == len(row) > 1
    return alike and not any(" " in line[0].strip() for line in lines[1:])
