"""The final entry, then models, baselines and steps, each with its paired difference from it."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from ratecraft.pipeline import wording
from ratecraft.pipeline.evaluation import differences, paired
from ratecraft.pipeline.evaluation.history import History, Run, Score
from ratecraft.pipeline.evaluation.paired import Estimate
from ratecraft.pipeline.terminal import say

PUBLISHED_NOTE = "Published scores, measured on another test set and so not comparable"
TUNED_NOTE = "Tuned entries had their settings chosen on these folds, so their score is optimistic."
VERDICTS = {"noise": "within noise", "same": "same", "worse": "worse", "better": "better"}
NOTED = {"submission", "public", "note"}
GROUPS = ("final", "model", "baseline", "blend", "step")  # in the order shown
# Any change deals the models' random draws anew. This is Nadeau and Bengio's (2003) allowance for
# the luck of training, at three to five folds.
REFITTING = 1.55
FOLDED = 2e-4  # the share of a score within which another only repeats it


@dataclass(frozen=True)
class Standing:
    run: Run
    score: Score
    behind: Estimate
    verdict: str

    @property
    def group(self) -> str:
        return group_of(self.score)

    @property
    def is_folded(self) -> bool:
        """Whether it is a blend that repeats the final, or a step that repeats either."""
        blend = [score for score in self.run.scores if score.stage == "blend"][-1:]
        repeated = {"blend": [self.run.final], "step": [self.run.final, *blend]}.get(self.group, [])
        return any(
            math.isclose(self.score.value, other.value, rel_tol=FOLDED)
            for other in filter(None, repeated)
        )


def group_of(score: Score) -> str:
    if score.stage == "model":
        return "baseline" if json.loads(score.settings).get("kind") == "mean" else "model"
    return score.stage if score.stage in GROUPS else "step"


def compare(history: History, run: Run, score: Score, other: Score) -> Estimate:
    """How much worse ``score`` is. Where the history has lost their errors, there is no margin."""
    sign = run.scored_by.sign
    behind = sign * score.value - sign * other.value
    ours, theirs, counts = map(history.array, (score.errors, other.errors, run.counts))
    if ours is None or theirs is None or counts is None:
        return Estimate(behind, math.nan)
    margin = paired.difference(run.scored_by, ours, theirs, counts).margin
    refitted = all(own.identity != other.identity for own in run.scores)
    return Estimate(behind, margin * (REFITTING if refitted else 1))


def rank(history: History, runs: Sequence[Run]) -> list[Standing]:
    """The entries of runs that share a board. A repeated entry counts once, in its first run.

    All are measured against the leader: the best final, or the best entry where there is no final.
    """
    entries: dict[tuple, tuple[Run, Score]] = {}
    for run in runs:
        for score in run.scores:
            entries.setdefault(score.identity, (run, score))
    sign = runs[0].scored_by.sign
    ordered = sorted(entries.values(), key=lambda each: sign * float(f"{each[1].value:.10g}"))
    leader = next((score for _, score in ordered if score.stage == "final"), ordered[0][1])
    ordered.sort(key=lambda each: GROUPS.index(group_of(each[1])))
    standings = []
    for run, score in ordered:
        behind = compare(history, run, score, leader)
        verdict = VERDICTS[behind.verdict]
        if math.isnan(behind.margin) and behind.verdict == "noise":
            verdict = "unknown"
        standings.append(Standing(run, score, behind, "leader" if score is leader else verdict))
    return standings


def other_finals(history: History, run: Run) -> list[tuple[Run, Score, Estimate]]:
    """The other runs on the same board, latest first, with how much worse this run's final is."""
    return [
        (other, other.final, compare(history, run, run.final, other.final))
        for other in reversed(history.runs)
        if run.final and other.final and other.board == run.board and other.number != run.number
    ]


def previous(history: History, run: Run) -> tuple[Run, Estimate] | None:
    """The latest other run on this data, with how much worse this run's final is.

    On other folds, only the expected scores compare, and there is no margin.
    """
    for other in reversed(history.runs):
        if not (run.final and other.final) or other.number == run.number:
            continue
        if other.board == run.board:
            return other, compare(history, run, run.final, other.final)
        behind = run.scored_by.sign * (run.final.expected - other.final.expected)
        if (other.checksum, other.metric) == (run.checksum, run.metric) and not math.isnan(behind):
            return other, Estimate(behind, math.nan)
    return None


def progress(history: History, run: Run) -> list[str]:
    """Whether the change helped: a sentence on the latest other run, and one on the best."""
    others = other_finals(history, run)
    if not others:
        return [
            f"Run {other.number} ({other.preset}) had other folds, so only the expected scores "
            f"compare: this run {judged(change)}"
            for other, change in filter(None, [previous(history, run)])
        ]
    best = max(others, key=lambda each: each[2].value)
    chosen = {"latest": others[0]} | ({} if best is others[0] else {"best": best})
    changed = differences.of_run(run, others[0][0])
    return [f"Differs from run {others[0][0].number} in: {changed}."] * bool(changed) + [
        f"Against the {which} other run ({other.number}, {other.preset}), the final "
        + judged(change)
        + (" Tuning flatters that." if score.tuned or run.score("final").tuned else "")
        for which, (other, score, change) in chosen.items()
    ]


