"""The top of the report: the result in a few sentences, and what it gained."""

import math
from dataclasses import dataclass

from ratecraft.pipeline.evaluation import leaderboard, paired
from ratecraft.pipeline.evaluation.history import History, Run, Score

IDLE_WEIGHT = 0.005


@dataclass(frozen=True)
class Gain:
    """How much worse the final is than what ``title`` and ``name`` stand for."""

    title: str
    name: str
    behind: paired.Estimate


def sentences(history: History, run: Run) -> list[str]:
    final, metric = run.score("final"), run.scored_by
    weights = {score.model: score.weight for score in run.scores if not math.isnan(score.weight)}
    members = [name for name in weights if weights[name] >= min(IDLE_WEIGHT, max(weights.values()))]
    what = f"a blend of {len(members)} models" if len(members) > 1 else f"{members[0]} alone"
    lines = [
        *leaderboard.expectation(run),
        f"The final entry, {what}, scores {metric.article} {metric.title} of {final.value:.4f} on "
        f"{run.validation}{', which tuning flatters' * final.tuned}.",
    ]
    if rivals := [score for score in ranked(run, "model") if [score.model] != members]:
        change = leaderboard.judged(leaderboard.compare(history, run, final, rivals[0]))
        which = "best single" if len(members) > 1 else "best other"
        lines.append(f"Against the {which} model, {rivals[0].model}, it {change}")
    return lines


def gains(history: History, run: Run) -> list[Gain]:
    final = run.score("final")
    found = [
        Gain(
            "Against the best baseline", best.model, leaderboard.compare(history, run, final, best)
        )
        for best in ranked(run, "baseline")[:1]
    ]
    if previous := leaderboard.previous(history, run):
        other, behind = previous
        how = "" if other.board == run.board else ", by expected score, as its folds differ"
        found.append(
            Gain("Against the previous run", f"run {other.number}, {other.preset}{how}", behind)
        )
    return found


def ranked(run: Run, group: str) -> list[Score]:
    """The scores in one of the leaderboard's groups, best first."""
    scores = [score for score in run.scores if leaderboard.group_of(score) == group]
    return sorted(scores, key=lambda score: run.scored_by.sign * score.value)
