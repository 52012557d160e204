import numpy as np
import pytest
from scipy import sparse

from ratecraft.features.rows import Block, Rows
from ratecraft.models.regressor import Regressor, fullest_columns

USERS, ITEMS = 300, 20


class Spy:
    def fit(self, table, ratings):
        self.table, self.ratings = table, ratings


@pytest.fixture
def rows():
    rng = np.random.default_rng(0)
    user, item = np.nonzero(rng.random((USERS, ITEMS)) < 0.3)
    facts = rng.normal(size=(USERS + 1, 3)) * (rng.random((USERS + 1, 3)) < [0.1, 1, 0.5])
    names = ("size, cm", "size: cm", "c")
    matrix = sparse.csr_array(facts, dtype=np.float32)
    block = Block("users", "user", matrix, user, names, ("number",) * 3, names)
    return Rows(user, item, item % 4, None, USERS + 1, ITEMS + 1, 5, (block,))


def test_it_recovers_planted_offsets_and_side_effects(rows):
    rng = np.random.default_rng(1)
    truth = rng.normal(size=ITEMS)[rows.item] + 2 * rows.blocks[0].matrix.toarray()[rows.user, 1]
    held = rng.random(len(rows)) < 0.2
    model = Regressor().fit(rows, np.where(held, np.nan, truth + rng.normal(0, 0.3, len(rows))))
    assert np.std(model.predict(rows[held]) - truth[held]) < 0.15 * truth.std()


def test_no_row_sees_its_own_rating(rows):
    ratings = np.random.default_rng(1).integers(1, 6, len(rows)).astype(float)
    spy = Regressor(Spy()).fit(rows, ratings).regressor_
    assert (spy.ratings == ratings).all()
    offsets = spy.table[["user_offset", "user_group_offset"]]
    assert all(abs(np.corrcoef(offsets[name], ratings)[0, 1]) < 0.1 for name in offsets)


def test_columns_have_plain_distinct_names_and_ids_are_optional(rows):
    table = Regressor(Spy(), ids=True).fit(rows, rows.item * 1.0).regressor_.table
    assert list(table)[-6:] == [
        "users_size_cm",
        "users_size_cm_",
        "users_c",
        "user",
        "item",
        "group",
    ]
    assert (table["user"] == rows.user).all()
    assert "user" not in Regressor(Spy()).fit(rows, rows.item * 1.0).regressor_.table


def test_the_emptiest_columns_are_the_ones_left_out(rows):
    assert fullest_columns(rows, 2)[0].tolist() == [1, 2]