def judged(change: Estimate) -> str:
    """The end of a sentence about a difference in score."""
    if change.verdict == "same":
        return "scores the same."
    size = f"is {abs(change.value):.4f} {'better' if change.value < 0 else 'worse'}"
    if math.isnan(change.margin):
        return f"{size}."
    meaning = {"better": "a real gain", "worse": "a real loss", "noise": "within noise"}
    return f"{size} (±{change.margin:.4f}): {meaning[change.verdict]}."


def expectation(run: Run) -> list[str]:
    """What to say of the score to expect, if the run has one."""
    final = run.final
    if final is None or math.isnan(final.expected):
        return []
    where = "on the test file" if run.has_test else "on further rows like the validated ones"
    interval = f" (95% interval {interval_text(final)})" if interval_text(final) else ""
    flattery = ", which tuning flatters" if final.tuned else ""
    what = f"{run.scored_by.article} {run.scored_by.title}"
    lead = f"Expect {what} of {final.expected:.4f} {where}{interval}{flattery}."
    copies = f"It assumes that copies of training rows ({run.copies:,}) keep their ratings."
    return [lead, copies] if run.copies else [lead]


def interval_text(score: Score) -> str:
    low, high = score.expected_low, score.expected_high
    return "" if math.isnan(low) else f"{low:.4f} to {high:.4f}"


def table(standings: Sequence[Standing]) -> pd.DataFrame:
    facts = ("data", "synthetic", "noise_floor", "validation", "checksum", "seed", "version")
    frame = pd.DataFrame(
        _columns(each.run, each.score)
        | {"difference": each.behind.value, "low": each.behind.low, "high": each.behind.high}
        | {"verdict": each.verdict, "baseline": each.group == "baseline"}
        | {"run": each.run.number, "preset": each.run.preset}
        | {fact: getattr(each.run, fact) for fact in facts}
        | {"settings": each.score.settings, "differs_in": _differences(each, standings)}
        | (each.run.model_dump(include=NOTED) if each.score.stage == "final" else {})
        for each in standings
    )
    optional = frame.filter(regex="^test_|^noise_floor$")
    return frame.drop(columns=optional.columns[optional.isna().all()])


def _columns(run: Run, score: Score) -> dict[str, object]:
    names = {"value": run.metric, "test_value": f"test_{run.metric}"}
    fields = score.model_dump(exclude={"errors", "settings"})
    return {names.get(field, field): value for field, value in fields.items()}


def show(standings: Sequence[Standing], across_runs: bool = False) -> None:
    shown = [each for each in standings if not each.is_folded]
    run, scores = standings[0].run, [each.score for each in shown]
    leader = next(each for each in standings if each.verdict == "leader")
    metric, lead = run.scored_by, [] if across_runs else expectation(run)
    say("", *lead, f"{run.data}: {metric.title} on {run.validation}")
    if run.synthetic:
        say(synthetic_note(run))
    wording.show(
        {
            "Entry": [score.model + " (tuned)" * score.tuned for score in scores],
            "Kind": [each.group * (each.group != "final") for each in shown],
            "Run": [str(each.run.number) * across_runs for each in shown],
            metric.heading: [wording.score(score.value) for score in scores],
            "Fold SD": [wording.score(score.fold_sd) for score in scores],
            "Expected": [wording.score(score.expected) * across_runs for score in scores],
            "Test": [wording.score(score.test_value) for score in scores],
            f"Behind {leader.score.model} (95%)": [margin_text(each) for each in shown],
            "Verdict": [each.verdict * (each is not leader) for each in shown],
            "Weight": ["" if math.isnan(s.weight) else f"{s.weight:.2f}" for s in scores],
            "Time": [wording.duration(score.seconds) for score in scores],
            "Differs in": [_differences(each, standings) * across_runs for each in shown],
        },
        left=("Entry", "Kind", "Verdict", "Differs in"),
    )
    say(*footnotes(standings, across_runs))
    if published := run.published_scores.items():
        say(f"{PUBLISHED_NOTE}:", *(f"  {rmse:.3f}  {who}" for who, rmse in published))


def footnotes(standings: Sequence[Standing], across_runs: bool = False) -> list[str]:
    lines = [TUNED_NOTE] * any(each.score.tuned for each in standings)
    if folded := dict.fromkeys(each.score.model for each in standings if each.is_folded):
        lines.append(f"In the CSV only, as they change next to nothing: {', '.join(folded)}.")
    weights = [each.score.weight for each in standings if not math.isnan(each.score.weight)]
    total = sum(round(weight, 2) for weight in weights)
    if weights and not across_runs and abs(total - 1) > 0.005:
        lines.append(
            f"The weights add to {total:.2f}. They need not add to 1, since each scales its "
            "model's distance from the mean rating."
        )
    return lines


def synthetic_note(run: Run) -> str:
    floor = f" The planted noise alone leaves an RMSE of {run.noise_floor:.4f}."
    return "The data is synthetic: these scores say nothing about real ratings." + (
        "" if math.isnan(run.noise_floor) else floor
    )


def margin_text(standing: Standing) -> str:
    behind = standing.behind
    if standing.verdict in ("leader", "same"):
        return ""
    return f"{behind.value:z.4f}" + ("" if math.isnan(behind.margin) else f" ±{behind.margin:.4f}")


def _differences(standing: Standing, standings: Sequence[Standing]) -> str:
    namesakes = [(s.run, s.score) for s in standings if s.score.model == standing.score.model]
    return differences.of_entry(standing.run, standing.score, namesakes)
