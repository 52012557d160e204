"""Compiling the training loops ahead of the first run, by running them on tiny data."""

import tempfile
from pathlib import Path

from ratecraft.pipeline.commands.run import run
from ratecraft.pipeline.datasets import demo
from ratecraft.pipeline.ranking import track
from ratecraft.pipeline.settings.options import Options
from ratecraft.pipeline.store import files
from ratecraft.pipeline.terminal import console

USERS = 200


def compile_loops() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        data = Path(scratch, "data")
        for file in demo.generate(users=USERS)[0]:
            files.write(data / file.name, file.read())
        console.quiet = True
        try:
            out = Path(scratch, "out")
            run(Options(data, out, "default"))
            track.run(Options(data, out, "fast"))  # other widths of factors, and other loops
        finally:
            console.quiet = False
