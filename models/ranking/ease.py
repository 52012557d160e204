"""EASE (Steck, 2019): each item regressed on all the others, in closed form."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import linalg, sparse

from ratecraft.features.history.feedback import Feedback
from ratecraft.models.base import Amount, Count
from ratecraft.models.ranking._matrices import product
from ratecraft.models.ranking.base import Ranker, most_rated

MOST_FACTS = 300
ITEM_PRIOR, USER_PRIOR = 10, 5  # in ratings


@dataclass(eq=False, repr=False)
class Ease(Ranker):
    """Only the ``head`` most rated items take part, which bounds memory. The others score 0.

    ``values`` is what fills the matrix: the rating's ``strength``, 1 for ``rated``, or the
    ``residual`` after biases. A user with ``n`` ratings weighs ``n ** -balance`` in the fit.
    With ``facts``, the users' side columns are further inputs.
    """

    values: Literal["strength", "rated", "residual"] = "strength"
    penalty: Amount = 300.0
    balance: Amount = 0.0
    facts: bool = False
    head: Count = 3000

    def _fit(self, feedback: Feedback) -> None:
        self.head_ = most_rated(feedback, self.head)
        facts = commonest(feedback.user_facts, MOST_FACTS * self.facts)
        ratings = feedback.matrix(self._values(feedback))[:, self.head_]
        self.inputs_ = sparse.hstack([ratings, facts], "csr")
        counts = feedback.total("user")
        weights = (counts.clip(1) / counts[counts > 0].mean()) ** -self.balance * (counts > 0)
        gram = product(self.inputs_.T.tocsr(), sparse.diags_array(weights) @ self.inputs_)
        gram[np.diag_indices(len(gram))] += self.penalty
        inverse = linalg.inv(gram, overwrite_a=True)
        inverse /= -inverse.diagonal()
        self.weights_ = np.ascontiguousarray(inverse[:, : len(self.head_)])
        np.fill_diagonal(self.weights_, 0)

    def _values(self, feedback: Feedback) -> np.ndarray | float:
        if self.values != "residual":
            return feedback.strength if self.values == "strength" else 1.0
        user, item = biases(feedback)
        return feedback.strength - user[feedback.rows.user] - item[feedback.rows.item]

    def scores(self, users: np.ndarray) -> np.ndarray:
        out = np.zeros((len(users), self.seen_.shape[1]), np.float32)
        out[:, self.head_] = self.inputs_[users] @ self.weights_
        return out


def biases(feedback: Feedback) -> tuple[np.ndarray, np.ndarray]:
    """Each user's level of strength, and each item's offset from it, shrunk toward the mean."""
    rows, mean = feedback.rows, feedback.strength.mean()
    user = np.zeros(rows.n_users, np.float32)
    for _ in range(2):
        item = feedback.total("item", feedback.strength - mean - user[rows.user])
        item /= feedback.total("item") + ITEM_PRIOR
        user = feedback.total("user", feedback.strength - mean - item[rows.item])
        user /= feedback.total("user") + USER_PRIOR
    return mean + user, item


def commonest(facts: sparse.csr_array, count: int) -> sparse.csr_array:
    """The ``count`` columns that are filled most often."""
    filled = np.bincount(facts.indices, minlength=facts.shape[1])
    return facts[:, np.argsort(-filled, kind="stable")[:count]]
