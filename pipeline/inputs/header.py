"""Where a table starts, and whether its first row names the columns."""

import re
from collections import Counter

from pipeline.inputs.names import KNOWN, plain

_NUMBER = re.compile(r"[-+−]?[.,]?\d[\d.,]*(e[-+]?\d+)?|nan|-?inf", re.IGNORECASE)


def extent(row: list[str]) -> int:
    """The number of cells, less empty ones at the end."""
    return max((position + 1 for position, cell in enumerate(row) if cell), default=0)


def title_rows(rows: list[list[str]]) -> int:
    """How many of the first rows stand above the table. A row of data is never one of them."""
    usual = Counter(extent(row) for row in rows[len(rows) // 2 :]).most_common(1)[0][0]
    for position, row in enumerate(rows[:-1]):
        if row[0].startswith("#") and len(row[0]) > 1 and not _names_roles(row):
            continue
        if extent(row) == 1 < usual and not _is_number(row[0]):
            if " " in row[0] or any(map(_names_roles, rows[position + 1 :])):
                continue
            if is_header(rows[position + 1 :]):
                continue
        later_header = any(_names_roles(later) for later in rows[position + 1 : position + 6])
        if not later_header or _names_roles(row) or any(map(_is_number, row[:1])):
            return position
        if extent(row) >= usual and " " not in row[0]:
            return position
    return len(rows) - 1


def is_header(rows: list[list[str]]) -> bool:
    first, body = rows[0], rows[1:]
    if _names_roles(first):
        return True
    columns = [
        (cell, [row[position] for row in body if position < len(row) and row[position]])
        for position, cell in enumerate(first)
        if cell
    ]
    if any(_is_number(cell) for cell in first):  # as in "item,0,1,2"
        cell, below = columns[0]
        return _heads_numbers(cell, below) and not re.search(r"\d", cell)
    if any(_heads_numbers(cell, below) for cell, below in columns):
        return True
    if any(cell in below for cell, below in columns):
        return False
    return not any(_shape(cell) in map(_shape, below) for cell, below in columns if _shape(cell))


def _names_roles(row: list[str]) -> bool:
    return any(plain(cell) in KNOWN for cell in row[:2]) or (
        not any(map(_is_number, row)) and any(plain(cell) in KNOWN for cell in row)
    )


def _heads_numbers(cell: str, below: list[str]) -> bool:
    return bool(below) and not _is_number(cell) and all(map(_is_number, below))


def _is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def _shape(cell: str) -> str:
    """What ids such as ``u17`` or ``B00X4`` share with their kind; empty without a digit."""
    if not re.search(r"\d", cell):
        return ""
    return "code" if re.fullmatch(r"[\w-]{8,}", cell) else re.sub(r"\d+", "0", cell)
