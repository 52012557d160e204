"""On synthetic losses with planted effects, and on runs over synthetic ratings."""

import re

import numpy as np
import pandas as pd
import pytest

from ratecraft.pipeline.evaluation import expected
from ratecraft.pipeline.evaluation.expected import Cases, mean_loss
from ratecraft.pipeline.settings.options import Stage
from tests.pipeline.contest import RIDGE, board, command, run, write_data

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
FOLDS = 3
GROWTH = FOLDS / (FOLDS - 1)


def split(rng, user, item, asked, new_items=0, absent=None):
    """Validated and test cases. The first ``new_items`` items are new wherever they are scored."""
    ids, fold = np.array([user, item]), np.where(asked, FOLDS, rng.integers(FOLDS, size=len(user)))
    known = np.zeros_like(ids)
    for k in range(FOLDS + 1):
        for role, codes in enumerate(ids):
            seen = ~asked & (fold != k) & (item >= new_items)
            known[role, fold == k] = np.bincount(codes, seen)[codes[fold == k]]
    total = np.array([np.bincount(codes)[codes] for codes in ids])
    return [
        Cases(ids[:, own], known[:, own], total[:, own], [] if absent is None else [absent[own]])
        for own in (~asked, asked)
    ]


def plain(rng, rows=3000, users=300, items=60):
    return rng.integers(users, size=rows), rng.integers(items, size=rows), rng.random(rows) < 0.25


def coverage(trial, count=300):
    """How often the interval holds the test mean, and how often that of plain rows does."""
    held = []
    for seed in range(count):
        losses, truth, (_, low, high) = trial(np.random.default_rng(seed))
        margin = 1.96 * losses.std() * np.sqrt(1 / len(losses) + 1 / len(truth))
        held.append([low <= truth.mean() <= high, abs(truth.mean() - losses.mean()) <= margin])
    return np.mean(held, axis=0)


def test_extra_ratings_are_told_from_the_kind_of_user_who_has_many():
    """Known ratings lower the loss, yet users with more of them have the higher losses."""
    rng = np.random.default_rng(0)
    user = np.repeat(np.arange(20_000), rng.integers(2, 9, 20_000))
    cases = split(rng, user, rng.integers(50, size=len(user)), rng.random(len(user)) < 0.25)
    losses, truth = (
        2 / (1 + own.known[0]) + 0.4 * own.total[0] + rng.normal(size=len(own)) for own in cases
    )
    assert np.corrcoef(losses, cases[0].known[0])[0, 1] > 0
    value, low, high = mean_loss(losses, *cases, GROWTH)
    assert value == pytest.approx(truth.mean(), abs=0.03)
    assert low < truth.mean() < high < losses.mean() - 0.1


def test_the_test_rows_mix_of_new_ids_and_missing_side_rows_counts():
    rng = np.random.default_rng(0)
    user, item, _ = plain(rng, 40_000, 2000, 2000)
    absent = user < 400
    asked = rng.random(len(user)) < 0.1 + 0.3 * absent + 0.3 * (item < 400)
    cases = split(rng, user, item, asked, 400, absent)
    losses, truth = (own.absent[0] + rng.normal(own.known[1] == 0) for own in cases)
    value, low, high = mean_loss(losses, *cases, GROWTH)
    assert value == pytest.approx(truth.mean(), abs=0.05)
    assert losses.mean() + 0.3 < low < truth.mean() < high


def test_the_interval_holds_where_the_test_users_are_others():
    def trial(rng):
        user, item, _ = plain(rng, users=120)
        validated, test = split(rng, user, item, user < 30)
        validated.known[0] = 0
        level = rng.normal(0, 0.6, 120)
        losses, truth = (rng.normal(level[own.ids[0]]) for own in (validated, test))
        return losses, truth, mean_loss(losses, validated, test, GROWTH)

    ours, by_rows = coverage(trial)
    assert by_rows < 0.7 < 0.9 <= ours <= 0.99


def test_the_interval_holds_with_a_few_new_items():
    def trial(rng):
        user, item, asked = plain(rng)
        cases = split(rng, user, item, (item < 5) | asked & (item >= 25), new_items=25)
        level = rng.normal(0, 0.8, 60) * (np.arange(60) < 25)
        losses, truth = (rng.normal(level[own.ids[1]]) for own in cases)
        return losses, truth, mean_loss(losses, *cases, GROWTH)

    ours, by_rows = coverage(trial)
    assert by_rows < 0.7 < 0.9 <= ours <= 0.99


def test_the_interval_holds_where_losses_drift_between_periods():
    def trial(rng):
        user, item, _ = plain(rng)
        time = np.linspace(0, 8, len(user), endpoint=False)
        asked = time >= 4
        drifting = rng.normal(np.cumsum(rng.normal(0, 0.2, 8))[time.astype(int)])
        losses, cases = drifting[~asked], split(rng, user, item, asked)
        return losses, drifting[asked], mean_loss(losses, *cases, 1, time[~asked])

    ours, by_rows = coverage(trial)
    assert by_rows < 0.5 < 0.9 <= ours <= 0.99


def test_losses_may_have_any_unit_and_sign():
    rng = np.random.default_rng(0)
    cases = split(rng, *plain(rng))
    losses = rng.exponential(size=len(cases[0]))
    usual = mean_loss(losses, *cases, GROWTH)
    assert mean_loss(1e-4 * losses - 3, *cases, GROWTH) + 3 == pytest.approx(1e-4 * usual)


