import numpy as np
import pytest

from ratecraft.models.base import SettingError
from ratecraft.models.sgd import _sgd
from ratecraft.models.sgd.factorisation import MF, FeatureFM
from tests import planted

DATA, TRUTH = planted.dataset("user", "item", "praise", users=60)
ROWS, RATINGS, TEST = planted.encoded(DATA)


def plain_step(parameters, user, item, x, rating, steps, decays):
    """The published update, written out."""
    user_bias, item_bias, p, q, weights = parameters
    error = rating - (user_bias[user] + item_bias[item] + p[user] @ q[item] + weights @ x)
    user_bias[user] += steps[0] * (error - decays[0] * user_bias[user])
    item_bias[item] += steps[0] * (error - decays[1] * item_bias[item])
    old = p[user].copy()
    p[user] += steps[1] * (error * q[item] - decays[2] * old)
    q[item] += steps[1] * (error * old - decays[3] * q[item])
    weights += steps[2] * (error * x - decays[4] * weights)


@pytest.mark.parametrize(("stride", "weight_decay"), [(1, 0.3), (300, 0.3), (300, 20.0)])
def test_the_compiled_loop_takes_the_published_steps(stride, weight_decay):
    rng = np.random.default_rng(0)
    x = np.hstack([block.matrix[block.index].toarray() for block in ROWS.blocks])
    shapes = [ROWS.n_users, ROWS.n_items, (ROWS.n_users, 32), (ROWS.n_items, 32), x.shape[1]]
    plain = [rng.normal(0, 0.2, shape) for shape in shapes]
    fast = _sgd.Parameters(*(part.astype(np.float32) for part in plain))
    steps, decays = np.float32([0.02, 0.03, 0.01]), np.float32([0.1, 0.2, 0.4, 0.05, weight_decay])
    for first in range(0, 300, stride):
        some = slice(first, first + stride)
        inputs = FeatureFM()._inputs(ROWS[some])
        _sgd.epoch(
            RATINGS[some].astype(np.float32), inputs, fast, _sgd.Steps(*steps), _sgd.Decays(*decays)
        )
        for n in range(first, first + stride):
            plain_step(plain, ROWS.user[n], ROWS.item[n], x[n], RATINGS[n], steps, decays)
        for ours, theirs in zip(fast, plain, strict=True):
            np.testing.assert_allclose(ours, theirs, atol=1e-4)


def test_mf_recovers_planted_factors():
    data, truth = planted.dataset("factors", users=300, per_user=30)
    assert planted.error(MF(), data, truth) < 1.35 * planted.NOISE


def test_the_linear_term_recovers_a_planted_weight():
    data, _ = planted.dataset("praise", users=600, sides=("pair",))
    rows, ratings, _ = planted.encoded(data)
    model = FeatureFM().fit(rows, ratings)
    assert model.spread_ * model.state_.weights[0] == pytest.approx(2, abs=0.25)


@pytest.mark.parametrize(
    "change",
    [
        {"rank": 4},
        {"epochs": 2},
        {"steps": (0.01, 0.01, 0.01)},
        {"decays": (1, 1, 1, 1, 1)},
        {"init_spread": 0.1},
        {"blocks": ["user"]},
        {"seed": 1},
    ],
    ids=str,
)
def test_each_setting_has_an_effect(change):
    usual, changed = (FeatureFM(**s).fit(ROWS, RATINGS).predict(TEST) for s in ({}, change))
    assert not np.allclose(usual, changed)


@pytest.mark.parametrize("steps", [(5, 0.01, 0.001), (0.01, 5, 0.001), (0.01, 0.01, 5)])
def test_a_diverging_step_is_named(steps):
    with pytest.raises(SettingError, match="steps"):
        FeatureFM(steps=steps).fit(ROWS, RATINGS)


def test_early_stopping_keeps_noise_from_being_learned():
    data, truth = planted.dataset("item")
    stopped, full = (MF(epochs=100, early_stopping=on) for on in (True, False))
    assert planted.error(stopped, data, truth) < 0.95 * planted.error(full, data, truth)
    assert stopped.epochs_ == np.argmin(stopped.curve_) + 1 < 100
