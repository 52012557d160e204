import numpy as np
import pandas as pd

from ratecraft.features.history.feedback import Catalogue, Units, gather
from ratecraft.features.tables import Dataset, Ratings, SideTable

DAY = 86400


def side(name, values, **ids):
    return SideTable(name, tuple(ids), pd.DataFrame(ids), pd.DataFrame({"x": values}))


def dataset(*sides):
    roles = pd.DataFrame(
        {
            "user": ["b", "a", "b", "b"],
            "item": ["x", "y", "x", "y"],
            "group": ["g", "h", "g", "h"],
            "time": 1e9 + DAY * np.array([3, np.nan, 1, 2]),
            "rating": [5.0, 1.0, 3.0, 3.0],
        }
    )
    test = pd.DataFrame({"user": ["only asked"], "item": ["only asked"]})
    return Dataset(Ratings(roles, roles[[]]), Ratings(test, test[[]]), sides, (1, 5))


def gathered(data):
    return gather(data, Catalogue.learn(data), Units.learn(data, 4))


def test_ids_come_from_the_training_file_and_the_side_tables():
    data = dataset(side("users", [1.0, 0.0], user=["c", "a"]), side("items", [1.0], item=["z"]))
    catalogue = Catalogue.learn(data)
    assert (list(catalogue.users), list(catalogue.items)) == (["b", "a", "c"], ["x", "y", "z"])
    assert np.ravel(catalogue.codes(data.test.roles)).tolist() == [3, 3]
    assert gathered(data).user_facts.toarray()[:, 0].tolist() == [0, 0, 1, 0]


def test_a_repeated_pair_counts_once_with_its_mean_rating_and_first_time():
    feedback = gathered(dataset())
    expected = [[0.8, 0.6, 0], [0, 0.2, 0], [0, 0, 0]]
    np.testing.assert_allclose(feedback.matrix(feedback.strength).toarray(), expected)
    assert feedback.liked.tolist() == [True, False, False]
    assert feedback.rows.time.tolist() == [0, 1, 0]


def test_tables_of_groups_reach_their_items():
    words = side("words", [0.0, 1.0], user=["a", "b"], group=["g", "h"])
    data = dataset(words, side("artists", [1.0], group=["h"]))
    feedback = gathered(data)
    (table,) = feedback.pair_facts
    assert table.row.toarray()[:, table.key].tolist() == [[0, 2, 0], [1, 0, 0], [0, 0, 0]]
    assert feedback.item_facts.toarray()[:, 0].tolist() == [0, 1, 0]
