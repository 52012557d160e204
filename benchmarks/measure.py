"""Timing commands and functions in processes of their own, with their peak memory."""

import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from ratecraft.pipeline.cli import THREAD_VARIABLES
from ratecraft.pipeline.store.code import ROOT

RATECRAFT = Path(sys.executable).with_name("ratecraft")
MAXRSS_PER_MB = 2**20 if sys.platform == "darwin" else 2**10

# A process starts with its parent's peak memory, so a tiny one stands in between.
_LAUNCHER = """
import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ), 0)
with open(sys.argv[1], "w") as file:
    print(time.perf_counter() - start, usage.ru_maxrss, file=file)
sys.exit(status != 0)
"""
_CALLER = """
import pathlib, pickle, sys
path = pathlib.Path(sys.argv[1])
function, arguments = pickle.loads(path.read_bytes())
path.write_bytes(pickle.dumps(function(*arguments)))
"""


class Cost(NamedTuple):
    seconds: float
    peak_mb: float


def command(*words: object, cwd: Path | None = None) -> Cost:
    """Run a command quietly. If it fails, the error shows the end of its output."""
    environment = os.environ | dict.fromkeys(THREAD_VARIABLES, "1") | {"TQDM_DISABLE": "1"}
    with tempfile.NamedTemporaryFile("r") as figures:
        done = subprocess.run(
            [sys.executable, "-IS", "-c", _LAUNCHER, figures.name, *map(str, words)],
            cwd=cwd,
            env=outside_make(environment),
            capture_output=True,
            text=True,
        )
        if done.returncode:
            raise RuntimeError(f"{words} failed:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
        seconds, peak = map(float, figures.read().split())
    return Cost(seconds, peak / MAXRSS_PER_MB)


def isolated(function: Callable[..., Any], *arguments: Any) -> tuple[Any, Cost]:
    """Call a module's function in a new process, on one thread."""
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "call")
        path.write_bytes(pickle.dumps((function, arguments)))
        cost = command(sys.executable, "-c", _CALLER, path, cwd=ROOT)
        return pickle.loads(path.read_bytes()), cost


def outside_make(environment: dict[str, str]) -> dict[str, str]:
    """Without what an enclosing ``make`` would pass on to an inner one."""
    inherited = ("MAKEFLAGS", "MAKELEVEL", "MFLAGS", "EXTRAS")
    return {name: value for name, value in environment.items() if name not in inherited}
