import os
import shutil
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from ratecraft.pipeline.errors import UserError
from ratecraft.pipeline.store import code

UNCHANGED = "Fits: 0 to run"
RUN = "run", "data", "--preset", "light.toml"
SUBMISSION = Path("submissions/submission.csv")


def edit(name, old, new):
    """Change a file while keeping its modification time."""
    path = Path(name)
    before, content = path.stat(), path.read_bytes()
    assert old.encode() in content
    path.write_bytes(content.replace(old.encode(), new.encode(), 1))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def test_each_stage_stops_after_itself(run):
    def reached():
        board = Path("reports/leaderboard.csv")
        rows = set(pd.read_csv(board)["model"]) if board.exists() else set()
        return [
            any(Path().glob("build/features/*")),
            any(Path().glob("build/fits/*")),
            "blend" in rows,
            "final" in rows,
            SUBMISSION.exists(),
            Path("reports/report.html").exists(),
        ]

    for done, stage in enumerate(
        ("features", "train", "blend", "postprocess", "submission", "report"), 1
    ):
        run("--until", stage)
        assert reached() == [True] * done + [False] * (6 - done), stage


def test_only_what_changed_is_retrained(run, snapshot):
    assert "Fits: 12 to run" in run("--until", "train")
    assert "Fits: 0 to run, 12 reused" in run("--until", "blend")
    before = snapshot("build/fits/*")
    edit("light.toml", "rank = 4", "rank = 5")
    assert "Fits: 4 to run, 8 reused" in run("--until", "blend")
    added = snapshot("build/fits/*").keys() - before.keys()
    assert {Path(name).name.partition("-")[0] for name in added} == {"mf"}


def test_a_run_with_nothing_to_do_fits_nothing_and_changes_no_file(run, snapshot):
    first = run()
    before = snapshot()
    again = run()
    assert "Fits: 0 to run" in again
    assert again.partition("Entry")[2] == first.partition("Entry")[2] != ""
    assert snapshot() == before


def test_help_loads_no_libraries(start):
    shown, imports = start(
        "--help", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    ).communicate()
    assert "predict" in shown
    assert "typer" in imports
    assert "numpy" not in imports


def test_every_kind_of_change_is_noticed(run, monkeypatch):
    Path("child.toml").write_text('extends = "light.toml"\n[models]\nfm = { rank = 2, epochs = 2 }')
    changes = {
        "data": lambda: edit("data/users.csv", '"Male"', '"Mule"'),
        "removed file": Path("data/words.csv").unlink,
        "parent preset": lambda: edit("light.toml", "rank = 4", "rank = 5"),
        "code or libraries": lambda: monkeypatch.setattr(code, "of", lambda *_: "other"),
    }
    options = "--until", "submission"
    run(*options, preset="child.toml")
    for name, change in changes.items():
        assert UNCHANGED in run(*options, preset="child.toml"), name
        change()
        assert UNCHANGED not in run(*options, preset="child.toml"), name
    expected = SUBMISSION.read_bytes()
    for change in (SUBMISSION.unlink, lambda: edit(SUBMISSION, "1", "2")):
        change()
        run(*options, preset="child.toml")
        assert SUBMISSION.read_bytes() == expected
    assert UNCHANGED not in run(*options, "--seed", 1, preset="child.toml")


def test_damaged_cache_entries_are_rebuilt(run):
    run("--until", "submission")
    expected = SUBMISSION.read_bytes()
    for pattern in ("features/*.pack", "fits/mf-*"):
        path = next(Path("build").glob(pattern))
        path.write_bytes(path.read_bytes()[:100])
    assert "Fits: 1 to run" in run("--until", "submission")
    assert SUBMISSION.read_bytes() == expected


def test_jobs_and_hash_seed_do_not_change_the_bytes(run, start):
    run("--jobs", 1, "--until", "submission")
    options = "--jobs", 3, "--out", "other", "--until", "submission"
    start(*RUN, *options, env=os.environ | {"PYTHONHASHSEED": "7"}).communicate()
    assert ("other" / SUBMISSION).read_bytes() == SUBMISSION.read_bytes()


