"""The Makefile, in a folder with a space in its name, calling a stand-in that notes its words."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from typer.main import get_command

from benchmarks.measure import outside_make
from ratecraft.pipeline import cli
from ratecraft.pipeline.settings.options import Stage
from ratecraft.pipeline.store.code import ROOT

STAND_IN = """#!/bin/sh
exec "$REAL_PYTHON" -S -c 'import json, sys; print(json.dumps(sys.argv[1:]))' "$@"
"""
TARGETS = [
    *Stage,
    "leaderboard",
    "rank",
    "tune",
    "predict",
    "recommend",
    "emi",
    "movielens",
    "clean",
]


@pytest.fixture
def make(project):
    shutil.copy(ROOT / "Makefile", project)
    Path(".venv/bin").mkdir(parents=True)
    Path(".venv/bin/ratecraft").write_text(STAND_IN)
    Path(".venv/bin/ratecraft").chmod(0o755)
    made = "installed", "compiled", "with-tune", "with-cluster"
    for name in ("pyproject.toml", "constraints.txt", *(f".venv/{name}" for name in made)):
        Path(name).touch()

    def call(*words):
        environment = outside_make(os.environ | {"REAL_PYTHON": sys.executable})
        return subprocess.run(["make", *words], capture_output=True, text=True, env=environment)

    return call


def parsed(done):
    """Each call's command and parameters, as the real command line reads them."""
    assert done.returncode == 0, done.stderr
    commands = get_command(cli.app).commands
    calls = map(json.loads, done.stdout.splitlines())
    return [(name, commands[name].make_context(name, words).params) for name, *words in calls]


def test_bare_make_runs_everything_on_the_demo(make):
    ((name, given),) = parsed(make())
    assert (name, given["data"], given["until"]) == ("run", None, "report")


def test_stages_run_in_turn_under_j(make):
    assert [given["until"] for _, given in parsed(make("-j4", *Stage))] == list(Stage)


@pytest.mark.parametrize("target", TARGETS)
def test_each_target_makes_a_call_that_the_command_accepts(make, target):
    settings = (
        "DATA=d OUT=o PRESET=p JOBS=2 SEED=3 SPLIT=u1 SCHEDULER=s ROWS=r TO=t TOP=5 MINUTES=1"
    )
    name, given = parsed(make(target, *settings.split()))[-1]
    assert name in (target, "run")
    assert str(given["out"]) == "o"
    if name in ("run", "rank", "tune"):
        assert [given[key] for key in ("jobs", "seed", "split", "scheduler")] == [2, 3, "u1", "s"]


@pytest.mark.parametrize(
    "text", ["two  words", 'it\'s "so"; a&b', "$HOME $(shell touch x) `touch x`", "-a,b #1 %* \\"]
)
def test_text_stays_text(make, text):
    ((_, given),) = parsed(make(f"DATA={text}", f"OUT={text}", f"PRESET={text}"))
    assert [str(given[name]) for name in ("data", "out", "preset")] == [text] * 3
    assert not Path("x").exists()


def test_a_tilde_means_the_home_folder(make):
    ((_, given),) = parsed(make("DATA=~/ratings"))
    assert Path(given["data"]) == Path.home() / "ratings"
    ((_, given),) = parsed(make("predict", "ROWS=~/rows", "TO=~/scored"))
    assert [Path(given[name]).parent for name in ("rows", "to")] == [Path.home()] * 2
    ((_, given),) = parsed(make("tune", "PRESET=~/mine", "TO=~/tuned"))
    assert [Path(given[name]).parent for name in ("preset", "to")] == [Path.home()] * 2


def test_mistakes_are_named(make):
    assert "ROWS=" in make("predict").stderr
    assert "no extra named nural" in make("EXTRAS=nural").stderr


def test_help_and_the_manual_list_every_target_and_command(make):
    listed = re.findall(r"^  (\w+) ", make("help").stdout, re.MULTILINE)
    assert set(listed) == {*TARGETS, "help", "setup", "bench", "test", "lint"}
    manual = (ROOT / "docs" / "commands.md").read_text()
    assert [target for target in listed if f"`{target}`" not in manual] == []
    for name, command in get_command(cli.app).commands.items():
        assert f"ratecraft {name}" in manual
        flags = [flag for option in command.params for flag in option.opts if flag[0] == "-"]
        assert [flag for flag in flags if flag not in manual] == []
