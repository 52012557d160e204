"""Results kept under ``build/``, each in a file named after its key."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from ratecraft.pipeline.store import files, packing

T = TypeVar("T")


class Cache:
    """Entries are named like ``fits/mf-KEY``. A damaged entry counts as absent."""

    def __init__(self, out: Path) -> None:
        self.folder = out / "build"

    def path(self, name: str) -> Path:
        return self.folder / f"{name}.pack"

    def read(self, name: str) -> Any:
        """The entry, with the packed models inside it left on disk until they are needed."""
        with self.path(name).open("rb") as file:
            return packing.load(file, home=self.path(name))

    def get(self, name: str) -> Any | None:
        try:
            return self.read(name)
        except (FileNotFoundError, packing.DamagedError):
            return None

    def put(self, name: str, value: Any) -> None:
        with files.replacing(self.path(name)) as file:
            packing.dump(value, file)

    def fetch(self, name: str, compute: Callable[[], T]) -> T:
        value = self.get(name)
        if value is None:
            value = compute()
            self.put(name, value)
        return value
