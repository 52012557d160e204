import errno
import os
import threading

import pytest

from ratecraft.pipeline.errors import UserError
from ratecraft.pipeline.store import files, outputs


def tree(folder):
    paths = (path for path in folder.rglob("*") if ".ratecraft" not in path.parts)
    return {
        path.relative_to(folder).as_posix(): path.read_text() for path in paths if path.is_file()
    }


def test_a_full_disk_leaves_the_old_file_and_names_it(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    files.write(tmp_path / "a.csv", "old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=r"a\.csv"):
        files.write(tmp_path / "a.csv", "new")
    assert tree(tmp_path) == {"a.csv": "old"}


def test_own_files_are_replaced_and_a_users_are_kept(tmp_path):
    board = tmp_path / "reports" / "leaderboard.csv"
    board.parent.mkdir()
    board.write_text("the user's")
    with outputs.taking(tmp_path):
        files.write(board, "first")
        files.write(board, "second")
        board.write_text("edited")
        files.write(board, "third")
    assert board.read_text() == "third"
    assert sorted(tree(tmp_path).values()) == ["edited", "the user's", "third"]


def test_clean_removes_only_what_was_written_to_build_and_reports(tmp_path):
    with outputs.taking(tmp_path):
        for name in ("build/fits/a.pack", "reports/a.csv", "reports/b.csv"):
            files.write(tmp_path / name, "ours")
        kept = {"submissions/submission.csv": "ours", "history/run.json": "ours"}
        for name, content in kept.items():
            files.write(tmp_path / name, content)
    theirs = {"build/lib.pack": "theirs", "reports/b.csv": "edited", "train.csv": "data"}
    for name, content in theirs.items():
        (tmp_path / name).write_text(content)
    assert outputs.clean(tmp_path) == 2
    assert tree(tmp_path) == kept | theirs
    assert not (tmp_path / "build" / "fits").exists()


def test_clean_leaves_a_folder_that_was_never_used(tmp_path):
    (tmp_path / "build").mkdir()
    assert outputs.clean(tmp_path) == 0
    assert list(tmp_path.iterdir()) == [tmp_path / "build"]


def test_taking_the_folder_sweeps_partial_files_but_not_when_nested(tmp_path):
    partial = tmp_path / "build" / "fits" / f".1{files.PARTIAL_SUFFIX}"
    files.write(partial, "half")
    with outputs.taking(tmp_path):
        assert not partial.exists()
        partial.write_text("in progress")
        with outputs.taking(tmp_path):
            assert partial.exists()


def test_a_second_taker_says_so_and_waits(tmp_path, monkeypatch):
    waiting, entered = threading.Event(), threading.Event()
    monkeypatch.setattr(outputs, "say", lambda line: waiting.set())

    def second():
        with outputs.taking(tmp_path):
            entered.set()

    with outputs.taking(tmp_path):
        threading.Thread(target=second, daemon=True).start()
        assert waiting.wait(10)
        assert not entered.wait(0.2)
    assert entered.wait(10)


def test_a_file_in_place_of_a_folder_is_named(tmp_path):
    (tmp_path / "build").write_text("a script")
    with pytest.raises(UserError, match="build is a file"), outputs.taking(tmp_path):
        pass
