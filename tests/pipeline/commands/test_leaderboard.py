import pandas as pd
import pytest

from ratecraft.pipeline.errors import UserError
from tests.pipeline.contest import command, write_data


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_data(tmp_path / "data")
    return lambda *more, until="submission": command(
        "run", "data", "--preset", "baselines", "--until", until, *more
    )


def test_a_public_score_stands_beside_the_run_and_its_file(run, tmp_path):
    run(until="postprocess")
    run()
    command("note", "1", "--public", "0.9123")
    command("note", "1", "--text", "=first try\n[record]\n")
    command("note", "1", "--text", "=second try")
    run()
    (kept,) = (tmp_path / "submissions").glob("final-*.csv")
    (line,) = (line for line in command("leaderboard").splitlines() if kept.name in line)
    final = pd.read_csv("reports/history.csv").set_index("model").loc["final"]
    assert line.split()[:4] == ["1", f"{final.rmse:.4f}", f"{final.expected:.4f}", "0.9123"]
    assert (final.public, final.note, final.submission) == (0.9123, "'=second try", kept.name)
    assert "0 to run" in command("run", "data", "--preset", "history/run-0001.toml")


def test_other_test_rows_make_another_run_with_a_file_of_its_own(run, tmp_path):
    run()
    pd.read_csv("data/test.csv")[::-1].to_csv("data/test.csv", index=False)
    run()
    printed = command("leaderboard")
    kept = [path.name for path in (tmp_path / "submissions").glob("final-*.csv")]
    assert len(kept) == 2 and all(name in printed for name in kept)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["7", "--public", "1"], "no run 7. The runs are 1"),
        (["1"], "--public, a remark as --text"),
        (["1", "--public", "nan"], "must be a number"),
    ],
)
def test_a_note_that_cannot_be_kept_is_refused(run, arguments, message):
    run()
    with pytest.raises(UserError, match=message):
        command("note", *arguments)
