"""The report's words: the result in a few sentences, and what to try next."""

import math

from ratecraft.pipeline import wording
from ratecraft.pipeline.evaluation import leaderboard, paired
from ratecraft.pipeline.evaluation.history import History, Run, Score
from ratecraft.pipeline.report.diagnostics import Segment
from ratecraft.pipeline.stages.results import Results

IDLE_WEIGHT = 0.005
NOTABLE_SHARE = 0.02  # of rows, or of time
NOTABLY_WORSE = 1.1


def headline(results: Results, history: History, run: Run) -> list[str]:
    final, weights = run.score("final"), results.blended.weights
    members = [name for name in weights if weights[name] >= min(IDLE_WEIGHT, max(weights.values()))]
    what = f"a blend of {len(members)} models" if len(members) > 1 else f"{members[0]} alone"
    squares, counts = history.array(final.errors), history.array(run.counts)
    assert squares is not None and counts is not None
    metric = run.scored_by
    margin = paired.score(metric, squares, counts).margin
    first = (
        f"The final entry, {what}, scores {metric.article} {metric.title} of {final.value:.4f}"
        + ("" if math.isnan(margin) else f" (±{margin:.4f})")
        + f" on {run.validation}"
        + (", which tuning flatters." if final.tuned else ".")
    )
    rivals = [score for score in _models(run) if [score.model] != members]
    if not rivals:
        return [first, "It has no other model to be compared with."]
    best = min(rivals, key=lambda score: metric.sign * score.value)
    change = leaderboard.judged(leaderboard.compare(history, run, final, best))
    which = "best single" if len(members) > 1 else "best other"
    return [first, f"Against the {which} model, {best.model}, it {change}"]


def advice(
    results: Results, history: History, run: Run, segments: dict[str, list[Segment]]
) -> list[str]:
    final, lines = run.score("final"), leaderboard.progress(history, run)
    if not lines:
        lines.append(
            "Change one thing and run again: on the same folds, the report tells a gain from noise."
        )
    # Trees and networks are built on the Gaussian model, so leaving that out saves nothing.
    needless = [model.name for model in results.models if model.member.spec.kind != "gaussian"]
    idle = [score for score in map(run.score, needless) if score.weight < IDLE_WEIGHT]
    idle = [score for score in idle if score.seconds > NOTABLE_SHARE * final.seconds]
    if idle:
        lines.append(
            f"The blend has no use for {_listed([score.model for score in idle])}. Leaving "
            f"{'them' if len(idle) > 1 else 'it'} out would save "
            f"{wording.duration(sum(score.seconds for score in idle))} of fitting."
        )
    weights = results.blended.weights
    falling = [
        model.name
        for model in results.models
        if weights.get(model.name, 0) >= IDLE_WEIGHT and model.curves
        # Only early stopping records a validation error; a training error always falls.
        if model.member.settings.get("early_stopping") and all(map(_still_falling, model.curves))
    ]
    if falling:
        lines.append(f"The error of {_listed(falling)} was still falling: try training for longer.")
    notable = [
        (title, segment)
        for title, own in segments.items()
        for segment in own
        if segment.share >= NOTABLE_SHARE and segment.rmse > NOTABLY_WORSE * final.rmse
    ]
    if notable:
        title, worst = max(notable, key=lambda each: each[1].rmse)
        lines.append(
            f"The hardest sizeable segment is “{worst.label}”, under “{title}”: "
            f"{worst.share:.0%} of rows, at an RMSE of {worst.rmse:.4f}. Look for features that "
            "tell those rows apart."
        )
    return lines


def _models(run: Run) -> list[Score]:
    return [score for score in run.scores if score.stage == "model"]


def _still_falling(curve: tuple[float, ...]) -> bool:
    """Whether the last step is the best, and the last quarter still gained 0.2%."""
    return curve[-1] == min(curve) and curve[-1] < 0.998 * curve[3 * len(curve) // 4]


def _listed(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
