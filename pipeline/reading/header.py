"""Where a table starts, and whether its first row names the columns."""

import re
from collections import Counter
from itertools import pairwise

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
    if is_number(row[0]):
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
    if any(map(is_number, first)):
        return _numbers_name_columns(first, columns)
    if any(_heads_numbers(cell, below) for cell, below in columns):
        return True
    if any(cell in below or is_blank(cell) for cell, below in columns):
        return False
    return not any(_shape(cell) in map(_shape, below) for cell, below in columns if _shape(cell))


def _numbers_name_columns(first: list[str], columns: list[tuple[str, list[str]]]) -> bool:
    """As in ``who,7,12,30`` above ratings, and unlike ``guest,10`` above more of its kind."""
    names = first[1:]
    if len(set(first)) < len(first) or len(names) < 3 or not all(map(str.isdecimal, names)):
        return False
    counted = all(int(after) == int(before) + 1 for before, after in pairwise(names))
    if is_number(first[0]):
        return counted and len(names) > 10 and int(first[0]) + 1 == int(names[0]) <= 2
    longest = max(
        (len(cell.partition(".")[0]) for _, below in columns[1:] for cell in below), default=0
    )
    unlike = counted or not first[0] or max(map(len, names)) > longest
    return unlike and not re.search(r"\d", first[0])


def _columns(first: list[str], body: list[list[str]]) -> list[tuple[str, list[str]]]:
    """Each filled cell of a row, with the filled cells below it."""
    return [
        (cell, [row[at] for row in body if at < len(row) and not is_blank(row[at])])
        for at, cell in enumerate(first)
        if cell
    ]


def _role_names(row: list[str]) -> int:
    return 0 if any(map(is_number, row)) else sum(plain(cell) in KNOWN for cell in row)


def _heads_numbers(cell: str, below: list[str]) -> bool:
    is_name = not (is_number(cell) or is_blank(cell) or re.search(r"\d{5}", cell))
    return is_name and bool(below) and all(map(is_number, below))


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def _shape(cell: str) -> str:
    """What ids such as ``u17`` or ``B00X4`` share with their kind; empty without a digit."""
    if not re.search(r"\d", cell):
        return ""
    return "code" if re.fullmatch(r"[\w-]{8,}", cell) else re.sub(r"\d+", "0", cell)
