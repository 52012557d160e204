"""What every section is given, and where its rows go."""

import io
import os
import platform
import shutil
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import psutil

from benchmarks import datasets, measure, synthetic
from benchmarks.datasets import Split
from ratecraft.pipeline.commands.run import run
from ratecraft.pipeline.settings.options import Options
from ratecraft.pipeline.stages.results import Results
from ratecraft.pipeline.store import files

Row = dict[str, Any]
QUICK_USERS = 300


@dataclass(frozen=True)
class Bench:
    """``data`` holds the real archives. ``quick`` only checks that the sections work.

    ``beside`` is the command of another version, to be timed too.
    """

    data: Path | None
    folder: Path
    jobs: int
    quick: bool = False
    beside: Path | None = None

    def archive(self, name: str) -> Path | None:
        return self.data / name if self.data and (self.data / name).is_file() else None

    def presets(self, *names: str) -> tuple[str, ...]:
        return ("baselines",) if self.quick else names

    def iterations(self, count: int) -> int:
        return 3 if self.quick else count

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """On the output's disk, since a temporary folder may be held in memory."""
        self.folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self.folder, prefix=".scratch-") as scratch:
            yield Path(scratch)

    def emi_split(self, folder: Path) -> str:
        """Write the reference split, of synthetic data if need be, and return its label."""
        if real := self.archive(datasets.EMI):
            datasets.write_reference_split(real, folder)
            return "EMI reference split"
        users = QUICK_USERS if self.quick else synthetic.EMI_USERS
        datasets.write_reference_split(synthetic.emi(folder / "emi.zip", users), folder)
        return "EMI-shaped, synthetic"

    def run_folder(self, preset: str, data: Path) -> Path:
        """Where the latest run of a preset on ``data`` stays, to look at and to reuse."""
        return self.folder / "runs" / f"{data.stem}-{preset}"

    def run_presets(self, data: Path, split: Split, *options: str) -> Iterator[Row]:
        """``fast`` and ``default``, and the other version's ``default``."""
        for preset in self.presets("fast", "default"):
            yield self.run_preset(preset, data, split, *options)
        if self.beside:
            row = self.run_preset(preset, data, split, *options, command=self.beside)
            yield row | {"system": f"The other version's {preset}"}

    def run_preset(
        self, preset: str, data: Path, split: Split, *options: str, command: Path | None = None
    ) -> Row:
        """A whole command from an empty folder, scored from the submission that it writes."""
        out = self.run_folder("beside" if command else preset, data)
        shutil.rmtree(out, ignore_errors=True)
        settings = "--preset", preset, "--out", out, "--jobs", self.jobs, *options
        cost = measure.command(command or measure.RATECRAFT, "run", data, *settings)
        lines = (out / "submissions" / "submission.csv").read_text().splitlines()
        board = pd.read_csv(out / "reports" / "leaderboard.csv", index_col="model")
        cells = pd.Series([line.rpartition(",")[2] for line in lines])
        predictions = pd.to_numeric(cells, errors="coerce").dropna().to_numpy()  # less any header
        return {
            "system": f"Ratecraft {preset}",
            "rmse": split.rmse(predictions),
            "out_of_fold_rmse": board.loc["final", "rmse"],
            **board.loc["final"].filter(like="expected").to_dict(),
            "cores": self.jobs,
            **cost._asdict(),
        }

    def record(self, section: str, rows: Iterable[Row]) -> pd.DataFrame:
        """Add the rows to SECTION.csv as they come, and show this run's in SECTION.md."""
        path = self.folder / f"{section}.csv"
        earlier = [pd.read_csv(path)] if path.exists() else []
        memory = psutil.virtual_memory().total / 2**30
        about = {
            "measured": time.strftime("%Y-%m-%d %H:%M:%S"),
            "hardware": f"{_processor()}, {os.cpu_count()} cores, {memory:.0f} GB",
            "mode": "quick check, not a measurement" if self.quick else "full",
        }
        found: list[Row] = []
        for row in rows:
            found.append(row)
            print(
                f"{section}:", ", ".join(f"{k} {_cell(k, v)}" for k, v in row.items()), flush=True
            )
            table = pd.DataFrame(found)
            files.write(path, pd.concat([*earlier, table.assign(**about)]).to_csv(index=False))
            page = f"## {section}\n\n{'; '.join(about.values())}\n\n{_markdown(table)}\n"
            files.write(path.with_suffix(".md"), page)
        if not found:
            print(f"{section}: skipped, since its real data is not there.")
        return pd.DataFrame(found)


def run_quietly(options: Options) -> Results:
    """In this process, which saves starting one and hands back the predictions."""
    with redirect_stdout(io.StringIO()):
        results = run(options)
    assert results
    return results


def _markdown(table: pd.DataFrame) -> str:
    cells = [
        [_cell(name, value) for name, value in row.items()] for row in table.to_dict("records")
    ]
    lines = [list(table), ["---"] * table.shape[1], *cells]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _cell(name: str, value: Any) -> str:
    if not isinstance(value, float):
        return str(value)
    if pd.isna(value):
        return ""
    if name.endswith("_mb") or value.is_integer():
        return f"{value:,.0f}"
    if name.endswith(("seconds", "ratio")):
        return f"{value:,.1f}" if value >= 100 else f"{value:.3g}"
    return f"{value:,.4f}"


def _processor() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(names, platform.machine())
