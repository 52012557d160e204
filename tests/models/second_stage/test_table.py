"""Features are chosen by name, so a saved model outlives changes to the list."""

import numpy as np
import pytest

from ratecraft.models.base import UnknownFeatureError
from ratecraft.models.second_stage.table import ContextInputs
from tests import planted

KINDS = ["lightgbm", "network", pytest.param("attention", marks=planted.needs_torch)]
ROWS, RATINGS, TEST = planted.encoded(planted.dataset("user", "item", "praise", users=80)[0])


def saved(kind):
    return planted.restored(planted.model_of(kind).fit(ROWS, RATINGS))


def shuffled(columns):
    """With a new column in front, and the others reversed."""
    return {"new": 9.0 + next(iter(columns.values()))} | dict(reversed(columns.items()))


def change_columns(monkeypatch, change):
    original = ContextInputs.describe

    def changed(*arguments, **keywords):
        columns, favours = original(*arguments, **keywords)
        return change(columns), favours

    monkeypatch.setattr(ContextInputs, "describe", changed)


@pytest.mark.parametrize("kind", KINDS)
def test_adding_and_reordering_features_changes_no_saved_model(kind, monkeypatch):
    model = saved(kind)
    before = model.predict(TEST)
    change_columns(monkeypatch, shuffled)
    assert np.array_equal(model.predict(TEST), before)
    assert saved(kind).state_.features == ("new", *reversed(model.state_.features))


@pytest.mark.parametrize("kind", KINDS)
def test_a_feature_that_is_gone_is_named(kind, monkeypatch):
    model = saved(kind)
    change_columns(monkeypatch, lambda found: {n: found[n] for n in found if n != "user slope"})
    with pytest.raises(UnknownFeatureError, match="'user slope'"):
        model.predict(TEST)


@planted.needs_torch
def test_attention_chooses_its_memory_and_links_by_name(monkeypatch):
    from ratecraft.models.second_stage import attention, links

    def reading(*arguments):
        found = links.reading(*arguments)
        return found._replace(memory=shuffled(found.memory), links=shuffled(found.links))

    model = saved("attention")
    before = model.predict(TEST)
    monkeypatch.setattr(attention, "reading", reading)
    assert np.array_equal(model.predict(TEST), before)
