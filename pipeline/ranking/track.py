"""The ranking track, from the data to lists, an ordering and their scores."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone
from threadpoolctl import threadpool_limits

from ratecraft.features.digest import digest
from ratecraft.features.history.feedback import Catalogue, Feedback, Units, gather
from ratecraft.pipeline import wording
from ratecraft.pipeline.competition.competition import Competition
from ratecraft.pipeline.competition.wanted import check_items
from ratecraft.pipeline.errors import UserError
from ratecraft.pipeline.execution.workers import Workers
from ratecraft.pipeline.ranking import fitting, ordering, rankers, saved, tables
from ratecraft.pipeline.ranking.fitting import EVERYTHING, Request
from ratecraft.pipeline.ranking.holdout import Holdout, rows_of
from ratecraft.pipeline.ranking.judging import LIST_LENGTHS, Judge, relevance_threshold
from ratecraft.pipeline.ranking.rankers import FINAL
from ratecraft.pipeline.report import ranking as report
from ratecraft.pipeline.settings import preset as presets
from ratecraft.pipeline.settings.options import Options
from ratecraft.pipeline.stages import features as reading
from ratecraft.pipeline.stages.record import in_brief
from ratecraft.pipeline.stages.train import inputs, members_of, train
from ratecraft.pipeline.store import outputs, submissions
from ratecraft.pipeline.terminal import say

TOP = 10
MOST_HELD_OUT_USERS = 10_000  # of pairs without ratings
TEST_FILE = "the test file"


class Result(NamedTuple):
    scores: pd.DataFrame
    recommendations: pd.DataFrame
    submission: pd.DataFrame | None


@dataclass(frozen=True)
class Task:
    """The ``answers`` that rankers are scored on. If those are training rows, the ``kept`` ones
    are what the rankers see. With ratings, ``order`` scores the answers and ``for_test`` the test
    rows. ``key`` tells this data from other data, and ``files`` were read.
    """

    threshold: float | None
    answers: pd.DataFrame
    kept: np.ndarray | None
    key: str
    files: list[Path]
    order: np.ndarray | None = None
    for_test: np.ndarray | None = None


def run(options: Options, top: int | None = None, relevant: float | None = None) -> Result:
    """Write the track's files, and save the final ranker."""
    options, out = replace(options, for_lists=True), options.out
    with outputs.taking(out), threadpool_limits(1):
        preset, workers = presets.load(options.preset), Workers.of(options)
        competition = reading.competition_of(options, preset, workers.cache)
        final, compared = rankers.of(preset, competition.rated, options.seed)
        catalogue = Catalogue.learn(competition.data)
        names = tables.Names.of(competition, catalogue)
        if competition.wanted:
            check_items(names.items)
        top = top or (competition.wanted and competition.wanted.length) or TOP
        holdout = Holdout.matching(competition, catalogue, options.seed)
        if competition.rated:
            task = _with_ratings(options, competition, workers, relevant)
        else:
            if options.metric:
                say("--metric is for ratings, and there are none. Lists get all of their metrics.")
            task = _without_ratings(competition, catalogue, holdout, relevant)
        say(f"Lists are validated {holdout}.")
        if linked := dict.fromkeys(side.name for side in competition.data.sides if side.linked):
            say(f"Lists do not use links, or other tables of pairs: {', '.join(linked)}.")

        units = Units.learn(competition.data, task.threshold)
        judge = Judge(
            task.answers, catalogue, 1 if task.threshold is None else task.threshold, options.seed
        )
        length = min(max(top, *LIST_LENGTHS), len(catalogue.items))
        sources = {EVERYTHING: _divided(gather(competition.data, catalogue, units), holdout)}
        source, requests = EVERYTHING, []
        if task.kept is not None:
            source = "kept"
            sources[source] = _divided(
                gather(competition.data, catalogue, units, task.kept), holdout
            )
            lighter = clone(final).set_params(members=1)
            requests.append(Request(FINAL, lighter, source, judge.listed, length))
        pairs = judge.pairs if competition.rated else None
        requests += [
            Request(n, m, source, judge.listed, length, pairs) for n, m in compared.items()
        ]
        fitted = fitting.run(final, length, requests, sources, workers)

        ranked = {FINAL: fitted.lists} | fitted.answers
        ranked[FINAL] = replace(ranked[FINAL], ordering=task.order)
        scores, curves = judge.tables(ranked, top)
        kind = "ratings" if competition.rated else "pairs"
        if task.threshold is not None:
            scores["relevant"] = f"{task.threshold:g} or more"
        scores["scored_on"] = TEST_FILE if task.kept is None else f"held-out training {kind}"
        lists, table, submission = tables.lists(competition, catalogue, names, fitted.lists, top)
        if task.for_test is not None:
            lists["ordering"] = tables.to_csv(tables.ordering(competition, task.for_test))
        contents = {out / "submissions" / f"{name}.csv": text for name, text in lists.items()}
        contents[out / "reports/ranking.csv"] = tables.to_csv(wording.guarded(scores.reset_index()))
        contents[out / "reports/ranking_curves.csv"] = tables.to_csv(curves)
        submissions.publish(out, "ranking", task.key, contents, task.files)
        ranker = saved.SavedRanker(
            competition.schema, catalogue, names, units, fitted.recommender, top
        )
        saved.save(ranker, out)
        report.write(out, competition.name, competition.synthetic)
    _summarise(competition, scores, top, out, set(lists))
    return Result(scores, table, submission)


