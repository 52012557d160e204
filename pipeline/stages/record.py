"""Scoring a run's entries, for the history and the leaderboard."""

import json
import math
from collections.abc import Sequence
from datetime import datetime

import numpy as np

from ratecraft.features.digest import digest
from ratecraft.pipeline.evaluation.entry import Entry
from ratecraft.pipeline.evaluation.history import History, Run, Score
from ratecraft.pipeline.evaluation.metrics import RMSE
from ratecraft.pipeline.settings.options import Options
from ratecraft.pipeline.stages.features import Features, checksum
from ratecraft.pipeline.store import code


def record(
    history: History,
    options: Options,
    features: Features,
    entries: Sequence[Entry],
    weights: dict[str, float],
) -> Run:
    """The run, as the history now has it."""
    competition, problem = features.competition, features.problem
    train, folds, labels = problem.train, problem.folds, competition.test_ratings
    rows = folds.scored >= 0
    users, fold = (codes[rows].astype(np.intp) for codes in (train.user, folds.scored))
    counts, fold_sizes = np.bincount(users), np.bincount(fold)

    def score(entry: Entry) -> Score:
        losses = RMSE.loss(entry.out_of_fold[rows], problem.ratings[rows])
        by_fold = RMSE.of_mean(np.bincount(fold, losses) / fold_sizes)
        return Score(
            model=entry.name,
            stage=entry.stage,
            rmse=float(RMSE.of_mean(losses.mean())),
            fold_sd=by_fold.std(ddof=1) if len(by_fold) > 1 else math.nan,
            test_rmse=math.nan if labels is None else RMSE.score(entry.test, labels),
            weight=weights.get(entry.name, math.nan),
            seconds=entry.seconds,
            tuned=entry.tuned,
            settings=json.dumps(entry.settings, default=str, ensure_ascii=False),
            errors=history.store(np.bincount(users, losses)[counts > 0].astype(np.float32)),
        )

    data = checksum(competition)
    run = Run(
        date=f"{datetime.now():%Y-%m-%d %H:%M}",
        version=f"{code.version('ratecraft')}+{code.product()[:8]}",
        preset=features.preset.name,
        seed=options.seed,
        data=competition.name,
        source=str(options.data or ""),
        split=options.split or features.preset.record.split,
        description=competition.description_text,
        checksum=data,
        synthetic=competition.synthetic,
        noise_floor=competition.noise_floor or math.nan,
        published_scores=competition.published_scores,
        validation=folds.summary,
        board=digest(data, folds.hidden, folds.scored),
        counts=history.store(counts[counts > 0]),
        scores=list(map(score, entries)),
    )
    return history.add(run, features.preset)
