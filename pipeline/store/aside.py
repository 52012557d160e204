"""Doing steps on other cores, while the caller goes on."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, TypeVar

T = TypeVar("T")


class Aside(ThreadPoolExecutor):
    """With one of ``jobs``, the caller does each step. Leaving ends them all, and raises errors."""

    def __init__(self, jobs: int) -> None:
        super().__init__(max(jobs - 1, 1))
        self.alone, self.results = jobs == 1, list[Callable[[], object]]()

    def start(self, step: Callable[..., T], *arguments: Any) -> Callable[[], T]:
        """What is returned gives the result, and does the step itself if it has not begun."""
        if self.alone:
            result = step(*arguments)
            return lambda: result
        future = self.submit(step, *arguments)
        wait = cache(lambda: step(*arguments) if future.cancel() else future.result())
        self.results.append(wait)
        return wait

    def __exit__(self, failed: type[BaseException] | None, *_: object) -> None:
        try:
            while self.results and not failed:
                self.results.pop()()
        finally:
            self.shutdown(cancel_futures=True)
