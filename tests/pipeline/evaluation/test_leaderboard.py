import json
import shutil

import numpy as np
import pandas as pd
import pytest

from ratecraft.pipeline.commands import run as stages
from ratecraft.pipeline.errors import UserError
from ratecraft.pipeline.evaluation.history import History
from ratecraft.pipeline.settings.options import Options, Stage
from tests.pipeline.contest import RIDGE, board, command, run, write_data, write_preset


def stored(folder):
    return {p: p.read_bytes() for p in (folder / "out" / "history").rglob("*") if p.is_file()}


def test_the_csv_holds_this_runs_figures_and_what_reproduces_them(tmp_path):
    run(tmp_path, 'earlier = { kind = "sklearn.linear_model.Lasso" }')
    results = run(tmp_path, 'ridge = { kind = "sklearn.linear_model.Ridge", alpha = 3 }')
    table = board(tmp_path)
    assert set(table.index) == {entry.name for entry in results.entries}
    squares = (results.entry("ridge").out_of_fold - results.problem.ratings) ** 2
    by_fold = pd.Series(squares).groupby(results.problem.folds.scored).mean() ** 0.5
    assert table.rmse["ridge"] == pytest.approx(squares.mean() ** 0.5, abs=1e-6)
    assert table.fold_sd["ridge"] == pytest.approx(by_fold.std(), abs=1e-6)
    assert np.allclose(table.difference, table.rmse - table.rmse["final"], atol=2e-6)
    assert table.verdict["global_mean"] == "worse"
    assert 0 < table.low["global_mean"] < table.difference["global_mean"]
    assert table.weight["ridge"] > 0.5
    assert json.loads(table.settings["ridge"])["alpha"] == 3
    assert "test_rmse" not in table


def test_final_comes_first_and_is_the_measure_even_where_a_model_beats_it(tmp_path, capsys):
    blend = '[blend]\nmethod = "mean"\nmembers = ["ridge", "global_mean"]'
    run(tmp_path, f"{RIDGE}\ngroup_mean = false\n{blend}", head='folds = 3\nminmax = "off"')
    table, printed = board(tmp_path), capsys.readouterr().out
    order = ["final", "ridge", "user_mean", "item_mean", "global_mean"]
    assert list(table.index) == [*order, "mean", "clipped"]
    assert list(table.index[table.baseline]) == order[2:]
    assert list(table.verdict[:2]) == ["leader", "better"]
    rows = printed.partition("\nEntry")[2].splitlines()[1:]
    assert [row.split()[0] for row in rows[:5]] == order
    assert rows[2].split()[1] == "baseline"
    assert rows[5] == "In the CSV only, as they change next to nothing: mean, clipped."


def test_weights_that_do_not_add_to_one_are_explained(tmp_path, capsys):
    run(tmp_path)
    total = board(tmp_path).weight.round(2).sum()
    assert f"The weights add to {total:.2f}. They need not" in capsys.readouterr().out


def test_a_change_is_judged_against_earlier_runs(tmp_path, capsys):
    run(tmp_path)
    run(tmp_path, RIDGE)
    assert "a real gain" in capsys.readouterr().out.splitlines()[-1]
    run(tmp_path, 'ridge = { kind = "sklearn.linear_model.Ridge", alpha = 1e9 }')
    assert "a real loss" in capsys.readouterr().out
    printed = command("leaderboard", "--out", tmp_path / "out")
    assert "alpha=1e+09" in printed
    table = board(tmp_path, "history")
    assert table.run["final"].iloc[0] == 2
    assert list(table.index).count("user_mean") == 1


def test_the_history_survives_cleaning_and_does_not_grow_on_a_rerun(tmp_path):
    run(tmp_path, RIDGE)
    before = stored(tmp_path)
    command("clean", "--out", tmp_path / "out")
    assert "ridge" in command("leaderboard", "--out", tmp_path / "out")
    run(tmp_path, RIDGE)
    run(tmp_path, RIDGE, until=Stage.TRAIN)
    assert stored(tmp_path) == before


