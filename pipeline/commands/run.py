"""``ratecraft run``: features, train, blend, postprocess, submission, report."""

from collections.abc import Sequence

from threadpoolctl import threadpool_limits

from ratecraft.features.digest import digest
from ratecraft.pipeline import wording
from ratecraft.pipeline.evaluation import leaderboard
from ratecraft.pipeline.evaluation.entry import Entry
from ratecraft.pipeline.evaluation.history import History, Run
from ratecraft.pipeline.execution.workers import Workers
from ratecraft.pipeline.report.invocation import Invocation
from ratecraft.pipeline.saved import run as saved
from ratecraft.pipeline.settings.options import Options, Stage
from ratecraft.pipeline.stages import out_of_fold
from ratecraft.pipeline.stages.blend import blend
from ratecraft.pipeline.stages.features import export_folds, prepare
from ratecraft.pipeline.stages.postprocess import postprocess
from ratecraft.pipeline.stages.record import record
from ratecraft.pipeline.stages.results import Results
from ratecraft.pipeline.stages.submission import submit
from ratecraft.pipeline.stages.train import members_of, train
from ratecraft.pipeline.store import files, outputs
from ratecraft.pipeline.store.aside import Aside
from ratecraft.pipeline.store.cache import Cache
from ratecraft.pipeline.store.outputs import REPORT
from ratecraft.pipeline.terminal import say


def run(options: Options) -> Results | None:
    """Bring every stage up to ``options.until`` up to date. ``None`` if that leaves no final."""
    out, until, cache = options.out, options.until, Cache(options.out)

    def publish(entries: Sequence[Entry], weights: dict[str, float], submission: str = "") -> Run:
        scored = record(history, options, features, entries, weights, submission)
        standings = leaderboard.rank(history, [scored])
        table = wording.to_csv(leaderboard.table(standings))
        files.write(out / "reports" / "leaderboard.csv", table)
        leaderboard.show(standings)
        say(*leaderboard.progress(history, scored))
        return scored

    with outputs.taking(out), threadpool_limits(1), Aside(options.threads) as aside:
        features, history = prepare(options), History(out)
        export_folds(features, out)
        if until is Stage.FEATURES:
            return None

        team = members_of(features, options.seed)
        models, failures = train(features.problem, team, Workers.of(options))
        entries = [model.entry for model in models]
        if until is Stage.TRAIN:
            publish(entries, {})
            return None

        blended = blend(features, models)
        if until is Stage.BLEND:
            publish([*entries, *blended.entries], blended.weights)
            return None

        finished = postprocess(features, models, blended)
        results = Results(features, models, blended, finished, failures)
        key, submission = results.key, ""
        aside.start(cache.refresh, out / out_of_fold.PATH, key, out_of_fold.write, results, out)
        if until is not Stage.POSTPROCESS:
            submission = submit(results, out)
            aside.start(
                cache.refresh, out / saved.PATH, key, saved.save, results, options.seed, out
            )
        scored = publish(results.entries, blended.weights, submission)
        if until is Stage.REPORT:
            invocation = Invocation.of(options)
            key = digest(key, scored, history.runs, repr(invocation))
            cache.refresh(out / REPORT, key, _report, results, history, scored, invocation, aside)
            say(f"Report: {out / REPORT}")
        return results


def _report(
    results: Results, history: History, run: Run, invocation: Invocation, aside: Aside
) -> None:
    from ratecraft.pipeline.report import rating  # matplotlib is slow to load

    rating.write(results, history, run, invocation, aside)