@pytest.mark.parametrize("rows", [3, 4, 12])
@pytest.mark.parametrize("users", [1, 2, 50])
def test_tiny_data_gets_an_interval_within_the_losses(rows, users):
    rng = np.random.default_rng(0)
    user, item, _ = plain(rng, rows, users)
    cases, losses = split(rng, user, item, np.arange(rows) == 0), np.arange(rows - 1) % 2.0
    for time in (None, np.full(rows - 1, np.nan)):
        value, low, high = mean_loss(losses, *cases, GROWTH, time)
        assert 0 <= low < value < high <= 1
    assert list(mean_loss(0 * losses + 2, *cases, GROWTH)) == [2, 2, 2]


def test_one_loss_has_no_interval():
    cases = split(np.random.default_rng(0), np.arange(2), np.arange(2), np.array([False, True]))
    np.testing.assert_equal(mean_loss(np.array([3.0]), *cases, 2), [3, np.nan, np.nan])


def test_a_run_leads_with_a_score_that_holds_where_the_validated_one_does_not(tmp_path, capsys):
    truth = write_data(tmp_path / "data", users=6000, items=16)
    results = run(tmp_path, head="folds = 2")
    table, tested = board(tmp_path), np.mean((results.entry("final").test - truth) ** 2) ** 0.5
    final = table.loc["final"]
    assert final.expected_low < tested < final.expected_high < final.rmse
    assert list(table.expected.dropna().index) == ["final"]
    lead = (
        f"Expect an RMSE of {final.expected:.4f} on the test file "
        f"(95% interval {final.expected_low:.4f} to {final.expected_high:.4f}).\n"
    )
    assert lead in capsys.readouterr().out


@pytest.mark.parametrize(("copies", "fresh"), [(500, 0), (500, 500)])
def test_copies_of_training_rows_are_expected_to_keep_their_ratings(
    tmp_path, capsys, copies, fresh
):
    truth, data = write_data(tmp_path / "data"), tmp_path / "data"
    unseen = pd.read_csv(data / "test.csv").assign(rating=truth)[:fresh]
    test = pd.concat([pd.read_csv(data / "train.csv")[:copies], unseen])
    test.drop(columns="rating").to_csv(data / "test.csv", index=False)
    submitted = run(tmp_path, "gaussian = {}").entry("final").test
    final, tested = board(tmp_path).loc["final"], np.mean((submitted - test.rating) ** 2) ** 0.5
    assert final.expected_low - 1e-5 < tested < final.expected_high + 1e-5 < 0.85 * final.rmse
    assert "copies of training rows (500) keep their ratings" in capsys.readouterr().out


def test_rows_that_the_training_file_repeats_too_are_further_ratings(tmp_path, capsys):
    write_data(tmp_path / "data")
    train, rng = pd.read_csv(tmp_path / "data" / "train.csv"), np.random.default_rng(0)
    again = train[:400].assign(rating=rng.permutation(train.rating)[:400])
    pd.concat([train, again]).to_csv(tmp_path / "data" / "train.csv", index=False)
    train[400:900].drop(columns="rating").to_csv(tmp_path / "data" / "test.csv", index=False)
    run(tmp_path)
    final = board(tmp_path).loc["final"]
    assert final.expected == pytest.approx(final.rmse, rel=0.15)
    assert "copies of" not in capsys.readouterr().out


def test_test_ratings_are_never_read(tmp_path):
    truth, path, figures = write_data(tmp_path / "data"), tmp_path / "data" / "test.csv", []
    for ratings in (truth, 10 - truth):
        pd.read_csv(path).assign(rating=ratings).to_csv(path, index=False)
        run(tmp_path)
        figures.append(board(tmp_path).loc["final"])
    assert figures[0].test_rmse < figures[1].test_rmse
    assert figures[0].filter(like="expected").equals(figures[1].filter(like="expected"))


def test_without_a_test_file_it_is_for_rows_like_the_validated_ones(tmp_path, capsys):
    write_data(tmp_path / "data")
    (tmp_path / "data" / "test.csv").unlink()
    run(tmp_path, until=Stage.REPORT)
    final = board(tmp_path).loc["final"]
    assert final.expected_low < final.expected < min(final.rmse, final.expected_high)
    for text in (capsys.readouterr().out, (tmp_path / "out/reports/report.html").read_text()):
        assert f"{final.expected:.4f} on further rows like the validated ones" in text


def test_a_sample_of_many_rows_gives_a_wider_interval_around_the_same_score(tmp_path, monkeypatch):
    run(tmp_path)
    whole = board(tmp_path).loc["final"]
    monkeypatch.setattr(expected, "MOST_ROWS", 300)
    run(tmp_path)
    sample = board(tmp_path).loc["final"]
    assert sample.expected_low < whole.expected < sample.expected_high
    assert sample.expected_high - sample.expected_low > whole.expected_high - whole.expected_low


def test_the_history_keeps_it_and_reads_records_that_lack_it(tmp_path):
    run(tmp_path)
    old = tmp_path / "out" / "history" / "run-0001.toml"
    old.write_text(re.sub(r"(?m)^(expected\w*|has_test) = .*\n", "", old.read_text()))
    run(tmp_path, RIDGE)
    latest = board(tmp_path).expected["final"]
    assert f"{latest:.4f}" in command("leaderboard", "--out", tmp_path / "out")
    finals = board(tmp_path, "history").loc["final"].sort_values("run")
    np.testing.assert_equal(finals.expected.to_numpy(), [np.nan, latest])
