"""One table in several files, which goes by a pattern such as ``ratings_*.csv``."""

import glob
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection
from fnmatch import fnmatchcase
from itertools import takewhile

import pyarrow as pa
import pyarrow.compute as pc

from ratecraft.pipeline.errors import UserError
from ratecraft.pipeline.reading.names import is_row_index
from ratecraft.pipeline.reading.table import FEW, Table, joined
from ratecraft.pipeline.settings.description import FILE_JOIN

_SHARD = re.compile(r"(?i)(?<![a-z])(?:part|shard|chunk)(?![a-z])|[0-9]-of-[0-9]")
_NUMBER = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{16,}|[0-9]+")


def members(wanted: str, names: Collection[str]) -> list[str]:
    """The files that a list of names and patterns means, each pattern's in numerical order."""
    found: list[str] = []
    for each in wanted.split(FILE_JOIN):
        matches = [] if each in names else [name for name in names if fnmatchcase(name, each)]
        matches.sort(key=lambda name: re.sub("[0-9]+", lambda number: number[0].zfill(20), name))
        found += matches or [each]
    return list(dict.fromkeys(found))


def families(names: list[str]) -> dict[str, list[str]]:
    """Files whose names differ only in a number, by a pattern that matches no other."""
    by_shape = defaultdict(list)
    for name in names:
        by_shape[_NUMBER.sub("/", name)].append(name)
    found = {}
    for family in (each for each in by_shape.values() if len(each) > 1):
        start = re.sub("[0-9]+$", "", _shared_start(family))
        end = _shared_start([name[len(start) :][::-1] for name in family])[::-1]
        patterns = [
            glob.escape(start) + wild + glob.escape(end.lstrip("0123456789"))
            for wild in ("*", "[0-9]*")
        ]
        exact = [each for each in patterns if len(members(each, names)) == len(family)]
        pattern = exact[0] if exact else FILE_JOIN.join(family)
        found[pattern] = members(pattern, names)
    return found


def _shared_start(names: list[str]) -> str:
    same = takewhile(lambda letters: len(set(letters)) == 1, zip(*names, strict=False))
    return "".join(letters[0] for letters in same)


def tables_in_parts(names: list[str], read: Callable[[str, bool], Table]) -> dict[str, list[str]]:
    """The families that are called parts, or that are numbered on and share no rows.

    Where two families have the same numbers, as train_1 has with test_1, they are folds.
    """
    found = families(names)
    numbers = {pattern: _numbers(family) for pattern, family in found.items()}
    taken = Counter(numbers.values())

    def is_one(pattern: str, family: list[str]) -> bool:
        try:
            if _SHARD.search(family[0]):
                return bool(joined_parts(pattern, [read(name, True) for name in family[:2]]).cells)
            own = numbers[pattern]
            counted = own == tuple(range(own[0], own[0] + len(own))) and taken[own] == 1
            later = dict.fromkeys([*family[1:10], family[-1]])
            return counted and all(_continues(read, family[0], name) for name in later)
        except UserError:
            return False

    return {pattern: family for pattern, family in found.items() if is_one(pattern, family)}


def _numbers(family: list[str]) -> tuple[int, ...]:
    """The first number in which the names differ."""
    places = zip(*(re.findall("[0-9]+", name) for name in family), strict=False)
    return tuple(map(int, next((each for each in places if len(set(each)) > 1), ("0", "0"))))


def _continues(read: Callable[[str, bool], Table], first: str, second: str) -> bool:
    head = _named_like(read(first, True), read(second, True))
    key, last = head.columns[0], head.columns[-1]
    if len(head) > 20 and head.head(last).nunique() == 1 < read(first, True).head(last).nunique():
        return False  # a placeholder, where the first has ratings
    is_key = head.text(key).is_unique and not is_row_index(key) and len(head) > 20
    compared = [key] if is_key else [name for name in head.columns if not is_row_index(name)]

    def rows(table: Table) -> pa.ChunkedArray:
        columns = (table.column(name).cast(pa.string()) for name in compared or [key])
        return pc.binary_join_element_wise(*columns, "\t")

    earlier = rows(read(first, False))
    shared = pc.count_distinct(earlier.filter(pc.is_in(earlier, rows(head)))).as_py()
    return bool(shared <= FEW * len(head))


def joined_parts(name: str, tables: list[Table]) -> Table:
    """Of files that are listed by name, a later one may have little but ids and ratings."""

    def fitted(part: Table) -> Table:
        shared = sum(part.find(column) is not None for column in tables[0].columns)
        listed = FILE_JOIN in name and part.has_header and shared >= 3
        return part if listed else _named_like(tables[0], part)

    return joined(name, list(map(fitted, tables)))


def _named_like(first: Table, part: Table) -> Table:
    """A later part may come without the header."""
    if len(first.columns) == len(part.columns):
        if not part.has_header:
            return part.renamed(first.columns)
        if all(map(part.find, first.columns)):
            return part
    raise UserError(f"{part.name} and {first.name} have different columns, so are not one table.")
