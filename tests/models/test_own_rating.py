"""A rating never reaches the features that its own row is trained on."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from ratecraft.features.tables import SideTable
from ratecraft.models.bayesian_fm.model import BayesianFM
from ratecraft.models.gaussian import model as gaussian
from ratecraft.models.means import Mean
from ratecraft.models.second_stage.base import SecondStage
from ratecraft.models.sgd.factorisation import FeatureFM
from tests import planted

CHANGE = 2.0  # in standard deviations of the ratings
CHANGED_ROWS = 0, 1, 40, 41  # the even ones are their item's only rating


def long_tail():
    """Half of the items have one rating. Their groups, and their makers, have two or three."""
    data, _ = planted.dataset("user", "item", users=200, per_user=10, sides=("user",))
    roles = data.train.roles.copy()
    lone = np.arange(0, len(roles), 2)
    roles.loc[lone, "item"] = [f"lone {n}" for n in lone]
    roles.loc[lone, "group"] = [f"small {n // 5}" for n in lone]
    makers = pd.DataFrame({"maker": pd.Categorical((lone // 6).astype(str))})
    items = SideTable("item", ("item",), roles.loc[lone, ["item"]].reset_index(drop=True), makers)
    return replace(data, train=planted.ratings_of(roles), sides=(*data.sides, items))


ROWS, RATINGS, _ = planted.encoded(long_tail())
TARGET = (RATINGS - np.nanmean(RATINGS)) / np.nanstd(RATINGS)


def features_of(kind, row, target, monkeypatch):
    """By name, what the model is shown of ``row`` as it trains."""
    model, own = planted.model_of(kind), ROWS[[row]]
    model.spread_ = 1.0
    if kind == "attention":
        return attention_features(model, row, target, monkeypatch)
    if isinstance(model, SecondStage):
        lesson = model._lesson(ROWS, target, np.random.default_rng(0))
        [place] = np.flatnonzero(lesson.rows.pair == own.pair)
        found = dict(zip(lesson.table.names, lesson.table.matrix[place], strict=True))
        return found | {"favours": lesson.table.favours[place]}
    model._fit(ROWS, target)
    match model:
        case gaussian.GaussianResiduals():
            rated = gaussian.fit_gaussian(ROWS, target, None, True, model.span).left_out.rated
            return {"content": rated.content[rated.rows.pair == own.pair]}
        case BayesianFM(state_=state):
            blocks = enumerate(state.design.blocks(own, None))
            return {n: block.matrix[block.index].toarray() for n, block in blocks}
        case FeatureFM():
            inputs = model._inputs(own)
            return dict(enumerate([*inputs[:-1], *inputs[-1]]))
    assert isinstance(model, Mean), "say here what the new kind trains on"
    return {"id": model._ids(own)[0]}


def attention_features(model, row, target, monkeypatch):
    lesson, seen = model._lesson(ROWS, target, np.random.default_rng(0)), {}
    place = np.flatnonzero(lesson.rows.pair == ROWS.pair[row])
    monkeypatch.setattr(model, "_train", lambda _, of, *rest: seen.update(of(place)._asdict()))
    model._fit(ROWS, target)
    seen["inputs"] = lesson.table.matrix[place]  # before scaling, which magnifies idle columns
    return {name: np.asarray(values) for name, values in seen.items()}


def before_and_after(kind, row, monkeypatch):
    changed = TARGET.copy()
    changed[row] -= CHANGE * np.sign(changed[row])
    return [features_of(kind, row, each, monkeypatch) for each in (TARGET, changed)]


@pytest.mark.parametrize("kind", planted.EVERY_KIND)
def test_changing_a_rating_leaves_its_rows_features_as_they_were(kind, monkeypatch):
    """The weights of the covariance, which all ratings decide together, are held."""
    kernel = gaussian.fit_gaussian(ROWS, TARGET, None, True, gaussian.SPAN).gaussian.kernel
    monkeypatch.setattr(gaussian, "_maximise_evidence", lambda *_: kernel)
    for row in CHANGED_ROWS:
        before, after = before_and_after(kind, row, monkeypatch)
        assert before.keys() == after.keys() != set()
        for name in before:
            np.testing.assert_allclose(after[name], before[name], atol=CHANGE / 50, err_msg=name)


def test_little_of_a_rating_returns_through_the_weights_of_the_covariance(monkeypatch):
    found = (before_and_after("network", row, monkeypatch) for row in CHANGED_ROWS)
    assert np.mean([abs(after["guess"] - before["guess"]) for before, after in found]) < CHANGE / 25


def test_an_item_with_one_rating_leaves_no_trace_of_it():
    lesson = planted.model_of("network")._lesson(ROWS, TARGET, np.random.default_rng(0))
    lone = lesson.table.column("item is rated") == 0
    assert lone.sum() >= 800
    assert not lesson.table.column("item term: term")[lone].any()
