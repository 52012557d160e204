"""``ratecraft score``: submission files from any tool, checked and ranked against a solution."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from ratecraft.pipeline import wording
from ratecraft.pipeline.competition.answers import answers
from ratecraft.pipeline.competition.roles import named
from ratecraft.pipeline.errors import UserError
from ratecraft.pipeline.evaluation import metrics
from ratecraft.pipeline.evaluation.metrics import Metric
from ratecraft.pipeline.evaluation.objective import MOST_LEVELS, Objective
from ratecraft.pipeline.ranking.solution import PARTS, USAGE, ListMetric, ListSolution, usage_of
from ratecraft.pipeline.reading.adjacency import has_lists
from ratecraft.pipeline.reading.formats import read_table
from ratecraft.pipeline.reading.ids import read_ids
from ratecraft.pipeline.reading.names import ROLE_NAMES, likeliest
from ratecraft.pipeline.reading.numbers import read_numbers
from ratecraft.pipeline.reading.table import Table
from ratecraft.pipeline.terminal import say


@dataclass(frozen=True)
class Solution:
    """``parts`` marks the scored rows of each column of the table."""

    table: Table
    target: str
    ratings: np.ndarray
    parts: dict[str, np.ndarray]
    objective: Objective

    @classmethod
    def read(cls, path: Path, metric: Metric) -> "Solution":
        table = read_table(path)
        table.require_full_rows()
        usage = table.find(USAGE)
        columns = [name for name in table.columns if name != usage]
        if not columns or (not table.has_header and len(columns) > 3):
            raise UserError(f"{table.name}, line 1: a header that names the rating is needed.")
        target = (likeliest(ROLE_NAMES["rating"], columns) or columns)[-1]
        if has_lists(table, target) or target in named(table, "item"):
            raise UserError(
                f"{table.name} has items, not ratings. Give --metric map@10, or ndcg or recall "
                "at any length."
            )
        ratings = read_numbers(table, target, allow_missing=True)
        parts = {metric.heading: ~np.isnan(ratings)}
        if usage:
            cells = usage_of(table, usage)
            parts = {part: (cells == part) & ~np.isnan(ratings) for part in PARTS}
        parts = {part: rows for part, rows in parts.items() if rows.any()}
        if not parts:
            raise UserError(f"{table.name} has no rating to score against.")
        scored = ratings[np.any(list(parts.values()), axis=0)]
        return cls(table, target, ratings, parts, Objective.of(metric, scored))

    def scores(self, path: Path) -> dict[str, float]:
        submission = read_table(path)
        names = [n for n in self.table.columns if n not in (self.target, self.table.find(USAGE))]
        if len(submission.columns) == len(names) + 1 and not self.table.has_header:
            submission = submission.renamed([*names, self.target])
        ids = pd.DataFrame(index=range(len(self.table)))
        for name in names:  # a labelled test file has more columns than a submission needs
            if submission.find(name):
                ids[name] = read_ids(self.table, name)
        lacking = [name for name in names if name not in ids]
        if len(ids.columns):  # a pair may be rated twice, and need not be told apart by its time
            lacking = [name for name in lacking if not likeliest(ROLE_NAMES["time"], [name])]
        if lacking and (not len(ids.columns) or ids.duplicated().any()):
            submission.column(lacking[0])
        given = self._checked(answers(submission, ids, self.table.name, self.target), submission)
        metric, truth = self.objective.metric, self.objective.truth(self.ratings)
        return {part: metric.score(given[at], truth[at]) for part, at in self.parts.items()}

    def _checked(self, given: np.ndarray, submission: Table) -> np.ndarray:
        """Refuses a file that was made for another kind of metric."""
        metric, wanted = self.objective.metric, ""
        if metric.takes == "levels":
            nearest = self.objective.submitted(given)
            odd = ~np.isclose(given, nearest, rtol=1e-6, atol=1e-6)
            given = np.where(odd, given, nearest)
            # A few may be levels that the solution happens to lack.
            if odd.mean() > 0.5 or len(np.unique(given[odd])) > MOST_LEVELS:
                wanted = "rating levels"
        elif metric.takes == "probabilities" and not metric.by_order:
            odd = (given < 0) | (given > 1)
            wanted = "probabilities from 0 to 1" if odd.any() else ""
        if wanted:
            raise UserError(
                f"{submission.name}: {metric.title} needs {wanted}, and {odd.sum():,} predictions "
                f"are not, such as {given[odd][0]:g}. `ratecraft run --metric {metric.name}` "
                "writes such a file."
            )
        return given


def score(submissions: Sequence[Path], solution_path: Path, metric_name: str) -> None:
    """Print the submissions, best first by the private part where there is one."""
    solution: Solution | ListSolution
    if of_lists := ListMetric.named(metric_name):
        solution = ListSolution.read(solution_path, of_lists)
        heading, sign, unit = of_lists.heading, -1, "users"
    else:
        metric = metrics.named(metric_name)
        solution = Solution.read(solution_path, metric)
        heading, sign, unit = metric.heading, metric.sign, "rows"
    board = pd.DataFrame({str(path): solution.scores(path) for path in submissions}).T
    board = board.sort_values(board.columns[-1], ascending=sign > 0, kind="stable")
    ranks = (sign * board).rank(method="min", na_option="bottom").astype(int)
    moves = ranks.iloc[:, 0] - ranks.iloc[:, -1]
    columns = {"#": list(map(str, ranks.iloc[:, -1])), "Submission": list(board.index)}
    columns |= {str(part): list(map(wording.score, board[part])) for part in board}
    if len(solution.parts) > 1:
        columns["Change in rank"] = [f"{move:+}" if move else "0" for move in moves]
    wording.show(columns, left=("Submission",))
    counts = " and ".join(
        f"{rows.sum():,} {part.lower()}" if part in PARTS else f"{rows.sum():,}"
        for part, rows in solution.parts.items()
    )
    skipped = (~np.any(list(solution.parts.values()), axis=0)).sum()
    end = f"; {skipped:,} {unit} are not scored." if skipped else "."
    say(f"{heading} over {counts} {unit}{end}")
