"""A real scheduler and two workers on loopback, each started in a folder of its own."""

import json
import os
import signal
import socket
import subprocess
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
from threadpoolctl import threadpool_info

from benchmarks.measure import RATECRAFT
from ratecraft.pipeline.errors import UserError
from ratecraft.pipeline.execution.tasks import Task
from ratecraft.pipeline.execution.workers import Workers
from ratecraft.pipeline.store import code
from ratecraft.pipeline.store.cache import Cache
from tests.pipeline.contest import command

distributed = pytest.importorskip("distributed")

LOOPBACK = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
RUN = "run", "data", "--preset", "light.toml", "--until", "submission"
OWN_MODEL = """
from shrinking import shrunk

class Own:
    def __init__(self, by=50.0):
        self.by = by

    def fit(self, X, y):
        self.mean, self.spread = y.mean(), y.std()

    def predict(self, X):
        return self.mean + self.spread * shrunk(X["user_offset"], self.by)
"""


@pytest.fixture
def cluster(start, until, tmp_path):
    def dask(name, *words):
        folder = tmp_path / name
        (folder / "models").mkdir(parents=True)
        for decoy in ("models/__init__.py", "features.py", "pipeline.py"):
            (folder / decoy).write_text("raise SystemExit('the wrong module was imported')")
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        return start(*words, *LOOPBACK, program=RATECRAFT.with_name("dask"), cwd=folder, **quiet)

    found = tmp_path / "scheduler.json"
    scheduler = dask("scheduler", "scheduler", "--port", 0, "--scheduler-file", found)
    until(lambda: found.exists() and found.read_text().endswith("}"))
    address = json.loads(found.read_text())["address"]
    options = "worker", address, "--nthreads", 1, "--no-nanny", "--local-directory", "scratch"
    workers = {name: dask(name, *options, "--name", name) for name in ("first", "second")}
    with distributed.Client(address, set_as_default=False) as client:
        client.wait_for_workers(2, timeout=120)
        yield SimpleNamespace(address=address, client=client, scheduler=scheduler, workers=workers)


def test_losing_a_worker_midway_gives_the_local_submission(cluster, run, start, until, snapshot):
    def busy(dask_scheduler):
        return [worker.name for worker in dask_scheduler.workers.values() if worker.processing]

    def holding(dask_worker):
        return [name for name in dask_worker.plugins if name.startswith("ratecraft")]

    light = Path("light.toml")
    light.write_text(light.read_text().replace("epochs = 3", "epochs = 5000"))
    process = start(*RUN, "--scheduler", cluster.address)
    until(lambda: any(Path().glob("build/fits/*.pack")))
    cluster.workers[until(lambda: cluster.client.run_on_scheduler(busy))[0]].kill()
    assert process.communicate(timeout=120)[1] == ""
    assert process.returncode == 0

    run("--until", "submission", "--out", "local")
    local = {name.removeprefix("local/"): v for name, v in snapshot("local/submissions/*").items()}
    assert snapshot("submissions/*") == local
    until(lambda: list(cluster.client.run(holding).values()) == [[]])


def test_a_users_model_is_tuned_and_run_there_as_it_is_here(cluster, project):
    pytest.importorskip("optuna")
    Path("shrinking.py").write_text("def shrunk(values, by):\n    return values / by\n")
    Path("models.py").write_text(OWN_MODEL)
    Path("own.toml").write_text(
        'folds = 3\n[models.own]\nkind = "models.Own"\nsearch.by = [1.0, 4.0, "linear"]'
    )
    for out, where in (
        ("here", ("--jobs", 1)),
        ("there", ("--jobs", 1, "--scheduler", cluster.address)),
    ):
        command("tune", "data", "--preset", "own.toml", "--trials", 3, "--out", out, *where)
        command(*RUN, "--preset", f"{out}/tuned.toml", "--out", out, *where)
    assert "tuned = true" in Path("there/tuned.toml").read_text()
    for name in ("tuned.toml", "submissions/submission.csv"):
        assert Path("here", name).read_bytes() == Path("there", name).read_bytes()


