"""Scoring a run's entries, for the history and the leaderboard."""

import json
import math
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

import numpy as np
import pandas as pd

from ratecraft.features.digest import digest
from ratecraft.features.rows import Rows
from ratecraft.pipeline.engineering.values import label
from ratecraft.pipeline.evaluation import expected
from ratecraft.pipeline.evaluation.entry import Entry
from ratecraft.pipeline.evaluation.history import History, Run, Score
from ratecraft.pipeline.evaluation.metrics import RMSE
from ratecraft.pipeline.settings.options import Options
from ratecraft.pipeline.settings.preset import Preset
from ratecraft.pipeline.stages.features import Features
from ratecraft.pipeline.store import code
from ratecraft.pipeline.validation.copies import copied_ratings
from ratecraft.pipeline.validation.known_ratings import KnownRatings
from ratecraft.pipeline.validation.problem import Problem

NONE = math.nan, math.nan, math.nan


def record(
    history: History,
    options: Options,
    features: Features,
    entries: Sequence[Entry],
    weights: dict[str, float],
    submission: str,
) -> Run:
    """The run, as the history now has it."""
    competition, problem = features.competition, features.problem
    train, folds, labels = problem.train, problem.folds, competition.test_ratings
    objective, metric, rows = features.objective, features.objective.metric, folds.scored >= 0
    users, fold, ratings = train.user[rows], folds.scored[rows], problem.ratings[rows]
    counts, in_folds = np.bincount(users), [np.flatnonzero(fold == k) for k in range(len(folds))]
    copied = copied_ratings(problem)

    def score(entry: Entry) -> Score:
        predictions = entry.out_of_fold[rows]
        losses = objective.losses(predictions, ratings)
        by_fold = [objective.score(predictions[own], ratings[own]) for own in in_folds]
        expect, low, high = (
            expected_score(features, losses, entry.test, copied) if entry.stage == "final" else NONE
        )
        return Score(
            model=entry.name,
            stage=entry.stage,
            value=float(metric.of_mean(losses.mean())),
            rmse=RMSE.score(predictions, ratings),
            fold_sd=float(np.std(by_fold, ddof=1)) if len(by_fold) > 1 else math.nan,
            test_value=math.nan if labels is None else objective.score(entry.test, labels),
            test_rmse=math.nan if labels is None else RMSE.score(entry.test, labels),
            expected=expect,
            expected_low=low,
            expected_high=high,
            weight=weights.get(entry.name, math.nan),
            seconds=entry.seconds,
            tuned=entry.tuned,
            settings=json.dumps(entry.settings, default=str, ensure_ascii=False),
            errors=history.store(np.bincount(users, losses)[counts > 0].astype(np.float32)),
        )

    # The default goes unnamed, so that runs recorded without a metric stay on its board.
    scoring = folds.hidden, folds.scored, *([] if metric is RMSE else [metric.name])
    run = Run(
        date=f"{datetime.now():%Y-%m-%d %H:%M}",
        version=f"{code.version('ratecraft')}+{code.product()[:8]}",
        preset=features.preset.name,
        seed=options.seed,
        data=competition.name,
        source=str(options.data or ""),
        split=options.split or features.preset.record.split,
        description=competition.description_text,
        checksum=features.checksum,
        synthetic=competition.synthetic,
        noise_floor=competition.noise_floor or math.nan,
        published_scores=competition.published_scores if metric is RMSE else {},
        validation=folds.summary,
        board=digest(train.user, train.item, problem.ratings, *scoring),
        files_board=digest(features.checksum, *scoring),
        inputs=_inputs(problem),
        settings=_settings(features.preset),
        submission=submission,
        has_test=len(problem.test) > 0,
        copies=int(np.isfinite(copied).sum()),
        metric=metric.name,
        counts=history.store(counts[counts > 0]),
        scores=list(map(score, entries)),
    )
    return history.add(run, features.preset)


def _inputs(problem: Problem) -> dict[str, str]:
    """A digest of what each column says of the training rows, whatever the order of its table."""
    rows = problem.shown(None)[: len(problem.ratings)]
    roles = {"time": rows.time, "group": rows.group if rows.n_groups > 1 else None}
    found = {f"role {role}": digest(cells) for role, cells in roles.items() if cells is not None}
    weights = np.random.default_rng(0).random(len(rows))
    for block in rows.blocks:
        sums = np.bincount(block.index, weights, block.matrix.shape[0]) @ block.matrix
        for source, columns in block.by_source().items():
            found[label(block, source)] = digest([f"{s:.5g}" for s in sorted(sums[columns])])
    return {name: mark[:8] for name, mark in found.items()}


def _settings(preset: Preset) -> dict[str, object]:
    stated = preset.model_dump(include={"encoding", "blend", "minmax"}, exclude_none=True)
    return pd.json_normalize(stated).iloc[0].astype(str).to_dict()


def in_brief(features: Features, entries: Sequence[Entry]) -> str:
    """The entries' out-of-fold scores on one line, for commands that keep no leaderboard."""
    objective, problem = features.objective, features.problem
    scores = (f"{e.name} {objective.score(e.out_of_fold, problem.ratings):.4f}" for e in entries)
    title = objective.metric.title
    return f"Rating models, {title} on {problem.folds.summary}: {', '.join(scores)}."


def expected_score(
    features: Features, losses: np.ndarray, submitted: np.ndarray, copied: np.ndarray
) -> tuple[float, float, float]:
    """The score to expect and its interval's ends, from a loss for each validated row.

    Test rows with a ``copied`` rating are scored against that, by what is ``submitted`` for them.
    """
    objective, copies = features.objective, np.isfinite(copied)
    share, outlook = copies.sum() / max(len(copies), 1), np.zeros(3)
    if share > 0:  # AUC and kappa are undefined on copies of one rating, which cannot be confused
        outlook += share * np.nan_to_num(objective.losses(submitted[copies], copied[copies]).mean())
    if share < 1:
        outlook += (1 - share) * _mean_loss(features, losses, features.problem.test[~copies])
    value, *ends = objective.metric.of_mean(outlook.clip(min=0)).tolist()
    return value, min(ends), max(ends)


def _mean_loss(features: Features, losses: np.ndarray, test: Rows) -> np.ndarray:
    """Without test rows it is for as many further rows as were validated, and like them."""
    problem, folds = features.problem, features.problem.folds
    users, items = np.bincount(problem.rows.user), np.bincount(problem.rows.item)

    def cases(rows: Rows, known: KnownRatings) -> expected.Cases:
        return expected.Cases(
            ids=np.array([rows.user, rows.item]),
            known=np.array([known.user_count, known.item_count]),
            total=np.array([users[rows.user], items[rows.item]]),
            absent=[block.absent for block in rows.blocks],
        )

    chosen = problem.scored_sample(expected.MOST_ROWS)
    rows, growth = problem.train[chosen], 1 / (1 - folds.hidden.mean())
    validated = cases(rows, features.known_in_fold[chosen])
    if len(test) > expected.MOST_ROWS:
        test = test[np.random.default_rng(0).choice(len(test), expected.MOST_ROWS, replace=False)]
    if len(test):
        asked = cases(test, features.known.of(test))
    else:
        asked = replace(validated, known=validated.known * growth)
    time = rows.time if folds.scheme == "time" else None
    losses = losses[np.flatnonzero(folds.scored >= 0).searchsorted(chosen)]
    return expected.mean_loss(losses, validated, asked, growth, time)
