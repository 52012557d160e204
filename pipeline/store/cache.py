"""Results kept under ``build/``. One is fresh if there is a file named after its key."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from ratecraft.features.digest import digest
from ratecraft.pipeline.store import archive, files
from ratecraft.pipeline.store.aside import Aside

T = TypeVar("T")


class Cache:
    """Entries are named like ``fits/mf-KEY``. A damaged entry counts as absent.

    With ``aside``, entries are written there.
    """

    def __init__(self, out: Path, aside: Aside | None = None) -> None:
        self.folder, self.aside = out / "build", aside

    def path(self, name: str) -> Path:
        return self.folder / f"{name}.pack"

    def get(self, name: str, kind: Any = Any) -> Any | None:
        with suppress(archive.DamagedError):
            return archive.load(self.path(name), kind)
        return None

    def put(self, name: str, value: Any) -> None:
        def write() -> None:
            with files.replacing(self.path(name)) as file:
                archive.dump(value, file)

        self.aside.start(write) if self.aside else write()

    def fetch(self, name: str, kind: type[T], compute: Callable[[], T]) -> T:
        value = self.get(name, kind)
        if value is None:
            value = compute()
            self.put(name, value)
        return value

    def refresh(self, output: Path, key: str, write: Callable[..., object], *given: Any) -> None:
        """Write an output file, unless it is still as it was written under the same key."""
        name = f"outputs/{output.name}"
        if self.get(name) != digest(key, stamp([output])):
            write(*given)
            self.put(name, digest(key, stamp([output])))


def stamp(paths: Iterable[Path]) -> list[tuple[str, int, int, int]]:
    """Any write to a file moves its ctime, which, unlike its mtime, cannot be set back."""
    found = ((path, path.stat()) for path in paths if path.exists())
    return [(str(path), at.st_size, at.st_mtime_ns, at.st_ctime_ns) for path, at in found]
