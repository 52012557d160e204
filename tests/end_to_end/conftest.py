import subprocess
import time

import pytest
from typer.main import get_command

from benchmarks.measure import RATECRAFT
from ratecraft.pipeline import cli
from ratecraft.pipeline.datasets import demo
from ratecraft.pipeline.store import files

LIGHT = """
folds = 3

[models]
user_mean = { kind = "mean", by = "user" }
item_mean = { kind = "mean", by = "item" }
mf = { rank = 4, epochs = 3, early_stopping = false }
"""


@pytest.fixture(scope="session")
def demo_files():
    return {file.name: file.read() for file in demo.generate(users=200)[0]}


@pytest.fixture
def project(tmp_path, monkeypatch, demo_files):
    """The current folder, with a small competition in data/ and a preset in light.toml."""
    folder = tmp_path / "my project"
    for name, content in demo_files.items():
        files.write(folder / "data" / name, content)
    files.write(folder / "light.toml", LIGHT)
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
def run(project, capsys):
    """``ratecraft run`` inside this process, which is quicker. Returns what it printed."""

    def call(*options, data="data", preset="light.toml"):
        capsys.readouterr()
        words = ["run", str(data), "--preset", preset, *map(str, options)]
        get_command(cli.app).main(words, standalone_mode=False)
        return capsys.readouterr().out

    return call


@pytest.fixture
def start(project):
    """Start a process, by default ``ratecraft``. Whatever still runs at the end is killed."""
    started = []

    def call(*words, program=RATECRAFT, **settings):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        started.append(subprocess.Popen([program, *map(str, words)], **pipes | settings))
        return started[-1]

    yield call
    for process in started:
        with process:
            process.kill()


@pytest.fixture
def snapshot(project):
    def take(pattern="**/*"):
        found = (path for path in project.glob(pattern) if path.is_file())
        return {path.relative_to(project).as_posix(): path.read_bytes() for path in found}

    return take


@pytest.fixture
def until():
    def wait(condition, seconds=120):
        deadline = time.monotonic() + seconds
        while not (found := condition()):
            assert time.monotonic() < deadline, "waited in vain"
            time.sleep(0.01)
        return found

    return wait
