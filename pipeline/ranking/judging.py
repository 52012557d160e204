"""Scoring lists and orderings against ratings that no model saw."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ratecraft.features.history.feedback import Catalogue
from ratecraft.features.tables import Dataset
from ratecraft.pipeline.errors import UserError
from ratecraft.pipeline.ranking import metrics
from ratecraft.pipeline.ranking.fitting import Ranked

RELEVANT_FROM = 0.75  # of the way up the scale: 4 on a scale of 1 to 5
RAREST_RELEVANT = 0.02  # of the training ratings
CUTOFF = 10
LIST_LENGTHS = range(5, 31, 5)
ORDERING_LENGTHS = range(5, 13)


def relevance_threshold(data: Dataset, given: float | None) -> float:
    """The lowest relevant rating. The default gives way where hardly any rating would reach it."""
    ratings, (low, high) = data.train.roles["rating"].to_numpy(), data.scale
    if given is None:
        reached = np.quantile(ratings, 1 - RAREST_RELEVANT, method="higher")
        lowest_above = ratings[ratings > ratings.min()].min(initial=ratings.max())
        return float(min(round(low + RELEVANT_FROM * (high - low), 12), max(reached, lowest_above)))
    if not low <= given <= ratings.max():
        raise UserError(
            f"--relevant {given:g} does not suit this data. Give a rating from {low:g} to "
            f"{ratings.max():g}, the highest in the training file."
        )
    return given


@dataclass(frozen=True)
class Judge:
    """``rows`` has the ``user``, ``item`` and ``rating`` of the held-out rows."""

    rows: pd.DataFrame
    catalogue: Catalogue
    threshold: float
    seed: int

    @cached_property
    def pairs(self) -> tuple[np.ndarray, np.ndarray]:
        return self.catalogue.codes(self.rows)

    @cached_property
    def listed(self) -> np.ndarray:
        """The codes of the users whose lists are scored."""
        return np.unique(self._relevant["user_code"])

    @cached_property
    def users(self) -> int:
        return self.rows["user"].nunique()

    def tables(self, ranked: dict[str, Ranked], top: int) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Each model's scores, and its curves."""
        rows = [{"model": name} | self.scores(own, top) for name, own in ranked.items()]
        curves = [
            (metric, name, length, value)
            for name, own in ranked.items()
            for metric, length, value in self.curves(own)
        ]
        columns = ["metric", "model", "length", "value"]
        return pd.DataFrame(rows).set_index("model"), pd.DataFrame(curves, columns=columns)

    def scores(self, ranked: Ranked, top: int) -> dict[str, float]:
        """A row of the ranking table, at a length of 10 and of ``top``. Tau needs an ordering."""
        row, counts, (lists, hits, relevant) = {}, {}, self._hits(ranked)
        if ranked.ordering is not None:
            taus = self._taus(ranked.ordering, slice(None))
            row["kendall_tau"] = metrics.mean(taus)
            counts = {"users_ordered": len(taus), "users_not_ordered": self.users - len(taus)}
        for length in dict.fromkeys([CUTOFF, top]):
            for name, values in metrics.list_metrics(hits[:, :length], relevant, length).items():
                row[f"{name}@{length}"] = metrics.mean(values)
            shown = metrics.coverage(lists[:, :length], len(self.catalogue.items))
            row[f"coverage@{length}"] = shown if len(lists) else np.nan
        counts |= {"users_listed": len(lists), "users_not_listed": self.users - len(lists)}
        return row | counts

    def curves(self, ranked: Ranked) -> list[tuple[str, int, float]]:
        """The paper's three experiments: a metric, a list length and a value."""
        _, hits, relevant = self._hits(ranked)
        points = []
        for length in LIST_LENGTHS:
            found = metrics.list_metrics(hits[:, :length], relevant, length)
            points += [(name, length, metrics.mean(found[name])) for name in ("mrr", "map")]
        if (ordering := ranked.ordering) is not None:
            for length, sample in self._samples.items():
                points.append(("kendall_tau", length, metrics.mean(self._taus(ordering, sample))))
        return points

    @cached_property
    def _who(self) -> np.ndarray:
        """A number per user. Unlike codes, these tell new users apart."""
        return pd.factorize(self.rows["user"])[0]

    @cached_property
    def _samples(self) -> dict[int, np.ndarray]:
        return {n: metrics.sample_lists(self._who, n, self.seed) for n in ORDERING_LENGTHS}

    @cached_property
    def _relevant(self) -> pd.DataFrame:
        rows = self.rows.assign(who=self._who, user_code=self.pairs[0], item_code=self.pairs[1])
        rating = rows.groupby(["who", "item"], observed=True)["rating"].transform("mean")
        return rows[rating >= self.threshold].drop_duplicates(["who", "item"])

    def _taus(self, ordering: np.ndarray, which: np.ndarray | slice) -> np.ndarray:
        rating = self.rows["rating"].to_numpy()
        return metrics.kendall_taus(self._who[which], rating[which], ordering[which])

    def _hits(self, ranked: Ranked) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each user with a relevant item: the list, its hits, and how many were possible."""
        who, user, item = self._relevant[["who", "user_code", "item_code"]].to_numpy(np.int64).T
        scored, first, counts = np.unique(who, return_index=True, return_counts=True)
        lists = ranked.items[np.searchsorted(ranked.users, user[first])]
        width = len(self.catalogue.items) + 1
        hits = np.isin(scored[:, None] * width + lists, who * width + item) & (lists >= 0)
        return lists, hits, counts