def test_data_threads_errors_and_versions_on_workers(cluster, tmp_path, monkeypatch):
    def look(shared, n):
        shared.append(n)  # a second copy of the data would not hold the earlier numbers
        time.sleep(0.2)
        return os.getpid(), len(shared), max(pool["num_threads"] for pool in threadpool_info())

    def fail(shared):
        raise UserError("diverged")

    workers, shared, seen = Workers(Cache(tmp_path), scheduler=cluster.address), [], []
    for batch in (range(4), range(4, 8)):
        seen += workers.run([Task("look", f"fits/{n}", look, (n,)) for n in batch], shared).values()
    for worker in cluster.workers.values():
        counts = sorted(count for pid, count, _ in seen if pid == worker.pid)
        assert counts == list(range(1, max(counts) + 1))
    assert {threads for _, _, threads in seen} == {1}

    with pytest.raises(UserError, match="diverged"):
        workers.run([Task("fail", "fits/fail", fail)], shared)

    with monkeypatch.context() as patch:
        patch.setattr(code, "product", lambda: "edited")
        with pytest.raises(UserError, match="another version of Ratecraft"):
            workers.run([Task("look", "fits/edited", look, (0,))], shared)

    cluster.scheduler.kill()
    with pytest.raises(UserError, match="connection to the cluster was lost"):
        workers.run([Task("look", "fits/lost", look, (0,))], shared)


def test_paused_workers_are_named_and_do_not_hang_the_run(cluster, tmp_path, monkeypatch, capsys):
    def fill(shared, seconds):
        distributed.get_worker().memory_manager.memory_limit = 2**20
        time.sleep(seconds)
        return seconds

    monkeypatch.setattr("ratecraft.pipeline.execution.cluster.CHECK_SECONDS", 0.1)
    monkeypatch.setattr("ratecraft.pipeline.execution.cluster.STALL_SECONDS", 2)
    cache = Cache(tmp_path)
    tasks = [Task("fill", f"fits/{n}", fill, (4,)) for n in range(5)]
    with pytest.raises(UserError, match=r"paused for lack of memory.*higher --memory-limit"):
        Workers(cache, scheduler=cluster.address).run(tasks, [])
    assert capsys.readouterr().out.count("Dask has paused the worker at") == 2
    # The fits in progress outlasted the patience, and were waited for.
    assert sum(cache.get(task.entry, task.returns) == 4 for task in tasks) == 2


def test_losing_the_scheduler_during_a_fit_stops_the_run(cluster, tmp_path, monkeypatch):
    def end(shared, scheduler):
        os.kill(scheduler, signal.SIGKILL)
        time.sleep(5)

    monkeypatch.setattr("ratecraft.pipeline.execution.cluster.CHECK_SECONDS", 0.01)
    task = Task("end", "fits/end", end, (cluster.scheduler.pid,))
    with pytest.raises(UserError, match="connection to the cluster was lost"):
        Workers(Cache(tmp_path), scheduler=cluster.address).run([task], [])


def test_a_plain_address_is_refused_where_encryption_is_required(start, monkeypatch):
    monkeypatch.setenv("DASK_DISTRIBUTED__COMM__REQUIRE_ENCRYPTION", "True")
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        process = start(*RUN, "--scheduler", f"tcp://127.0.0.1:{unused.getsockname()[1]}")
        said = process.communicate(timeout=120)[1]
    assert process.returncode == 2
    assert "tls://" in said and "Traceback" not in said


def test_an_address_without_a_scheduler_is_named(run, monkeypatch):
    monkeypatch.setattr("ratecraft.pipeline.execution.cluster.CONNECT_SECONDS", 0.3)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unused.getsockname()[1]}"
        with pytest.raises(UserError, match=f"No Dask scheduler answers at {address}"):
            run("--scheduler", address)
