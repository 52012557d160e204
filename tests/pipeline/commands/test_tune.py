import re

import pytest

from ratecraft.pipeline.commands import tune as tuning
from ratecraft.pipeline.errors import UserError
from ratecraft.pipeline.members.search import MOST_REPEATS
from ratecraft.pipeline.settings import preset
from tests.pipeline.contest import board, command, write_data, write_preset

pytest.importorskip("optuna")

RIDGE = 'ridge = {{ kind = "sklearn.linear_model.Ridge", alpha = {}, search = {{ alpha = {} }} }}'
POOR = RIDGE.format(1e5, [0.1, 1e5, "log"])


def tune(folder, models, *options, out="out"):
    write_data(folder / "data")
    mine = write_preset(folder, models)
    return command(
        "tune", folder / "data", "--out", folder / out, "--preset", mine, "--jobs", 1, *options
    )


def tuned(folder, out="out"):
    return preset.load(str(folder / out / "tuned.toml")).models


def test_the_written_preset_scores_as_promised_and_is_marked(tmp_path):
    printed = tune(tmp_path, POOR, "--trials", 7)
    before, best = map(float, re.search(r"\nridge +7 +(\S+) +(\S+)", printed).groups())
    assert best < before - 0.2
    out = tmp_path / "out"
    printed = command("run", tmp_path / "data", "--out", out, "--preset", out / "tuned.toml")
    table = board(tmp_path)
    assert table.rmse["ridge"] == pytest.approx(best, abs=1e-4)
    assert table.tuned[["ridge", "blend", "final"]].all()
    assert not table.tuned["user_mean"]
    for text in (printed, (out / "reports" / "report.html").read_text()):
        assert "optimistic" in text


def test_a_resumed_search_equals_an_unbroken_one(tmp_path):
    whole = re.findall(r"trial .*", tune(tmp_path, POOR, "--trials", 8, out="whole"))
    parts = tune(tmp_path, POOR, "--trials", 3) + tune(tmp_path, POOR, "--trials", 8)
    assert re.findall(r"trial .*", parts) == whole
    assert len(whole) == 8
    assert tuned(tmp_path)["ridge"] == tuned(tmp_path, "whole")["ridge"]


def test_no_trial_starts_that_would_overrun_the_budget(tmp_path, monkeypatch):
    clock, tasks = [0.0], tuning._tasks

    def slowly(*arguments):
        clock[0] += 25
        return tasks(*arguments)

    monkeypatch.setattr(tuning, "monotonic", lambda: clock[0])
    monkeypatch.setattr(tuning, "_tasks", slowly)
    tune(tmp_path, POOR, "--minutes", 1)
    assert clock == [50]


def test_settings_that_fail_or_do_worse_leave_the_model_as_it_was(tmp_path):
    worse = RIDGE.format(1, [1e5, 1e6, "linear"]).replace("ridge", "worse", 1)
    printed = tune(tmp_path, f"{RIDGE.format(1, [-2.0, -1.0, 'linear'])}\n{worse}", "--trials", 8)
    assert printed.count(": failed") == 7
    for name in ("ridge", "worse"):
        assert tuned(tmp_path)[name].settings == {"alpha": 1}
        assert not tuned(tmp_path)[name].tuned


def test_a_search_ends_when_its_space_is_used_up(tmp_path):
    printed = tune(tmp_path, RIDGE.format(1, [2, 4, "linear"]), "--minutes", 1)
    assert MOST_REPEATS < printed.count(", trial ") < 3 * MOST_REPEATS


def test_a_built_in_model_is_searched_in_its_own_space(tmp_path):
    printed = tune(tmp_path, "mf = { epochs = 3 }", "--trials", 2)
    assert re.search(r"mf, trial 2: \d\.\d{4}  \w+=", printed)


def test_an_edited_preset_is_not_replaced(tmp_path):
    tune(tmp_path, POOR, "--trials", 1)
    path = tmp_path / "out" / "tuned.toml"
    path.write_text(path.read_text() + "# mine\n")
    with pytest.raises(UserError, match="not as tuning wrote it"):
        tune(tmp_path, POOR, "--trials", 2)
    assert path.read_text().endswith("# mine\n")


@pytest.mark.parametrize(
    ("models", "options", "message"),
    [
        ("", [], "No model of the preset has anything to tune"),
        (POOR, ["--model", "user_mean"], "has nothing to tune"),
        (POOR, ["--model", "rigde"], "No model 'rigde'"),
        (POOR.replace("{ alpha", "{ alhpa"), [], "alhpa"),
        (RIDGE.format(1, [0, 1, "log"]), [], "low above 0"),
    ],
)
def test_mistakes_are_named(tmp_path, models, options, message):
    with pytest.raises(UserError, match=message):
        tune(tmp_path, models, "--trials", 2, *options)


def test_the_best_settings_of_a_search_on_other_folds_are_tried_first(tmp_path):
    tune(tmp_path, POOR, "--trials", 6)
    best = tuned(tmp_path)["ridge"].settings["alpha"]
    assert re.search(
        rf"trial 2: \S+  alpha={best}\n", tune(tmp_path, POOR, "--trials", 2, "--seed", 1)
    )


def test_a_search_takes_choices_and_a_range_without_its_spacing(tmp_path):
    search = (
        'search = { alpha = [0.1, 1e5], fit_intercept = [true, false], solver = ["svd", "lsqr"] }'
    )
    printed = tune(
        tmp_path,
        f'ridge = {{ kind = "sklearn.linear_model.Ridge", alpha = 1e5, {search} }}',
        "--trials",
        9,
    )
    assert all(text in printed for text in ("=svd", "=lsqr", "=True", "=False"))
    assert min(map(float, re.findall(r"alpha=(\S+)", printed))) < 100
    assert tuned(tmp_path)["ridge"].settings["alpha"] < 1e5


def test_a_search_seeks_the_highest_score_where_the_metric_says_so(tmp_path):
    printed = tune(tmp_path, POOR, "--trials", 4, "--metric", "qwk")
    before, best = map(float, re.search(r"QWK before.*\nridge +4 +(\S+) +(\S+)", printed).groups())
    assert best == max(map(float, re.findall(r"trial \d: (\S+)", printed))) > before
    options = "--out", tmp_path / "out", "--metric", "qwk", "--until", "train"
    command("run", tmp_path / "data", "--preset", tmp_path / "out" / "tuned.toml", *options)
    assert board(tmp_path).qwk["ridge"] == pytest.approx(best, abs=0.01)
