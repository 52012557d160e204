import numpy as np
import pytest

from ratecraft.features.history import context, neighbours
from ratecraft.features.history.histories import Histories, distinct_ratings
from ratecraft.features.rows import Rows


def rows_of(user, item, time=None):
    user, item = np.int32(user), np.int32(item)
    time = None if time is None else np.float64(time)
    return Rows(user, item, np.zeros_like(user), time, 4, 20, 1)


def describe(ratings):
    facts = np.zeros(4), np.zeros((4, 1), np.float32), np.int32([0, 0, 1, 1]), np.arange(4.0)
    rated, asked = context.Facts(np.float64(ratings), *facts), context.Facts(np.zeros(4), *facts)
    levels, spans = np.uint8(np.clip(ratings, 0, 8) // 4), np.zeros(4, np.int64)
    tallies = np.zeros((4, len(context.TALLIES), 3), np.float32)
    table = context.describe(np.array([0, 4]), rated, levels, asked, spans, True, tallies)
    counts = dict(zip(context.TALLIES, tallies[1].tolist(), strict=True))
    return dict(zip(context.NAMES, table[1], strict=True)) | counts


def test_features_summarise_the_other_rows():
    found = describe([1, 99, 3, 8])
    expected = {
        "user count": 3,
        "user mean": 4,
        "user high": 8,
        "same group mean": 1,
        "other groups low": 3,
        "other groups spread": 2.5,
        "nearest own rating": 1,
        "previous rating": 1,
        "next rating": 3,
        "share rated before": 1 / 3,
    }
    assert {name: found[name] for name in expected} == pytest.approx(expected)
    assert (found["user"], found["same group"]) == ([2, 0, 1], [1, 0, 0])


def test_no_feature_sees_the_rows_own_rating():
    assert describe([1, 99, 3, 8]) == describe([1, -5, 3, 8])


def test_a_repeated_pair_is_one_row_with_the_mean_rating():
    rows, ratings = distinct_ratings(
        rows_of([1, 0, 1, 1], [5, 5, 5, 6]), np.array([2, 7, 4, np.nan])
    )
    assert (rows.user.tolist(), ratings.tolist()) == ([0, 1], [7, 3])


def test_long_histories_are_cut_by_time():
    histories = Histories.cut(rows_of([0] * 6 + [2], range(7), [1, 2, 3, 4, 5, 6, 1]), 2)
    assert histories.starts.tolist() == [0, 2, 4, 6, 7, 7]
    asked = rows_of([0, 0, 0, 1, 2, 3], [9] * 6, [0, 3.5, 99, 1, 7, 1])
    assert histories.find(asked).tolist() == [0, 1, 2, 4, 3, 4]


def test_neighbours_are_the_users_nearest_rows_but_never_the_same_pair():
    known = rows_of([0] * 6 + [1], range(7), [1, 2, 3, 4, 5, 6, 1])
    places = neighbours.nearby(known, rows_of([0, 0, 1, 3], [3, 9, 9, 9], [4, 0, 5, 5]), 1)
    assert places.tolist() == [[2, -1, 4], [0, 1, 2], [6, -1, -1], [-1, -1, -1]]
