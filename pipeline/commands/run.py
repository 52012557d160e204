"""The chain of a run: features, train, blend, postprocess, submission, report."""

from dataclasses import replace

import joblib
import numpy as np
from threadpoolctl import threadpool_limits

from ratecraft.pipeline import inputs
from ratecraft.pipeline.execution.workers import Workers
from ratecraft.pipeline.members import built_in as catalogue
from ratecraft.pipeline.report import publishing as reporting
from ratecraft.pipeline.saved import run as saved
from ratecraft.pipeline.settings import preset as presets
from ratecraft.pipeline.settings.options import Options, Stage
from ratecraft.pipeline.stages import blend as blending
from ratecraft.pipeline.stages import postprocess as postprocessing
from ratecraft.pipeline.stages import submission as submissions
from ratecraft.pipeline.stages import train as training
from ratecraft.pipeline.stages.blend import Blend
from ratecraft.pipeline.stages.results import Entry, Results
from ratecraft.pipeline.store import outputs
from ratecraft.pipeline.store.cache import Cache
from ratecraft.pipeline.terminal import say
from ratecraft.pipeline.validation.known import Experience
from ratecraft.pipeline.validation.problem import prepare


def run(options: Options) -> Results:
    """Bring every stage up to ``options.until`` up to date."""
    stages = list(Stage)[: list(Stage).index(options.until) + 1]
    with outputs.taking(options.out), threadpool_limits(1):
        results = features(options)
        reporting.export_folds(results)
        for stage, step in STEPS.items():
            if stage in stages:
                step(results)
        if results.entries:
            reporting.publish(results)
    return results


def workers(options: Options) -> Workers:
    return Workers(Cache(options.out), options.jobs or joblib.cpu_count(), options.scheduler)


def features(options: Options) -> Results:
    preset = presets.load(options.preset)
    published = preset.encoding == "published"
    competition = inputs.load(options.data, options.split, published)
    say(*competition.notes)
    validation = competition.description.validation
    encoder, problem = prepare(
        competition.data,
        Cache(options.out),
        count=validation.folds or preset.folds,
        seed=options.seed,
        scheme=validation.scheme,
        holdout=preset.holdout,
        published=published,
    )
    width = sum(block.matrix.shape[1] for block in problem.rows.blocks)
    say(f"Features: {width} columns from side data. Validation: {problem.folds.summary}.")
    known, experience = Experience.out_of_fold(problem), Experience.counted(problem)
    return Results(options, preset, competition, encoder, problem, known, experience)


def train(results: Results) -> None:
    problem, options = results.problem, results.options
    specs = dict(results.preset.models)
    if problem.rows.n_groups == 1 and len(specs) > 1 and not results.preset.blend.members:
        specs.pop("group_mean", None)
    form = results.competition.form
    results.models = training.train(problem, specs, options.seed, workers(options), form)
    for model in results.models:
        out_of_fold, test = (np.clip(p, *problem.scale) for p in (model.out_of_fold, model.test))
        settings = {"kind": model.kind, **model.settings}
        results.entries.append(
            Entry(model.name, "model", out_of_fold, test, settings, model.seconds)
        )


def blend(results: Results) -> None:
    problem, spec = results.problem, results.preset.blend
    out_of_fold = {model.name: model.out_of_fold for model in results.models}
    test = {model.name: model.test for model in results.models}
    segment, test_segment = results.known.segment, results.experience.of(problem.test).segment

    def add(name: str, blend: Blend, validated: np.ndarray | None = None) -> Blend:
        scored = blend.apply(out_of_fold, segment) if validated is None else validated
        settings = {"members": blend.used()}
        results.entries.append(
            Entry(name, "blend", scored, blend.apply(test, test_segment), settings)
        )
        return blend

    for name, members in spec.means.items():
        add(name, Blend.mean(tuple(members)))
    learners = [model.name for model in results.models if model.kind != "mean"]
    plain = tuple(spec.members or learners or out_of_fold)
    results.blend = add("mean", Blend.mean(plain))
    if spec.method == "weights":
        candidates = {name: out_of_fold[name] for name in spec.members or out_of_fold}
        results.blend = add(
            "blend",
            *blending.fit_weights(
                candidates, problem.ratings, segment, problem.folds.parts, problem.scale, plain
            ),
        )


def postprocess(results: Results) -> None:
    problem, blended = results.problem, results.entries[-1]
    known, test_known = results.known, results.experience.of(problem.test)

    def add(name: str, strength: float, validated: np.ndarray | None = None) -> None:
        if validated is None:
            validated = postprocessing.minmax(blended.out_of_fold, known, problem.scale, strength)
        test = postprocessing.minmax(blended.test, test_known, problem.scale, strength)
        results.entries.append(Entry(name, "postprocess", validated, test, {"strength": strength}))
        results.strength = strength

    add("clipped", 0.0)
    if results.preset.minmax != "off":
        add("minmax_published", postprocessing.PUBLISHED_STRENGTH)
    if results.preset.minmax == "fitted":
        add(
            "minmax_fitted",
            *postprocessing.fit_strength(
                blended.out_of_fold, problem.ratings, known, problem.folds.parts, problem.scale
            ),
        )
    seconds = sum(model.seconds for model in results.models)
    results.entries.append(
        replace(results.entries[-1], name="final", stage="final", seconds=seconds)
    )


def submit(results: Results) -> None:
    submissions.write(results, [*results.competition.files, *catalogue.files_read(results.preset)])
    saved.save(results)


STEPS = {
    Stage.TRAIN: train,
    Stage.BLEND: blend,
    Stage.POSTPROCESS: postprocess,
    Stage.SUBMISSION: submit,
}
