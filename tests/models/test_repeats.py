"""A pair's own ratings, for another rating of that pair."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from ratecraft.features.tables import Dataset, Ratings
from tests import planted

LEARNERS = [kind for kind in planted.EVERY_KIND if kind.values != ("mean",)]


def in_context(taste=1.0, mood=0.0, times=4):
    """Each of 300 pairs is rated ``times`` times, in some mood. The last time is the test row."""
    rng = np.random.default_rng(0)
    pair = np.tile(rng.choice(40 * 30, 300, replace=False), times)
    moods = rng.integers(4, size=len(pair))
    rating = rng.normal(size=40)[pair // 30] + taste * rng.normal(size=1200)[pair]
    rating += mood * moods + rng.normal(0, planted.NOISE, len(pair))
    roles = pd.DataFrame({"user": pair // 30, "item": pair % 30}).astype(str)
    values = pd.DataFrame({"mood": pd.Categorical(moods.astype(str))})
    train = Ratings(roles.assign(rating=rating)[:-300], values[:-300])
    test = Ratings(*(part[-300:].reset_index(drop=True) for part in (roles, values)))
    pair_mean = rating[:-300].reshape(-1, 300).mean(axis=0)
    by_pair_mean = np.sqrt(np.mean((pair_mean - rating[-300:]) ** 2))
    return Dataset(train, test, (), (rating.min(), rating.max())), rating[-300:], by_pair_mean


@pytest.mark.parametrize("kind", LEARNERS)
def test_a_pairs_ratings_and_their_context_beat_the_pairs_mean(kind):
    data, truth, by_pair_mean = in_context(mood=0.5)
    rows, ratings, test = planted.encoded(data)
    model = planted.restored(planted.model_of(kind).fit(rows, ratings))
    assert np.std(model.predict(test) - truth) < 0.8 * by_pair_mean


def test_ratings_that_only_repeat_noise_are_not_followed():
    data, truth, by_pair_mean = in_context(taste=0, times=3)
    assert planted.error(planted.model_of("gaussian"), data, truth) < 0.9 * by_pair_mean


@pytest.mark.parametrize("kind", ["mf", "network"])
def test_copies_of_training_rows_get_their_ratings(kind):
    data, _ = planted.dataset("user", "item", users=80)
    copied = data.train.roles[:200]
    data = replace(data, test=planted.ratings_of(copied.drop(columns="rating")))
    assert planted.error(planted.model_of(kind), data, copied["rating"].to_numpy()) < 1e-4


def test_a_single_rating_in_another_context_is_not_taken_for_certain():
    data, truth, by_pair_mean = in_context(taste=0.4, times=2)
    assert planted.error(planted.model_of("gaussian"), data, truth) < 0.95 * by_pair_mean
