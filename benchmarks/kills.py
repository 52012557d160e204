"""Kill runs at random moments, resume each, and compare the bytes with an undisturbed run's."""

import random
import signal
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from benchmarks import measure
from benchmarks.bench import Bench, Row
from ratecraft.pipeline.store.files import PARTIAL_SUFFIX

KILLS = 20


def kills(bench: Bench) -> Iterator[Row]:
    """On the demo, with ``fast``."""
    with bench.scratch() as folder:
        options = "--preset", *bench.presets("fast"), "--jobs", str(bench.jobs)
        yield from kill_and_resume(folder, 2 if bench.quick else KILLS, *options)


def kill_and_resume(folder: Path, count: int, *arguments: object) -> Iterator[Row]:
    """A row per kill. Raises if a resumed run differs, or if a killed one left half a file."""
    words = [measure.RATECRAFT, "run", *map(str, arguments), "--out"]
    duration = measure.command(*words, folder / "undisturbed").seconds
    expected, rng = _submissions(folder / "undisturbed"), random.Random(0)
    done = attempts = 0
    while done < count:
        attempts += 1
        out, moment = folder / str(attempts), rng.uniform(0.15, 1) * duration
        with subprocess.Popen([*words, out], stdout=subprocess.DEVNULL) as process:
            with suppress(subprocess.TimeoutExpired):
                process.wait(moment)
            process.kill()
        if process.returncode == 0:  # it ended first
            duration = moment
            continue
        if process.returncode != -signal.SIGKILL:
            raise RuntimeError(f"The run failed by itself, with status {process.returncode}.")
        whole = _submissions(out).items() <= expected.items()
        finished = len(list(out.glob("build/fits/*.pack")))
        measure.command(*words, out)
        if not whole or _submissions(out) != expected or any(out.rglob(f"*{PARTIAL_SUFFIX}")):
            raise RuntimeError(f"The run killed after {moment:.2f} s did not resume cleanly.")
        done += 1
        yield {"kill": done, "seconds": moment, "fits_finished": finished, "resumed": "same bytes"}


def _submissions(out: Path) -> dict[str, bytes]:
    return {path.name: path.read_bytes() for path in out.glob("submissions/*.csv")}
