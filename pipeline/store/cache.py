"""Results kept under ``build/``. One is fresh if there is a file named after its key."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from ratecraft.pipeline.store import archive, files

T = TypeVar("T")


class Cache:
    """Entries are named like ``fits/mf-KEY``. A damaged entry counts as absent."""

    def __init__(self, out: Path) -> None:
        self.folder = out / "build"

    def path(self, name: str) -> Path:
        return self.folder / f"{name}.pack"

    def get(self, name: str, kind: Any = Any) -> Any | None:
        with suppress(archive.DamagedError):
            return archive.load(self.path(name), kind)
        return None

    def put(self, name: str, value: Any) -> None:
        with files.replacing(self.path(name)) as file:
            archive.dump(value, file)

    def fetch(self, name: str, kind: type[T], compute: Callable[[], T]) -> T:
        value = self.get(name, kind)
        if value is None:
            value = compute()
            self.put(name, value)
        return value
