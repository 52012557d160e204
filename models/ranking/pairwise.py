"""Pairwise-SVD, and Rank-SVM on its outputs (Zhou, Dai and Wu, 2016)."""

import threading
from dataclasses import dataclass, field

import numpy as np
from sklearn.base import clone
from sklearn.svm import LinearSVC

from ratecraft.features.history.feedback import Feedback
from ratecraft.models.base import Amount, Count, SettingError
from ratecraft.models.ranking import _pairwise
from ratecraft.models.ranking.base import FactorRanker
from ratecraft.models.ranking.pairs import Pairs

BATCH = 8192
MOST_DRAWS = 15_000_000  # unless that is under FEWEST_EPOCHS
FEWEST_EPOCHS = 20
RATINGS_OVER_FOLDS = 500_000
FIRST_SPREAD = 0.1
_SOLVER = threading.Lock()  # liblinear has one random state for the whole process


@dataclass(eq=False, repr=False)
class PairwiseSVD(FactorRanker):
    """Fits ``σ(b_i − b_j + p_u·(q_i − q_j))`` to pairs in which ``u`` prefers ``i`` to ``j``.

    An epoch is one draw per rating, and the step falls linearly to zero. A user or item with
    ``n`` ratings has a weight decay of ``decay + prior / n``. ``unrated`` is the share
    of pairs that set a liked item against an unrated one; the paper has none.
    """

    rank: Count = 32
    epochs: Count = 100
    step: Amount = 0.05
    decay: Amount = 0.05
    prior: Amount = 2.0
    unrated: Amount = 0.0
    seed: int = 0

    def _fit(self, feedback: Feedback) -> None:
        rows, rng = feedback.rows, np.random.default_rng(self.seed)
        users = np.zeros((rows.n_users, self.rank + 1), np.float32)
        items = FIRST_SPREAD * rng.standard_normal((rows.n_items, self.rank + 1), np.float32)
        users[:, -1] = 1  # the last factor of an item is its bias
        items[:, -1] = items[feedback.total("item") == 0] = 0
        self.users_, self.items_ = users, items
        self.descend(feedback, rng)

    def descend(self, feedback: Feedback, rng: np.random.Generator, share: float = 1.0) -> None:
        """Train on from the present factors, for a ``share`` of the epochs."""
        parts = self.users_[:, :-1], self.items_[:, :-1], self.items_[:, -1]
        parameters = _pairwise.Factors(*(part.copy() for part in parts))
        counts = (feedback.total(role).clip(1) for role in ("user", "item"))
        user_decay, item_decay = (self.decay + self.prior / count for count in counts)
        epochs = min(self.epochs, max(MOST_DRAWS // len(feedback), FEWEST_EPOCHS))
        pairs, total = Pairs(feedback, self.unrated), round(share * epochs * len(feedback))
        for done in range(0, total, BATCH):
            step = np.float32(self.step * (1 - done / total))
            batch = pairs.draw(min(BATCH, total - done), rng)
            _pairwise.descend(batch, parameters, step, user_decay, item_decay, (0,) * self.rank)
        for part, trained in zip(parts, parameters, strict=True):
            if not np.isfinite(trained).all():
                raise SettingError(f"step = {self.step} makes the fit diverge; lower it")
            part[:] = trained

    def terms(self, user: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """The difference of two scores, term by term: each factor's product, then the bias."""
        return self.users_[user] * (self.items_[first] - self.items_[second])


@dataclass(eq=False, repr=False)
class RankSVM(FactorRanker):
    """A linear model with hinge loss over a factor model's score, item bias and factor products.

    Each fold fits ``factors`` without its rows, and the SVM on pairs of those rows. The weights
    suit only that fit's axes, so the same factors then train on with every rating, and the result
    is the mean of the folds' scores. Large data uses fewer folds.
    """

    factors: PairwiseSVD = field(default_factory=PairwiseSVD)
    pairs: Count = 30_000
    cost: Amount = 0.1
    seed: int = 0

    def _fit(self, feedback: Feedback) -> None:
        rng = np.random.default_rng(self.seed)
        users, items = [], []
        for hidden in feedback.hidden[: max(1, RATINGS_OVER_FOLDS // len(feedback))]:
            model = clone(self.factors).set_params(seed=int(rng.integers(2**31)))
            model.fit(feedback[~hidden])
            pairs = Pairs(feedback[hidden], model.unrated, feedback).draw(self.pairs, rng)
            weights = self._weights(model.terms(*pairs.T))
            model.descend(feedback, rng, share=1 / 3)
            users.append(model.users_ * weights)
            items.append(model.items_)
        self.users_, self.items_ = np.hstack(users) / len(users), np.hstack(items)

    def _weights(self, terms: np.ndarray) -> np.ndarray:
        """A weight per term, which includes its part in the score."""
        if len(terms) < 2:
            return np.ones(terms.shape[1], np.float32)
        differences = np.column_stack([terms, terms.sum(axis=1)])
        side = np.resize([1, -1], len(terms))
        svm = LinearSVC(
            loss="hinge",
            C=self.cost,
            tol=0.05,
            max_iter=100_000,
            fit_intercept=False,
            random_state=self.seed,
        )
        with _SOLVER:
            weights = svm.fit(differences * side[:, None], side).coef_[0]
        return (weights[:-1] + weights[-1]).astype(np.float32)
