"""What each model and each kind of feature adds. Every figure is on held-out training rows."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks import datasets, signals
from benchmarks.bench import Bench, Row, run_quietly
from ratecraft.features.history import context
from ratecraft.features.rows import Rows
from ratecraft.models.base import RatingModel
from ratecraft.models.bayesian_fm.model import BayesianFM
from ratecraft.models.second_stage.network import ContextNetwork
from ratecraft.models.second_stage.table import ContextInputs
from ratecraft.pipeline.evaluation.metrics import RMSE
from ratecraft.pipeline.settings.options import Options
from ratecraft.pipeline.stages import blend as blending
from ratecraft.pipeline.stages.results import Results

FAVOURS = "tallies of levels"
FAMILIES = {
    "summaries of the user's ratings": context.USER_NAMES + context.STYLE_NAMES,
    "summaries by group": context.GROUP_NAMES,
    "neighbours": context.NEIGHBOUR_NAMES,
    "ratings close in time": context.TIME_NAMES,
    FAVOURS: (FAVOURS,),
    "all context features": (*context.NAMES, FAVOURS),
}


def ablation(bench: Bench) -> Iterator[Row]:
    """``loss`` is the RMSE lost without the part. Fits of the earlier sections are reused."""
    with bench.scratch() as folder:
        cases: list[tuple[str, Path, str | None, str]] = [
            (bench.emi_split(folder), folder / "data", None, "best")
        ]
        if archive := bench.archive(datasets.MOVIELENS):
            cases.append(("MovieLens 100K, u5", archive, "u5", "default"))
        others = filter(None, (bench.archive(f"{name}.zip") for name in signals.SETS))
        cases += [(archive.stem, archive, None, "default") for archive in others]
        for label, data, split, preset in cases:
            [preset] = bench.presets(preset)
            options = Options(data, bench.run_folder(preset, data), preset, split, bench.jobs)
            results = run_quietly(options)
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

    def blind(hidden: tuple[str, ...]) -> float:
        def describe(*arguments: Any, **keywords: Any) -> tuple[dict[str, np.ndarray], np.ndarray]:
            columns, favours = whole(*arguments, **keywords)
            kept = {name: values for name, values in columns.items() if name not in hidden}
            return kept, favours * (FAVOURS not in hidden)

        whole = ContextInputs.describe
        with patch.object(ContextInputs, "describe", describe):
            return error(network)

    def factors(**settings: bool) -> BayesianFM:
        return BayesianFM(rank=7, sweeps=bench.iterations(60), **settings)

    network = ContextNetwork(members=2, epochs=bench.iterations(4))
    fewer = {
        f"table {block.name}": replace(rows, blocks=tuple(b for b in rows.blocks if b is not block))
        for block in rows.blocks
    }
    if rows.time is not None:
        fewer["time"] = replace(rows, time=None)
    if rows.traits:
        fewer["traits"] = replace(rows, traits=())
    changes = {
        "network": (network, {name: blind(hidden) for name, hidden in FAMILIES.items()}),
        "bayesian_fm": (
            factors(),
            {s: error(factors(**{s: False})) for s in ("implicit", "ordinal")},
        ),
    }
    for name, (model, errors) in changes.items():
        usual = error(model)
        errors |= {part: error(model, shown) for part, shown in fewer.items()}
        for part, without in errors.items():
            yield {"of": name, "part": part, "rmse": without, "loss": without - usual}
