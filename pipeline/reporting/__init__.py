"""Leaderboards and the report. Each entry point imports only what it needs."""

from pathlib import Path
from typing import TYPE_CHECKING

from pipeline import files
from pipeline.options import Stage
from pipeline.terminal import say

if TYPE_CHECKING:
    from pipeline.results import Results


def export_folds(results: "Results") -> None:
    """Write the folds, for models that are trained by other tools."""
    from pipeline import outside

    outside.export_folds(results.problem, results.encoder.ids, results.options.out)


def publish(results: "Results") -> None:
    """Enter the run in the history, show and write its leaderboard, and perhaps its report."""
    from pipeline.reporting import leaderboard, wording
    from pipeline.reporting.history import History

    out = results.options.out
    history = History(out)
    run = history.add(results)
    standings = leaderboard.rank(history, [run])
    files.write(out / "reports" / "leaderboard.csv", wording.to_csv(leaderboard.table(standings)))
    leaderboard.show(standings)
    say(*leaderboard.progress(history, run))
    if results.options.until is Stage.REPORT:
        from pipeline.reporting import rating

        rating.write(results, history, run, standings)


def publish_ranking(out: Path, name: str, synthetic: bool) -> None:
    """Put the tables that the ranking track wrote under ``out`` into the report."""
    from pipeline.reporting import ranking

    ranking.write(out, name, synthetic)
