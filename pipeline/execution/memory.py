"""Starting fewer fits at once when memory is short."""

import ctypes
import dataclasses
import threading
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil
import pyarrow as pa

from ratecraft.pipeline.terminal import say

# Until more is seen, a fit is taken to need this much, and so many times the data's size.
FIT_BYTES = 300 * 2**20
FIT_COPIES = 6
POLL_SECONDS = 0.2

# Containers and batch schedulers set limits that the machine's own figures do not show.
MEMBERSHIP = Path("/proc/self/cgroup")
GROUPS = Path("/sys/fs/cgroup")
LIMIT_FILES = {"": "memory.max", "memory": "memory.limit_in_bytes"}


def used() -> int:
    return psutil.Process().memory_info().rss


def release() -> None:
    """Hand freed memory back. Arrow and glibc would keep hundreds of megabytes for each thread."""
    pa.default_memory_pool().release_unused()
    with suppress(AttributeError, TypeError):  # another C library
        ctypes.CDLL(None).malloc_trim(0)


def available() -> int:
    """The bytes that this process may still take."""
    return min([psutil.virtual_memory().available, *(limit - used() for limit in _limits())])


def size_of(value: Any) -> int:
    """The bytes in the arrays that ``value`` holds."""
    if hasattr(value, "nbytes"):
        return value.nbytes
    if dataclasses.is_dataclass(value) or hasattr(value, "indptr"):
        value = vars(value)
    if isinstance(value, dict):
        value = list(value.values())
    return sum(map(size_of, value)) if isinstance(value, list | tuple) else 0


class Gate:
    """Lets up to ``jobs`` fits run: as many as memory has room for, and always at least one."""

    def __init__(self, jobs: int, data_bytes: int) -> None:
        self.jobs = jobs
        self.need = FIT_BYTES + FIT_COPIES * data_bytes
        self.baseline = used()
        self.running = self.most_running = 0
        self.closed = self.told = False
        self.changed = threading.Condition()
        self.turn = threading.Lock()  # whoever waits first goes in first

    @contextmanager
    def entered(self) -> Iterator[None]:
        with self.turn, self.changed:
            while not self.closed and not self._has_room():
                self.changed.wait(POLL_SECONDS)
            if self.closed:
                raise CancelledError
            self.running += 1
            self.most_running = max(self.most_running, self.running)
        try:
            yield
        finally:
            release()
            with self.changed:
                self.running -= 1
                self.changed.notify_all()

    def close(self) -> None:
        """Start nothing more."""
        self.closed = True

    def _has_room(self) -> bool:
        if not self.running:
            return True
        taken = max(used() - self.baseline, 0)
        self.need = max(self.need, taken // self.most_running)
        if self.running >= self.jobs:
            return False
        # Fits that have just begun have yet to take their share.
        room = available() + taken >= (self.running + 1) * self.need
        if not room and not self.told:
            self.told = True
            say(f"Memory is short, so fewer than {self.jobs} fits run at once.")
        return room


def _limits() -> Iterator[int]:
    lines = MEMBERSHIP.read_text().splitlines() if MEMBERSHIP.exists() else []
    for _, controller, name in (line.split(":", 2) for line in lines):
        if controller in LIMIT_FILES:
            group = Path(name.lstrip("/"))
            for folder in (group, *group.parents):
                with suppress(OSError, ValueError):  # no limit is set at this level
                    yield int((GROUPS / controller / folder / LIMIT_FILES[controller]).read_text())
