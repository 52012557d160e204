"""Delimited text to cells. Arrow splits it; it forgives stray quotes, so they are checked here."""

import re
from collections import defaultdict
from statistics import mode
from typing import NamedTuple

import clevercsv
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from ratecraft.pipeline.errors import UserError
from ratecraft.pipeline.reading import limits

SAMPLE_BYTES = 2**13
SAMPLE_LINES = 25
STAND_IN = "\x1f"  # for separators of several bytes, which Arrow does not take


class Rows(NamedTuple):
    cells: pa.Table  # null beyond the end of a row
    lines: np.ndarray  # on which each row starts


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


def split(name: str, text: bytes, separator: str) -> Rows:
    """Quotes are doubled, or escaped by a backslash, or (if rows then line up) plain text."""
    quoted = b'"' in text and separator != "::"
    if separator == "::":
        text, separator = text.replace(b"::", STAND_IN.encode()), STAND_IN
    elif not separator.isascii():
        cells, lines = split(name, text.replace(separator.encode(), STAND_IN.encode()), STAND_IN)
        columns = [pc.replace_substring(each, STAND_IN, separator) for each in cells.columns]
        return Rows(pa.table(columns, cells.column_names), lines)
    if separator == " " and any(gap in text for gap in (b"  ", b"\t", b"\n ", b" \n")):
        text = re.sub(rb'(?m)("[^"\n]*")|^[ \t]+|[ \t]+$|( )[ \t]+', rb"\1\2", text.expandtabs(1))
    text = text if text.endswith(b"\n") else text + b"\n"
    if not quoted:
        return _parse(name, text, separator, quote_char=False)
    for escaped in (False, True) if b'\\"' in text else (False,):
        try:
            return _parse_quoted(name, text, separator, escaped)
        except UserError as error:
            failure = error
    if separator in "\t|":
        literal = _parse(name, text, separator, quote_char=False)
        if (
            literal.cells.num_columns > 1
            and literal.cells[1].null_count == literal.cells[-1].null_count
        ):
            return literal
    raise failure


def _parse(name: str, text: bytes, separator: str, **quoting: object) -> Rows:
    """Arrow reads rows of one width at a time: first the usual width, then what it set aside."""
    aside = defaultdict(list)

    def set_aside(row: csv.InvalidRow) -> str:
        aside[row.actual_columns].append(row)
        return "skip"

    def read(content: bytes, width: int) -> pa.Table:
        limits.check_size(name, width)
        names = list(map(str, range(width)))
        reading = csv.ReadOptions(
            column_names=names, use_threads=False, block_size=limits.LINE_BYTES
        )
        parsing = csv.ParseOptions(
            delimiter=separator,
            newlines_in_values="escape_char" in quoting,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
            **quoting,
        )
        as_text = csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()))
        try:
            return csv.read_csv(pa.BufferReader(content), reading, parsing, as_text)
        except pa.ArrowInvalid as error:
            limit = limits.LINE_BYTES // 2**20
            raise UserError(f"{name} has a line over {limit} MB, the limit.") from error

    usual = mode(line.count(separator.encode()) for line in text[:SAMPLE_BYTES].splitlines()) + 1
    cells = read(text, min(usual, limits.COLUMNS))
    if aside:
        parts = [cells]
        for width, rows in aside.items():
            parts.append(read("".join(f"{row.text}\n" for row in rows).encode(), width))
        count, given = sum(map(len, parts)), sum(part.num_columns * len(part) for part in parts)
        limits.check_size(name, max(usual, *aside), count, given)
        odd = np.array([row.number - 1 for rows in aside.values() for row in rows])
        places = np.append(np.delete(np.arange(count), odd), odd)
        cells = pa.concat_tables(parts, promote_options="default").take(places.argsort(stable=True))
    return Rows(cells, np.arange(1, len(cells) + 1))


def _parse_quoted(name: str, text: bytes, separator: str, escaped: bool) -> Rows:
    ends = re.escape(separator).encode() + rb"\n"
    cell = rb'"(?:[^"\\]++|""|\\.)*+"' if escaped else rb'"(?:[^"]++|"")*+"'
    if separator != " " and b' "' in text:
        text = re.sub(rb"(?s)(?<![^%s]) *(%s)" % (ends, cell), rb"\1", text)  # as in 1, "a"
    # Text without quotes, a cell in quotes, or a quote inside a cell, as in 12" single.
    sound = re.match(
        rb'(?s)(?:[^"]++|(?<![^%s])%s(?= *[%s])|(?<=[^%s])"|(?!))*+' % (ends, cell, ends, ends),
        text,
    )
    if sound and sound.end() < len(text):
        line = text.count(b"\n", 0, sound.end()) + 1
        raise UserError(f"{name}, line {line}: a quote is not closed properly.")
    cells, lines = _parse(name, text, separator, escape_char=escaped and "\\")
    if len(lines) == text.count(b"\n"):
        return Rows(cells, lines)
    breaks = np.sum([pc.count_substring(each, "\n").fill_null(0) for each in cells.columns], axis=0)
    lines = lines + np.cumsum(breaks) - breaks
    for line, row in zip(lines[breaks > 0], cells.filter(breaks > 0).to_pylist(), strict=True):
        if _swallows_rows([each for each in row.values() if each is not None], separator):
            raise UserError(
                f"{name}, line {line}: a quote is not closed properly (the rows after it would "
                "become part of one cell)."
            )
    return Rows(cells, lines)


def _swallows_rows(row: list[str], separator: str) -> bool:
    """Whether each line of a record is a whole row by itself, as when two stray quotes pair up."""
    lines = [line.split(separator) for line in separator.join(row).split("\n")]
    shapes = {tuple(cell.lstrip("-")[:1].isdigit() for cell in line) for line in lines}
    alike = len(shapes) == 1 and len(lines[0]) == len(row) > 1
    return alike and not any(" " in line[0].strip() for line in lines[1:])
