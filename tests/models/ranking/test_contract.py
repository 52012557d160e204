import numpy as np
import pytest
from sklearn.base import clone

from ratecraft.models.ranking import base, stacked
from ratecraft.pipeline.ranking import rankers
from ratecraft.pipeline.settings import preset

FINAL, COMPARED = rankers.of(preset.load("ranking"), rated=True, seed=0)
RANKERS = COMPARED | {"final": FINAL.set_params(candidates=50, lists=600)}
FOR_LISTS = ["final", "ease", "user_cf_sum", "item_cf_sum", "pairwise_unrated_svm"]
FOR_ORDER = ["pairwise_svd", "pairwise_svd_svm", "user_cf_mean"]
every = pytest.mark.parametrize("name", RANKERS)


@pytest.fixture(scope="module")
def fitted(planted):
    return {name: clone(model).fit(planted) for name, model in RANKERS.items()}


@every
def test_lists_hold_each_unrated_item_once_in_order(name, fitted, planted):
    users, rated = np.arange(planted.rows.n_users), planted.matrix().toarray() > 0
    items, scores = fitted[name].recommend(users, 90)
    for user in users:
        real = items[user] >= 0
        assert sorted(items[user, real]) == np.flatnonzero(~rated[user, :-1]).tolist()
        assert np.isfinite(scores[user, real]).all()
        assert (np.diff(scores[user, real]) <= 0).all()


@every
def test_a_list_does_not_depend_on_the_blocks(name, fitted, monkeypatch):
    users = np.arange(0, 200, 7)
    whole = fitted[name].recommend(users, 5)[1]
    monkeypatch.setattr(base, "BLOCK_CELLS", 20_000)
    monkeypatch.setattr(stacked, "BLOCK", 3)
    np.testing.assert_allclose(fitted[name].recommend(users, 5)[1], whole, atol=1e-4)


@every
def test_a_refit_gives_the_same_lists(name, fitted, planted):
    users = np.arange(201)
    again = clone(RANKERS[name]).fit(planted).recommend(users, 5)
    np.testing.assert_array_equal(again, fitted[name].recommend(users, 5))


@every
@pytest.mark.parametrize("rating", [[1, 1, 1, 1, 1], [5, 5, 5, 5, 5], [1, 5, 2, 4, 3]])
@pytest.mark.parametrize("user", [[0, 0, 0, 0, 0], [0, 1, 2, 3, 4]])
def test_five_ratings_are_enough(name, user, rating, feedback_of):
    feedback = feedback_of({"user": user, "item": range(5), "rating": rating})
    items, scores = clone(RANKERS[name]).fit(feedback).recommend(np.array([0, max(user) + 1]), 5)
    assert (items >= 0).sum(axis=1).tolist() == [5 - user.count(0), 5]
    assert np.isfinite(scores[items >= 0]).all()


@pytest.mark.parametrize("name", FOR_LISTS)
def test_lists_find_the_planted_genre(name, fitted):
    users = np.arange(200)
    assert (fitted[name].recommend(users, 3)[0] % 4 == users[:, None] % 4).mean() > 0.9


@pytest.mark.parametrize("name", FOR_ORDER)
def test_the_planted_genre_is_ordered_first(name, fitted, planted):
    user, item = (planted.matrix().toarray()[:-1, :-1] == 0).nonzero()
    score, own = fitted[name].predict(user, item), user % 4 == item % 4
    assert score[own].mean() > np.quantile(score[~own], 0.9)


def test_predict_answers_pairs_in_any_order(fitted):
    user, item = np.random.default_rng(0).integers([201, 81], size=(500, 2)).T
    model = fitted["item_cf_sum"]
    np.testing.assert_array_equal(
        model.predict(user, item), model.scores(np.arange(201))[user, item]
    )


def test_a_new_user_gets_the_most_liked_items(fitted, planted):
    likes = planted.total("item", planted.liked)
    items = fitted["final"].recommend(np.array([200]), 10)[0][0]
    assert likes[items].tolist() == sorted(likes, reverse=True)[:10]


@pytest.mark.parametrize("name", ["user_cf_sum", "item_cf_sum", "most_liked"])
def test_sparse_lists_are_those_of_the_dense_scores(name, fitted):
    users, model = np.arange(201), fitted[name]
    items, scores = model.recommend(users, 30)
    dense = base.Ranker.recommend(model, users, 30)
    np.testing.assert_allclose(scores, dense[1], rtol=1e-5)
    assert (items == dense[0]).mean() > 0.99  # sums in another order may round another way
