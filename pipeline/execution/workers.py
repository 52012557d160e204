"""Running the tasks that are not cached side by side, and caching each as it ends."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from time import monotonic
from typing import TYPE_CHECKING, Any

from rich import progress

from ratecraft.features import jit
from ratecraft.pipeline.errors import UserError
from ratecraft.pipeline.execution import threads
from ratecraft.pipeline.execution.tasks import Task
from ratecraft.pipeline.settings.options import Options
from ratecraft.pipeline.store.cache import Cache
from ratecraft.pipeline.terminal import console, say

if TYPE_CHECKING:
    from ratecraft.pipeline.execution.cluster import Cluster


@dataclass(frozen=True)
class Workers:
    """Where tasks run: on the workers of a Dask ``scheduler``, or else on ``jobs`` threads."""

    cache: Cache
    jobs: int = 1
    scheduler: str | None = None

    @classmethod
    def of(cls, options: Options) -> "Workers":
        return cls(Cache(options.out), options.threads, options.scheduler)

    def run(self, tasks: Sequence[Task], data: Any) -> dict[str, Any]:
        """Each task's result, by its entry. ``data`` is what all of them read."""
        results = {task.entry: self.cache.get(task.entry, task.returns) for task in tasks}
        waiting = list({task.entry: task for task in tasks if results[task.entry] is None}.values())
        say(f"Fits: {len(waiting)} to run, {len(tasks) - len(waiting)} reused.")
        if not waiting:
            return results
        with _bars() as bars, jit.announced(_say_compiling):
            start = monotonic()
            counts = Counter(task.label for task in waiting)
            bar = {label: bars.add_task(label, total=count) for label, count in counts.items()}

            def report(task: Task, result: Any) -> None:
                self.cache.put(task.entry, result)
                # Reading it back leaves saved models on disk, as in a resumed run.
                results[task.entry] = self.cache.get(task.entry, task.returns)
                bars.advance(bar[task.label])
                if bars.disable and bars.tasks[bar[task.label]].finished:  # as in a notebook
                    say(f"  {task.label}: done after {monotonic() - start:.0f} s")

            if self.scheduler:
                self._cluster.execute(waiting, data, report)
            else:
                threads.execute(waiting, data, report, self.jobs)
        return results

    @cached_property
    def _cluster(self) -> "Cluster":
        if find_spec("distributed") is None:
            raise UserError(
                "--scheduler needs Dask. Install the cluster extra from the project's folder: "
                'pip install ".[cluster]".'
            )
        from ratecraft.pipeline.execution.cluster import Cluster

        return Cluster(str(self.scheduler))


def _say_compiling(module: str) -> None:
    say(f"  Compiling the loops of {module.partition('.')[2].replace('._', '.')}, this once.")


def _bars() -> progress.Progress:
    return progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
        console=console,
        refresh_per_second=2,
        disable=not console.is_terminal,
    )
