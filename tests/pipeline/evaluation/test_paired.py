import numpy as np
import pytest

from ratecraft.pipeline.evaluation import paired
from ratecraft.pipeline.evaluation.metrics import RMSE


def trial(rng, users, handicap=0.0):
    """Two models' squared errors per user. Each errs alike on all of one user's rows."""
    counts = rng.geometric(0.15, users)
    user = np.repeat(np.arange(users), counts)
    noise = rng.normal(size=len(user))
    errors = [
        noise + rng.normal(0, spread, users)[user] + rng.normal(0, 0.3, len(user))
        for spread in (0.5 + handicap, 0.5)
    ]
    return *(np.bincount(user, each**2) for each in errors), counts


@pytest.mark.parametrize("users", [40, 500])
def test_equally_good_models_are_called_different_one_time_in_twenty(users):
    rng = np.random.default_rng(0)
    verdicts = [paired.difference(RMSE, *trial(rng, users)).verdict for _ in range(2000)]
    assert 0.03 < np.isin(verdicts, ["better", "worse"]).mean() < 0.065


def test_a_real_difference_is_found():
    rng = np.random.default_rng(0)
    assert {paired.difference(RMSE, *trial(rng, 2000, 0.2)).verdict for _ in range(20)} == {"worse"}


def test_the_margin_agrees_with_a_bootstrap_over_users():
    rng = np.random.default_rng(0)
    first, second, counts = trial(rng, 1000)
    drawn = rng.integers(1000, size=(2000, 1000))
    rows = counts[drawn].sum(axis=1)
    differences = np.sqrt(first[drawn].sum(1) / rows) - np.sqrt(second[drawn].sum(1) / rows)
    margin = paired.difference(RMSE, first, second, counts).margin
    assert margin == pytest.approx(1.96 * differences.std(), rel=0.07)


def test_one_user_gives_a_difference_but_no_margin():
    estimate = paired.difference(RMSE, np.array([16.0]), np.array([4.0]), np.array([4]))
    assert estimate.value == 1
    assert np.isnan(estimate.margin)
