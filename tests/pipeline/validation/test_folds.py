from dataclasses import replace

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


def unrepeated(test):
    return test[~np.isin(test.pair, TRAIN.pair)]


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
    made = folds.make(TRAIN, unrepeated(test), "auto", 5, 0)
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


@pytest.mark.parametrize("per_user", [False, True])
@pytest.mark.parametrize("blank", [0.12, 0.7])
def test_blank_times_change_neither_the_scheme_nor_the_period_held_out(blank, per_user):
    def blanked(part):
        missing = np.random.default_rng(1).random(len(part)) < blank
        return replace(part, time=np.where(missing, np.nan, part.time + 1e4 * per_user * part.user))

    train = blanked(TRAIN)
    made = folds.make(train, blanked(rows(1000, times=(1000, 1200))), "auto", 5, 0)
    assert (made.scheme, "each user's" in made.summary) == ("time", per_user)
    assert np.mean(train.time[made.hidden[0]] % 1e4) == pytest.approx(920, abs=60)
    assert folds.make(train, blanked(rows(1000, seed=1)), "auto", 5, 0).scheme == "random"


@pytest.mark.parametrize("times", [(0, 1000), (1000, 1200)])
@pytest.mark.parametrize("share", [0.1, 0.25, 0.7, 1.0])
def test_as_many_scored_rows_repeat_a_pair_as_test_rows_do(share, times):
    test = rows(6000, times=times, seed=1)
    repeats = np.isin(test.pair, TRAIN.pair)
    again, fresh = np.flatnonzero(repeats), np.flatnonzero(~repeats)
    test = test[np.r_[again[: round(1500 * share)], fresh[: round(1500 * (1 - share))]]]
    made = folds.make(TRAIN, test, "auto", 5, 0)
    known = [
        np.isin(TRAIN.pair[made.scored == k], TRAIN.pair[~hidden])
        for k, hidden in enumerate(made.hidden)
    ]
    assert np.concatenate(known).mean() == pytest.approx(share, abs=0.04)
    assert f"and {share:.0%} of the test rows" in made.summary
    assert np.array_equal(made.parts >= 0, made.scored >= 0)


@pytest.mark.parametrize(("new", "size"), [(3, 200), (60, 10)])
def test_the_items_made_new_are_the_size_of_the_test_files_new_ones(new, size):
    def of_items(item):
        return replace(rows(len(item)), item=item.astype(np.int32))

    train = of_items(np.repeat(np.arange(320), np.where(np.arange(320) < 20, 200, 10)))
    test = of_items(np.r_[np.repeat(np.arange(400, 400 + new), size), np.arange(2400) % 20])
    made = folds.make(train, test, "auto", 5, 0)
    whole = [~np.isin(train.item, train.item[~hidden]) for hidden in made.hidden]
    made_new = train.item[np.any(whole, axis=0)]
    assert np.mean(np.bincount(train.item)[made_new] == size) > 0.8


@pytest.mark.parametrize(("enough", "count"), [(100, 1), (2500, 2), (5000, 3), (10**6, 3)])
def test_only_as_many_folds_are_kept_as_score_enough_rows(enough, count):
    whole = folds.make(TRAIN, rows(0), "auto", 3, 0)
    kept = folds.first(whole, TRAIN, enough)
    assert np.array_equal(kept.hidden, whole.hidden[:count])
    assert np.array_equal(kept.scored, np.where(whole.scored < count, whole.scored, -1))
    assert np.array_equal(kept.parts >= 0, kept.scored >= 0) and kept.parts.max() > 0
