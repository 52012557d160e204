"""What each model and each kind of feature adds. Every figure is on held-out training rows."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks import datasets
from benchmarks.bench import Bench, Row
from ratecraft.features.history import context
from ratecraft.features.rows import Rows
from ratecraft.models.base import RatingModel
from ratecraft.models.bayesian_fm.model import BayesianFM
from ratecraft.models.second_stage.base import Lesson
from ratecraft.models.second_stage.trees import ContextTrees
from ratecraft.pipeline.commands import run as stages
from ratecraft.pipeline.evaluation.metrics import RMSE
from ratecraft.pipeline.settings.options import Options
from ratecraft.pipeline.stages import blend as blending
from ratecraft.pipeline.stages.results import Results

FAMILIES = {
    "summaries of the user's ratings": context.USER_NAMES + context.STYLE_NAMES,
    "summaries by group": context.GROUP_NAMES,
    "neighbours": context.NEIGHBOUR_NAMES,
    "ratings close in time": context.TIME_NAMES,
    "all context features": context.NAMES,
}


class BlindTrees(ContextTrees):
    """Trees that are not shown the ``hidden`` features."""

    hidden: tuple[str, ...] = ()

    def _lesson(self, rows: Rows, target: np.ndarray, rng: np.random.Generator) -> Lesson:
        lesson = super()._lesson(rows, target, rng)
        matrix = np.where(np.isin(lesson.table.names, self.hidden), 0, lesson.table.matrix)
        return lesson._replace(table=replace(lesson.table, matrix=matrix))


def ablation(bench: Bench) -> Iterator[Row]:
    """``loss`` is the RMSE lost without the part. Fits of the earlier sections are reused."""
    with bench.scratch() as folder:
        cases: list[tuple[str, Path, str | None, str]] = [
            (bench.emi_split(folder), folder / "data", None, "best")
        ]
        if archive := bench.archive(datasets.MOVIELENS):
            cases.append(("MovieLens 100K, u5", archive, "u5", "default"))
        for label, data, split, preset in cases:
            [preset] = bench.presets(preset)
            options = Options(data, bench.run_folder(preset, data), preset, split, bench.jobs)
            results = stages.run(options)
            with threadpool_limits(1):
                for row in (*_models(results), *_features(results, bench)):
                    yield {"data": label} | row


def _models(results: Results) -> Iterator[Row]:
    problem, segment = results.problem, results.features.known_in_fold.segment

    def blended(without: str) -> float:
        members = {m.name: m.out_of_fold for m in results.models if m.name != without}
        plain = tuple(
            m.name for m in results.models if m.name in members and not m.member.is_baseline
        )
        scored = blending.fit_weights(
            members, problem.ratings, segment, problem.folds.parts, plain
        )[1]
        return RMSE.score(np.clip(scored, *problem.scale), problem.ratings)

    whole = blended("")
    for model in results.models:
        alone = RMSE.score(results.entry(model.name).out_of_fold, problem.ratings)
        yield {
            "of": "blend",
            "part": model.name,
            "rmse": alone,
            "loss": blended(model.name) - whole,
        }


def _features(results: Results, bench: Bench) -> Iterator[Row]:
    """On the first fold, with short fits."""
    problem, rows = results.problem, results.problem.rows
    scored = np.flatnonzero(problem.folds.scored == 0)

    def error(model: RatingModel, shown: Rows = rows) -> float:
        predictions = model.fit(shown, problem.visible(0)).predict(shown[scored])
        return RMSE.score(np.clip(predictions, *problem.scale), problem.ratings[scored])

    def trees(hidden: tuple[str, ...] = ()) -> BlindTrees:
        model = BlindTrees(trees=bench.iterations(200), learning_rate=0.1)
        model.hidden = hidden
        return model

    def factors(**settings: bool) -> BayesianFM:
        return BayesianFM(rank=7, sweeps=bench.iterations(60), **settings)

    fewer = {
        f"table {block.name}": replace(rows, blocks=tuple(b for b in rows.blocks if b is not block))
        for block in rows.blocks
    }
    if rows.time is not None:
        fewer["time"] = replace(rows, time=None)
    changes = {
        "lightgbm": (trees, {name: trees(hidden) for name, hidden in FAMILIES.items()}),
        "bayesian_fm": (factors, {s: factors(**{s: False}) for s in ("implicit", "ordinal")}),
    }
    for name, (usual, others) in changes.items():
        whole = error(usual())
        errors = {part: error(usual(), shown) for part, shown in fewer.items()}
        errors |= {part: error(model) for part, model in others.items()}
        for part, without in errors.items():
            yield {"of": name, "part": part, "rmse": without, "loss": without - whole}
