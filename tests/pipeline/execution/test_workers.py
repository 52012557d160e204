import threading
import time

import numpy as np
import pytest
import sklearn.ensemble  # noqa: F401 (loads OpenMP)
from threadpoolctl import threadpool_info

from ratecraft.pipeline.errors import UserError
from ratecraft.pipeline.execution import memory
from ratecraft.pipeline.execution.tasks import Task, bundles
from ratecraft.pipeline.execution.workers import Workers
from ratecraft.pipeline.store.cache import Cache


def tasks_of(function, count):
    return [Task("task", f"fits/{n}", function, (n,), cost=n) for n in range(count)]


def most_at_once(tmp_path, jobs):
    running = set()

    def count(shared, n):
        running.add(n)
        time.sleep(0.25)
        seen = len(running)
        running.remove(n)
        return seen

    return max(Workers(Cache(tmp_path), jobs).run(tasks_of(count, 4), None).values())


def test_results_keep_their_order_and_are_computed_once(tmp_path):
    calls = []

    def add(shared, n):
        calls.append(n)
        return shared + n

    workers = Workers(Cache(tmp_path), 2)
    assert list(workers.run(tasks_of(add, 3), 10).values()) == [10, 11, 12]
    assert list(workers.run(tasks_of(add, 4), 10).values()) == [10, 11, 12, 13]
    assert sorted(calls) == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("jobs", "room", "expected"), [(1, 9, 1), (3, 9, 3), (3, 2.5, 2), (3, 0, 1)]
)
def test_jobs_and_memory_bound_the_fits_at_once(tmp_path, monkeypatch, jobs, room, expected):
    monkeypatch.setattr(memory, "available", lambda: room * memory.FIT_BYTES)
    assert most_at_once(tmp_path, jobs) == expected


def test_the_gate_learns_that_fits_need_more_than_it_expected(monkeypatch):
    taken = 0
    monkeypatch.setattr(memory, "used", lambda: taken)
    monkeypatch.setattr(memory, "available", lambda: 8 * memory.FIT_BYTES - taken)
    gate, entered = memory.Gate(2, 0), threading.Event()

    def second():
        with gate.entered():
            entered.set()

    with gate.entered():
        taken = 5 * memory.FIT_BYTES
        threading.Thread(target=second, daemon=True).start()
        assert not entered.wait(0.3)
    assert entered.wait(10)


def test_a_containers_limit_counts(tmp_path, monkeypatch):
    (tmp_path / "job" / "step").mkdir(parents=True)
    (tmp_path / "job" / "memory.max").write_text("5000\n")
    (tmp_path / "job" / "step" / "memory.max").write_text("max\n")
    (tmp_path / "membership").write_text("0::/job/step\n")
    monkeypatch.setattr(memory, "GROUPS", tmp_path)
    monkeypatch.setattr(memory, "MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(memory, "used", lambda: 1000)
    assert memory.available() == 4000


def test_size_counts_nested_arrays():
    assert memory.size_of(Task("", "", len, (np.zeros(10), {"a": [np.zeros(5)]}))) == 120


def test_every_library_has_one_thread_in_a_fit(tmp_path):
    def threads(shared, n):
        return [pool["num_threads"] for pool in threadpool_info()]

    for counts in Workers(Cache(tmp_path), 2).run(tasks_of(threads, 3), None).values():
        assert set(counts) == {1}


def test_an_error_does_not_wait_for_other_fits(tmp_path):
    release, ended = threading.Event(), []

    def fit(shared, n):
        if n == 0:
            raise UserError("diverged")
        ended.append(release.wait(20))

    with pytest.raises(UserError, match="diverged"):
        Workers(Cache(tmp_path), 2).run(tasks_of(fit, 2), None)
    assert not ended
    release.set()


@pytest.mark.parametrize(("threads", "sizes"), [(2, [3, 3]), (3, [1] * 6)])
def test_a_bundle_is_taken_apart_rather_than_leave_threads_idle(threads, sizes):
    tasks = [Task("task", f"fits/{n}", len, bundle=str(n % 2)) for n in range(6)]
    assert list(map(len, bundles(tasks, threads))) == sizes
