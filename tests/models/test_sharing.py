from collections import Counter
from importlib.util import find_spec

import numpy as np

from ratecraft.features.digest import digest
from ratecraft.models.gaussian.ridge import Ridge
from ratecraft.models.second_stage import base
from ratecraft.models.second_stage.table import Table
from ratecraft.models.sharing import shared, sharing
from tests import planted

KINDS = ["gaussian", "lightgbm", "network", *["attention"] * bool(find_spec("torch"))]
ROWS, RATINGS, TEST = planted.encoded(planted.dataset("user", "item", "praise", users=60)[0])


def counted(monkeypatch):
    calls = Counter()
    for owner, name in ((Ridge, "fit"), (Table, "of")):

        def count(*arguments, owner=owner, original=getattr(owner, name)):  # noqa: B008
            calls[owner] += 1
            return original(*arguments)

        monkeypatch.setattr(owner, name, count)
    return calls


def fit_and_predict(kind):
    model = planted.model_of(kind).fit(ROWS, RATINGS)
    return model.predict(ROWS[:50]), planted.restored(model).predict(TEST)


def test_a_result_is_reused_only_within_the_block_and_for_equal_arguments():
    double = shared(lambda values: 2 * values)
    with sharing():
        first = double(np.arange(3))
        assert double(np.arange(3)) is first
        assert double(np.arange(1, 4)).tolist() == [2, 4, 6]
    assert double(np.arange(3)) is not first


def test_the_gaussian_model_and_each_table_are_computed_once_with_the_same_results(monkeypatch):
    alone = [fit_and_predict(kind) for kind in KINDS]
    calls = counted(monkeypatch)
    with sharing():
        together = [fit_and_predict(kind) for kind in KINDS]
    assert calls == {Ridge: 1, Table: 3}
    assert digest(together) == digest(alone)


def test_other_ratings_are_fitted_afresh():
    fewer = np.where(np.arange(len(RATINGS)) % 2, np.nan, RATINGS)
    alone = planted.model_of("network").fit(ROWS, fewer).predict(TEST)
    with sharing():
        fit_and_predict("network")
        assert np.array_equal(planted.model_of("network").fit(ROWS, fewer).predict(TEST), alone)


def test_the_tables_of_very_many_rows_are_not_kept(monkeypatch):
    model = planted.model_of("network").fit(ROWS, RATINGS)
    monkeypatch.setattr(base, "MOST_SHARED_ROWS", len(TEST) - 1)
    calls = counted(monkeypatch)
    with sharing():
        assert np.array_equal(model.predict(TEST), model.predict(TEST))
    assert calls == {Table: 2}
