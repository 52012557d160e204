"""The final top-N ranker: a model of the other models' scores, trained out of fold."""

from dataclasses import dataclass

import lightgbm
import numpy as np
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from ratecraft.features.history.feedback import Feedback
from ratecraft.models.base import Count
from ratecraft.models.ranking.base import Ranker
from ratecraft.models.ranking.signals import CANDIDATES, Signals

FEWEST_HITS = 50
FEWEST_NEW_USERS = 200
STOPPING_PARTS = 6  # one part of the users decides the number of trees
TREES = {
    "objective": "binary",
    "learning_rate": 0.08,
    "num_leaves": 31,
    "min_data_in_leaf": 200,
    "feature_fraction": 0.3,
    "lambda_l2": 50,
    "extra_trees": True,
    "max_bin": 63,
    "bin_construct_sample_cnt": 20_000,
    "num_threads": 1,
    "deterministic": True,
    "force_col_wise": True,
    "verbose": -1,
}


@dataclass(eq=False, repr=False)
class Stacked(Ranker):
    """Logistic regression, and LightGBM on what it leaves, over each user's candidates.

    Each fold fits the :class:`Signals` without its rows, and a candidate is a hit if the fold holds
    a like for it. Folds are used until there are ``lists`` lists to learn from. Users without
    ratings get the most liked items, unless the folds had enough such users to learn from.
    """

    lists: Count = 5000
    trees: Count = 120
    seed: int = 0

    def _fit(self, feedback: Feedback) -> None:
        features, hit, user, is_new = self._examples(feedback)
        self.serves_new_ = len(np.unique(user[is_new & hit])) >= FEWEST_NEW_USERS
        self.linear_: LogisticRegression | None = None
        self.trees_: lightgbm.Booster | None = None
        if min(hit.sum(), (~hit).sum()) >= FEWEST_HITS:
            self._learn(features, hit, user % STOPPING_PARTS == 0)
        del features
        self.signals_ = Signals(feedback, self.seed)
        self.like_shares_ = feedback.total("item", feedback.liked) / feedback.rows.n_users

    def _examples(self, feedback: Feedback) -> list[np.ndarray]:
        """A row per candidate: its features, whether it is a hit, its user, and if they are new."""
        rng, parts, wanted = np.random.default_rng(self.seed), [], self.lists
        for hidden in feedback.hidden:
            likes = feedback[hidden & feedback.liked]
            users = np.sort(rng.permutation(np.unique(likes.rows.user))[:wanted])
            if not len(users):
                continue
            wanted -= len(users)
            signals = Signals(feedback[~hidden], self.seed)
            for block in self._blocks(users):
                items, features = signals.describe(block, CANDIDATES)
                real = items >= 0
                user = block[real.nonzero()[0]]
                pair = user.astype(np.int64) * feedback.rows.n_items + items[real]
                hit = np.isin(pair, likes.rows.pair)
                parts.append((features[real], hit, user, signals.counts[user] == 0))
            del signals
        return [np.concatenate(part) for part in zip(*parts, strict=True)] or [
            np.zeros(0, bool)
        ] * 4

    def _learn(self, features: np.ndarray, hit: np.ndarray, stopping: np.ndarray) -> None:
        self.centre_ = features.mean(axis=0, dtype=np.float64).astype(np.float32)
        self.spread_ = features.std(axis=0) + np.float32(1e-4)
        features = self._scaled(features)
        self.linear_ = LogisticRegression(C=0.02, solver="newton-cholesky", tol=1e-5)
        start = self.linear_.fit(features, hit).decision_function(features)
        if min(hit[stopping].sum(), hit[~stopping].sum()) >= FEWEST_HITS:
            every = lightgbm.Dataset(features, hit, init_score=start, params=TREES)
            train, stop = (every.subset(np.flatnonzero(s).tolist()) for s in (~stopping, stopping))
            self.trees_ = lightgbm.train(
                TREES | {"seed": self.seed},
                train,
                self.trees,
                valid_sets=[stop],
                callbacks=[lightgbm.early_stopping(10, verbose=False)],
            )

    def _scaled(self, features: np.ndarray) -> np.ndarray:
        """Standardised in place, with the tails drawn in."""
        features -= self.centre_
        features /= self.spread_
        return np.arcsinh(features, out=features)

    def scores(self, users: np.ndarray) -> np.ndarray:
        """Minus infinity for all but the candidates."""
        return self._list_scores(users, CANDIDATES)

    def _list_scores(self, users: np.ndarray, count: int) -> np.ndarray:
        items, features = self.signals_.describe(users, max(count, CANDIDATES))
        real = items >= 0
        out = np.full((len(users), self.seen_.shape[1]), -np.inf, np.float32)
        if real.any():
            out[real.nonzero()[0], items[real]] = self._chance(features[real])
        unknown = users == self.seen_.shape[0] - 1
        out[unknown if self.serves_new_ else self.signals_.counts[users] == 0] = self.like_shares_
        return out

    def _chance(self, features: np.ndarray) -> np.ndarray:
        if self.linear_ is None:
            return features[:, 0]
        features = self._scaled(features)
        logit = self.linear_.decision_function(features)
        if self.trees_ is not None:
            logit = logit + self.trees_.predict(features, raw_score=True, num_threads=1)
        return expit(logit)
