"""JSON documents, and lines of JSON or of Python literals. Each nested key becomes a column."""

import ast
import json
import re
import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from ratecraft.pipeline.errors import UserError
from ratecraft.pipeline.reading import limits
from ratecraft.pipeline.reading.names import KNOWN
from ratecraft.pipeline.reading.sources import File
from ratecraft.pipeline.reading.table import FEW, Table, as_cell, from_arrow
from ratecraft.pipeline.settings.description import FileSpec, plain

_START = re.compile(rb"""\s*(?:\[\s*)?\{\s*(?:u?["']|\})""")
_KEYED = re.compile(rb"""(?:([^,\t\n]+)[,\t][^{\n]*\n)?[^,\t\n{"]+[,\t] ?\{["']""")  # 7,{"a": 1}
_from_json = partial(json.loads, parse_int=str, parse_float=str, strict=False)
_MALFORMED = (ValueError, TypeError, SyntaxError, RecursionError, MemoryError)


def recognises(start: bytes) -> bool:
    return bool(_START.match(start) or _KEYED.match(start))


def read(file: File, spec: FileSpec, preview: bool) -> Table:
    text, code_page = file.utf8(spec.encoding, preview)
    rows = _lines(file.name, text)
    if rows is None:
        text, code_page = file.utf8(spec.encoding)
        rows = dict(enumerate(_document(file.name, text), 1))
    sound = {line: dict(_flat(row)) for line, row in rows.items() if row is not None}
    keys = list({key: None for row in sound.values() for key in row})
    limits.check_size(file.name, len(keys), len(sound), len(text))
    cells = pa.table({key: [row.get(key, "") for row in sound.values()] for key in keys})
    faults = [f"{file.name}, line {line}: this is no record" for line in rows if line not in sound]
    if len(faults) > max(FEW * len(rows), 1):
        raise UserError(f"{faults[0]}. One JSON object a line is needed.")
    table = from_arrow(file.name, cells, spec)
    return replace(table, lines=np.array(list(sound)), faults=tuple(faults), code_page=code_page)


def _lines(name: str, text: bytes) -> dict[int, dict[str, Any] | None] | None:
    """The record on each line, unless the text is one document."""
    keyed = None if _START.match(text) else _KEYED.match(text)
    first, _, more = text.strip().partition(b"\n")
    if not (keyed or (more and _record(first) is not None)):
        return None
    limits.check_lines(name, text)
    rows = {}
    for number, line in enumerate(text.split(b"\n"), 1):
        if not line.strip() or (keyed and keyed[1] and number == 1):
            continue
        if keyed:
            key, *rest = re.split(rb"[,\t]", line, maxsplit=1)
            row = _record(b"".join(rest))
            rows[number] = row and {(keyed[1] or b"id").decode(): key.decode(), **row}
        else:
            rows[number] = _record(line)
    return rows


def _parsed(text: bytes) -> Any:
    """Python literals are parsed, never evaluated."""
    with suppress(*_MALFORMED):
        return _from_json(text)
    with suppress(*_MALFORMED), warnings.catch_warnings(action="ignore"):
        return ast.literal_eval(text.decode().strip()) if len(text) <= limits.LINE_BYTES else None


def _record(line: bytes) -> dict[str, Any] | None:
    return found if isinstance(found := _parsed(line), dict) else None


def _document(name: str, text: bytes) -> list[dict[str, Any]]:
    """A list of records, perhaps under a key; or records by their ids; or columns by name."""
    found = _parsed(text)
    if isinstance(found, dict):
        parts = list(found.values())
        lists = [part for part in parts if part and isinstance(part, list) and _are_records(part)]
        if len(lists) == 1:
            found = lists[0]
        elif not all(isinstance(part, dict | list) for part in parts):
            found = [found]
        elif len(parts) < 100 and KNOWN & {plain(str(key)) for key in found}:
            rows: dict[object, dict[str, Any]] = {}
            for column, part in found.items():
                for row, cell in part.items() if isinstance(part, dict) else enumerate(part):
                    rows.setdefault(row, {})[column] = cell
            found = list(rows.values())
        else:
            found = [
                {"id": key, **(part if isinstance(part, dict) else {"values": part})}
                for key, part in found.items()
            ]
    if not (isinstance(found, list) and _are_records(found)):
        raise UserError(f"{name} is not valid JSON, or holds no records.")
    return found


def _are_records(values: list[Any]) -> bool:
    return all(isinstance(value, dict) for value in values)


def _flat(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in record.items():
        if isinstance(value, dict) and prefix.count(".") < limits.NESTING:
            yield from _flat(value, f"{prefix}{key}.")
        elif value is not None or not prefix:
            yield f"{prefix}{key}", as_cell(value)
