"""Saved runs, histories and tuning trials outlive the version that wrote them.

A failure here means that users' stored work would break or change. Keep reading the old form.
"""

import re
import sys
import tarfile
from pathlib import Path

import pandas as pd
import pytest

from ratecraft.pipeline.saved import run as saved
from ratecraft.pipeline.settings import preset
from tests import planted
from tests.pipeline.contest import command
from tests.pipeline.saved.record import CASES, PREDICT, TUNE

every_case = pytest.mark.parametrize(
    "case", [pytest.param(c, marks=[planted.needs_torch] * ("attention" in c)) for c in CASES]
)


@pytest.fixture(params=range(1, saved.FORMAT + 1))
def recorded(request, case, tmp_path, monkeypatch):
    with tarfile.open(Path(__file__).with_name(f"format-{request.param}-{case}.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    for own in tmp_path.glob("*.py"):  # the upgrade step of the changelog
        own.write_text(own.read_text().replace("from models.", "from ratecraft.models."))


def predicts_as_it_did(case):
    command(*PREDICT, "now.csv", *("--preset", "tiny.toml") * (case == "own"))
    pd.testing.assert_frame_equal(pd.read_csv("now.csv"), pd.read_csv("expected.csv"), atol=2e-4)


@every_case
def test_a_saved_run_predicts_as_it_did(recorded, case):
    predicts_as_it_did(case)
    assert saved.load(Path()).members.keys() == preset.load("history/run-0001.toml").models.keys()


@every_case
def test_a_history_ranks_as_it_did(recorded):
    expected = pd.read_csv("reports/history.csv")
    Path("reports/history.csv").unlink()
    command("leaderboard")
    found = pd.read_csv("reports/history.csv")[expected.columns]
    found, expected = (each.set_index(["run", "model"]).sort_index() for each in (found, expected))
    assert found["low"].notna().all()
    if expected.loc[(1, "final"), "difference"]:  # they were measured against another entry then
        found, expected = (
            each.drop(columns=["difference", "low", "high"]) for each in (found, expected)
        )
    pd.testing.assert_frame_equal(found.drop(columns="verdict"), expected.drop(columns="verdict"))


@pytest.mark.parametrize("case", ["own"])
def test_a_new_run_is_compared_with_the_stored_one(recorded):
    printed = command("run", "synthetic", "--preset", "baselines", "--until", "postprocess")
    assert "other run" not in printed
    Path("two.toml").write_text('extends = "baselines"\nfolds = 2')
    printed = command("run", "synthetic", "--preset", "two.toml", "--until", "postprocess")
    assert re.search(r"other run \(1, tiny\), the final .*±", printed)


@pytest.mark.parametrize("case", ["own"])
def test_a_search_goes_on_from_its_stored_trials(recorded):
    pytest.importorskip("optuna")
    printed = command(*TUNE, 5)
    assert set(re.findall(r"trial (\d):", printed)) - {"1"} == {"5"}
