"""Doing steps on a second core, while the caller goes on."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

T = TypeVar("T")


class Aside(ThreadPoolExecutor):
    """With one of ``jobs``, the caller waits for each step. Leaving it raises any step's error."""

    def __init__(self, jobs: int) -> None:
        super().__init__(1)
        self.waits, self.steps = jobs == 1, list[Future]()

    def start(self, step: Callable[..., T], *arguments: Any) -> Future[T]:
        self.steps.append(future := self.submit(step, *arguments))
        if self.waits:
            future.result()
        return future

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self.shutdown(cancel_futures=bool(kind))
        for step in () if kind else self.steps:
            step.result()
