"""EASE (Steck, 2019): each item regressed on all the others, in closed form."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse

from ratecraft.features.history.feedback import Feedback
from ratecraft.models.base import Amount, Count
from ratecraft.models.ranking._matrices import product
from ratecraft.models.ranking.base import Ranker


@dataclass(eq=False, repr=False)
class Ease(Ranker):
    """Only the ``head`` most rated items take part, which bounds memory. The others score 0."""

    penalty: Amount = 300.0
    head: Count = 3000

    def _fit(self, feedback: Feedback) -> None:
        counts = feedback.total("item")
        head = np.argsort(-counts, kind="stable")[: self.head]
        self.head_ = np.sort(head[counts[head] > 0])
        self.inputs_ = feedback.matrix(feedback.strength)[:, self.head_]
        self.weights_ = weights(self.inputs_, self.penalty)

    def scores(self, users: np.ndarray) -> np.ndarray:
        out = np.zeros((len(users), self.seen_.shape[1]), np.float32)
        out[:, self.head_] = self.inputs_[users] @ self.weights_
        return out


def weights(inputs: sparse.csr_array, penalty: float) -> np.ndarray:
    """Columns by columns: the ridge regression of each on the others."""
    gram = product(inputs.T.tocsr(), inputs)
    gram[np.diag_indices(len(gram))] += penalty
    inverse = linalg.inv(gram, overwrite_a=True)
    inverse /= -inverse.diagonal()
    np.fill_diagonal(inverse, 0)
    return np.ascontiguousarray(inverse)
