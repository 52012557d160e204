"""Tables with many rows for each id: tags, links, and pairs without ratings."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd

from ratecraft.features.rows import distinct
from ratecraft.features.tables import ID_ROLES, TEXT, SideTable, is_text
from ratecraft.pipeline.reading.columns import FEW_VALUES
from ratecraft.pipeline.reading.ids import among, canonical, rated_before
from ratecraft.pipeline.reading.names import FILE_WORDS, ROLE_NAMES, likeliest, words
from ratecraft.pipeline.reading.table import Table
from ratecraft.pipeline.settings.description import ColumnType, Side

LINK_WORDS = (
    "friend neighbour neighbor trustee follower followee followed similar related target to"
)
LISTED = "listed"
HIGH_SCORE = 0.9  # a quantile


def is_pairs(side: Side | SideTable) -> bool:
    return {"user", "item"} <= set(side.keys)


def find_link(table: Table, side: Side, known: dict[str, pd.Series], named: bool) -> str | None:
    """The column with further ids of the key's role. ``named`` says that the file is called so.

    Small numbers may count anything, so without a telling name they must cover most of the keys.
    """
    (role, key), *more = side.keys.items()
    if more or role not in known:
        return None
    ours = canonical(table.distinct(key)[1])
    for name in (name for name in table.columns if name != table.find(key)):
        theirs = canonical(table.distinct(name)[1])
        if len(theirs) > 2 and among(theirs, pd.concat([ours, known[role]])).mean() > 0.5:
            own = set(words(name)) - {"id"}
            telling = named or own & {*LINK_WORDS.split(), *FILE_WORDS[role], *words(key)}
            nameless = not (own and table.has_header and theirs.str.isdigit().all())
            if telling or (nameless and among(ours, theirs).mean() > 0.5):
                return name
    return None


def settled_types(table: Table, side: Side, stated: Side) -> dict[str, ColumnType]:
    """The suggested types, amended for gathering: what the rows of an id say together."""
    types = dict(side.types)
    ratings = likeliest(ROLE_NAMES["rating"], types)
    for name, kind in side.types.items():
        if name in map(table.find, stated.types):
            continue
        cells = table.distinct(name)[1]
        if is_pairs(side):  # only tags: whatever else is said of a pair may stand for its rating
            is_tag = kind in ("category", "list") and len(cells) > FEW_VALUES
            types[name] = kind if is_tag else "ignored"
        elif side.link:
            types[name] = kind if kind == "number" else "ignored"
        elif kind == "date" or name in ratings:
            types[name] = "ignored"
        elif len(types) == 1 and kind == "number" and canonical(cells).str.isdigit().all():
            types[name] = "category"
    return types


def gathered(rows: SideTable, links: pd.Series | None) -> SideTable:
    """One row for each key: lists of its categories, means of its numbers, and all of its text."""
    if links is not None:
        return _linked(rows, links)
    rows = _standing_out(rows)
    codes, firsts = _keys(rows.ids)
    values = {name: _together(column, codes, len(firsts)) for name, column in rows.values.items()}
    listed = {LISTED: np.ones(len(firsts))} if is_pairs(rows) else {}
    return SideTable(
        rows.name,
        rows.keys,
        firsts,
        pd.DataFrame(values | listed, firsts.index),
        linked=bool(listed),
    )


def by_each_id(side: SideTable) -> list[SideTable]:
    """The table; for pairs, also each user's items, and each item's users, with their tags."""
    if not (side.linked and is_pairs(side)):
        return [side]
    tables, tags = [side], side.values.select_dtypes("object", exclude=TEXT)
    for role, other in zip(ID_ROLES[:2], ID_ROLES[1::-1], strict=True):
        values = tags.assign(**{f"{other}s": side.ids[other].astype("category")})
        rows = SideTable(f"{side.name} by {role}", (role,), side.ids[[role]], values)
        tables.append(replace(gathered(rows, None), linked=True))
    return tables


def without_giveaways(side: SideTable, train: pd.DataFrame, test: pd.DataFrame) -> SideTable:
    """Less the pairs of the training file, unless it lists about as many of the test file's.

    A table such as of purchases or likes may have been drawn from the training ratings.
    """
    if not (side.linked and is_pairs(side)):
        return side
    trained, asked = (rated_before(rows, side.ids).sum() for rows in (train, test))
    expected = trained * len(test) / len(train)
    if len(test) and asked >= 0.8 * expected - 2 * expected**0.5:
        return side
    kept = ~rated_before(side.ids, train)
    ids, values = (frame[kept].reset_index(drop=True) for frame in (side.ids, side.values))
    return replace(side, ids=ids, values=values)


def _linked(rows: SideTable, links: pd.Series) -> SideTable:
    """Each id's neighbours either way, itself among them. Negative links are kept apart."""
    ((role, ids),) = rows.ids.items()
    weights = rows.values.select_dtypes("number").iloc[:, :1].sum(axis=1, min_count=1).to_numpy()
    near, against = ~(weights <= 0), weights < 0
    ends = pd.concat([ids, links], ignore_index=True)
    codes, distinct = ends.factorize()
    first, second = np.split(codes, 2)
    own = np.unique(codes[np.tile(near, 2)])
    edges = {
        str(links.name): (
            np.r_[first[near], second[near], own],
            np.r_[second[near], first[near], own],
        ),
        f"{links.name} (negative)": (first[against], second[against]),
    }
    names = np.array(distinct, object)
    values = {name: _lists(at, to, names, len(names)) for name, (at, to) in edges.items()}
    keys = pd.DataFrame({role: pd.Series(distinct, dtype=TEXT)})
    return SideTable(rows.name, rows.keys, keys, pd.DataFrame(values), linked=True)


def _standing_out(rows: SideTable) -> SideTable:
    """Where every id has a score for every tag, an id's tags are those that score highest."""
    tags, scores = (rows.values.select_dtypes(kind) for kind in ("category", "number"))
    if len(rows.keys) > 1 or not tags.shape[1] == scores.shape[1] == 1:
        return rows
    if len(tags) < 0.9 * rows.ids.nunique().item() * tags.nunique().item():
        return rows
    high = scores.iloc[:, 0] >= scores.iloc[:, 0].quantile(HIGH_SCORE)
    return replace(
        rows, values=rows.values.assign(**{tags.columns[0]: tags.iloc[:, 0].where(high)})
    )


def _keys(ids: pd.DataFrame) -> tuple[np.ndarray, pd.DataFrame]:
    codes = ids.groupby(list(ids), sort=False).ngroup().to_numpy()
    return codes, ids.drop_duplicates().reset_index(drop=True)


def _together(column: pd.Series, codes: np.ndarray, count: int) -> pd.Series:
    if is_text(column):
        return column.dropna().groupby(codes[column.notna()]).agg(" ".join).astype(TEXT)
    if column.dtype.kind in "fM":
        return column.groupby(codes).mean()
    cells = column.explode() if column.dtype == object else column
    found, names = pd.factorize(cells)
    owners = codes[cells.index.to_numpy()]
    return _lists(owners[found >= 0], found[found >= 0], np.array(names, object), count)


def _lists(owners: np.ndarray, parts: np.ndarray, names: np.ndarray, count: int) -> pd.Series:
    """For each of ``count`` owners, a tuple of the ``names`` of its distinct ``parts``."""
    both = distinct(owners.astype(np.int64) << 32 | parts)
    ends, named = (
        np.searchsorted(both >> 32, np.arange(count + 1)),
        names[both & 0xFFFFFFFF].tolist(),
    )
    return pd.Series([tuple(named[a:b]) for a, b in pairwise(ends.tolist())], dtype=object)
