import sys

import pytest


@pytest.fixture
def client(tmp_path, monkeypatch):
    """Hide any real Kaggle client, and install a stand-in that runs the given code."""
    python, programs = sys.executable, tmp_path / "bin"
    programs.mkdir()
    monkeypatch.setenv("PATH", str(programs))
    monkeypatch.setattr(sys, "executable", str(programs / "python"))

    def install(code):
        (programs / "client.py").write_text(f"import sys\n{code}")
        (programs / "kaggle").write_text(
            f'#!/bin/sh\nexec "{python}" "{programs}/client.py" "$@"\n'
        )
        (programs / "kaggle").chmod(0o755)

    return install
