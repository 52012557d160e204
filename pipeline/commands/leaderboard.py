"""``ratecraft leaderboard`` and ``note``: all runs so far, and their public scores."""

import math
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from ratecraft.pipeline import wording
from ratecraft.pipeline.errors import UserError
from ratecraft.pipeline.evaluation.history import History, Run
from ratecraft.pipeline.evaluation.leaderboard import rank, show, table
from ratecraft.pipeline.store import files, outputs
from ratecraft.pipeline.terminal import say


def show_history(out: Path) -> None:
    """A table for each data set and its folds, the latest last, and all of them as one CSV file."""
    history = _history(out)
    latest = {run.board: run.number for run in history.runs}
    tables = []
    for board in sorted(latest, key=latest.__getitem__):
        runs = [run for run in history.runs if run.board == board]
        standings = rank(history, runs)
        show(standings, across_runs=True)
        _show_entered(runs)
        for run in runs:
            say(
                f"Run {run.number}: {run.date}, preset {run.preset}, seed {run.seed}, data "
                f"{run.checksum[:8]}, version {run.version}, in {history.path(run.number)}"
            )
        tables.append(table(standings).assign(board=board[:8]))
    path = out / "reports" / "history.csv"
    files.write(path, wording.to_csv(pd.concat(tables)))
    say("", f"Each table has its own data and folds. All of them are in {path}")


def note(out: Path, number: int, public: float | None, text: str | None) -> None:
    """Each replaces the run's earlier one."""
    if public is None and text is None:
        raise UserError("Give a score as --public, a remark as --text, or both.")
    if public is not None and not math.isfinite(public):
        raise UserError(f"--public must be a number, not {public}.")
    history = _history(out)
    numbers = [run.number for run in history.runs]
    if number not in numbers:
        raise UserError(f"There is no run {number}. The runs are {', '.join(map(str, numbers))}.")
    given = {"public": public, "note": text and text.encode(errors="replace").decode()}
    with outputs.taking(out):
        run = history.amend(number, **{k: v for k, v in given.items() if v is not None})
    _show_entered([run])


def _history(out: Path) -> History:
    history = History(out)
    if not history.runs:
        raise UserError(f"{history.folder} holds no run. Use `ratecraft run` with the same --out.")
    return history


def _show_entered(runs: Sequence[Run]) -> None:
    """A row per run: its final's local, expected and public scores, and the file to upload."""
    wording.show(
        {
            "Run": [str(run.number) for run in runs],
            "Local": [wording.score(run.final.value) if run.final else "" for run in runs],
            "Expected": [wording.score(run.final.expected) if run.final else "" for run in runs],
            "Public": [wording.score(run.public) for run in runs],
            "Submission": [run.submission and f"submissions/{run.submission}" for run in runs],
            "Note": [run.note for run in runs],
        },
        left=("Submission", "Note"),
    )
