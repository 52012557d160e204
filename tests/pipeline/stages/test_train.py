"""The out-of-fold loop gives scores that can be trusted."""

from dataclasses import replace

import numpy as np
import pytest

from ratecraft.features.encoding.encoder import Encoder, context
from ratecraft.models.gaussian.ridge import Ridge
from ratecraft.models.sgd.factorisation import MF
from ratecraft.pipeline import members
from ratecraft.pipeline.errors import UserError
from ratecraft.pipeline.evaluation.metrics import RMSE
from ratecraft.pipeline.execution.workers import Workers
from ratecraft.pipeline.members.base import Setup
from ratecraft.pipeline.settings.preset import ModelSpec
from ratecraft.pipeline.stages import blend as blending
from ratecraft.pipeline.stages import train as training
from ratecraft.pipeline.store.cache import Cache
from ratecraft.pipeline.validation import folds
from ratecraft.pipeline.validation.known_ratings import KnownRatings
from ratecraft.pipeline.validation.problem import Problem
from tests import planted
from tests.pipeline import contest

DATA, TRUTH = planted.dataset("user", "item", "praise", "mood")


@pytest.fixture
def problem():
    rows, count = Encoder.learn(DATA).encode(context(DATA)), len(DATA.train)
    made = folds.make(rows[:count], rows[count:], "auto", 3, 0)
    return Problem(rows, DATA.train.roles["rating"].to_numpy(), DATA.scale, made)


def train(problem, kinds, out, jobs=1):
    specs = {kind: ModelSpec(kind=kind, **planted.QUICK.get(kind, {})) for kind in kinds}
    team = [members.build(kind, spec, Setup(problem, 0)) for kind, spec in specs.items()]
    return training.train(problem, team, Workers(Cache(out), jobs))[0]


@pytest.mark.parametrize("kind", planted.EVERY_KIND)
def test_a_folds_predictions_ignore_its_held_out_ratings(kind, problem, tmp_path):
    held = problem.folds.scored == 0
    changed = replace(problem, ratings=np.where(held, -problem.ratings, problem.ratings))
    before, after = (
        train(each, [kind], tmp_path / str(id(each)))[0].out_of_fold for each in (problem, changed)
    )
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
    assert KnownRatings.out_of_fold(changed).highest[held].max() < 1e3


def test_with_shuffled_ratings_nothing_beats_the_mean(problem, tmp_path):
    ratings = np.random.default_rng(0).permutation(problem.ratings)
    kinds = ["mf", "fm", "gaussian", "bayesian_fm", "lightgbm", "network"]
    models = train(replace(problem, ratings=ratings), kinds, tmp_path)
    predictions = {model.name: model.out_of_fold for model in models}
    segment = KnownRatings.out_of_fold(problem).segment
    _, blended = blending.fit_weights(predictions, ratings, segment, problem.folds.parts)
    for each in (*predictions.values(), blended):
        assert RMSE.score(each, ratings) > 0.997 * ratings.std()


def test_a_fit_is_stale_once_its_fold_shows_other_ratings(problem, tmp_path, monkeypatch):
    (before,) = train(problem, ["mean"], tmp_path)
    visible = Problem.visible
    monkeypatch.setattr(Problem, "visible", lambda self, fold: 2 * visible(self, fold))
    (after,) = train(problem, ["mean"], tmp_path)
    np.testing.assert_allclose(after.out_of_fold, 2 * before.out_of_fold)


def test_a_folds_models_share_one_gaussian_fit_and_lose_nothing(problem, tmp_path, monkeypatch):
    kinds, calls, fit = ["gaussian", "lightgbm", "network"], [], Ridge.fit
    alone = [train(problem, [kind], tmp_path / kind)[0] for kind in kinds]
    monkeypatch.setattr(Ridge, "fit", lambda *given: calls.append(1) or fit(*given))
    for together, expected in zip(train(problem, kinds, tmp_path, jobs=2), alone, strict=True):
        assert np.array_equal(together.out_of_fold, expected.out_of_fold)
        assert np.array_equal(together.test, expected.test)
    assert len(calls) == len(problem.folds) + 1


@pytest.mark.parametrize("fault", [lambda *_: 1 / 0, lambda _, rows: np.full(len(rows), np.nan)])
def test_a_failing_model_is_named_and_does_not_cost_the_entry(tmp_path, monkeypatch, capsys, fault):
    monkeypatch.setattr(MF, "_predict", fault)
    results = contest.run(tmp_path, 'mf = {}\nfm = {}\n[blend]\nmembers = ["mf", "fm"]')
    assert results.blended.blend.used() == ["fm"]
    assert "Model mf failed" in capsys.readouterr().out
    assert (tmp_path / "out" / "submissions" / "submission.csv").exists()
    with pytest.raises(UserError, match=r"mf failed .* No other model is left"):
        contest.run(tmp_path, "mf = {}")
