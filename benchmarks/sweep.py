"""The time of every command and Make target."""

import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from shlex import quote

from benchmarks import datasets, measure, synthetic
from benchmarks.bench import QUICK_USERS, Bench, Row
from ratecraft.pipeline.datasets import demo
from ratecraft.pipeline.settings.options import Stage
from ratecraft.pipeline.store.code import ROOT

TUNING_MINUTES = 0.1


def sweep(bench: Bench) -> Iterator[Row]:
    """On the demo's data and on EMI, in the order given, so each finds the earlier ones' work."""
    with bench.scratch() as folder:
        small = synthetic.emi(folder / "small.zip", QUICK_USERS if bench.quick else demo.USERS)
        datasets.write_reference_split(small, folder / "small")
        inputs = {"small": "Demo-sized, synthetic"}
        if not bench.quick:
            inputs["large"] = bench.emi_split(folder / "large")
        for size, label in inputs.items():
            shutil.copy(ROOT / "Makefile", folder / size)
            for line in _lines(bench):
                yield {"data": label} | _timed(line, bench, folder / size)
        # With the archives in place, these two targets verify them and download nothing.
        shutil.copy(ROOT / "Makefile", folder)
        (folder / "data").mkdir()
        for target, name in (("emi", datasets.EMI), ("movielens", datasets.MOVIELENS)):
            if archive := bench.archive(name):
                shutil.copy(archive, folder / "data")
                made = f"make {target} OUT={target} PRESET={bench.presets('fast')[0]}"
                for line in (f"ratecraft download {target}", made):
                    yield {"data": name} | _timed(line, bench, folder)


def _lines(bench: Bench) -> list[str]:
    (preset,) = bench.presets("fast")
    run = f"ratecraft run data --out run --preset {preset} --jobs {bench.jobs}"
    made = f"DATA=data OUT=made PRESET={preset}"
    return [
        "ratecraft --help",
        "ratecraft run --help",
        "ratecraft init data --to described.toml",
        run,
        f"{run} # nothing to do",
        "ratecraft predict data/test.csv --out run --to scored.csv",
        "ratecraft leaderboard --out run",
        f"ratecraft rank data --out run --jobs {bench.jobs}",
        "ratecraft split data --to home",
        "ratecraft score home/data/sample_submission.csv --solution home/solution.csv",
        "ratecraft clean --out run",
        "make help",
        *(f"make {stage} {made}" for stage in Stage),
        f"make {made} # nothing to do",
        "make predict OUT=made ROWS=data/test.csv TO=scored-again.csv",
        "make leaderboard OUT=made",
        f"make rank {made}",
        f"make tune DATA=data OUT=made PRESET=fast MINUTES={TUNING_MINUTES}",
        "make clean OUT=made",
    ]


def _timed(line: str, bench: Bench, folder: Path) -> Row:
    program, *words = line.partition("#")[0].split()
    if program == "make":  # with this installation in place of a .venv of its own
        skipped = "-o", "setup", "-o", ".venv/with-tune"
        words += [*skipped, f"RATECRAFT={quote(str(measure.RATECRAFT))}", f"JOBS={bench.jobs}"]
    cost = measure.command("make" if program == "make" else measure.RATECRAFT, *words, cwd=folder)
    return {"command": line} | cost._asdict()


def install(bench: Bench) -> Iterator[Row]:
    """A newcomer's first commands, in a fresh clone of the last commit."""
    with bench.scratch() as folder:
        clone = folder / "a clone"
        subprocess.run(["git", "clone", "--quiet", ROOT, clone], check=True)
        if not bench.quick:
            yield from _after_pip(clone, folder / "venv")
        for target in ("help",) if bench.quick else ("setup", "report", "lint", "test"):
            cost = measure.command("make", target, cwd=clone)
            yield {"command": f"make {target}"} | cost._asdict()


def _after_pip(clone: Path, venv: Path) -> Iterator[Row]:
    measure.command(sys.executable, "-m", "venv", venv)
    measure.command(venv / "bin" / "pip", "install", "-c", clone / "constraints.txt", clone)
    for run in ("first", "second"):
        cost = measure.command(
            venv / "bin" / "ratecraft", "run", "--preset=fast", "--out", venv / run
        )
        yield {"command": f"fast on the demo, the {run} time after pip install"} | cost._asdict()
