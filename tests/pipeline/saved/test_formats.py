"""Saved runs and histories outlive the version that wrote them.

A failure here means that users' saved runs would break or change. Keep reading the old form.
"""

import tarfile
from pathlib import Path

import pandas as pd
import pytest

from ratecraft.pipeline.saved import run as saved
from ratecraft.pipeline.settings import preset
from tests.pipeline.contest import command
from tests.pipeline.saved.record import PREDICT


@pytest.fixture(params=range(1, saved.FORMAT + 1))
def recorded(request, tmp_path, monkeypatch):
    with tarfile.open(
        Path(__file__).with_name(f"format-{request.param}-built-in.tar.xz")
    ) as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)


def test_a_saved_run_predicts_as_it_did(recorded):
    command(*PREDICT, "now.csv")
    pd.testing.assert_frame_equal(pd.read_csv("now.csv"), pd.read_csv("expected.csv"), atol=2e-4)
    kinds = {spec.kind for spec in preset.load("history/run-0001.toml").models.values()}
    assert len(saved.load(Path()).models) == len(kinds) == 7


def test_a_history_ranks_as_it_did(recorded):
    expected = pd.read_csv("reports/history.csv")
    Path("reports/history.csv").unlink()
    command("leaderboard")
    pd.testing.assert_frame_equal(pd.read_csv("reports/history.csv")[expected.columns], expected)
