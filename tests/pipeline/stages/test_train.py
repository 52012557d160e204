"""The out-of-fold loop gives scores that can be trusted."""

from dataclasses import replace

import numpy as np
import pytest

from ratecraft.pipeline.execution.workers import Workers
from ratecraft.pipeline.settings.preset import ModelSpec
from ratecraft.pipeline.stages import blend as blending
from ratecraft.pipeline.stages import train as training
from ratecraft.pipeline.store.cache import Cache
from ratecraft.pipeline.validation.known import Experience
from ratecraft.pipeline.validation.problem import prepare
from tests import planted

DATA, TRUTH = planted.dataset("user", "item", "praise", "mood")


@pytest.fixture
def problem(tmp_path):
    return prepare(DATA, Cache(tmp_path), count=3, seed=0)[1]


def train(problem, kinds, out, jobs=1):
    specs = {kind: ModelSpec(kind=kind, **planted.QUICK.get(kind, {})) for kind in kinds}
    return training.train(problem, specs, 0, Workers(Cache(out), jobs))


@pytest.mark.parametrize("kind", planted.EVERY_KIND)
def test_a_folds_predictions_ignore_its_held_out_ratings(kind, problem, tmp_path):
    held = problem.folds.scored == 0
    changed = replace(problem, ratings=np.where(held, -problem.ratings, problem.ratings))
    before, after = (train(each, [kind], tmp_path)[0].out_of_fold for each in (problem, changed))
    assert np.array_equal(before[held], after[held])
    assert not np.allclose(before[~held], after[~held])


@pytest.mark.parametrize("kind", planted.EVERY_KIND)
def test_the_number_of_jobs_changes_nothing(kind, problem, tmp_path):
    one, three = (train(problem, [kind], tmp_path / str(jobs), jobs)[0] for jobs in (1, 3))
    assert np.array_equal(one.out_of_fold, three.out_of_fold)
    assert np.array_equal(one.test, three.test)


def test_a_users_range_comes_from_the_folds_training_rows(problem):
    held = problem.folds.scored == 0
    changed = replace(problem, ratings=np.where(held, 1e3, problem.ratings))
    assert Experience.out_of_fold(changed).highest[held].max() < 1e3


def test_with_shuffled_ratings_nothing_beats_the_mean(problem, tmp_path):
    ratings = np.random.default_rng(0).permutation(problem.ratings)
    kinds = ["mf", "fm", "gaussian", "bayesian_fm", "lightgbm", "network"]
    models = train(replace(problem, ratings=ratings), kinds, tmp_path)
    predictions = {model.name: model.out_of_fold for model in models}
    segment = Experience.out_of_fold(problem).segment
    _, blended = blending.fit_weights(
        predictions, ratings, segment, problem.folds.parts, DATA.scale
    )
    for each in (*predictions.values(), blended):
        assert blending.rmse(each, ratings) > 0.997 * ratings.std()
