"""Where a table starts, and whether its first row names the columns."""

import re
from collections import Counter

from ratecraft.pipeline.reading.names import KNOWN, is_blank
from ratecraft.pipeline.settings.description import plain

_NUMBER = re.compile(r"[-+−]?[.,]?\d[\d.,]*(e[-+]?\d+)?|nan|-?inf", re.IGNORECASE)


def extent(row: list[str]) -> int:
    """The number of cells, less empty ones at the end."""
    return max((position + 1 for position, cell in enumerate(row) if cell), default=0)


def title_rows(rows: list[list[str]]) -> int:
    """How many of the first rows stand above the table. A row of data is never one of them."""
    usual = Counter(extent(row) for row in rows[len(rows) // 2 :]).most_common(1)[0][0]
    for position, row in enumerate(rows[:-1]):
        if not _is_title(row, rows[position + 1 :], usual):
            return position
    return len(rows) - 1


def _is_title(row: list[str], below: list[list[str]], usual: int) -> bool:
    if _is_number(row[0]):
        return False
    incomplete = sum(map(bool, row)) < usual
    if incomplete and row[0].startswith("#") and not _role_names(row):
        return True
    if extent(row) == 1 < usual and (" " in row[0] or is_header(below)):
        return True
    clearer = [later for later in below[:6] if _role_names(later) > _role_names(row)]
    return (incomplete or " " in row[0]) and any(_stands_out(later, below) for later in clearer)


def _stands_out(row: list[str], rows: list[list[str]]) -> bool:
    after = rows[rows.index(row) + 1 :]
    return _role_names(row) > 1 or any(_heads_numbers(*each) for each in _columns(row, after))


def is_header(rows: list[list[str]]) -> bool:
    first = rows[0]
    columns = _columns(first, [row for row in rows if row != first])
    if plain(first[0]) in KNOWN or _role_names(first) > 1:
        return True
    if any(map(_is_number, first)):  # a header only as in "film,0,1,2"
        cell, below = columns[0]
        return _heads_numbers(cell, below) and not re.search(r"\d", cell)
    if any(_heads_numbers(cell, below) for cell, below in columns):
        return True
    if any(cell in below or is_blank(cell) for cell, below in columns):
        return False
    return not any(_shape(cell) in map(_shape, below) for cell, below in columns if _shape(cell))


def _columns(first: list[str], body: list[list[str]]) -> list[tuple[str, list[str]]]:
    """Each filled cell of a row, with the filled cells below it."""
    return [
        (cell, [row[at] for row in body if at < len(row) and not is_blank(row[at])])
        for at, cell in enumerate(first)
        if cell
    ]


def _role_names(row: list[str]) -> int:
    return 0 if any(map(_is_number, row)) else sum(plain(cell) in KNOWN for cell in row)


def _heads_numbers(cell: str, below: list[str]) -> bool:
    is_name = not (_is_number(cell) or is_blank(cell) or re.search(r"\d{5}", cell))
    return is_name and bool(below) and all(map(_is_number, below))


def _is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def _shape(cell: str) -> str:
    """What ids such as ``u17`` or ``B00X4`` share with their kind; empty without a digit."""
    if not re.search(r"\d", cell):
        return ""
    return "code" if re.fullmatch(r"[\w-]{8,}", cell) else re.sub(r"\d+", "0", cell)
