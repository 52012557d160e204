from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse

from ratecraft.models.ranking import graph, regressions
from ratecraft.models.ranking._matrices import largest
from ratecraft.models.ranking.factors import Factors
from ratecraft.models.ranking.graph import Graph
from ratecraft.models.ranking.histories import Histories
from ratecraft.models.ranking.regressions import Regressions
from ratecraft.models.ranking.sessions import Sessions
from ratecraft.models.ranking.signals import Signals


@pytest.mark.parametrize("count", [1, 7, 80])
def test_largest_finds_the_top_of_a_product_outside_the_barred_cells(count):
    rng = np.random.default_rng(0)
    left, right, barred = (
        sparse.csr_array(rng.random(shape, np.float32) * (rng.random(shape) < 0.2))
        for shape in ((30, 20), (20, 60), (30, 60))
    )
    whole = (left @ right).toarray() * (barred.toarray() == 0)
    whole[whole.argsort(axis=1).argsort(axis=1) < 60 - count] = 0
    found = largest(left, right, barred, count).matrix(60).toarray()
    np.testing.assert_allclose(found, whole, rtol=1e-5)


def test_the_graphs_features_match_their_plain_formulas(planted):
    everyone, users = Histories.of(planted), np.arange(0, 200, 9)
    learned = Graph.learn(everyone, 8, np.random.default_rng(0))
    found = learned.describe(everyone[users], np.tile(np.arange(80, dtype=np.int32), (23, 1)))
    seen = planted.matrix().toarray()[:-1, :-1]
    rarity = seen.sum(axis=0) ** -0.5
    norms = np.sqrt(seen @ rarity)
    cosines = (seen * rarity) @ seen.T / np.outer(norms, norms) * (1 - np.eye(200))
    links, axes = learned.links["alike"].toarray()[:-1, :-1], learned.axes[:-1]
    units = axes / np.linalg.norm(axes, axis=1, keepdims=True)
    for ours, plain in (
        (found["peers"][:, 2], cosines[users] ** 2 @ seen),
        (found["peers"][:, 14], (cosines[users, :, None] * seen).max(axis=1)),
        (found["alike"][:, 4], (seen[users, :, None] * links).max(axis=1)),
        (found["axes 8"][:, 1], seen[users] @ (units @ units.T).clip(0) ** 2),
        (found["axes 8"][:, 6], seen[users] * rarity @ axes @ axes.T / rarity),
    ):
        np.testing.assert_allclose(ours, plain, rtol=1e-3, atol=1e-4)
    exact = np.linalg.svd(seen * rarity / np.sqrt(seen.sum(axis=1, keepdims=True)))[2][:4]
    np.testing.assert_allclose(np.linalg.norm(exact @ axes[:, :4], axis=1), 1, atol=1e-3)


def test_long_rows_are_sampled_so_that_they_still_overlap(planted, monkeypatch):
    monkeypatch.setattr(graph, "LONGEST_ROW", 10)
    audiences = Graph.learn(Histories.of(planted), 0, np.random.default_rng(0)).audiences
    assert np.diff(audiences.indptr).max() == 10
    assert len(np.unique(audiences.indices)) < 90  # of 200; separate samples would reach 190


def test_every_item_is_regressed_within_a_block_of_related_items(planted, monkeypatch):
    monkeypatch.setattr(regressions, "LARGEST_BLOCK", 20)
    everyone = Histories.of(planted)
    axes = Graph.learn(everyone, 4, np.random.default_rng(0)).axes
    source, target = Regressions.learn(everyone, axes).weights[0].nonzero()
    assert set(target) == set(range(80))
    assert (source % 4 == target % 4).mean() > 0.6  # a quarter by chance


def test_a_new_users_factors_come_from_their_items(planted):
    users, items = np.arange(40), np.tile(np.arange(80, dtype=np.int32), (40, 1))
    new = replace(Histories.of(planted)[users], users=np.full(40, 200))
    for factors in Factors.learn(planted, np.random.default_rng(0)):
        assert (factors.scores(new, items).argmax(axis=1) % 4 == users % 4).mean() > 0.9


def test_candidates_reach_the_rarest_items_of_a_wide_catalogue(feedback_of):
    """Each pair of users shares three items that nobody else has, and each has one more."""
    user = np.arange(4000).repeat(4)
    item = user // 2 * 5 + np.tile([0, 1, 2, 3, 0, 1, 2, 4], 2000)
    signals = Signals.learn(
        feedback_of({"user": user, "item": item, "rating": 5}), 0, False, np.random.default_rng(0)
    )
    users = np.arange(0, 4000, 10)
    first = signals.shortlist(signals.histories[users], 5).columns[:, 0]
    np.testing.assert_array_equal(first, users // 2 * 5 + 4)


def test_sessions_use_the_order_in_time(feedback_of):
    """Everyone rates a run of items, in one order, and only the times tell where it ends."""
    rng = np.random.default_rng(0)
    user, step = np.divmod(np.arange(300 * 20), 20)
    start = rng.integers(60, size=300)
    rows = {"user": user, "item": (start[user] + step) % 60, "rating": 4, "time": 1e9 + step * 1e4}
    unrated = (start[:, None] + np.arange(20, 60)) % 60

    def share_right(rows):
        everyone = Histories.of(feedback_of(rows))
        latest = Sessions.learn(everyone, rng).describe(everyone[np.arange(300)], unrated)[:, 2]
        return np.mean(latest.argmax(axis=1) < 5)

    assert share_right(rows) > 0.9
    assert share_right(rows | {"time": rng.permutation(rows["time"])}) < 0.7
