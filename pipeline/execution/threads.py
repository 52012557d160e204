"""Running tasks on threads, which is enough since every long loop releases the interpreter lock."""

import warnings
from collections.abc import Sequence
from contextlib import closing
from typing import Any

import joblib
from threadpoolctl import ThreadpoolController

from ratecraft.pipeline.execution import memory
from ratecraft.pipeline.execution.tasks import Bundle, Report, Task, bundles, perform


def execute(tasks: Sequence[Task], data: Any, report: Report, jobs: int) -> None:
    gate, pools = memory.Gate(jobs, memory.size_of(data)), ThreadpoolController()

    def do(bundle: Bundle) -> None:
        # OpenMP's limit is per thread.
        with gate.entered(), pools.limit(limits=1), closing(perform(bundle, data)) as results:
            for task in bundle:
                if not gate.closed:
                    report(task, next(results))

    # The spare thread watches memory at the gate. It also keeps a single job off the main thread,
    # which must stay free to hear Ctrl-C.
    parallel = joblib.Parallel(
        jobs + 1, backend="threading", return_as="generator_unordered", batch_size=1
    )
    waiting = bundles(tasks, jobs)
    with pools.limit(limits=1):
        finished = parallel(map(joblib.delayed(do), waiting))
        try:
            for _ in waiting:
                next(finished)
        finally:
            gate.close()
            with warnings.catch_warnings(action="ignore"):  # of tasks given up after an error
                finished.close()
