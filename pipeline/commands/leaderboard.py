"""``ratecraft leaderboard``: the entries of all runs so far."""

from pathlib import Path

import pandas as pd

from ratecraft.pipeline import wording
from ratecraft.pipeline.errors import UserError
from ratecraft.pipeline.evaluation.history import History
from ratecraft.pipeline.evaluation.leaderboard import rank, show, table
from ratecraft.pipeline.store import files
from ratecraft.pipeline.terminal import say


def show_history(out: Path) -> None:
    """A table for each data set and its folds, the latest last, and all of them as one CSV file."""
    history = History(out)
    if not history.runs:
        raise UserError(f"{history.folder} holds no run. Use `ratecraft run` with the same --out.")
    latest = {run.board: run.number for run in history.runs}
    tables = []
    for board in sorted(latest, key=latest.__getitem__):
        runs = [run for run in history.runs if run.board == board]
        standings = rank(history, runs)
        show(standings, across_runs=True)
        for run in runs:
            say(
                f"Run {run.number}: {run.date}, preset {run.preset}, seed {run.seed}, data "
                f"{run.checksum[:8]}, version {run.version}, in {history.path(run.number)}"
            )
        tables.append(table(standings).assign(board=board[:8]))
    path = out / "reports" / "history.csv"
    files.write(path, wording.to_csv(pd.concat(tables)))
    say("", f"Each table has its own data and folds. All of them are in {path}")
