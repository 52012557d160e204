import numpy as np
import pytest

from ratecraft.models.base import SettingError
from ratecraft.models.ranking import _pairwise, pairwise
from ratecraft.models.ranking.pairs import Pairs
from ratecraft.models.ranking.pairwise import PairwiseSVD, RankSVM


@pytest.mark.parametrize("rank", [5, 32])
def test_the_loop_takes_the_published_steps(rank):
    rng, step = np.random.default_rng(0), 0.05
    p, q, b = rng.normal(0, 0.3, (4, rank)), rng.normal(0, 0.3, (6, rank)), rng.normal(size=6)
    of_user, of_item = rng.random(4), rng.random(6)
    pairs = np.array([[rng.integers(4), *rng.permutation(6)[:2]] for _ in range(200)], np.uint32)
    fast = _pairwise.Factors(*(part.astype(np.float32) for part in (p, q, b)))
    decays = of_user.astype(np.float32), of_item.astype(np.float32)
    for u, i, j in pairs:
        e = 1 - 1 / (1 + np.exp(-(b[i] - b[j] + p[u] @ (q[i] - q[j]))))
        p[u], q[i], q[j], b[i], b[j] = (
            p[u] + step * (e * (q[i] - q[j]) - of_user[u] * p[u]),
            q[i] + step * (e * p[u] - of_item[i] * q[i]),
            q[j] + step * (-e * p[u] - of_item[j] * q[j]),
            b[i] + step * (e - of_item[i] * b[i]),
            b[j] + step * (-e - of_item[j] * b[j]),
        )
    _pairwise.descend(pairs, fast, np.float32(step), *decays, (0,) * rank)
    for found, expected in zip(fast, (p, q, b), strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-5)


def test_every_ordered_pair_and_no_other_is_drawn(feedback_of):
    rows = {"user": [0, 0, 0, 0, 1, 1], "item": [0, 1, 2, 3, 0, 4], "rating": [3, 5, 1, 3, 4, 4]}
    feedback, rng = feedback_of(rows), np.random.default_rng(0)
    rated, unrated = (set(map(tuple, Pairs(feedback, s).draw(999, rng).tolist())) for s in (0, 1))
    assert rated == {(0, 1, 0), (0, 1, 2), (0, 1, 3), (0, 0, 2), (0, 3, 2)}
    assert unrated == {(0, 1, 4)} | {(1, liked, other) for liked in (0, 4) for other in (1, 2, 3)}


def test_held_out_likes_are_not_set_against_items_rated_elsewhere(planted):
    pairs = Pairs(planted[planted.hidden[0]], 1.0, planted).draw(5000, np.random.default_rng(0))
    assert len(pairs) > 3000
    assert not planted.matrix()[pairs[:, 0], pairs[:, 2]].any()


def test_the_terms_add_up_to_the_gap_between_two_scores(planted):
    model = PairwiseSVD().fit(planted)
    user, first, second = np.arange(40), np.arange(40), np.arange(40) + 1
    gap = model.predict(user, first) - model.predict(user, second)
    np.testing.assert_allclose(model.terms(user, first, second).sum(axis=1), gap, atol=1e-5)


def test_a_diverging_step_is_named(planted):
    with pytest.raises(SettingError, match="step = 500"):
        PairwiseSVD(step=500).fit(planted)


def test_the_svm_learns_from_rows_that_the_factors_have_not_seen(planted, monkeypatch):
    seen, checked = [], []
    descend, terms = PairwiseSVD.descend, PairwiseSVD.terms

    def note_rows(model, feedback, *others, **named):
        seen.append(feedback.matrix())
        descend(model, feedback, *others, **named)

    def check_pairs(model, user, first, second):
        checked.append(len(user))
        assert not seen[-1][user, first].any() and not seen[-1][user, second].any()
        return terms(model, user, first, second)

    monkeypatch.setattr(PairwiseSVD, "descend", note_rows)
    monkeypatch.setattr(PairwiseSVD, "terms", check_pairs)
    RankSVM(PairwiseSVD(epochs=3), pairs=500).fit(planted)
    assert len(checked) == 5 and min(checked) > 100


def test_the_svm_weighs_each_term_by_what_it_tells():
    terms = np.random.default_rng(0).normal(size=(2000, 3)).astype(np.float32)
    terms *= np.sign(terms @ [2, 0, -1])[:, None]
    weights = pairwise.RankSVM(PairwiseSVD())._weights(terms)
    np.testing.assert_allclose(weights / weights[0], [1, 0, -0.5], atol=0.05)
