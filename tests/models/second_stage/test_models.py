"""The models that correct the Gaussian one: trees, networks and attention."""

from dataclasses import replace

import numpy as np
import pytest

from ratecraft.features.history import context
from ratecraft.models.base import SettingError
from ratecraft.models.gaussian.model import GaussianResiduals
from ratecraft.models.second_stage import _network
from ratecraft.models.second_stage.habits import Habits
from tests import planted

ATTENTION = pytest.param("attention", marks=planted.needs_torch)


@pytest.mark.parametrize("kind", ["lightgbm", "network", ATTENTION])
def test_it_recovers_a_planted_bend_that_the_gaussian_model_misses(kind):
    data, truth = planted.dataset("user", "item", "praise", users=900)
    roles = data.train.roles.assign(rating=lambda roles: np.tanh(2 * (roles["rating"] - 1)))
    data, truth = replace(data, train=planted.ratings_of(roles)), np.tanh(2 * (truth - 1))
    straight = planted.error(GaussianResiduals(), data, truth)
    assert planted.error(planted.model_of(kind), data, truth) < 0.9 * straight


@pytest.mark.parametrize("kind", ["network", ATTENTION])
def test_a_diverging_rate_is_named(kind):
    rows, ratings, _ = planted.encoded(planted.dataset("user")[0])
    with pytest.raises(SettingError, match="learning_rate"):
        planted.model_of(kind, learning_rate=1e4).fit(rows, ratings)


def test_favours_set_a_rows_tallies_against_the_usual_shares():
    rows = planted.encoded(planted.dataset("item", sides=(), timed=False)[0])[0]
    ratings = np.where(rows.item == rows.item[0], 1.0, np.arange(len(rows)) % 2 - 1.0)
    habits, tallies = Habits.learn(rows, ratings), np.zeros((1, len(context.TALLIES), 3))
    tallies[0, context.USER_TALLY] = 6, 0, 0
    of_user, of_neighbours, _, of_item = habits.favours(rows[:1], tallies, np.array([2]))[0]
    others = np.sum(ratings == 1) - 1
    assert np.exp(of_user) * habits.usual == pytest.approx(([6, 0, 0] + 2 * habits.usual) / 8)
    assert np.exp(of_item[0]) == pytest.approx(2 / (others + 2))
    assert not of_neighbours.any()


def test_the_network_does_no_harm_where_ratings_have_a_long_tail():
    data, truth = planted.dataset("user", "item", users=600)
    roles = data.train.roles.assign(rating=lambda roles: np.exp(roles["rating"]))
    data, truth = replace(data, train=planted.ratings_of(roles)), np.exp(truth)
    straight = planted.error(GaussianResiduals(), data, truth)
    assert planted.error(planted.model_of("network"), data, truth) < straight


def test_training_on_a_sample_of_users_still_predicts_all():
    data, truth = planted.dataset("user", "item")
    assert planted.error(planted.model_of("network", most_rows=300), data, truth) < 0.7


def test_the_network_gradient_matches_finite_differences():
    rng = np.random.default_rng(0)
    start = _network.Start.of(np.array([-1.0, 0.2, 1.5]), np.array([0.2, 0.5, 0.3]), 0.6)
    batch = _network.Batch(rng.normal(size=(20, 10)), np.arange(20) % 3, rng.normal(size=20), 6)
    shapes, places = _network.shapes_for(batch, start, 6), rng.uniform(0, 2, 20)
    flat, gradient = rng.normal(0, 0.3, (2, sum(map(np.prod, shapes))))
    layers, gradients = (_network.unflatten(part, shapes) for part in (flat, gradient))
    _network.backward(layers, gradients, start, batch, places)
    wanted = np.array([np.interp(places, range(3), own) for own in np.eye(3)])

    def loss(values):
        chances = _network.forward(_network.unflatten(values, shapes), start, batch).chances
        return -np.sum(wanted * np.log(chances)) / 20

    steps = 1e-6 * np.eye(len(flat))
    numeric = [(loss(flat + step) - loss(flat - step)) / 2e-6 for step in steps]
    np.testing.assert_allclose(gradient, numeric, atol=1e-6)


@planted.needs_torch
def test_attention_makes_use_of_ratings_given_after_training():
    data, truth = planted.dataset("user", "item", users=400, per_user=4)
    rows, ratings, test = planted.encoded(data)
    fewer = np.where(np.arange(len(ratings)) % 2, np.nan, ratings)
    model = planted.model_of("attention").fit(rows, fewer)
    before, after = (m.predict(test) - truth for m in (model, model.with_ratings(rows, ratings)))
    assert after.std() < 0.92 * before.std()


def test_new_users_in_the_context_add_rows_without_history():
    rated, model = np.repeat(np.arange(100), 20), planted.model_of("network")
    known, new = (
        model._taught(rated, unrated, 200, np.random.default_rng(0))
        for unrated in (np.arange(100), np.arange(200))
    )
    assert (len(known[0]), len(known[1])) == (2000, 0)
    assert len(new[1]) == pytest.approx(500, rel=0.15)


@planted.needs_torch
@pytest.mark.parametrize("usable", [True, False])
def test_a_card_that_the_build_has_no_code_for_is_passed_over(usable, monkeypatch):
    import torch

    from ratecraft.models.second_stage._attention import training_device

    def ones(size, device):
        if device == "cuda" and not usable:
            raise RuntimeError("CUDA error: no kernel image is available for execution")
        return torch.zeros(size) + 1

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", ones)
    assert training_device() == ("cuda" if usable else "cpu")
