"""Delimited text to cells. Arrow splits it; it forgives stray quotes, so they are checked here."""

import re
from collections import defaultdict
from statistics import mode
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from ratecraft.pipeline.errors import UserError
from ratecraft.pipeline.reading import limits

SAMPLE_BYTES = 2**13
SAMPLE_LINES = 25
STAND_IN = "\x1f"  # for separators of several bytes, which Arrow does not take
STRAY = "\x1e"  # stands in for a quote that opens a cell and is never closed


class Rows(NamedTuple):
    cells: pa.Table  # null beyond the end of a row
    lines: np.ndarray  # on which each row starts
    strays: tuple[int, ...] = ()  # the lines of stray quotes, which are read as text


def find_separator(text: bytes) -> str:
    """The candidates are what ends a line's first cell: later ones may hold lists and prose."""
    sample = re.sub(
        r'"[^"]*("|$)', "x", text[: 2**17].lstrip()[:SAMPLE_BYTES].decode(errors="ignore")
    )
    lines = [line for line in sample.split("\n") if line.strip()][:SAMPLE_LINES]
    marks = [match[0] if (match := re.search(r"::|[,;\t|]", line)) else " " for line in lines]
    candidates = sorted(set(marks) - {"::"})
    if "::" in marks[-2:]:
        return "::"
    if len(candidates) == 1 and candidates != [" "]:
        return candidates[0]
    import clevercsv  # slow to load

    dialect = clevercsv.Detector().detect("\n".join(lines), delimiters=candidates)
    return (dialect and dialect.delimiter) or ","


def split(name: str, text: bytes, separator: str) -> Rows:
    """Quotes are doubled, or escaped by a backslash, or (if rows then line up) plain text."""
    quoted = b'"' in text and separator != "::"
    if separator == "::":
        text, separator = text.replace(b"::", STAND_IN.encode()), STAND_IN
    elif not separator.isascii():
        rows = split(name, text.replace(separator.encode(), STAND_IN.encode()), STAND_IN)
        return _restored(rows, STAND_IN, separator)
    if separator == " " and any(gap in text for gap in (b"  ", b"\t", b"\n ", b" \n")):
        text = re.sub(rb'(?m)("[^"\n]*")|^[ \t]+|[ \t]+$|( )[ \t]+', rb"\1\2", text.expandtabs(1))
    text = text if text.endswith(b"\n") else text + b"\n"
    if not quoted:
        return _parse(name, text, separator, quote_char=False)
    escaped, strays = False, _stray_quotes(text, separator, False)
    if (
        strays
        and b'\\"' in text
        and len(fewer := _stray_quotes(text, separator, True)) < len(strays)
    ):
        escaped, strays = True, fewer
    if not strays:
        return _parse_quoted(name, text, separator, escaped)
    if separator in "\t|":
        literal = _parse(name, text, separator, quote_char=False)
        cells = literal.cells
        if cells.num_columns > 1 and cells[1].null_count == cells[-1].null_count:
            return literal
    mended = np.frombuffer(text, np.uint8).copy()
    mended[strays] = ord(STRAY)
    lines = np.searchsorted(np.flatnonzero(mended == ord("\n")), strays) + 1
    rows = _restored(_parse_quoted(name, mended.tobytes(), separator, escaped), STRAY, '"')
    return rows._replace(strays=tuple(lines.tolist()))


def _restored(rows: Rows, stand_in: str, original: str) -> Rows:
    columns = [pc.replace_substring(each, stand_in, original) for each in rows.cells.columns]
    return rows._replace(cells=pa.table(columns, rows.cells.column_names))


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

    spread = range(0, len(text), len(text) // 101 + 1)  # the first lines may be unlike the rest
    starts = sorted({0, *(text.index(b"\n", at) + 1 for at in spread)} - {len(text)})
    some = (re.sub(rb'"[^"]*"', b"", text[at : text.index(b"\n", at)]) for at in starts)
    usual = mode(line.count(separator.encode()) for line in some) + 1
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


def _quoted_cell(separator: str, escaped: bool) -> tuple[bytes, bytes]:
    """Patterns of what ends a cell, and of a cell in quotes."""
    cell = rb'"(?:[^"\\]++|""|\\.)*+"' if escaped else rb'"(?:[^"]++|"")*+"'
    return re.escape(separator).encode() + rb"\n", cell


def _stray_quotes(text: bytes, separator: str, escaped: bool) -> list[int]:
    """Sound text has no quotes, or a cell in quotes, or a quote inside a cell, as in 12" single."""
    ends, cell = _quoted_cell(separator, escaped)
    plain = rb'[^"]++' if separator == " " or b' "' not in text else rb'[^" ]++| ++(?!")'
    sound = re.compile(
        rb'(?s)(?:%s|(?<![^%s]) *+%s(?= *[%s])|(?<=[^%s]) *+"|(?!))*+'
        % (plain, ends, cell, ends, ends)
    )
    strays, at = [], 0
    while (match := sound.match(text, at)) and match.end() < len(text):
        at = text.index(b'"', match.end()) + 1
        strays.append(at - 1)
    return strays


def _parse_quoted(name: str, text: bytes, separator: str, escaped: bool) -> Rows:
    if separator != " " and b' "' in text:  # as in 1, "a"
        text = re.sub(rb"(?s)(?<![^%s]) *(%s)" % _quoted_cell(separator, escaped), rb"\1", text)
    cells, lines, _ = _parse(name, text, separator, escape_char=escaped and "\\")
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