def test_other_data_and_other_folds_get_tables_of_their_own(tmp_path):
    run(tmp_path)
    run(tmp_path, seed=1)
    run(tmp_path, head="holdout = 0.25")
    write_data(tmp_path / "data", seed=1)
    run(tmp_path)
    printed = command("leaderboard", "--out", tmp_path / "out")
    table = board(tmp_path, "history")
    assert table.groupby("board").run.nunique().tolist() == [1, 1, 1, 1]
    assert (table.verdict == "leader").sum() == 4
    assert "RMSE on a random 75/25 holdout" in printed


def test_a_stored_run_repeats_itself_as_a_preset(tmp_path):
    first = run(tmp_path, 'ridge = { kind = "sklearn.linear_model.Ridge", alpha = 30 }')
    preset = str(tmp_path / "out" / "history" / "run-0001.toml")
    again = stages.run(
        Options(tmp_path / "data", tmp_path / "new", preset, until=Stage.POSTPROCESS)
    )
    assert (again.entry("final").test == first.entry("final").test).all()


def test_damaged_and_later_records_are_left_out_and_left_alone(tmp_path, capsys):
    run(tmp_path)
    run(tmp_path, RIDGE)
    folder = tmp_path / "out" / "history"
    later = (folder / "run-0002.toml").read_text().replace("format = 2", "format = 99")
    (folder / "run-0002.toml").write_text(later)
    (folder / "run-0003.toml").write_text("[record")
    run(tmp_path, RIDGE)
    printed = capsys.readouterr().out
    assert "later Ratecraft" in printed
    assert "run-0003.toml is damaged" in printed
    assert [each.number for each in History(tmp_path / "out").runs] == [1, 4]
    assert (folder / "run-0002.toml").read_text() == later


def test_lost_errors_cost_only_the_intervals(tmp_path):
    run(tmp_path)
    shutil.rmtree(tmp_path / "out" / "history" / "errors")
    command("leaderboard", "--out", tmp_path / "out")
    assert board(tmp_path, "history").verdict["global_mean"] == "unknown"
    run(tmp_path)
    assert board(tmp_path).verdict["global_mean"] == "worse"


def test_the_demo_is_labelled_synthetic_everywhere(tmp_path):
    printed = command("run", "--out", tmp_path / "out", "--preset", write_preset(tmp_path))
    table = board(tmp_path)
    assert table.synthetic.all()
    assert (table.test_rmse > table.noise_floor).all()
    for text in (printed, (tmp_path / "out" / "reports" / "report.html").read_text()):
        assert "The data is synthetic" in text
        assert f"{table.noise_floor.iloc[0]:.4f}" in text
        assert "13.196" not in text


def test_kaggles_scores_stand_apart_on_emi(tmp_path):
    (tmp_path / "data").mkdir()
    rows = "".join(f"{n % 3},{n % 6},{n // 5},{n * 37 % 101},1\n" for n in range(200))
    (tmp_path / "data" / "train.csv").write_text("Artist,Track,User,Rating,Time\n" + rows)
    run(tmp_path, until=Stage.REPORT)
    page = (tmp_path / "out" / "reports" / "report.html").read_text()
    for text in (command("leaderboard", "--out", tmp_path / "out"), page):
        assert text.index("another test set") < text.index("13.196")
    assert "13.196" not in (tmp_path / "out" / "reports" / "leaderboard.csv").read_text()


def test_outputs_inside_the_data_folder_are_not_taken_for_data(tmp_path):
    data = tmp_path / "data"
    write_data(data)
    for models in ("", RIDGE):
        printed = command("run", data, "--out", data, "--preset", write_preset(tmp_path, models))
    assert "a real gain" in printed


def test_no_run_yet(tmp_path):
    with pytest.raises(UserError, match="holds no run"):
        command("leaderboard", "--out", tmp_path)
