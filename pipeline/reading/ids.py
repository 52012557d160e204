"""Ids are text, less outer spaces and a whole number's ``.0``."""

import re
from collections.abc import Iterable
from itertools import product

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ratecraft.features.tables import TEXT, keys_of
from ratecraft.pipeline.errors import UserError
from ratecraft.pipeline.reading.numbers import is_ascii, normalised
from ratecraft.pipeline.reading.table import FEW, Table

NO_ID = ["", "-", "?"]
_NO_BREAK = "[\xa0\u202f]"
_ZERO_PADDED = r"0[0-9]+"
_NOTATIONS = (
    (_ZERO_PADDED, r"^0+([0-9])", "its ids have lost their leading zeros"),
    (r"[1-9][0-9]{0,2}(?:[,. '][0-9]{3})+", r"[,. ']([0-9])", "the latter sets off thousands"),
)
# As R and NumPy write whole numbers, and spreadsheets those that are too short to be rounded.
_EXPONENT = r"(?:[0-9]e\+1[0-5]|[0-9](?:\.[0-9]+)?[eE]\+0[0-9])"
_PAIR = re.compile(r"([A-Za-z]*)([0-9]+)([-_:|/x ,;]+[A-Za-z]*)([0-9]+)")
_PAIR_JOINS = "_-:|/ ,;"


def canonical(cells: pd.Series) -> pd.Series:
    cells = normalised(cells, "NFC")
    if (wide := cells.str.contains("[０-９]")).any():
        cells[wide] = cells[wide].str.translate(str.maketrans("０１２３４５６７８９", "0123456789"))
    cells = cells.str.replace(r"^(-?[0-9]+)(?:\.0+|,00?)$", r"\1", regex=True)
    exponent = cells.str.fullmatch(_EXPONENT)
    if exponent.any():
        cells[exponent] = cells[exponent].map(lambda cell: f"{float(cell):.16g}")
    return cells


def distinct(table: Table, column: str) -> tuple[np.ndarray, pd.Series]:
    """Like :meth:`Table.distinct`, with each cell as a canonical id."""
    codes, typed = table.distinct(column)
    if ("ids", column) not in table.found:
        table.found["ids", column] = codes, canonical(typed)
    return table.found["ids", column]


def read_ids(table: Table, column: str) -> pd.Series:
    """A column of canonical ids, none of them empty."""
    codes, ids = distinct(table, column)
    ids = spaced_like(ids, ids)
    table.reject(ids.isin(NO_ID).to_numpy()[codes], column, "is no id")
    if (rounded := is_rounded(ids)[codes]).sum() > FEW * len(table):
        table.reject(rounded, column, "is an id that a spreadsheet has rounded; export it as text")
    return pd.Series(ids.array.take(codes), name=column)


def spaced_like(ids: pd.Series, known: pd.Series) -> pd.Series:
    """With the known spelling of those that differ from one only in no-break spaces."""
    if all(is_ascii(each) or not each.str.contains(_NO_BREAK).any() for each in (ids, known)):
        return ids
    known = known.drop_duplicates().sort_values(ascending=False)  # a plain space wins
    spelling = dict(zip(known.str.replace(_NO_BREAK, " ", regex=True), known, strict=True))
    found = ids.str.replace(_NO_BREAK, " ", regex=True).map(spelling).astype(TEXT)
    return found.fillna(ids)


def is_rounded(ids: pd.Series) -> np.ndarray:
    """Which ids a spreadsheet has cut to a few digits, so that several may have become one."""
    return ids.str.fullmatch(r"[0-9][.,][0-9]{1,5}E\+[0-9]{2}").to_numpy()


def spellings(table: Table, column: str) -> dict[str, str]:
    """Canonical id to the id as first typed, where they differ."""
    typed, ids = table.distinct(column)[1], distinct(table, column)[1]
    differs = (ids != typed) & ~ids.duplicated()
    return dict(zip(ids[differs], typed[differs], strict=True))


def among(ids: pd.Series, known: pd.Series) -> np.ndarray:
    """``ids.isin(known)``, without a detour through Python objects."""
    wanted, pool = (pa.array(each, pa.large_string()) for each in (ids, known))
    return np.array(pc.is_in(wanted, value_set=pc.unique(pool)), dtype=bool)


