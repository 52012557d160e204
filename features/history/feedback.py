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
LOWEST_COUNT, FULL_COUNT = 0.5, 0.99  # the lowest count's strength; the quantile that reaches 1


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
    """Rated pairs, sorted by user and item. ``strength`` is as :class:`Units` has it.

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
    graded: bool  # whether the strengths differ; a part keeps the answer for the whole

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


@dataclass(frozen=True)
class Units:
    """How rows become pairs, with strengths and days. A repeated pair keeps its first time.

    Ratings are averaged, and liked from ``threshold`` up. Without one, the numbers are counts: they
    add up, count by their logarithm as far as the top of ``scale``, and are all liked.
    """

    scale: tuple[float, float]
    threshold: float | None
    origin: float
    day: float | None

    @classmethod
    def learn(cls, data: Dataset, threshold: float | None) -> "Units":
        roles, scale, none = data.train.roles, data.scale, np.zeros(0, np.int32)
        if threshold is None:
            counts = roles.groupby(["user", "item"], sort=False)["rating"].sum()
            scale = float(counts.min()), float(counts.quantile(FULL_COUNT, "lower"))
        time = roles["time"].to_numpy(np.float64) if "time" in roles else None
        if np.isnan(day := day_length(Rows(none, none, none, time, 1, 1, 1))):
            return cls(scale, threshold, 0.0, None)
        return cls(scale, threshold, float(roles["time"].min()), day)

    def pairs(self, user: np.ndarray, item: np.ndarray, roles: pd.DataFrame) -> pd.DataFrame:
        """Sorted by ``user`` and ``item``, with ``strength``, ``liked`` and perhaps ``days``."""
        columns = {"rating": "sum" if self.threshold is None else "mean"}
        pairs = roles.groupby([user, item]).agg(columns | ({"time": "min"} if self.day else {}))
        value, (low, high), lowest = pairs["rating"].to_numpy(float), self.scale, LOWEST_STRENGTH
        liked = value >= (-np.inf if self.threshold is None else self.threshold)
        if self.threshold is None:
            value, (low, high), lowest = np.log1p(value), np.log1p(self.scale), LOWEST_COUNT
        shortfall = ((high - value) / ((high - low) or np.inf)).clip(0, 1)
        found = {"strength": (1 - (1 - lowest) * shortfall).astype(np.float32), "liked": liked}
        found |= {"days": (pairs["time"].to_numpy() - self.origin) / self.day} if self.day else {}
        return pd.DataFrame(found, pairs.index.set_names(["user", "item"])).reset_index()


def gather(
    data: Dataset, catalogue: Catalogue, units: Units, kept: np.ndarray | slice = slice(None)
) -> Feedback:
    """The ``kept`` training rows."""
    roles = data.train.roles[kept]
    pairs = units.pairs(*catalogue.codes(roles), roles)
    user, item = (pairs[role].to_numpy(np.int32) for role in ("user", "item"))
    days = np.nan_to_num(pairs["days"].to_numpy()) if units.day else None
    sizes = len(catalogue.users) + 1, len(catalogue.items) + 1
    return Feedback(
        Rows(user, item, np.zeros_like(user), days, *sizes, 1),
        pairs["strength"].to_numpy(copy=True),
        pairs["liked"].to_numpy(copy=True),
        *_facts(data, catalogue),
        hidden=np.zeros((0, len(user)), bool),
        graded=pairs["strength"].nunique() > 1,
    )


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
