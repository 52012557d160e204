from dataclasses import replace

import numpy as np
import pytest

from ratecraft.features.history.histories import Histories
from ratecraft.features.rows import Rows
from ratecraft.models.gaussian import _process
from ratecraft.models.gaussian.model import GaussianResiduals
from tests import planted


@pytest.mark.parametrize(
    "parts", [("user", "item"), ("praise", "age"), ("age by size",), ("mood",), ("group taste",)]
)
def test_it_recovers_planted_structure(parts):
    data, truth = planted.dataset(*parts, users=300, per_user=36)
    assert planted.error(GaussianResiduals(), data, truth) < 1.35 * planted.NOISE


def test_common_items_get_their_own_covariance():
    data, truth = planted.dataset("factors", users=1500, items=16, per_user=12, sides=())
    assert planted.error(GaussianResiduals(implicit=False), data, truth) < 0.8 * truth.std()


def test_an_unrated_item_is_judged_by_who_has_rows_for_it():
    """Each circle of users has its own items, and those of one circle are better."""
    rng, user = np.random.default_rng(0), np.repeat(np.arange(400, dtype=np.int32), 20)
    item = np.int32(2 * rng.integers(200, size=len(user)) + user % 2)
    rows, quality = Rows(user, item, 0 * user, None, 401, 401, 1), item % 2 - 0.5
    ratings = np.where(item < 40, np.nan, quality + rng.normal(0, 0.5, len(user)))
    terms = GaussianResiduals().fit(rows, ratings).state_.ridge.terms(rows[item < 40])
    assert np.corrcoef(terms["item axes"], quality[item < 40])[0, 1] > 0.9


def test_leaving_one_out_equals_predicting_from_the_others():
    rows, ratings, _ = planted.encoded(planted.dataset("user", "mood", users=40)[0])
    state = GaussianResiduals().fit(rows, ratings).state_
    known = state.space.known(state.rated, Histories.cut(state.rated.rows, state.span).starts)
    starts, points, residuals = known
    means, variances = np.empty((2, len(residuals)))
    _process.leave_one_out(known, state.kernel, np.arange(1), means, variances)
    for row in range(starts[1]):
        others = np.delete(np.arange(starts[1]), row)
        theirs, own = (_process.Points(*(part[at] for part in points)) for at in (others, [row]))
        rest = _process.Known(np.array([0, len(others), len(others)]), theirs, residuals[others])
        mean, variance = _process.predict(rest, state.kernel, np.array([0, 1, 1]), own)
        assert (mean[0], variance[0]) == pytest.approx((means[row], variances[row]), abs=1e-6)


def test_cutting_long_histories_loses_little():
    data, truth = planted.dataset("user", "item", users=30, items=200, per_user=180)
    whole, cut = (planted.error(GaussianResiduals(span=span), data, truth) for span in (300, 40))
    assert whole < cut < 1.05 * whole


def test_naming_small_groups_that_mean_nothing_costs_next_to_nothing():
    data, truth = planted.dataset("user", users=300, items=3000, sides=())
    rows, ratings, test = planted.encoded(data)
    grouped = GaussianResiduals().fit(rows, ratings).predict(test)
    plain = replace(rows, group=0 * rows.group, n_groups=1)
    alone = GaussianResiduals().fit(plain, ratings).predict(plain[len(data.train) :])
    assert np.std(grouped - truth) < 1.005 * np.std(alone - truth)