def _with_ratings(
    options: Options, competition: Competition, workers: Workers, relevant: float | None
) -> Task:
    """The rating models are trained here, for the ordering."""
    features = reading.prepare(options, competition)
    threshold = relevance_threshold(competition.data, relevant)
    models, _ = train(features.problem, members_of(features, options.seed), workers)
    say(in_brief(features, [model.entry for model in models]))
    validated, for_test = ordering.combine(features.problem, models)
    labels, folds = competition.test_ratings, features.problem.folds
    if labels is not None and np.isfinite(labels).any():
        held, kept = np.isfinite(labels), None
        rows, order = competition.data.test.roles.assign(rating=labels), for_test
    else:
        held, kept = folds.scored == 0, ~folds.hidden[0]
        rows, order = competition.data.train.roles, validated
    read = inputs(features, models)
    return Task(threshold, rows[held], kept, features.task, read, order[held], for_test)


def _without_ratings(
    competition: Competition, catalogue: Catalogue, holdout: Holdout, relevant: float | None
) -> Task:
    if relevant is not None:
        raise UserError("--relevant is for ratings. This data has none, so every pair is relevant.")
    say(*competition.notes)
    roles, kept = competition.data.train.roles, None
    rows = rows_of(roles, catalogue)
    answers = competition.data.test.roles.assign(rating=competition.test_ratings)
    if not len(answers):
        held, rng = holdout.divide(rows).hidden[0], np.random.default_rng(holdout.seed)
        users = rng.permutation(np.unique(rows.user[held]))[:MOST_HELD_OUT_USERS]
        answers, kept = roles[held & np.isin(rows.user, users)].assign(rating=1), ~held
    key = digest(catalogue.users, catalogue.items, rows.pair)
    return Task(None, answers, kept, key, competition.files)


def _divided(feedback: Feedback, holdout: Holdout) -> Feedback:
    return replace(feedback, hidden=holdout.divide(feedback.rows).hidden)


def _summarise(
    competition: Competition, scores: pd.DataFrame, top: int, out: Path, written: set[str]
) -> None:
    final, folder = scores.loc[FINAL], out / "submissions"
    synthetic = " (synthetic data)" * competition.synthetic
    relevant = f" Relevant: {final.relevant}." if competition.rated else ""
    say(f"Ranking{synthetic}, scored on {final.scored_on}.{relevant}")
    tables.show(scores, top)
    if competition.rated:
        say(
            f"Tau covers {final.users_ordered:,} users, and leaves out "
            f"{final.users_not_ordered:,} without two different ratings.",
            f"The other scores cover {final.users_listed:,} users, and leave out "
            f"{final.users_not_listed:,} with nothing relevant.",
            f"Ordering: {folder / 'ordering.csv'}"
            if len(competition.data.test)
            else "There is no test file, so ordering.csv has no rows.",
        )
    else:
        say(f"The scores cover {final.users_listed:,} users.")
    say(
        f"Recommendations: {folder / 'recommendations.csv'}",
        f"List submission: {folder / 'list_submission.csv'}"
        if "list_submission" in written
        else "There is no list submission, as some item ids have spaces.",
        f"Report: {out / outputs.REPORT}",
    )
