"""Files of one JSON object a line."""

import json
from dataclasses import replace

import pyarrow as pa

from ratecraft.pipeline.errors import UserError
from ratecraft.pipeline.reading import limits
from ratecraft.pipeline.reading.sources import File
from ratecraft.pipeline.reading.table import Table, as_cell, from_arrow
from ratecraft.pipeline.settings.description import FileSpec

SUFFIXES = (".json", ".jsonl", ".ndjson")


def read(file: File, spec: FileSpec, preview: bool) -> Table:
    text, code_page = file.utf8(spec.encoding, preview)
    rows = []
    for number, line in enumerate(text.splitlines(), 1):
        try:
            rows.append(dict(json.loads(line, parse_int=str, parse_float=str) if line else {}))
        except (ValueError, TypeError, RecursionError):
            problem = f"{file.name}, line {number}: one JSON object a line is needed."
            raise UserError(problem) from None
    keys = list({key: None for row in rows for key in row})
    limits.check_size(file.name, len(keys), len(rows), len(text))
    cells = pa.table({key: [as_cell(row.get(key)) for row in rows if row] for key in keys})
    return replace(from_arrow(file.name, cells, spec), code_page=code_page)
