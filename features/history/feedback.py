"""What a ranker takes: one row per rated pair, from the training file and side tables alone."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import sparse

from ratecraft.features.encoding.derived import day_length
from ratecraft.features.encoding.encoder import TableCode
from ratecraft.features.rows import Rows
from ratecraft.features.tables import TEXT, Dataset, SideTable

LOWEST_STRENGTH = 0.2  # so that one star of five keeps its proportion


@dataclass(frozen=True)
class Catalogue:
    """The known users and items. The last code of each role stands for any other id."""

    users: pd.Index
    items: pd.Index

    @classmethod
    def learn(cls, data: Dataset) -> "Catalogue":
        def known(role: str) -> pd.Index:
            tables = [data.train.roles, *(side.ids for side in _plain(data) if role in side.keys)]
            return pd.Index(pd.concat([table[role].astype(TEXT) for table in tables]).unique())

        return cls(known("user"), known("item"))

    def codes(self, roles: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        return _codes(self.users, roles["user"]), _codes(self.items, roles["item"])


@dataclass(frozen=True)
class PairFacts:
    """A side table keyed by the user and by an item or its group.

    ``row[user, key[item]]`` is one more than the pair's row in ``facts``, or 0 if it has none.
    """

    row: sparse.csr_array
    key: np.ndarray
    facts: sparse.csr_array


@dataclass(frozen=True)
class Feedback:
    """Rated pairs, sorted by user and item. ``strength`` is the rating, mapped to 0.2 to 1.

    Times are days since the first rating, 0 where missing. ``user_facts`` and ``item_facts`` have
    a row per code. For models that learn from other models' scores, each row of ``hidden`` marks
    the pairs that one fold holds out.
    """

    rows: Rows
    strength: np.ndarray
    liked: np.ndarray
    user_facts: sparse.csr_array
    item_facts: sparse.csr_array
    pair_facts: tuple[PairFacts, ...]
    hidden: np.ndarray

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, which: np.ndarray) -> "Feedback":
        return replace(
            self,
            rows=self.rows[which],
            strength=self.strength[which],
            liked=self.liked[which],
            hidden=self.hidden[:, which],
        )

    def matrix(self, values: np.ndarray | float = 1.0) -> sparse.csr_array:
        """Users by items, with ``values`` at the rated pairs."""
        rows = self.rows
        data = np.broadcast_to(values, len(rows)).astype(np.float32)
        starts = np.searchsorted(rows.user, np.arange(rows.n_users + 1)).astype(np.int32)
        return sparse.csr_array((data, rows.item.copy(), starts), (rows.n_users, rows.n_items))

    def total(self, role: str, values: np.ndarray | None = None) -> np.ndarray:
        """For each user or item, the sum of ``values`` over its pairs; by default their count."""
        codes, size = self.rows.ids(role)
        return np.bincount(codes, values, size).astype(np.float32)


def gather(
    data: Dataset, catalogue: Catalogue, threshold: float, kept: np.ndarray | slice = slice(None)
) -> Feedback:
    """The ``kept`` training rows. A repeated pair gets its mean rating and its first time."""
    roles = data.train.roles[kept]
    user, item = catalogue.codes(roles)
    columns = {"rating": "mean", "time": "min"} if "time" in roles else {"rating": "mean"}
    pairs = roles.groupby([user, item]).agg(columns)
    user, item = (pairs.index.get_level_values(n).to_numpy(np.int32) for n in range(2))
    time = pairs["time"].to_numpy(np.float64, copy=True) if "time" in pairs else None
    sizes = len(catalogue.users) + 1, len(catalogue.items) + 1
    rating, (low, high) = pairs["rating"].to_numpy(np.float64), data.scale
    shortfall = (high - rating) / (high - low or 1)
    return Feedback(
        _in_days(Rows(user, item, np.zeros_like(user), time, *sizes, 1)),
        (1 - (1 - LOWEST_STRENGTH) * shortfall).astype(np.float32),
        rating >= threshold,
        *_facts(data, catalogue),
        hidden=np.zeros((0, len(user)), bool),
    )


def _in_days(rows: Rows) -> Rows:
    day = day_length(rows)
    if rows.time is None or np.isnan(day):
        return replace(rows, time=None)
    return replace(rows, time=np.nan_to_num((rows.time - np.nanmin(rows.time)) / day))


def _facts(
    data: Dataset, catalogue: Catalogue
) -> tuple[sparse.csr_array, sparse.csr_array, tuple[PairFacts, ...]]:
    users = pd.DataFrame({"user": catalogue.users})
    items = pd.DataFrame({"item": catalogue.items})
    sides = _plain(data)
    if "group" in data.train.roles:
        groups = data.train.roles[["item", "group"]].astype(TEXT).drop_duplicates("item")
        sides.append(SideTable("group", ("item",), groups, groups[["group"]].astype("category")))
        items = items.merge(groups, "left", "item")
    found: dict[str, list[sparse.csr_array]] = {
        role: [sparse.csr_array((len(ids) + 1, 0), dtype=np.float32)]
        for role, ids in (("user", users), ("item", items))
    }
    pairs = []
    for side in sides:
        code = TableCode.learn(side.name, side.values)
        if not code.codes:
            continue
        facts, others = code.encode(side.values), [key for key in side.keys if key != "user"]
        if "user" in side.keys and others:
            keys = _index(side.ids[others]).unique()
            at = _codes(catalogue.users, side.ids["user"]), _codes(keys, _index(side.ids[others]))
            number = np.arange(1, len(side.ids) + 1, dtype=np.int32)
            row = sparse.csr_array((number, at), (len(users) + 1, len(keys) + 1))
            key = np.append(_codes(keys, _index(items[others])), len(keys))
            pairs.append(PairFacts(row, key, facts))
        else:
            role, ids = ("item", items[others]) if others else ("user", users)
            own = _codes(_index(side.ids[list(ids)]), _index(ids))
            found[role].append(facts[np.append(own, len(side.ids))])
    user_facts, item_facts = (sparse.hstack(parts, "csr") for parts in found.values())
    return user_facts, item_facts, tuple(pairs)


def _plain(data: Dataset) -> list[SideTable]:
    """Without links and unrated pairs, which may hold what a list is to find."""
    return [side for side in data.sides if not side.linked]


def _index(ids: pd.DataFrame) -> pd.MultiIndex:
    return pd.MultiIndex.from_frame(ids.astype(TEXT))


def _codes(known: pd.Index, ids: pd.Series | pd.Index) -> np.ndarray:
    found = known.get_indexer(ids)
    return np.where(found < 0, len(known), found).astype(np.int32)
