"""Running independent fits side by side, each on one thread, and caching each as it ends."""

import warnings
from collections import Counter
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

import joblib
from rich import progress
from threadpoolctl import ThreadpoolController

from ratecraft.pipeline.errors import UserError
from ratecraft.pipeline.execution import memory
from ratecraft.pipeline.store.cache import Cache
from ratecraft.pipeline.terminal import note, passing

if TYPE_CHECKING:
    from ratecraft.pipeline.execution.cluster import Cluster

Finished = Generator[tuple[int, Any], None, None]


@dataclass(frozen=True)
class Task:
    """``function(shared, *arguments)``, cached as ``entry``. Costlier tasks start first."""

    label: str
    entry: str
    function: Callable[..., Any]
    arguments: tuple[Any, ...] = ()
    cost: float = 1.0


@dataclass(frozen=True)
class Workers:
    """Where tasks run: on the workers of a Dask ``scheduler``, or else on ``jobs`` threads.

    Threads are enough, since every long loop releases the interpreter lock.
    """

    cache: Cache
    jobs: int = 1
    scheduler: str | None = None

    def run(self, tasks: Sequence[Task], shared: Any) -> list[Any]:
        """The tasks' results, in order. ``shared`` is the data that all of them read."""
        results = [self.cache.get(task.entry) for task in tasks]
        missing = [n for n, result in enumerate(results) if result is None]
        waiting = {n: tasks[n] for n in sorted(missing, key=lambda n: -tasks[n].cost)}
        note(f"Fits: {len(waiting)} to run, {len(tasks) - len(waiting)} reused.")
        if not waiting:
            return results
        execute = self._cluster.execute if self.scheduler else self._execute
        with closing(execute(waiting, shared)) as finished, _bars() as bars:
            counts = Counter(task.label for task in waiting.values())
            bar = {label: bars.add_task(label, total=count) for label, count in counts.items()}
            for n, parcel in finished:
                # Reading it back leaves saved models on disk, as in a resumed run.
                self.cache.put(tasks[n].entry, parcel.pop())
                results[n] = self.cache.read(tasks[n].entry)
                bars.advance(bar[tasks[n].label])
        return results

    def _execute(self, tasks: dict[int, Task], shared: Any) -> Finished:
        """Yield each task's number with its result, in a list for the caller to empty."""
        gate = memory.Gate(self.jobs, memory.size_of(shared))
        pools = ThreadpoolController()

        def do(number: int) -> tuple[int, Any]:
            with gate.entered(), pools.limit(limits=1):  # OpenMP's limit is per thread
                return number, [tasks[number].function(shared, *tasks[number].arguments)]

        # The spare thread watches memory at the gate. It also keeps a single job off the main
        # thread, which must stay free to hear Ctrl-C.
        parallel = joblib.Parallel(
            self.jobs + 1, backend="threading", return_as="generator_unordered", batch_size=1
        )
        with pools.limit(limits=1):
            finished = parallel(map(joblib.delayed(do), tasks))
            try:
                yield from (next(finished) for _ in tasks)
            finally:
                gate.close()
                with warnings.catch_warnings(action="ignore"):  # of tasks given up after an error
                    finished.close()

    @cached_property
    def _cluster(self) -> "Cluster":
        if find_spec("distributed") is None:
            raise UserError(
                "--scheduler needs Dask. Install the cluster extra from the project's folder: "
                'pip install ".[cluster]".'
            )
        from ratecraft.pipeline.execution.cluster import Cluster

        assert self.scheduler is not None
        return Cluster(self.scheduler)


def _bars() -> progress.Progress:
    return progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
        console=passing,
        refresh_per_second=2,
    )
