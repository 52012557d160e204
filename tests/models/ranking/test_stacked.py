from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse
from scipy.special import logsumexp

from ratecraft.features.history.feedback import PairFacts
from ratecraft.models.ranking import listwise, stacked
from ratecraft.models.ranking.listwise import Batch, Network
from ratecraft.models.ranking.signals import Signals
from ratecraft.models.ranking.stacked import Stacked


def test_the_gradient_is_that_of_the_loss():
    rng = np.random.default_rng(0)
    network = Network(*(rng.normal(0, 0.5, s) for s in [(3, 4), (4,), (4, 2), (2,), (2,), (3,)]))
    target = np.array([0.5, 0, 0.5, 0, 2, 0, 0])
    batch = Batch(rng.random((7, 3), np.float32), np.arange(7) // 4, rng.normal(size=7), target)

    def loss():
        lists = np.split(network.forward(batch.inputs)[2] + batch.offset, [4])
        return -target @ np.concatenate([each - logsumexp(each) for each in lists])

    gradients = Network(*map(np.empty_like, network))
    network.backward(batch, gradients)
    for part, gradient in zip(network, gradients, strict=True):
        for at in np.ndindex(part.shape):
            before = loss()
            part[at] += 1e-7
            assert (loss() - before) / 1e-7 == pytest.approx(gradient[at], abs=1e-4)


def test_long_tails_are_drawn_in_and_keep_their_order():
    values = np.random.default_rng(0).standard_cauchy((4, 1, 500)).astype(np.float32)
    scaled = listwise.Scale.learn({"peers": values}).apply({"peers": values}).ravel()
    assert (np.diff(scaled[values.ravel().argsort()]) >= 0).all()
    assert np.subtract(*np.quantile(scaled, [0.75, 0.25])) > 0.5


def test_it_learns_only_from_likes_that_its_signals_have_not_seen(planted, monkeypatch):
    lessons, checked = stacked._lessons, []

    def check(signals, scale, own, held, *rest):
        checked.append(held.nnz)
        assert not held.multiply(signals.histories.strengths).nnz
        return lessons(signals, scale, own, held, *rest)

    monkeypatch.setattr(stacked, "_lessons", check)
    Stacked(lists=300, rank=0).fit(planted)
    assert len(checked) > 1 and min(checked) > 100


def test_the_network_learns_what_the_walks_cannot_tell(feedback_of):
    """Choices are random, but only the odd items are ever liked."""
    user, item = (np.random.default_rng(0).random((600, 60)) < 0.3).nonzero()
    feedback = feedback_of({"user": user, "item": item, "rating": 3.9 + item % 2 / 10})
    users, signals = np.arange(200), Signals.learn(feedback, 0, False, np.random.default_rng(0))
    assert (signals.shortlist(signals.histories[users], 5).columns % 2).mean() < 0.8
    assert (Stacked(rank=0, lists=2000).fit(feedback).recommend(users, 5)[0] % 2).mean() > 0.95


def test_a_longer_list_starts_with_the_shorter_one(planted):
    model, users = Stacked(candidates=20, lists=200, rank=8).fit(planted), np.arange(201)
    np.testing.assert_array_equal(
        model.recommend(users, 40)[0][:, :9], model.recommend(users, 9)[0]
    )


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
