from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse

from ratecraft.features.history.feedback import PairFacts
from ratecraft.models.ranking import stacked
from ratecraft.models.ranking._matrices import best
from ratecraft.models.ranking.ease import Ease
from ratecraft.models.ranking.neighbours import Neighbours
from ratecraft.models.ranking.sessions import Sessions
from ratecraft.models.ranking.stacked import Stacked


@pytest.mark.parametrize("by", ["user", "item"])
@pytest.mark.parametrize("form", ["sum", "mean"])
def test_neighbours_match_the_plain_formula(by, form, planted):
    jitter = np.random.default_rng(0).uniform(0, 0.1, len(planted))
    feedback = replace(planted, strength=(planted.strength + jitter).astype(np.float32))
    ratings = feedback.matrix(feedback.strength).toarray()[:-1, :-1]
    own = ratings if by == "user" else ratings.T
    unit = own / np.linalg.norm(own, axis=1, keepdims=True)
    cosine = unit @ unit.T - np.eye(len(own))
    cosine[cosine < np.sort(cosine)[:, -7, None]] = 0
    expected, weight = (cosine @ v if by == "user" else (cosine @ v).T for v in (own, own > 0))
    if form == "mean":
        means = ratings.sum(axis=1) / (ratings > 0).sum(axis=1)
        expected = np.where(weight > 0, expected / weight.clip(1e-9), means[:, None])
    found = Neighbours(by, form, 7).fit(feedback).scores(np.arange(200))
    np.testing.assert_allclose(found[:, :-1], expected, atol=1e-4)


def test_ease_is_a_ridge_regression_on_the_other_items_of_the_head(planted):
    ratings = planted.matrix(planted.strength).toarray()
    model = Ease(penalty=20, head=30).fit(planted)
    target, *others = model.head_
    inputs = ratings[:, others]
    weights = np.linalg.solve(inputs.T @ inputs + 20 * np.eye(29), inputs.T @ ratings[:, target])
    scores = model.scores(np.arange(201))
    np.testing.assert_allclose(scores[:, target], inputs @ weights, atol=1e-4)
    assert scores.any(axis=0).sum() == 30


def test_ties_follow_the_given_order_and_lists_are_padded():
    scores = np.array([[1, 2, 1, -np.inf, 9]])
    assert best(scores, np.array([3, 2, 1, 0]), 4).tolist() == [[1, 2, 0, -1]]


def test_sessions_use_the_order_in_time(feedback_of):
    """Everyone rates most items, in one order, and only the times tell what follows the last."""
    rng = np.random.default_rng(0)
    user, step = np.divmod(np.arange(300 * 20), 20)
    start = rng.integers(60, size=300)
    rows = {"user": user, "item": (start[user] + step) % 60, "rating": 4, "time": 1e9 + step * 1e4}
    users, following = np.arange(300), (start + 20) % 60

    def share_right(rows):
        latest = Sessions().fit(feedback_of(rows)).views(users)[2]
        latest[feedback_of(rows).matrix()[users].nonzero()] = 0
        return np.mean((latest.argmax(axis=1) - following) % 60 < 5)

    assert share_right(rows) > 0.9
    assert share_right(rows | {"time": np.nan}) < 0.7


def test_the_final_ranker_learns_only_from_likes_hidden_from_its_signals(feedback_of):
    """With random ratings nothing can be known, so no chance should stand out."""
    rng = np.random.default_rng(0)
    user, item = (rng.random((300, 60)) < 0.2).nonzero()
    feedback = feedback_of({"user": user, "item": item, "rating": rng.integers(1, 6, len(user))})
    chances = Stacked().fit(feedback).recommend(np.arange(300), 1)[1]
    assert 0.02 < chances.mean() < 0.08


def test_a_side_table_of_pairs_guides_users_without_ratings(feedback_of, monkeypatch):
    monkeypatch.setattr(stacked, "FEWEST_NEW_USERS", 50)
    rng = np.random.default_rng(0)
    group = rng.integers(10, size=600)
    user = np.append(np.arange(500), 599)
    item = group[user] + 10 * rng.integers(3, size=len(user))
    table = PairFacts(
        sparse.csr_array((np.arange(1, 601), (np.arange(600), group)), (601, 11)),
        np.append(np.arange(30) % 10, 10),
        sparse.csr_array(np.ones((601, 1), np.float32)),
    )
    feedback = replace(feedback_of({"user": user, "item": item, "rating": 5}), pair_facts=(table,))
    items = Stacked().fit(feedback).recommend(np.arange(500, 599), 3)[0]
    assert (items % 10 == group[500:599, None]).all()
