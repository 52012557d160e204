from functools import partial

import numpy as np
import pytest
from sklearn import metrics as reference

from ratecraft.pipeline.errors import UserError
from ratecraft.pipeline.evaluation import paired
from ratecraft.pipeline.evaluation.metrics import METRICS
from ratecraft.pipeline.evaluation.objective import Objective

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
every_metric = pytest.mark.parametrize("metric", METRICS.values(), ids=METRICS)
REFERENCES = {
    "rmse": reference.root_mean_squared_error,
    "mse": reference.mean_squared_error,
    "mae": reference.mean_absolute_error,
    "accuracy": reference.accuracy_score,
    "f1": partial(reference.f1_score, average="weighted"),
    "qwk": partial(reference.cohen_kappa_score, weights="quadratic"),
    "auc": reference.roc_auc_score,
    "logloss": reference.log_loss,
}


def drawn(metric, rng, rows, noises=(1.0,)):
    """Ratings, then predictions with each amount of noise. They tie, and miss some levels."""
    signal = rng.normal(size=rows)
    truth, *guesses = (signal + rng.normal(0, noise, rows) for noise in (0.5, *noises))
    if metric.takes == "probabilities":
        return (truth > 0.5) * 1.0, *((1 / (1 + np.exp(-g))).round(2) for g in guesses)
    return (2 * truth).round().clip(-3, 9), *(g.round().clip(-4, 1) for g in guesses)


@every_metric
@pytest.mark.parametrize("rows", [12, 3000])
def test_each_agrees_with_scikit_learn(metric, rows):
    ratings, predictions = drawn(metric, np.random.default_rng(0), rows)
    expected = REFERENCES[metric.name](ratings, predictions)
    assert metric.score(predictions, ratings) == pytest.approx(expected, abs=1e-12)
    padded = np.append(predictions, [1, np.nan]), np.append(ratings, [np.nan, 1])
    assert metric.score(*padded) == pytest.approx(expected, abs=1e-12)


@every_metric
def test_a_paired_margin_is_the_spread_over_fresh_samples(metric):
    rng, user, found = np.random.default_rng(0), np.arange(1200) // 3, []
    for _ in range(300):
        ratings, *predictions = drawn(metric, rng, len(user), (1.2, 0.6))
        sums = (np.bincount(user, metric.loss(each, ratings)) for each in predictions)
        found.append(paired.difference(metric, *sums, np.bincount(user)))
    values, margins = np.transpose([(each.value, each.margin) for each in found])
    assert values.mean() > 0  # the noisier one is worse, whichever way the metric runs
    assert margins.mean() == pytest.approx(1.96 * values.std(), rel=0.12)


@pytest.mark.parametrize("name", ["auc", "qwk"])
def test_a_score_that_one_label_leaves_undefined_is_nan(name):
    assert np.isnan(METRICS[name].score(np.ones(3), np.ones(3)))


def test_predictions_become_the_nearest_level_or_a_probability():
    halves = Objective.of(METRICS["f1"], np.array([0.5, 1, 2.5, np.nan]))
    assert list(halves.submitted(np.array([0, 0.8, 1.7, 1.8, 9]))) == [0.5, 1, 1, 2.5, 2.5]
    signs = Objective.of(METRICS["logloss"], np.array([-1.0, 1]))
    low, middle, high = signs.submitted(np.array([-1, 0.5, 1]))
    assert 0 < low < 1e-5 < middle == 0.75 < 1 - 1e-5 < high < 1


@pytest.mark.parametrize(
    ("name", "ratings", "message"),
    [
        ("auc", np.arange(1.0, 6), "AUC needs ratings of two values, and these have 5, from 1 to"),
        ("qwk", np.linspace(-10, 10, 500), "QWK needs ratings of at most 201 values"),
        ("accuracy", np.ones(5), "Accuracy needs ratings that differ"),
    ],
)
def test_ratings_that_a_metric_cannot_score_are_refused(name, ratings, message):
    with pytest.raises(UserError, match=message):
        Objective.of(METRICS[name], ratings)
