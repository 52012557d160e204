"""The baselines of the ranking paper: popularity, and neighbourhood filtering."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import sparse

from ratecraft.features.encoding.derived import unit_rows
from ratecraft.features.history.feedback import Feedback
from ratecraft.models.base import Count
from ratecraft.models.ranking._matrices import filled, largest, nearest, product
from ratecraft.models.ranking.base import Ranker

MOST_USERS = 20_000  # only the most active can be neighbours, which keeps the time linear
ROOM_FOR_TIES = 100


class MostLiked(Ranker):
    """How many users liked the item."""

    def _fit(self, feedback: Feedback) -> None:
        self.likes_ = feedback.total("item", feedback.liked)

    def scores(self, users: np.ndarray) -> np.ndarray:
        return np.tile(self.likes_, (len(users), 1))

    def recommend(self, users: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        items = filled(np.full((len(users), count), -1), self.seen_[users], self.favourites_)
        return items, self.likes_[items]


@dataclass(eq=False, repr=False)
class Neighbours(Ranker):
    """UserCF or ItemCF: the ratings of the nearest users, or items, weighted by cosine.

    The ``sum`` grows with the number of neighbours that have a rating. The ``mean`` predicts the
    rating, and is the user's own mean where no neighbour has one.
    """

    by: Literal["user", "item"] = "user"
    form: Literal["sum", "mean"] = "sum"
    neighbours: Count = 40

    def _fit(self, feedback: Feedback) -> None:
        self.ratings_ = feedback.matrix(feedback.strength)
        self.vectors_ = unit_rows(self.ratings_ if self.by == "user" else self.ratings_.T.tocsr())
        codes = np.arange(self.vectors_.shape[0])
        pool = np.argsort(-feedback.total(self.by), kind="stable")[:MOST_USERS]
        eligible = np.isin(codes, pool) | (self.by == "item")
        self.others_ = (self.vectors_.T @ sparse.diags_array(eligible.astype(np.float32))).tocsr()
        if self.by == "item":
            self.similar_items_ = self._nearest(codes).T.tocsr()
        self.means_ = feedback.total("user", feedback.strength) / feedback.total("user").clip(1)

    def scores(self, users: np.ndarray) -> np.ndarray:
        similar = self._nearest(users) if self.by == "user" else self.similar_items_

        def weighted(values: sparse.csr_array) -> np.ndarray:
            return (
                product(similar, values) if self.by == "user" else product(values[users], similar)
            )

        total = weighted(self.ratings_)
        if self.form == "sum":
            return total
        weight = weighted(self.seen_)
        means = np.repeat(self.means_[users, None], total.shape[1], axis=1)
        np.divide(total, weight, out=means, where=weight > 0)
        return means.round(5, out=means)  # so that equal means tie, whatever their weights

    def recommend(self, users: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Most sums are 0, so their lists need no pass over the catalogue."""
        if self.form == "mean":
            return super().recommend(users, count)
        if self.by == "user":
            left, right = self._nearest(users), self.ratings_
        else:
            left, right = self.ratings_[users], self.similar_items_
        top = largest(left, right, self.seen_[users], count + ROOM_FOR_TIES)
        place = np.argsort(self.favourites_)
        top = top.at(np.lexsort((place[top.columns], -top.values))[:, :count])
        return filled(top.columns, self.seen_[users], self.favourites_), top.values

    def _nearest(self, codes: np.ndarray) -> sparse.csr_array:
        return nearest(self.vectors_, self.others_, codes, self.neighbours)
