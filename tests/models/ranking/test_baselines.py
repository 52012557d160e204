from dataclasses import replace

import numpy as np
import pytest

from ratecraft.models.ranking._matrices import best
from ratecraft.models.ranking.ease import Ease
from ratecraft.models.ranking.neighbours import Neighbours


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
