"""Files of lists from any tool, scored against the items that each user went on to choose."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from ratecraft.pipeline.competition.roles import named
from ratecraft.pipeline.errors import UserError
from ratecraft.pipeline.ranking import metrics
from ratecraft.pipeline.reading.adjacency import exploded, has_lists
from ratecraft.pipeline.reading.formats import read_table
from ratecraft.pipeline.reading.ids import check_notation, read_ids
from ratecraft.pipeline.reading.numbers import read_numbers
from ratecraft.pipeline.reading.table import Table

USAGE = "Usage"
PARTS = ("Public", "Private")
TITLES = {"map": "MAP", "ndcg": "NDCG", "recall": "Recall", "mrr": "MRR"}


class ListMetric(NamedTuple):
    name: str
    length: int

    @classmethod
    def named(cls, name: str) -> "ListMetric | None":
        """From a name such as ``map@12``. ``None`` if it names no metric of lists."""
        metric, _, length = name.lower().partition("@")
        if metric not in TITLES:
            return None
        if not re.fullmatch("[1-9][0-9]{0,8}", length):
            raise UserError(f"Give the length of the lists that are scored, as in {metric}@10.")
        return cls(metric, int(length))

    @property
    def heading(self) -> str:
        return f"{TITLES[self.name]}@{self.length}"


@dataclass(frozen=True)
class ListSolution:
    """``pairs`` has the relevant items of ``users``, and ``parts`` marks the users of each part."""

    name: str
    metric: ListMetric
    users: pd.Index
    pairs: pd.DataFrame
    parts: dict[str, np.ndarray]

    @classmethod
    def read(cls, path: Path, metric: ListMetric) -> "ListSolution":
        table, pairs, _ = _read(path)
        users = pd.Index(pairs["user"].unique())
        parts = {metric.heading: np.ones(len(users), bool)}
        if usage := table.find(USAGE):
            cells = usage_of(table, usage)
            parts = {part: users.isin(pairs["user"][cells == part]) for part in PARTS}
        parts = {part: chosen for part, chosen in parts.items() if chosen.any()}
        if not parts:
            raise UserError(f"{table.name} has no item to score against.")
        return cls(table.name, metric, users, pairs.drop_duplicates(), parts)

    def scores(self, path: Path) -> dict[str, float]:
        """An item that is listed twice keeps its second place empty."""
        table, pairs, listed = _read(path)
        for role in ("user", "item"):
            check_notation(role, (self.name, self.pairs[role]), (table.name, pairs[role]))
        lacking = self.users[np.any(list(self.parts.values()), axis=0)].difference(listed)
        if len(lacking):
            raise UserError(
                f"{table.name} has no list for {len(lacking):,} users of {self.name}, "
                f"such as {lacking[0]!r}."
            )
        if rank := table.find("rank"):
            pairs = pairs.iloc[np.argsort(read_numbers(table, rank), kind="stable")]
        pairs = pairs.assign(place=pairs.groupby("user", sort=False).cumcount())
        found = pairs[pairs["place"] < self.metric.length].drop_duplicates(["user", "item"])
        found = found.merge(self.pairs)
        hits = np.zeros((len(self.users), found["place"].to_numpy().max(initial=0) + 1), bool)
        hits[self.users.get_indexer(found["user"]), found["place"]] = True
        relevant = np.bincount(self.users.get_indexer(self.pairs["user"]))
        values = metrics.list_metrics(hits, relevant, self.metric.length)[self.metric.name]
        return {part: float(values[chosen].mean()) for part, chosen in self.parts.items()}


def usage_of(table: Table, column: str) -> np.ndarray:
    cells = table.text(column).str.capitalize()
    unknown = ~cells.isin((*PARTS, "Ignored")).to_numpy()
    table.reject(unknown, column, "is not Public, Private or Ignored")
    return cells.to_numpy()


def _read(path: Path) -> tuple[Table, pd.DataFrame, pd.Index]:
    """A row for each pair, the ids of those rows, and every user that the file names."""
    table = read_table(path)
    table.require_full_rows()
    columns = [name for name in table.columns if name != table.find(USAGE)]
    if len(columns) < 2 or not len(table):
        raise UserError(f"{table.name} needs rows of a user, and that user's items.")
    user = (named(table, "user") or columns)[0]
    others = [name for name in columns if name != user]
    item = (named(table, "item", others) or others)[0]
    users = read_ids(table, user)
    if has_lists(table, item) or users.is_unique:
        table.reject(users.duplicated().to_numpy(), user, "has a list already")
        table = exploded(table, item)
    pairs = pd.DataFrame({"user": read_ids(table, user), "item": read_ids(table, item)})
    return table, pairs, pd.Index(users.unique())
