"""Running independent fits side by side, each on one thread, and caching each as it ends."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import joblib
from rich import progress
from threadpoolctl import threadpool_limits

from pipeline.cache import Cache
from pipeline.terminal import console, say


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
    """Where tasks run: on ``jobs`` threads, since every long loop releases the interpreter lock."""

    cache: Cache
    jobs: int = 1

    def run(self, tasks: Sequence[Task], shared: Any) -> list[Any]:
        """The tasks' results, in order. ``shared`` is the data that all of them read."""
        results = [self.cache.get(task.entry) for task in tasks]
        waiting = [n for n, result in enumerate(results) if result is None]
        waiting.sort(key=lambda n: -tasks[n].cost)
        say(f"Fits: {len(waiting)} to run, {len(tasks) - len(waiting)} reused.")
        if not waiting:
            return results
        parallel = joblib.Parallel(
            self.jobs, backend="threading", return_as="generator_unordered", batch_size=1
        )
        with _bars() as bars, threadpool_limits(1):
            labels = [tasks[n].label for n in waiting]
            bar = {
                label: bars.add_task(label, total=labels.count(label))
                for label in dict.fromkeys(labels)
            }
            for n, result in parallel(joblib.delayed(_do)(n, tasks[n], shared) for n in waiting):
                self.cache.put(tasks[n].entry, result)
                results[n] = result
                bars.advance(bar[tasks[n].label])
        return results


def _do(number: int, task: Task, shared: Any) -> tuple[int, Any]:
    return number, task.function(shared, *task.arguments)


def _bars() -> progress.Progress:
    return progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
        console=console,
    )
