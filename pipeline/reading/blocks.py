"""Rows in blocks: under ``item:`` as in the Netflix Prize, or ``user|count`` as in the KDD Cup."""

import re
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from ratecraft.features.tables import TEXT
from ratecraft.pipeline.reading import delimited
from ratecraft.pipeline.reading.dates import looks_like_date
from ratecraft.pipeline.reading.sources import File
from ratecraft.pipeline.reading.table import Table
from ratecraft.pipeline.settings.description import FileSpec

_HEAD = re.compile(rb"(?m)^(\w+)(?::|\|([0-9]+))[ \t]*$")
_START = re.compile(rb"\s*(?:\w*[0-9](?::|\|[0-9]+)[ \t]*\n)+\w*[0-9]\w*(?:[ \t,][^|\n]*)?(?:\n|$)")


def recognises(start: bytes) -> bool:
    return bool(_START.match(start))


def read(file: File, spec: FileSpec, preview: bool) -> Table:
    text = file.utf8(spec.encoding, preview)[0]
    heads, at, line = [], 0, 1
    for match in _HEAD.finditer(text):
        line, at = line + text.count(b"\n", at, match.start()), match.start()
        heads.append((line, match[1].decode(), int(match[2] or -1)))
    starts, ids, counts = map(np.array, zip(*heads, strict=True))
    inner = spec.but(header=False, columns=None, encoding="utf-8")
    rows = delimited.read(File.of(file.name, _HEAD.sub(b"", text)), inner, False)
    block = np.searchsorted(starts, rows.lines) - 1
    counted = counts[0] >= 0
    table = rows.with_columns({"block": pd.Series(ids, dtype=TEXT).take(block)})
    table = table.only(["block", *rows.columns])
    names = [*(("user", "item") if counted else ("item", "user")), *_value_names(rows)]
    table = table.renamed(
        spec.columns if spec.columns and len(spec.columns) == len(names) else names
    )
    found = np.bincount(block, minlength=len(starts))
    faults = [
        f"{file.name}, line {starts[at]}: the block has {found[at]:,} rows, not {counts[at]:,}"
        for at in np.flatnonzero((found != counts) & (counts >= 0))[: 0 if preview else 1]
    ]
    gap = ("\t" if rows.separator == "\t" else "  ") if counted else None
    around = partial(_around, table, block, gap)
    return replace(table, spec=spec, faults=(*rows.faults, *faults), around=around)


def _value_names(rows: Table) -> list[str]:
    """After the id: the rating, if there is one, then a date, or a day and the time of day."""
    names = rows.columns[1:]
    for at, name in enumerate(names):
        cells = rows.head(name)
        if looks_like_date(cells).mean() > 0.5:
            names[at] = "date"
        elif at and cells.str.contains(":").mean() > 0.5:
            names[at - 1 : at + 1] = ["day", "clock"]
    return ["rating" if name == "column_2" else name for name in names]


def _around(table: Table, block: np.ndarray, gap: str | None) -> list[str]:
    """A prediction takes the place of its row, or follows its item in a counted block."""
    outer, inner = (table.text(name).tolist() for name in table.columns[:2])
    before = [f"\n{each}{gap}" for each in inner] if gap else ["\n"] * len(inner)
    for row, count in zip(
        *np.unique(block, return_index=True, return_counts=True)[1:], strict=True
    ):
        before[row] = "\n" + outer[row] + (f"|{count}" if gap else ":") + before[row]
    return [before[0][1:], *before[1:], "\n"]
