"""Which training pairs rankers learn from and are scored on: the latest, or some at random."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ratecraft.features.history.feedback import Catalogue
from ratecraft.features.rows import Rows
from ratecraft.pipeline.competition.competition import Competition
from ratecraft.pipeline.validation import folds

FOLDS = 5
LATEST_SHARE = 0.125
NEARLY_EVERYONE = 0.9  # of the users: a test period that ends for all at once would reach fewer
FEWEST_RETURNING = 200  # users with pairs both before and after one cut for all


@dataclass(frozen=True)
class Holdout:
    """``later`` says whether the task follows ``all`` training pairs, or each ``user``'s own."""

    later: str | None
    seed: int

    @classmethod
    def matching(cls, competition: Competition, catalogue: Catalogue, seed: int) -> "Holdout":
        """By time if the test file is later, or if nothing says when the lists are for."""
        data, scheme, wanted = competition.data, competition.validation.scheme, competition.wanted
        train, test = rows_of(data.train.roles, catalogue), rows_of(data.test.roles, catalogue)
        timed = [rows.time is not None and np.isfinite(rows.time).any() for rows in (train, test)]
        later = folds.time_order(train, test)
        if scheme not in ("auto", "time"):
            return cls(None, seed)
        for_the_future = timed == [True, False] and (wanted or not competition.rated)
        if later or not (scheme == "time" or for_the_future):
            return cls(later, seed)
        users, asked = np.unique(train.user), test.user
        asked = catalogue.users.get_indexer(wanted.users) if wanted else asked
        if timed[0] and np.isin(users, asked).mean() < NEARLY_EVERYONE:
            held = cls("all", seed).divide(train).hidden[0]
            if len(np.intersect1d(train.user[held], train.user[~held])) >= FEWEST_RETURNING:
                return cls("all", seed)
        twice = len(users) < len(np.unique(train.pair))
        return cls("user" if twice or scheme == "time" else None, seed)

    def divide(self, rows: Rows) -> folds.Folds:
        pair, distinct = pd.factorize(rows.pair)
        if self.later is None:
            return folds.make(
                rows, rows[:0], "random", int(np.clip(len(distinct), 2, FOLDS)), self.seed
            )
        n_test, rng = round(len(rows) / (1 / LATEST_SHARE - 1)), np.random.default_rng(self.seed)
        return folds.by_time(rows, n_test, pair, self.later == "user", rng)

    def __str__(self) -> str:
        whose = {"all": "the latest pairs", "user": "each user's latest pairs"}
        return f"by time, on {whose[self.later]}" if self.later else "on random pairs"


def rows_of(roles: pd.DataFrame, catalogue: Catalogue) -> Rows:
    user, item = catalogue.codes(roles)
    time = roles["time"].to_numpy(np.float64) if "time" in roles else None
    sizes = len(catalogue.users) + 1, len(catalogue.items) + 1
    return Rows(user, item, np.zeros_like(user), time, *sizes, 1)
