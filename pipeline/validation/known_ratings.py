"""What the training ratings say about a row's user and item, inside each fold and for new rows."""

from dataclasses import dataclass

import numpy as np

from ratecraft.features.rows import Rows
from ratecraft.pipeline.validation.problem import Problem

SEGMENTS = ("known", "new user", "new item")


@dataclass(frozen=True)
class KnownRatings:
    """Rating counts, and the user's lowest and highest rating (infinite without any).

    The arrays are per id as counted, and per row after :meth:`of`.
    """

    user_count: np.ndarray
    item_count: np.ndarray
    lowest: np.ndarray
    highest: np.ndarray

    @classmethod
    def counted(cls, problem: Problem, fold: int | None = None) -> "KnownRatings":
        ratings = problem.visible(fold)
        rated = ~np.isnan(ratings)
        rows = problem.rows
        users = rows.user[rated]
        lowest, highest = np.full(rows.n_users, np.inf), np.full(rows.n_users, -np.inf)
        np.minimum.at(lowest, users, ratings[rated])
        np.maximum.at(highest, users, ratings[rated])
        items = np.bincount(rows.item[rated], minlength=rows.n_items)
        return cls(np.bincount(users, minlength=rows.n_users), items, lowest, highest)

    @classmethod
    def out_of_fold(cls, problem: Problem) -> "KnownRatings":
        """Per training row, from the ratings that its fold's models saw."""
        count, kinds = len(problem.ratings), (np.int32, np.int32, np.float32, np.float32)
        columns = [np.zeros(count, kind) for kind in kinds]
        for fold in range(len(problem.folds)):
            scored = np.flatnonzero(problem.folds.scored == fold)
            own = cls.counted(problem, fold).of(problem.train[scored])
            for column, values in zip(columns, vars(own).values(), strict=True):
                column[scored] = values
        return cls(*columns)

    def of(self, rows: Rows) -> "KnownRatings":
        return KnownRatings(
            self.user_count[rows.user],
            self.item_count[rows.item],
            self.lowest[rows.user],
            self.highest[rows.user],
        )

    def __getitem__(self, which: np.ndarray) -> "KnownRatings":
        return KnownRatings(*(column[which] for column in vars(self).values()))

    @property
    def segment(self) -> np.ndarray:
        """Each row's position in ``SEGMENTS``."""
        return np.where(self.item_count == 0, np.int8(2), self.user_count == 0)
