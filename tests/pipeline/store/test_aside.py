import threading

import pytest

from ratecraft.pipeline.store.aside import Aside


def test_the_caller_goes_on_while_a_step_runs():
    went_on = threading.Event()
    with Aside(jobs=2) as aside:
        step = aside.start(went_on.wait, 60)
        went_on.set()
    assert step()


def test_a_step_that_has_not_begun_is_done_once_by_whoever_asks():
    asked, doers = threading.Event(), []
    with Aside(jobs=2) as aside:
        aside.start(asked.wait, 60)
        aside.start(lambda: doers.append(threading.current_thread()))()
        asked.set()
    assert doers == [threading.current_thread()]


def test_with_one_job_no_other_thread_works():
    with Aside(jobs=1) as aside:
        assert aside.start(threading.current_thread)() is threading.current_thread()


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_steps_error_reaches_the_caller(jobs):
    with pytest.raises(ValueError, match="three"), Aside(jobs) as aside:
        aside.start(int, "three")
