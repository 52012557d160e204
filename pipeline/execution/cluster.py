"""Running tasks on Dask distributed. Workers need the same installation, and no shared disk."""

import threading
import time
import uuid
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError
from typing import Any

import cloudpickle
import distributed
from threadpoolctl import threadpool_limits

from ratecraft.pipeline.errors import UserError
from ratecraft.pipeline.execution.tasks import Bundle, Report, Task, bundles, perform
from ratecraft.pipeline.store import code
from ratecraft.pipeline.terminal import say

CONNECT_SECONDS = 10
POLL_SECONDS, CHECK_SECONDS, STALL_SECONDS = 0.02, 2.0, 60.0
MORE_MEMORY = "Restart the workers with a higher --memory-limit, or the same and fewer --nthreads."
RESUME = "Finished fits are kept: run the command again to resume."

_unpickling = threading.Lock()


class Cluster:
    """A connection to a scheduler, and the data that its workers hold for this run."""

    def __init__(self, address: str) -> None:
        try:
            self.client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError, TypeError) as error:
            raise UserError(f"No Dask scheduler answers at {address}: {error}") from None
        except RuntimeError as error:  # how Dask refuses a plain address under require-encryption
            hint = ". Give the scheduler's tls:// address." if "encryption" in str(error) else ""
            raise UserError(f"Dask will not connect to {address}: {error}{hint}") from None
        self.name = f"ratecraft-{uuid.uuid4().hex}"
        self.sent: list[Any] = []
        self.paused: set[str] = set()
        if not self.client.nthreads():
            say(f"The scheduler at {address} has no workers yet. Waiting for one.")

    def execute(self, tasks: Sequence[Task], data: Any, report: Report) -> None:
        running: dict[distributed.Future, Bundle] = {}
        try:
            self._send(data)
            for place, bundle in enumerate(bundles(tasks, sum(self.client.nthreads().values()))):
                key = f"{'+'.join(task.label for task in bundle)}-{uuid.uuid4().hex}"
                arguments = self.name, _installation(), cloudpickle.dumps(bundle)
                running[self.client.submit(_do, *arguments, key=key, priority=-place)] = bundle
            for future in self._completed(list(running)):
                for task, result in zip(running.pop(future), future.result(), strict=True):
                    report(task, result)
                future.release()
        except distributed.KilledWorker as error:
            raise UserError(
                f"The fit {error.task} ended each worker that tried it, most likely for lack of "
                f"memory. {MORE_MEMORY} {RESUME}"
            ) from None
        except (CancelledError, distributed.comm.CommClosedError):
            raise UserError(f"The connection to the cluster was lost. {RESUME}") from None
        finally:
            for future in running:
                future.release()

    def _completed(self, futures: list[distributed.Future]) -> Iterator[distributed.Future]:
        """Each as it ends. A paused worker finishes its fits, but may never start another."""
        ended = distributed.as_completed(futures, loop=self.client.loop)
        progressed = checked = time.monotonic()
        while not ended.is_empty():
            if ended.has_ready():
                yield next(ended)
                progressed = time.monotonic()
            elif time.monotonic() < checked + CHECK_SECONDS:
                time.sleep(POLL_SECONDS)
            else:
                checked = time.monotonic()
                if not self._is_stalled():
                    progressed = checked
                if checked > progressed + STALL_SECONDS:
                    raise UserError(
                        "The remaining fits wait for workers that Dask has paused for lack of "
                        f"memory. {MORE_MEMORY} {RESUME}"
                    )

    def _is_stalled(self) -> bool:
        """Whether a worker is paused and none is at work. Each one that pauses is named once."""
        workers = self.client.scheduler_info(n_workers=-1)["workers"]
        paused = {name: each for name, each in workers.items() if each["status"] == "paused"}
        for name in paused.keys() - self.paused:
            used, limit = paused[name]["metrics"]["memory"], paused[name]["memory_limit"]
            say(
                f"Dask has paused the worker at {name}, which uses {used / 2**30:.2f} of its "
                f"{limit / 2**30:.2f} GiB of memory. It starts no fit until that falls."
            )
        self.paused |= paused.keys()
        states = [each["metrics"]["task_counts"] for each in workers.values()]
        return bool(paused) and not any(counts.get("executing") for counts in states)

    def _send(self, shared: Any) -> None:
        if self.sent and self.sent[0] is shared:
            return
        if not self.sent:
            try:
                self.client.register_plugin(_Tidier(self.name, self.client.id), name=self.name)
            except (ImportError, AttributeError) as error:
                raise _mismatch("The scheduler", str(error)) from None
        data = _Data(cloudpickle.dumps(shared))
        try:
            try:
                self.client.register_plugin(data, name=self.name)
            except OSError:  # a worker died meanwhile, and the scheduler now knows
                self.client.register_plugin(data, name=self.name)
        except (ImportError, AttributeError) as error:
            raise _mismatch("A worker", str(error)) from None
        self.sent = [shared]


class _Data(distributed.WorkerPlugin):
    """The shared data. Dask hands a plugin once to each worker, also to those that join later."""

    def __init__(self, pickled: bytes) -> None:
        self.pickled: bytes | None = pickled

    def value(self) -> Any:
        if self.pickled is not None:
            self.loaded, self.pickled = cloudpickle.loads(self.pickled), None
        return self.loaded


class _Tidier(distributed.SchedulerPlugin):
    """Takes the data off the cluster when the run's connection ends, however it ends."""

    def __init__(self, name: str, client: str) -> None:
        self.name = name
        self.client = client

    def remove_client(self, scheduler: distributed.Scheduler, client: str) -> None:
        if client == self.client:
            if self.name in scheduler.worker_plugins:
                scheduler.loop.add_callback(scheduler.unregister_worker_plugin, None, self.name)
            scheduler.remove_plugin(self.name)


def _do(name: str, installation: dict[str, str], call: bytes) -> list[Any]:
    """Run on a worker. Other code there would put wrong results under this run's keys."""
    worker = distributed.get_worker()
    who = f"The worker at {worker.address}"
    if others := [part for part, own in _installation().items() if own != installation[part]]:
        raise _mismatch(who, f"it has another version of {', '.join(others)}")
    data = worker.plugins[name]
    assert isinstance(data, _Data)
    with _unpickling:
        try:
            shared, bundle = data.value(), cloudpickle.loads(call)
        except ImportError as error:
            raise _mismatch(who, str(error)) from None
        threadpool_limits(1)  # never lifted, since other fits may be running in this process
    return list(perform(bundle, shared))


def _installation() -> dict[str, str]:
    # torch is left out: its builds differ by GPU, and a preset may not need it.
    names = sorted(set(code.LIBRARIES.values()) - {"torch"})
    return {"Ratecraft": code.product()} | {name: code.version(name) for name in names}


def _mismatch(who: str, cause: str) -> UserError:
    return UserError(f"{who} cannot run these fits: {cause}. Install the same there; restart it.")
