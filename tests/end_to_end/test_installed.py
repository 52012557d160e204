"""The package as users install it, outside the checkout. It borrows this Python's libraries."""

import shutil
import site
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from ratecraft.pipeline.store.code import PACKAGES, ROOT

PIP = sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"
OFFLINE = "--no-deps", "--no-index", "--no-build-isolation"


def call(*words, **settings):
    done = subprocess.run(words, capture_output=True, text=True, **settings)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("form", ["wheel", "git"])
def test_it_runs_from_a_folder_with_modules_of_the_same_names(project, tmp_path, form):
    source, environment = tmp_path / "source", tmp_path / "environment"
    for package in (*PACKAGES, "ratecraft"):
        shutil.copytree(ROOT / package, source / package, ignore=lambda *_: ["__pycache__"])
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, source)
    venv.create(environment, symlinks=True)
    python = environment / "bin" / "python"
    # The .pth files in a folder added this way are not read, so the checkout stays out of reach.
    libraries = next(environment.glob("lib/*/site-packages"))
    (libraries / "borrowed.pth").write_text("\n".join(site.getsitepackages()))
    if form == "wheel":
        call(*PIP, "wheel", *OFFLINE, "--no-cache-dir", "--wheel-dir", tmp_path, source)
        target = next(tmp_path.glob("*.whl"))
    else:
        git = "git", "-c", "user.name=Test", "-c", "user.email=test@example.invalid"
        for step in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Test"]):
            call(*git, *step, cwd=source)
        target = f"git+{source.as_uri()}"
    call(python, *PIP[1:], "install", *OFFLINE, "--no-cache-dir", "--ignore-installed", target)
    assert str(libraries) in call(python, "-I", "-c", "import ratecraft.models as m; print(m)")
    installed = {path.name.partition("-")[0] for path in libraries.iterdir()}
    assert installed == {"borrowed.pth", "ratecraft"}

    for decoy in ("models.py", "features.py", "pipeline.py"):
        Path(decoy).write_text("raise SystemExit('the wrong module was imported')")
    call(python, "-c", "import ratecraft.pipeline.commands.run")  # as a notebook there would
    call(environment / "bin" / "ratecraft", "run", "data", "--preset", "baselines")
    assert Path("submissions/submission.csv").stat().st_size
    assert Path("reports/report.html").stat().st_size
