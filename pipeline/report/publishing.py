"""Leaderboards and the report. Each entry point imports only what it needs."""

from pathlib import Path
from typing import TYPE_CHECKING

from ratecraft.pipeline.settings.options import Stage
from ratecraft.pipeline.store import files
from ratecraft.pipeline.terminal import say

if TYPE_CHECKING:
    from ratecraft.pipeline.stages.results import Results


def export_folds(results: "Results") -> None:
    """Write the folds, for models that are trained by other tools."""
    from ratecraft.pipeline.members import prediction_files as outside

    outside.export_folds(results.problem, results.encoder.ids, results.options.out)


def publish(results: "Results") -> None:
    """Enter the run in the history, show and write its leaderboard, and perhaps its report."""
    from ratecraft.pipeline import wording
    from ratecraft.pipeline.evaluation import leaderboard
    from ratecraft.pipeline.evaluation.history import History

    out = results.options.out
    history = History(out)
    run = history.add(results)
    standings = leaderboard.rank(history, [run])
    files.write(out / "reports" / "leaderboard.csv", wording.to_csv(leaderboard.table(standings)))
    leaderboard.show(standings)
    say(*leaderboard.progress(history, run))
    if results.options.until is Stage.REPORT:
        from ratecraft.pipeline.report import rating

        rating.write(results, history, run, standings)


def publish_ranking(out: Path, name: str, synthetic: bool) -> None:
    """Put the tables that the ranking track wrote under ``out`` into the report."""
    from ratecraft.pipeline.report import ranking

    ranking.write(out, name, synthetic)
