import numpy as np
import pandas as pd
import pytest

from ratecraft.features.digest import digest
from ratecraft.features.encoding.columns import DEFAULT, Encoding
from ratecraft.features.encoding.encoder import Encoder, TableCode
from ratecraft.features.rows import Rows
from ratecraft.features.tables import SideTable
from ratecraft.pipeline.store import archive
from tests import planted


def encode(encoding=DEFAULT, **columns):
    values = pd.DataFrame(columns)
    code = TableCode.learn("t", values, encoding)
    block = code.block("user", code.encode(values), np.arange(len(values)))
    return pd.DataFrame(block.matrix.toarray(), columns=block.columns)


def test_the_plainest_encoding_keeps_fractions_and_drops_missing_values():
    table = encode(
        Encoding(1, False, False, False, False),
        like=[0.25, np.nan, 1],
        heard=pd.Categorical(["a", "b", None]),
    )
    assert table.to_dict("list") == {
        "like": [0.25, 0, 1, 0],
        "heard: a": [1, 0, 0, 0],
        "heard: b": [0, 1, 0, 0],
    }


def test_numbers_are_standardised_and_wild_values_count_as_missing():
    table = encode(age=[*[10.0, 30.0] * 10, 1e9, np.nan])
    assert table["age"].tolist() == [*[-1, 1] * 10, 0, 0, 0]
    assert table["age (missing)"].tolist() == [*[0] * 20, 1, 1, 0]
    assert table["t (no row)"].tolist() == [*[0] * 22, 1]


def test_lists_become_flags_and_rare_levels_are_dropped():
    table = encode(genre=[("Comedy", "Drama"), ("Drama", "Drama"), (), ("Comedy", "Noir")])
    assert table.iloc[:4, :-1].to_dict("list") == {
        "genre: Comedy": [1, 0, 0, 1],
        "genre: Drama": [1, 1, 0, 0],
    }


def test_ordered_categories_and_dates_keep_their_order():
    sizes = pd.Categorical(["small", "large", "huge"], ["small", "large", "huge"], ordered=True)
    table = encode(size=sizes, day=pd.to_datetime(["2001-01-01", "2001-01-02", "2001-01-03"]))
    for column in ("size", "day"):
        assert table[column][:3].tolist() == pytest.approx([-1.2247, 0, 1.2247], abs=1e-3)


def test_an_encoder_and_its_rows_come_back_from_an_archive():
    data, _ = planted.dataset("user", users=10)
    encoder = Encoder.learn(data)
    rows = encoder.encode(data.test)
    assert digest(archive.pack(encoder).open(Encoder).encode(data.test)) == digest(rows)
    assert digest(archive.pack(rows).open(Rows)) == digest(rows)


def test_side_rows_are_found_by_key_and_can_be_added_later():
    data, _ = planted.dataset("user", users=10, sides=("user",), timed=False)
    encoder = Encoder.learn(data)
    asked = planted.ratings_of(pd.DataFrame({"user": ["3", "new"], "item": "0", "group": "0"}))
    rows = encoder.encode(asked)
    assert rows.user[1] == rows.n_users - 1
    assert rows.blocks[0].index.tolist() == [3, 10]
    twin = data.sides[0].values.iloc[[3]]
    later = SideTable("user", ("user",), pd.DataFrame({"user": ["new"]}), twin)
    block = encoder.extended([later]).encode(asked).blocks[0]
    assert not block.absent.any()
    assert np.array_equal(*block.matrix[block.index].toarray())
