"""Pairwise-SVD as a signal, for users that it was trained on and for others."""

from dataclasses import dataclass

import numpy as np

from ratecraft.features.history.feedback import Feedback
from ratecraft.models.ranking import _graph
from ratecraft.models.ranking.histories import Histories
from ratecraft.models.ranking.pairwise import PairwiseSVD

AGAINST_UNRATED = {"unrated": 1.0, "rank": 64, "epochs": 120, "decay": 0.015, "prior": 0.3}


@dataclass(frozen=True)
class Factors:
    """For a user who was not ``trained``, ``bridge`` maps the factors of their items to their own.

    It is a regression over those who were.
    """

    users: np.ndarray
    items: np.ndarray
    trained: np.ndarray
    bridge: np.ndarray

    @classmethod
    def learn(cls, feedback: Feedback, rng: np.random.Generator) -> "tuple[Factors, ...]":
        """From likes against unrated items and, where strengths differ, from their order."""
        everyone, found = Histories.of(feedback), []
        trained = everyone.counts > 0
        for settings in [AGAINST_UNRATED, {}][: 1 + feedback.graded]:
            model = PairwiseSVD(seed=int(rng.integers(2**31))).set_params(**settings).fit(feedback)
            means = _means(everyone, model.items_)[trained]
            gram = means.T @ means + 1e-3 * np.eye(means.shape[1])
            bridge = np.linalg.solve(gram, means.T @ model.users_[trained])
            found.append(cls(model.users_, model.items_, trained, bridge))
        return tuple(found)

    def scores(self, own: Histories, items: np.ndarray) -> np.ndarray:
        vectors = self.users[own.users]
        for row in np.flatnonzero(~self.trained[own.users] & (own.counts > 0)):
            vectors[row] = _means(own[np.array([row])], self.items) @ self.bridge
        return _graph.dots(vectors, items, self.items)


def _means(own: Histories, items: np.ndarray) -> np.ndarray:
    """A 1, and the mean factors of each user's items, weighted by strength and by lift."""
    share = 1 / (own.counts[own.owner] + 3)
    means = (own.matrix(weights * share) @ items for weights in (own.strengths.data, own.lift))
    return np.hstack([np.ones((len(own), 1)), *means])
