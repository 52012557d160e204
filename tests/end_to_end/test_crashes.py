import resource
import signal
import sys
from pathlib import Path

import pytest

from benchmarks.kills import kill_and_resume
from ratecraft.pipeline.store import outputs

RUN = "run", "data", "--preset", "light.toml", "--until", "submission"

# A compiled loop that would outlast the test, and that says when it has begun.
ENDLESS = """
import pathlib, sys, numba
from ratecraft.models.sgd.factorisation import MF
from ratecraft.pipeline.cli import main

@numba.njit("float64(int64)", nogil=True)
def spin(count):
    value = 0.5
    for _ in range(count):
        value = 3.9 * value * (1 - value)
    return value

def fit(*arguments):
    pathlib.Path("spinning").touch()
    spin(10**12)

MF._fit = fit
main()
"""


def test_killed_runs_resume_to_the_same_bytes(project):
    assert len(list(kill_and_resume(project, 2, *RUN[1:]))) == 2


@pytest.mark.parametrize("jobs", [1, 2])
def test_ctrl_c_ends_a_compiled_loop_at_once(start, until, jobs):
    def hear_interrupts():  # a background job starts deaf to them
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    words = "-c", ENDLESS, *RUN, "--jobs", jobs
    process = start(*words, program=sys.executable, preexec_fn=hear_interrupts)
    until(Path("spinning").exists)
    process.send_signal(signal.SIGINT)
    assert "Traceback" not in process.communicate(timeout=10)[1]
    assert process.returncode == 130


def test_a_failed_write_is_one_message_and_the_next_run_resumes(run, start, snapshot):
    run("--until", "submission")
    expected = snapshot("submissions/*")
    for path in Path("build/fits").glob("*_mean-*"):
        path.unlink()

    def fill_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    process = start(*RUN, preexec_fn=fill_disk)
    message = process.communicate()[1]
    assert (process.returncode, message.count("\n")) == (2, 1)
    assert "Make room" in message
    assert "Fits: 8 to run, 4 reused" in run("--until", "submission")
    assert snapshot("submissions/*") == expected


def test_a_second_run_waits_for_the_first(project, start):
    with outputs.taking(project):
        process = start(*RUN)
        assert "Another run" in process.stdout.readline()
        assert not Path("build").exists()
    process.communicate()
    assert process.returncode == 0
