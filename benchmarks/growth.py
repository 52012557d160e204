"""Each stage's time and memory on synthetic data of one size, and of ten times that."""

import resource
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from benchmarks import measure, synthetic
from benchmarks.bench import QUICK_USERS, Bench, Row
from ratecraft.pipeline.commands import run
from ratecraft.pipeline.report import rating
from ratecraft.pipeline.settings.options import Options, Stage

FACTOR = 10
LAST_STEPS = {
    Stage.FEATURES: (run, "export_folds"),
    Stage.TRAIN: (run, "train"),
    Stage.BLEND: (run, "blend"),
    Stage.POSTPROCESS: (run, "postprocess"),
    Stage.SUBMISSION: (run, "submit"),
    Stage.REPORT: (rating, "write"),
}


def growth(bench: Bench) -> Iterator[Row]:
    """``peak_mb`` is the process's peak by the end of the stage. The preset is ``fast``."""
    users, ratings = (QUICK_USERS, 10_000) if bench.quick else (synthetic.EMI_USERS, 1_000_000)
    for shape, write, name, size in (
        ("EMI", synthetic.emi, "data.zip", users),
        ("MovieLens", synthetic.movielens, "data", ratings),
    ):
        small: dict[str, measure.Cost] = {}
        for times in (1, FACTOR):
            with bench.scratch() as folder:
                data = measure.isolated(write, folder / name, size * times)[0]
                options = Options(data, folder / "out", *bench.presets("fast"), jobs=bench.jobs)
                (count, costs), whole = measure.isolated(by_stage, options)
            costs["whole run"] = whole
            for stage, cost in costs.items():
                row = {"data": f"{shape}-shaped, synthetic", "ratings": count, "stage": stage}
                row |= cost._asdict()
                if small:
                    row["time_ratio"] = cost.seconds / small[stage].seconds
                    row["memory_ratio"] = cost.peak_mb / small[stage].peak_mb
                yield row
            small = costs


def by_stage(options: Options) -> tuple[int, dict[str, measure.Cost]]:
    """The number of training ratings, and the cost of each stage of a real run."""
    costs, start = {}, time.perf_counter()

    def lap(stage: Stage, step: Callable[..., Any], *arguments: Any) -> Any:
        nonlocal start
        result = step(*arguments)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / measure.MAXRSS_PER_MB
        costs[stage.value] = measure.Cost(time.perf_counter() - start, peak)
        start = time.perf_counter()
        return result

    for stage, (module, name) in LAST_STEPS.items():  # this process is for one run only
        setattr(module, name, partial(lap, stage, getattr(module, name)))
    return len(run.run(options).problem.ratings), costs
