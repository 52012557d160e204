"""Leaderboards and the report."""

from pathlib import Path

import pandas as pd

from pipeline import files
from pipeline.blending import rmse
from pipeline.results import Results
from pipeline.terminal import say


def publish(results: Results) -> None:
    labels = results.competition.test_ratings
    board = pd.DataFrame(
        {"model": entry.name, "rmse": rmse(entry.out_of_fold, results.problem.ratings)}
        | ({} if labels is None else {"test_rmse": rmse(entry.test, labels)})
        | {"seconds": entry.seconds, "weight": results.weights().get(entry.name)}
        for entry in results.entries
    ).sort_values("rmse")
    files.write(results.options.out / "reports" / "leaderboard.csv", board.to_csv(index=False))
    say(board.to_string(index=False, float_format="{:.4f}".format))


def publish_ranking(out: Path, name: str, synthetic: bool) -> None:
    """Put the tables that the ranking track wrote under ``out`` into the report."""
    from pipeline.reporting import ranking

    ranking.write(out, name, synthetic)
