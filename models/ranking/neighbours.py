"""The baselines of the ranking paper: popularity, and neighbourhood filtering."""

from typing import Literal

import numpy as np
from scipy import sparse

from features.derived import unit_rows
from features.feedback import Feedback
from models.base import Count
from models.ranking._matrices import nearest, product
from models.ranking.base import Ranker


class MostLiked(Ranker):
    """How many users liked the item."""

    def _fit(self, feedback: Feedback) -> None:
        self.likes_ = feedback.total("item", feedback.liked)

    def scores(self, users: np.ndarray) -> np.ndarray:
        return np.tile(self.likes_, (len(users), 1))


class Neighbours(Ranker):
    """UserCF or ItemCF: the ratings of the nearest users, or items, weighted by cosine.

    The ``sum`` grows with the number of neighbours that have a rating. The ``mean`` predicts the
    rating, and is the user's own mean where no neighbour has one. With ``pool``, only that many
    of the most active users, or items, can be neighbours.
    """

    def __init__(
        self,
        by: Literal["user", "item"] = "user",
        form: Literal["sum", "mean"] = "sum",
        neighbours: Count = 40,
        pool: Count | None = None,
    ) -> None:
        self.by = by
        self.form = form
        self.neighbours = neighbours
        self.pool = pool

    def _fit(self, feedback: Feedback) -> None:
        self.ratings_ = feedback.matrix(feedback.strength)
        vectors = unit_rows(self.ratings_ if self.by == "user" else self.ratings_.T.tocsr())
        active = np.argsort(-feedback.total(self.by), kind="stable")[: self.pool]
        eligible = np.isin(np.arange(vectors.shape[0]), active).astype(np.float32)
        others = (vectors.T @ sparse.diags_array(eligible)).tocsr()
        similar = nearest(vectors, others, self.neighbours)
        self.similar_ = similar if self.by == "user" else similar.T.tocsr()
        self.means_ = feedback.total("user", feedback.strength) / feedback.total("user").clip(1)

    def scores(self, users: np.ndarray) -> np.ndarray:
        total = self._weighted(self.ratings_, users)
        if self.form == "sum":
            return total
        weight = self._weighted(self.seen_, users)
        means = np.repeat(self.means_[users, None], total.shape[1], axis=1)
        np.divide(total, weight, out=means, where=weight > 0)
        return means.round(5, out=means)  # so that equal means tie, whatever their weights

    def _weighted(self, values: sparse.csr_array, users: np.ndarray) -> np.ndarray:
        if self.by == "user":
            return product(self.similar_[users], values)
        return product(values[users], self.similar_)
