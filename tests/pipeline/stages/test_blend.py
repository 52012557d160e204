import numpy as np
import pytest

from ratecraft.features.rows import Rows
from ratecraft.pipeline.evaluation.metrics import RMSE
from ratecraft.pipeline.stages import blend as blending
from ratecraft.pipeline.stages import postprocess as postprocessing
from ratecraft.pipeline.validation.known_ratings import KnownRatings

COUNT, WIDE = 4000, (-100.0, 100.0)
PARTS, KNOWN = np.arange(COUNT) % 5, np.zeros(COUNT, int)


def noise(columns):
    return np.random.default_rng(0).normal(size=(columns, COUNT))


def test_planted_weights_are_recovered_and_none_is_negative():
    a, b, c, rest = noise(4) + noise(5)[4] * np.array([[2], [2], [2], [0]])
    ratings = 0.7 * a + 0.5 * b - 0.2 * c + 0.1 * rest
    blend, _ = blending.fit_weights({"a": a, "b": b, "c": c}, ratings, KNOWN, PARTS)
    np.testing.assert_allclose(blend.weights[0], [0.61, 0.41, 0], atol=0.02)
    assert blend.used() == ["a", "b"]


def test_new_items_get_weights_of_their_own():
    a, b = noise(2) + noise(3)[2]
    segment = 2 * (np.arange(COUNT) % 2)
    blend, _ = blending.fit_weights({"a": a, "b": b}, np.where(segment, b, a), segment, PARTS)
    np.testing.assert_allclose(blend.weights[[0, 2]], np.eye(2), atol=0.03)


@pytest.mark.parametrize(("items", "low", "high"), [(4, 0, 0.2), (2000, 0.6, 1)])
def test_the_luck_of_a_few_new_items_hardly_moves_their_weights(items, low, high):
    taste, rest = noise(2)
    new, item = np.arange(COUNT) % 2, np.arange(COUNT) // 2 % items
    level = 0.8 * (-1) ** item * new
    members = {"steady": 2 * taste, "lucky": 2 * taste + np.where(new, level, 0.8 * rest)}
    ratings = 2 * taste + level + noise(4)[3]
    rows = Rows(KNOWN, item, KNOWN, None, 1, items, 1)
    counted = blending.worth(ratings - np.mean([*members.values()], axis=0), rows, 2 * new)
    blend, _ = blending.fit_weights(members, ratings, 2 * new, PARTS, counted=counted)
    assert low <= blend.weights[2, 1] <= high


def test_the_blends_score_is_cross_validated():
    ratings, *useless = noise(201)
    predictions = {str(n): 0.01 * column for n, column in enumerate(useless)}
    blend, validated = blending.fit_weights(predictions, ratings, KNOWN, PARTS)
    in_sample = RMSE.score(blend.apply(predictions, KNOWN), ratings)
    assert in_sample < ratings.std() < RMSE.score(validated, ratings)


def test_the_luckiest_of_many_members_does_not_give_the_blend_its_score():
    ratings, *useless = noise(201)
    predictions = {str(n): 0.03 * column for n, column in enumerate(useless)}
    luckiest = min(RMSE.score(each, ratings) for each in predictions.values())
    validated = blending.fit_weights(predictions, ratings, KNOWN, PARTS)[1]
    assert luckiest < ratings.std() < RMSE.score(validated, ratings)


def test_a_member_that_is_no_better_than_a_constant_gets_no_weight():
    signal, rest, other = noise(3)
    ratings = 3 + signal + rest
    members = {"good": 3.4 + 0.9 * signal, "constant": np.full(COUNT, 1.0), "noise": 3 + other}
    assert blending.fit_weights(members, ratings, KNOWN, PARTS)[0].used() == ["good"]
    del members["good"]
    blend, _ = blending.fit_weights(members, ratings, KNOWN, PARTS)
    assert blend.apply(members, KNOWN) == pytest.approx(ratings.mean())


def test_the_published_rule():
    counts = np.array([2, 2, 2, 2, 2, 0])
    known = KnownRatings(
        counts, counts, np.where(counts, 40, np.inf), np.where(counts, 60, -np.inf)
    )
    adjusted = postprocessing.minmax(np.array([30, 35, 65, 70, 120, 10.0]), known, (0, 100), 0.3)
    assert adjusted.tolist() == pytest.approx([33, 35, 65, 67, 88, 10])


@pytest.mark.parametrize(("planted", "fitted"), [(0.5, 0.5), (-0.3, 0)])
def test_the_rules_strength_is_fitted_and_may_be_zero(planted, fitted):
    predictions, rest = 20 * noise(2)
    ones = np.ones(COUNT)
    known = KnownRatings(ones, ones, -5 * ones, 5 * ones)
    ratings = postprocessing.minmax(predictions, known, WIDE, planted) + rest / 10
    strength, adjusted = postprocessing.fit_strength(predictions, ratings, known, PARTS, WIDE)
    assert strength == pytest.approx(fitted, abs=0.02)
    assert RMSE.score(adjusted, ratings) <= RMSE.score(predictions, ratings)
