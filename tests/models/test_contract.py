"""What every rating model promises."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from ratecraft.features.digest import digest
from ratecraft.features.encoding.encoder import Encoder
from tests import planted

pytestmark = pytest.mark.parametrize("kind", planted.EVERY_KIND)

DATA, TRUTH = planted.dataset("user", "item", "praise", users=80)
ROWS, RATINGS, TEST = planted.encoded(DATA)


@cache
def fitted(kind):
    return planted.model_of(kind).fit(ROWS, RATINGS)


def test_it_follows_the_estimator_conventions(kind):
    model = planted.model_of(kind)
    with pytest.raises(NotFittedError):
        model.predict(TEST)
    assert fitted(kind).get_params() == model.get_params()
    assert all(name.endswith("_") for name in set(vars(fitted(kind))) - set(vars(model)))
    assert set(model.search_space) <= set(model.get_params())


def test_a_clone_repeats_it_and_leaves_its_input_alone(kind):
    before = digest(ROWS, RATINGS)
    again = clone(fitted(kind))
    assert again.fit(ROWS, RATINGS) is again
    assert np.array_equal(again.predict(TEST), fitted(kind).predict(TEST))
    assert digest(ROWS, RATINGS) == before


def test_it_beats_the_mean(kind):
    assert np.std(fitted(kind).predict(TEST) - TRUTH) < 0.92 * np.std(TRUTH)


def test_the_saved_form_predicts_the_same(kind):
    restored = planted.restored(fitted(kind))
    assert np.array_equal(restored.predict(TEST), fitted(kind).predict(TEST))


@pytest.mark.parametrize("count", [0, 1, 50])
def test_a_prediction_ignores_the_other_rows_asked_for(kind, count):
    some = np.random.default_rng(0).permutation(len(TEST))[:count]
    alone = fitted(kind).predict(TEST[some])
    np.testing.assert_allclose(alone, fitted(kind).predict(TEST)[some], atol=1e-9, rtol=0)


def test_ids_that_are_new_to_the_run_get_a_moderate_prediction(kind):
    roles = pd.DataFrame(
        {"user": ["new", "0", "new"], "item": ["0", "new", "new"], "group": ["0", "new", "new"]}
    )
    rows = Encoder.learn(DATA).encode(planted.ratings_of(roles.assign(time=[np.nan, 0, 2e9])))
    for asked in (rows, rows[:1]):
        assert np.abs(fitted(kind).predict(asked) - TRUTH.mean()).max() < 2.5 * TRUTH.std()


def test_the_scale_does_not_matter(kind):
    scaled = planted.model_of(kind).fit(ROWS, 1024 * RATINGS).predict(TEST)
    np.testing.assert_allclose(scaled / 1024, fitted(kind).predict(TEST), atol=1e-9)


def test_constant_ratings_give_that_constant(kind):
    constant = np.where(np.isnan(RATINGS), np.nan, 0.1)
    model = planted.model_of(kind).fit(ROWS, constant)
    assert model.learned().state is None
    for each in (model, planted.restored(model)):
        np.testing.assert_allclose(each.predict(TEST), 0.1)


@pytest.mark.parametrize(
    "shape",
    [
        {"users": 200, "per_user": 1, "sides": (), "timed": False},
        {"users": 2, "items": 500, "per_user": 450, "sides": ("item",)},
        {"users": 60, "items": 1, "per_user": 1, "sides": ("user",)},
        {"users": 2, "items": 2, "per_user": 2},
    ],
    ids=["one rating a user", "long histories", "one item", "three ratings"],
)
def test_any_shape_of_data_works(kind, shape):
    data, truth = planted.dataset("user", "item", **shape)
    assert planted.error(planted.model_of(kind), data, truth) < 4


def test_shuffled_ratings_teach_it_nothing(kind):
    shuffled = RATINGS.copy()
    np.random.default_rng(0).shuffle(shuffled[: len(DATA.train)])
    predictions = planted.model_of(kind).fit(ROWS, shuffled).predict(TEST)
    assert np.std(predictions - TRUTH) > 0.97 * np.std(TRUTH)


def test_duplicated_rows_do_not_fool_it(kind):
    twice = planted.ratings_of(pd.concat([DATA.train.roles] * 2))
    once = np.sqrt(np.mean((fitted(kind).predict(TEST) - TRUTH) ** 2))
    assert planted.error(planted.model_of(kind), replace(DATA, train=twice), TRUTH) < 1.15 * once


def test_junk_in_side_columns_costs_little(kind):
    users = DATA.sides[0]
    values = users.values.assign(noise=np.random.default_rng(0).normal(size=80), empty=np.nan)
    values.loc[[3, 4, 5], "age"] = [1e9, np.nan, -1e9]
    messy = replace(DATA, sides=(replace(users, values=values), *DATA.sides[1:]))
    clean = np.sqrt(np.mean((fitted(kind).predict(TEST) - TRUTH) ** 2))
    assert planted.error(planted.model_of(kind), messy, TRUTH) < 1.1 * clean