def test_bad_input_gives_one_message_and_changes_nothing(run, start, snapshot):
    run("--until", "submission")
    train = Path("data/train.csv")
    header, *rows = train.read_text().splitlines()
    for lines, said in (
        ([header, rows[0], "1,4,2,loud,3", *rows[1:]], ["train.csv", "line 3", "loud"]),
        (["Artist,Track,User", "1,4,2", "1,5,3"], ["train.csv", "Rating"]),
        (None, ["train"]),
    ):
        train.write_text("\n".join(lines)) if lines else train.unlink()
        before = snapshot()
        process = start(*RUN)
        message = process.communicate()[1]
        assert process.returncode == 2
        first, *settings = message.splitlines()
        assert all(line.startswith("  ") and " = " in line for line in settings), message
        assert all(part in first for part in said), message
        assert snapshot() == before


def test_the_data_folder_can_be_the_output_folder(run, snapshot):
    before = snapshot("data/*")
    first = run("--out", "data", "--until", "submission")
    assert UNCHANGED in run("--out", "data", "--until", "submission")
    again = run("--out", "data")
    assert "Fits: 0 to run" in again
    assert again.partition("Features:")[0] == first.partition("Features:")[0]
    assert snapshot("data/*") == before


def test_a_users_submissions_survive(run, snapshot):
    SUBMISSION.parent.mkdir()
    SUBMISSION.write_text("my final")
    Path("submissions/mf.csv").write_text("my own mf")
    printed = run("--until", "submission")
    found = snapshot("submissions/*")
    assert found["submissions/mf.csv"] == b"my own mf"
    assert "submissions/mf.ratecraft.csv" in found
    (kept,) = (name for name, content in found.items() if content == b"my final")
    assert Path(kept).name in printed


def test_an_input_is_never_written_over(run):
    SUBMISSION.parent.mkdir()
    for path in Path("data").iterdir():
        shutil.copy(path, SUBMISSION.parent)
    Path("submissions/test.csv").rename(SUBMISSION)
    Path("submissions/competition.toml").write_text('[test]\nfile = "submission.csv"')
    with pytest.raises(UserError, match="one of the inputs"):
        run(data="submissions")
    assert SUBMISSION.read_bytes() == Path("data/test.csv").read_bytes()


def test_submissions_that_a_run_does_not_renew_are_moved_away(run, snapshot):
    run("--until", "submission")
    first = snapshot("submissions/*")
    edit("light.toml", "mf = {", 'svd = { kind = "mf",')
    run("--until", "submission", "--seed", 1)
    assert not Path("submissions/mf.csv").exists()
    assert list(snapshot("submissions/earlier/*").values()) == [first["submissions/mf.csv"]]
    assert first[SUBMISSION.as_posix()] in snapshot("submissions/final-*").values()
    Path("data/test.csv").unlink()
    run("--until", "submission")
    assert snapshot("submissions/*").keys() == snapshot("submissions/final-*").keys()


def test_the_means_equal_the_organisers_benchmarks(run, real_data):
    archive = real_data / "MusicHackathon.zip"
    run("--until", "submission", data=archive, preset="baselines")
    theirs = {"global": "global", "user": "users", "item": "tracks", "group": "artists"}
    with zipfile.ZipFile(archive) as source:
        for role, name in theirs.items():
            ours = np.loadtxt(f"submissions/{role}_mean.csv")
            assert ours.shape == (125_794,)
            expected = np.loadtxt(source.open(f"{name}_mean_benchmark.csv"))
            np.testing.assert_allclose(ours, expected, rtol=0, atol=1e-4)


def test_names_that_the_terminal_cannot_show_are_escaped(project, start):
    (project / "data").rename(project / "данные")
    (project / "данные" / "заметки.md").touch()
    words = "run", "данные", "--preset", "baselines", "--until", "features"
    printed, errors = start(*words, env=os.environ | {"PYTHONIOENCODING": "ascii"}).communicate()
    assert (errors, "Not used: \\u0437" in printed) == ("", True)


def test_compile_leaves_no_loop_for_fast_to_compile(project, start):
    script = """
import gc, numba
from pathlib import Path
from ratecraft.pipeline.commands.compile import compile_loops
from ratecraft.pipeline.commands.run import run
from ratecraft.pipeline.settings.options import Options
from ratecraft.pipeline.settings.options import Stage

def loops():
    kind = numba.core.dispatcher.Dispatcher
    return sum(len(each.signatures) for each in gc.get_objects() if issubclass(type(each), kind))

compile_loops()
before = loops()
run(Options(Path("data"), preset="fast", until=Stage.SUBMISSION))
assert loops() == before > 0
"""
    process = start("-c", script, program=sys.executable)
    errors = process.communicate()[1]
    assert process.returncode == 0, errors
