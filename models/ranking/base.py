"""What every ranker shares."""

from collections.abc import Iterator
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator

from ratecraft.features.history.feedback import Feedback
from ratecraft.models.ranking import _matrices

BLOCK_CELLS = 2**21


class Ranker(BaseEstimator):
    """Scores every item for a block of users at a time, so that memory stays bounded."""

    def fit(self, feedback: Feedback) -> Self:
        self.seen_ = feedback.matrix()
        self.favourites_ = favourites(feedback)
        self._fit(feedback)
        return self

    def scores(self, users: np.ndarray) -> np.ndarray:
        """A new float32 array of users by items. Higher is better."""
        raise NotImplementedError

    def predict(self, user: np.ndarray, item: np.ndarray) -> np.ndarray:
        """The score of each pair."""
        order = np.argsort(user, kind="stable")
        by_user, out = user[order], np.empty(len(user), np.float32)
        for users in self._blocks(np.unique(user)):
            own = order[slice(*np.searchsorted(by_user, [users[0], users[-1] + 1]))]
            out[own] = self.scores(users)[np.searchsorted(users, user[own]), item[own]]
        return out

    def recommend(self, users: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Each user's best unrated items, padded with -1, and their scores.

        Ties go to the item with more likes, then more ratings, then the lower code.
        """
        items, scores = [np.empty((0, count), np.int32)], [np.empty((0, count), np.float32)]
        for block in self._blocks(users):
            own = self.scores(block)
            own[self.seen_[block].nonzero()] = -np.inf
            items.append(_matrices.best(own, self.favourites_, count))
            scores.append(np.take_along_axis(own, items[-1], axis=1))
        return np.concatenate(items), np.concatenate(scores)

    def _fit(self, feedback: Feedback) -> None:
        raise NotImplementedError

    def _blocks(self, users: np.ndarray) -> Iterator[np.ndarray]:
        size = 1 + BLOCK_CELLS // max(self.seen_.shape[1], 4096)
        return (users[start : start + size] for start in range(0, len(users), size))


class FactorRanker(Ranker):
    """A score that is the dot product of ``users_`` and ``items_``."""

    users_: np.ndarray
    items_: np.ndarray

    def scores(self, users: np.ndarray) -> np.ndarray:
        return self.users_[users] @ self.items_.T


def favourites(feedback: Feedback) -> np.ndarray:
    """Every item, by its likes, then its ratings, then its code."""
    likes, counts = feedback.total("item", feedback.liked), feedback.total("item")
    return np.lexsort((-counts[:-1], -likes[:-1]))
