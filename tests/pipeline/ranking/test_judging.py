import numpy as np
import pandas as pd
import pytest
from scipy.stats import kendalltau

from ratecraft.features.history.feedback import Catalogue
from ratecraft.features.tables import Dataset, Ratings
from ratecraft.pipeline.errors import UserError
from ratecraft.pipeline.ranking import metrics
from ratecraft.pipeline.ranking.fitting import Ranked
from ratecraft.pipeline.ranking.judging import Judge, relevance_threshold


def test_tau_is_scipys_tau_b():
    user, rating, score = np.random.default_rng(0).integers([10, 5, 7], size=(400, 3)).T
    expected = [kendalltau(rating[user == u], score[user == u]).statistic for u in range(10)]
    np.testing.assert_allclose(metrics.kendall_taus(user, rating, score), expected)


def test_tau_leaves_out_users_without_two_ratings_and_gives_tied_scores_zero():
    user, rating, score = np.array([[0, 1, 1, 2, 2], [3, 4, 4, 1, 5], [1, 1, 2, 7, 7]])
    assert metrics.kendall_taus(user, rating, score).tolist() == [0]


def test_list_metrics_by_hand():
    found = metrics.list_metrics(np.array([[0, 1, 1], [0, 0, 0]], bool), np.array([5, 1]), 4)
    gains = 1 / np.log2([2, 3, 4, 5])
    expected = {
        "mrr": 1 / 2,
        "map": (1 / 2 + 2 / 3) / 4,
        "ndcg": gains[1:3].sum() / gains.sum(),
        "recall": 2 / 5,
    }
    for name, value in expected.items():
        assert found[name] == pytest.approx([value, 0])


def test_sampled_lists_have_the_length_asked_for():
    user = np.repeat([0, 1, 2], [9, 4, 5])
    rows = metrics.sample_lists(user, 5, seed=0)
    assert np.bincount(user[np.unique(rows)]).tolist() == [5, 0, 5]


def test_new_users_and_items_are_scored_apart_and_others_counted():
    rows = pd.DataFrame(
        [
            ("a", "x", 5),
            ("a", "unknown", 4),
            ("a", "unknown too", 4),
            ("b", "x", 2),
            ("new", "y", 5),
            ("newer", "x", 5),
            ("newer", "x", 4),
        ],
        columns=["user", "item", "rating"],
    )
    judge = Judge(rows, Catalogue(pd.Index(["a", "b"]), pd.Index(["x", "y", "z", "w"])), 4, 0)
    ranked = Ranked(
        judge.listed,
        np.array([[0, -1], [0, 1]]),
        np.zeros((2, 2)),
        np.array([3.0, 2, 2, 0, 0, 1, 2]),
    )
    scores = judge.scores(ranked, top=1)
    assert scores["mrr@10"] == pytest.approx((1 + 1 / 2 + 1) / 3)
    assert scores["recall@10"] == pytest.approx((1 / 3 + 1 + 1) / 3)
    assert scores["ndcg@1"] == pytest.approx(2 / 3)
    assert (scores["coverage@10"], scores["coverage@1"], scores["kendall_tau"]) == (0.5, 0.25, 0)
    assert (scores["users_listed"], scores["users_not_listed"]) == (3, 1)
    assert (scores["users_ordered"], scores["users_not_ordered"]) == (2, 2)


def data_with(ratings):
    train = Ratings(pd.DataFrame({"rating": ratings}, dtype=float), pd.DataFrame())
    return Dataset(train, train, (), (min(ratings), max(ratings)))


@pytest.mark.parametrize(
    ("ratings", "expected"),
    [
        ([1, 2, 5], 4),
        ([0, 100], 75),
        ([-10, 10], 5),
        ([0.2, 0.8, 1], 0.8),
        ([0] * 99 + [1], 0.75),
        ([3, 3], 3),
        ([*range(100), 10_000], 98),
    ],
)
def test_the_threshold_follows_the_scale(ratings, expected):
    assert relevance_threshold(data_with(ratings), None) == expected


@pytest.mark.parametrize("given", [0, 5.5, np.nan])
def test_a_threshold_off_the_scale_is_refused(given):
    with pytest.raises(UserError, match=r"--relevant .* from 1 to 5"):
        relevance_threshold(data_with([1, 5]), given)
