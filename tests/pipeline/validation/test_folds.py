import numpy as np
import pytest

from ratecraft.features.rows import Rows
from ratecraft.pipeline.errors import UserError
from ratecraft.pipeline.validation import folds


def rows(count, users=(0, 200), items=(0, 100), times=(0, 1000), seed=0):
    rng = np.random.default_rng(seed)
    user, item = (rng.integers(*span, count, dtype=np.int32) for span in (users, items))
    return Rows(user, item, np.zeros_like(user), rng.uniform(*times, count), 500, 500, 1)


TRAIN = rows(6000)


@pytest.mark.parametrize(
    ("test", "scheme"),
    [
        (rows(0), "random"),
        (rows(1000, seed=1), "random"),
        (rows(1000, times=(1000, 1200)), "time"),
        (rows(1000, users=(0, 300), items=(0, 150)), "cold"),
    ],
)
def test_the_scheme_follows_the_test_file_and_no_pair_straddles_folds(test, scheme):
    made = folds.make(TRAIN, test, "auto", 5, 0)
    assert made.scheme == scheme
    for fold, hidden in enumerate(made.hidden):
        assert hidden[made.scored == fold].all()
        assert not np.isin(TRAIN.pair[hidden], TRAIN.pair[~hidden]).any()
    assert np.array_equal(made.parts >= 0, made.scored >= 0)


@pytest.mark.parametrize(
    ("role", "test", "share"),
    [
        ("item", rows(2000, items=(0, 170)), 0.41),
        ("user", rows(2000, users=(0, 250)), 0.2),
        ("user", rows(2000, users=(200, 400)), 1.0),
    ],
)
def test_folds_have_the_test_files_share_of_new_ids(role, test, share):
    made, codes = folds.make(TRAIN, test, "auto", 5, 0), TRAIN.ids(role)[0]
    new = [~np.isin(codes[made.scored == k], codes[~made.hidden[k]]) for k in range(5)]
    assert np.concatenate(new).mean() == pytest.approx(share, abs=0.03)


def test_a_later_test_file_is_matched_by_the_latest_ratings():
    [held] = folds.make(TRAIN, rows(1000, times=(1000, 1200)), "auto", 5, 0).hidden
    assert held.mean() == pytest.approx(1 / 7, abs=0.03)
    assert TRAIN.time[held].min() > np.quantile(TRAIN.time, 0.7)


@pytest.mark.parametrize(("users", "share"), [((0, 300), 1 / 3), ((200, 400), 1.0)])
def test_a_later_test_file_with_new_users_is_matched_in_both_ways(users, share):
    made = folds.make(TRAIN, rows(1000, users=users, times=(1000, 1200)), "auto", 5, 0)
    known, scored = ~made.hidden[0], made.scored == 0
    assert folds.new_share(TRAIN.user[known], TRAIN.user[scored]) == pytest.approx(share, abs=0.04)
    assert known.mean() >= 0.25
    assert TRAIN.time[scored].min() > np.quantile(TRAIN.time, 0.7)


def test_each_users_last_ratings_are_matched_too():
    train, test = rows(3000, items=(0, 499)), rows(600, times=(1000, 1100))
    for part in (train, test):
        part.time[:] += 1e4 * part.user
    made = folds.make(train, test, "auto", 5, 0)
    assert "each user's" in made.summary
    assert len(np.unique(train.user[made.hidden[0]])) > 190


def test_the_papers_holdout_scores_a_quarter():
    made = folds.holdout(TRAIN, 0.25, 0)
    assert (made.scored == 0).mean() == pytest.approx(0.25, abs=0.01)
    assert made.summary == "a random 75/25 holdout"


def test_too_few_ratings_are_refused():
    with pytest.raises(UserError, match="at least 5"):
        folds.make(rows(3), rows(0), "auto", 5, 0)
