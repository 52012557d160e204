"""Candidate items for each user, and what the simpler models and the side tables say of them."""

import numpy as np
from scipy import sparse
from sklearn.linear_model import Ridge

from ratecraft.features.encoding import derived
from ratecraft.features.history.feedback import Feedback, PairFacts
from ratecraft.models.ranking._matrices import best, product
from ratecraft.models.ranking.base import Ranker
from ratecraft.models.ranking.ease import Ease, biases, commonest
from ratecraft.models.ranking.neighbours import MostLiked, Neighbours
from ratecraft.models.ranking.pairwise import FOR_LISTS, PairwiseSVD
from ratecraft.models.ranking.sessions import Sessions

CANDIDATES = 80
# Each source's weight in the choice of candidates, after scaling its best unrated item to 1.
SOURCES = {"ease": 1, "ease_facts": 1, "sessions": 1, "item_cf": 0.3, "listed": 1, "liked": 0.1}
PLAIN_FACTS = 3
RECENT_SHARE = 0.1


class Signals:
    """Everything here is fitted on the ``feedback`` that it is given."""

    def __init__(self, feedback: Feedback, seed: int) -> None:
        models: dict[str, Ranker] = {
            "liked": MostLiked(),
            "ease": Ease(),
            "ease_rated": Ease("rated", penalty=400.0, head=2000),
            "ease_facts": Ease(penalty=120.0, balance=0.7, facts=True),
            "ease_residual": Ease("residual", penalty=25.0, head=2000),
            "user_cf": Neighbours("user", neighbours=60),
            "item_cf": Neighbours("item"),
            "pairwise": PairwiseSVD(seed=seed),
            "pairwise_unrated": PairwiseSVD(seed=seed).set_params(**FOR_LISTS),
        }
        self.models = {name: model.fit(feedback) for name, model in models.items()}
        self.sessions = Sessions(seed=seed).fit(feedback)
        self.seen = self.sessions.seen_
        self.listed = [(table, _effects(table, feedback)) for table in feedback.pair_facts]
        self.counts = feedback.total("user")
        self.averaging = sparse.diags_array(1 / self.counts.clip(1)) @ self.seen
        self.content = derived.unit_rows(commonest(feedback.item_facts, 2000))
        self.of_users, self.of_items = _profiles(feedback)
        self.usual_content = feedback.total("item") @ self.content / len(feedback)

    def describe(self, users: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """``count`` candidates per user, padded with -1, and a vector of features for each.

        The first feature is the score that chose the candidate.
        """
        scores = {name: model.scores(users) for name, model in self.models.items()}
        scores["sessions"], mood, latest = self.sessions.views(users)
        effects = []
        for table, effect in self.listed:
            row = table.row[users].toarray()
            scores["listed"] = scores.get("listed", 0) + (row > 0).astype(np.float32)[:, table.key]
            effects.append(effect[row][:, table.key])
        seen, choice = self.seen[users].nonzero(), np.zeros_like(mood)
        for name in (name for name in SOURCES if name in scores):
            scores[name][seen] = 0
            top = scores[name].max(axis=1, keepdims=True).clip(1e-6)
            choice += scores[name] * (SOURCES[name] / top)
        choice[seen] = -np.inf
        items = best(choice, self.sessions.favourites_, count)
        choice[seen] = 0

        def at(dense: np.ndarray) -> np.ndarray:
            return np.take_along_axis(dense, items, axis=1)

        chance = at(scores["sessions"]) + 1e-6
        personal = [at(dense) for dense in (choice, *scores.values(), *effects)]
        personal += [np.log(chance), at(mood) / chance, np.log(at(latest) + 1e-6)]
        personal.append(self._likeness(users, items))
        own = np.stack(personal, axis=2, dtype=np.float32)
        usual = own[:, :CANDIDATES]
        relative = (own - usual.mean(axis=1, keepdims=True)) / (
            usual.std(axis=1, keepdims=True) + 1e-4
        )
        of_items = self.of_items[items]
        unusual = of_items - (self.averaging[users] @ self.of_items)[:, None]
        of_users = np.repeat(self.of_users[users, None], count, axis=1)
        parts = [own, relative, of_items, np.abs(unusual), of_users]
        return items, np.concatenate(parts, axis=2, dtype=np.float32)

    def _likeness(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        """How much more an item's side columns resemble this user's items than anyone's."""
        taste = product(self.averaging[users], self.content) - self.usual_content
        facts = self.content[items.ravel()].tocoo()
        shared = facts.data * taste[facts.row // items.shape[1], facts.col]
        return np.bincount(facts.row, shared, items.size).reshape(items.shape)


def _profiles(feedback: Feedback) -> tuple[np.ndarray, np.ndarray]:
    """A few numbers for each user, and for each item."""
    rows, profiles = feedback.rows, []
    popularity = np.log1p(feedback.total("item"))
    for role, bias, facts in zip(
        ("user", "item"), biases(feedback), (feedback.user_facts, feedback.item_facts), strict=True
    ):
        averaged = [feedback.liked, popularity[rows.item] if role == "user" else feedback.strength]
        if rows.time is not None:
            age = np.searchsorted(np.sort(rows.time), rows.time) / len(rows)
            averaged += [age, age >= 1 - RECENT_SHARE]
        count = feedback.total(role)
        means = [(feedback.total(role, v) + v.mean()) / (count + 1) for v in averaged]
        plain = commonest(facts, PLAIN_FACTS).toarray()
        profiles.append(np.column_stack([np.log1p(count), bias, *means, plain]).astype(np.float32))
    return profiles[0], profiles[1]


def _effects(table: PairFacts, feedback: Feedback) -> np.ndarray:
    """The effect on the rating of having no row in the table, then of having each of its rows."""
    facts = table.facts[np.roll(np.arange(table.facts.shape[0]), 1)]
    row = table.row[feedback.rows.user, table.key[feedback.rows.item]]
    ridge = Ridge(alpha=30.0, solver="sparse_cg", tol=1e-3).fit(facts[row], feedback.strength)
    return ridge.predict(facts).astype(np.float32)