def rated_before(asked: pd.DataFrame, trained: pd.DataFrame) -> np.ndarray:
    """Which of the ``asked`` rows have a user and item that also meet in ``trained``."""
    ours, theirs = keys_of({role: asked[role] for role in ("user", "item")}, trained)
    return pd.Index(ours).isin(theirs[pd.Index(theirs).isin(ours)])


def coded(table: Table, column: str) -> pd.Categorical:
    """Canonical ids, for comparing many rows at the cost of their distinct cells."""
    codes, ids = distinct(table, column)
    return pd.Categorical.from_codes(*spaced_like(ids, ids).factorize()).take(codes)


def pair_up(ours: pd.DataFrame, theirs: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """For each side's rows, the other's row with the same ids, or -1. Repeats pair in order."""
    both = pd.concat([ours, theirs], ignore_index=True)
    codes = both.groupby(list(both.columns), sort=False).ngroup().to_numpy()
    first, second = (
        pd.Index(part * len(both) + pd.Series(part).groupby(part).cumcount().to_numpy())
        for part in np.split(codes, [len(ours)])
    )
    return second.get_indexer(first), first.get_indexer(second)


def check_notation(role: str, *files: tuple[str, pd.Series]) -> None:
    """Refuse two files where one has ``007`` or ``1,234`` for the other's ``7`` or ``1234``."""
    for (form, marks, cause), ((marked_in, ours), (bare_in, theirs)) in product(
        _NOTATIONS, (files, files[::-1])
    ):
        marked = ours[ours.str.fullmatch(form)]
        if marked.empty or theirs.str.fullmatch(form).any():
            continue
        bare = marked.str.replace(marks, r"\1", regex=True)
        lost = among(bare, theirs) & ~among(bare, ours)
        if lost.any():
            raise UserError(
                f"{bare_in} has {role} {bare[lost].iloc[0]!r} where {marked_in} has "
                f"{marked[lost].iloc[0]!r}: {cause}, as happens in a spreadsheet. Export the "
                "column as text, so that both files agree."
            )


def digits(ids: pd.Series) -> int | None:
    """The width of zero-padded ids, 0 for plain whole numbers, None for any other kind."""
    if not ids.str.fullmatch("[0-9]+").all():
        return None
    if not ids.str.fullmatch(_ZERO_PADDED).any():
        return 0
    widths = ids.str.len().unique()
    return int(widths[0]) if len(widths) == 1 else None


def split_pairs(cells: pd.Series, pattern: str) -> pd.DataFrame:
    """The user and item in composite ids; missing where a cell has another shape."""
    parts = pc.extract_regex(pa.array(cells, pa.large_string()), f"^{_shape(pattern)}$")
    roles = ("user", "item")
    return pd.DataFrame(
        {role: pd.Series(pc.struct_field(parts, role), dtype=TEXT) for role in roles}
    )


def join_pairs(pattern: str, user: pd.Series, item: pd.Series) -> pd.Series:
    before, first, between, second, after = re.split(r"\{(user|item)\}", pattern)
    ids = {"user": user, "item": item}
    return before + ids[first] + between + ids[second] + after


def pair_patterns(cells: pd.Series) -> list[str]:
    """The patterns that these composite ids could follow, those with the user first leading."""
    if cells.empty:
        return []
    shapes = [("", join, "") for join in _PAIR_JOINS] + [("(", ", ", ")"), ("(", ",", ")")]
    if match := _PAIR.fullmatch(cells.iloc[0]):
        shapes.insert(0, (match[1], match[3], ""))
    patterns: Iterable[str] = dict.fromkeys(
        f"{before}{{{first}}}{between}{{{second}}}{after}"
        for first, second in (("user", "item"), ("item", "user"))
        for before, between, after in shapes
    )
    sample = cells.head(200).str[:200].tolist()

    def fits(pattern: str) -> bool:
        shape = re.compile(_shape(pattern))
        return sum(shape.fullmatch(cell) is not None for cell in sample) > 0.9 * len(sample)

    return list(filter(fits, patterns))


def _shape(pattern: str) -> str:
    return re.sub(r"\\\{(user|item)\\\}", r"(?P<\1>.+?)", re.escape(pattern))
