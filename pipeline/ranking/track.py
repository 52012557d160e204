"""The ranking track, from the data to lists, an ordering and their scores."""

from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from ratecraft.features.history.feedback import Catalogue
from ratecraft.pipeline import wording
from ratecraft.pipeline.competition.competition import Competition
from ratecraft.pipeline.execution.workers import Workers
from ratecraft.pipeline.ranking import fitting, ordering, tables
from ratecraft.pipeline.ranking.fitting import FINAL, Ranked, Request
from ratecraft.pipeline.ranking.judging import LIST_LENGTHS, Judge, relevance_threshold
from ratecraft.pipeline.report import ranking as report
from ratecraft.pipeline.settings.options import Options
from ratecraft.pipeline.stages.features import prepare
from ratecraft.pipeline.stages.record import in_brief
from ratecraft.pipeline.stages.train import inputs, members_of, train
from ratecraft.pipeline.store import outputs, submissions
from ratecraft.pipeline.terminal import say


def run(options: Options, top: int = 10, relevant: float | None = None) -> pd.DataFrame:
    """Write the track's files, and return its table of scores."""
    with outputs.taking(options.out), threadpool_limits(1):
        features, workers = prepare(options), Workers.of(options)
        competition, folds = features.competition, features.problem.folds
        threshold = relevance_threshold(competition.data, relevant)
        catalogue = Catalogue.learn(competition.data)
        models, _ = train(features.problem, members_of(features, options.seed), workers)
        say(in_brief(features, [model.entry for model in models]))
        validated, for_test = ordering.combine(features.problem, models)

        labels = competition.test_ratings
        if labels is not None and np.isfinite(labels).any():
            scored_on, held, kept = "the test file", np.isfinite(labels), None
            rows, final_order = competition.data.test.roles.assign(rating=labels), for_test
        else:
            scored_on, held, kept = "held-out training ratings", folds.scored == 0, ~folds.hidden[0]
            rows, final_order = competition.data.train.roles, validated
        judge = Judge(rows[held], catalogue, threshold, options.seed)
        lists, ranked = _rank(competition, workers, judge, kept, top)

        orders = {name: own.ordering for name, own in ranked.items() if own.ordering is not None}
        scores, curves = _judged(judge, ranked, {FINAL: final_order[held]} | orders, top)
        scores = scores.assign(relevant=f"{threshold:g} or more", scored_on=scored_on)
        written = {
            "submissions/recommendations": tables.recommendations(
                competition, catalogue, lists, top
            ),
            "submissions/recommendations.new_user": tables.for_new_user(
                competition, catalogue, lists, top
            ),
            "submissions/ordering": tables.ordering(competition, for_test),
            "reports/ranking": wording.guarded(scores.reset_index()),
            "reports/ranking_curves": curves,
        }
        contents = {
            options.out / f"{name}.csv": table.to_csv(index=False, lineterminator="\n").encode()
            for name, table in written.items()
        }
        submissions.publish(
            options.out, "ranking", features.task, contents, inputs(features, models)
        )
        report.write(options.out, competition.name, competition.synthetic)
    _summarise(competition, scores, options.out)
    return scores


def _rank(
    competition: Competition, workers: Workers, judge: Judge, kept: np.ndarray | None, top: int
) -> tuple[Ranked, dict[str, Ranked]]:
    """The final lists for everyone, from every rating; and each model's answers for the judge.

    Those come from the ``kept`` training rows, if the judge holds the others.
    """
    catalogue, seed = judge.catalogue, judge.seed
    length = min(max(top, *LIST_LENGTHS), len(catalogue.items))
    sources = {"all": fitting.prepare(competition, catalogue, judge.threshold, seed)}
    everyone = np.arange(len(catalogue.users) + 1, dtype=np.int32)
    requests = [Request(FINAL, fitting.final(seed), "all", everyone, length)]
    source = "all" if kept is None else "kept"
    if kept is not None:
        sources[source] = fitting.prepare(competition, catalogue, judge.threshold, seed, kept)
        requests.append(Request(FINAL, fitting.final(seed), source, judge.listed, length))
    for name, model in fitting.compared(seed).items():
        requests.append(Request(name, model, source, judge.listed, length, judge.pairs))
    answers = fitting.run(requests, sources, workers)
    answered = zip(requests, answers, strict=True)
    return answers[0], {asked.name: answer for asked, answer in answered if asked.source == source}


def _judged(
    judge: Judge, ranked: dict[str, Ranked], orders: dict[str, np.ndarray], top: int
) -> tuple[pd.DataFrame, pd.DataFrame]:
    rows = [{"model": name} | judge.scores(ranked[name], orders[name], top) for name in ranked]
    curves = [
        (metric, name, length, value)
        for name in ranked
        for metric, length, value in judge.curves(ranked[name], orders[name])
    ]
    columns = ["metric", "model", "length", "value"]
    return pd.DataFrame(rows).set_index("model"), pd.DataFrame(curves, columns=columns)


def _summarise(competition: Competition, scores: pd.DataFrame, out: Path) -> None:
    final = scores.loc[FINAL]
    synthetic = " (synthetic data)" * competition.synthetic
    say(f"Ranking{synthetic}, scored on {final.scored_on}. Relevant: {final.relevant}.")
    tables.show(scores)
    say(
        f"Tau covers {final.users_ordered:,} users, and leaves out {final.users_not_ordered:,} "
        "without two different ratings.",
        f"The other scores cover {final.users_listed:,} users, and leave out "
        f"{final.users_not_listed:,} with nothing relevant.",
        f"Recommendations: {out / 'submissions' / 'recommendations.csv'}",
        f"Ordering: {out / 'submissions' / 'ordering.csv'}"
        if len(competition.data.test)
        else "There is no test file, so ordering.csv has no rows.",
        f"Report: {out / outputs.REPORT}",
    )
