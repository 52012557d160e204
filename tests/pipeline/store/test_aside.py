import threading

import pytest

from ratecraft.pipeline.store.aside import Aside


def test_the_caller_goes_on_while_a_step_runs():
    went_on = threading.Event()
    with Aside(jobs=2) as aside:
        step = aside.start(went_on.wait, 60)
        went_on.set()
    assert step.result()


def test_with_one_job_a_step_ends_before_the_caller_goes_on():
    with Aside(jobs=1) as aside:
        assert aside.start(threading.Event().wait, 0.05).done()


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_steps_error_reaches_the_caller(jobs):
    with pytest.raises(ValueError, match="three"), Aside(jobs) as aside:
        aside.start(int, "three")
