"""The record of which files in an output folder Ratecraft wrote.

Each such file has a namesake under ``.ratecraft/written/`` that lists the digests of the contents
it was given. The digest is entered before the file is put in place, so a crash disowns nothing.
"""

import hashlib
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ratecraft.pipeline.terminal import say

STATE = ".ratecraft"
FOLDERS = ("build", "history", "reports", "submissions")
KEPT_FINALS = "final-*-*.csv"
PACKED = (".pack", ".zip")  # nobody edits these in build/: a change to one is damage


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@dataclass(frozen=True)
class Ledger:
    out: Path

    @classmethod
    def covering(cls, path: Path) -> "Ledger | None":
        """The ledger of the output folder that ``path`` is an output of."""
        for folder in path.parents:
            if folder.name in FOLDERS and (folder.parent / STATE).is_dir():
                inside = ".." not in path.relative_to(folder).parts
                return cls(folder.parent) if inside else None
        return None

    @property
    def entries(self) -> Path:
        return self.out / STATE / "written"

    def paths(self) -> list[Path]:
        """Every path that was written, whatever has become of the file since."""
        found = sorted(entry for entry in self.entries.rglob("*") if entry.is_file())
        return [self.out / entry.relative_to(self.entries) for entry in found]

    def owns(self, path: Path) -> bool:
        """Whether the file is there, and still as Ratecraft wrote it."""
        entry = self._entry(path)
        if not entry.is_file() or not path.is_file() or path.is_symlink():
            return False
        return self._is_packed(path) or file_digest(path).encode() in entry.read_bytes()

    def is_foreign(self, path: Path) -> bool:
        return os.path.lexists(path) and not self.owns(path)

    def admit(self, path: Path, content: Path) -> None:
        """Prepare for the file ``content`` to be renamed to ``path``."""
        new = "" if self._is_packed(path) else file_digest(content)
        if path.is_file() and self.is_foreign(path) and (old := file_digest(path)) != new:
            kept = path.with_stem(f"{path.stem}.yours-{old[:8]}")
            while os.path.lexists(kept):
                kept = kept.with_stem(f"{kept.stem}+")
            path.rename(kept)
            say(f"{path} was not as Ratecraft wrote it. It is kept as {kept.name}.")
        entry = self._entry(path)
        entry.parent.mkdir(parents=True, exist_ok=True)
        with entry.open("a+b") as file:
            file.seek(0)
            if new.encode() not in file.read():
                file.write(f"{new}\n".encode())

    def remove(self, path: Path) -> bool:
        """Remove the file if it is Ratecraft's own, and say whether it was."""
        if owned := self.owns(path):
            path.unlink()
        self._entry(path).unlink(missing_ok=True)
        return owned

    def note_predictions(self, content: bytes) -> None:
        """Enter a file of ``predict``, which may lie anywhere."""
        with suppress(OSError):  # somebody else's run may be read-only
            (self.out / STATE).mkdir(exist_ok=True)
            with (self.out / STATE / "predicted").open("a") as file:
                file.write(f"{hashlib.sha256(content).hexdigest()}\n")

    def was_predicted(self, path: Path) -> bool:
        entries = self.out / STATE / "predicted"
        return entries.is_file() and file_digest(path).encode() in entries.read_bytes()

    def may_predict_to(self, path: Path) -> bool:
        """Whether nothing is lost: it is absent or empty, or predictions that are not for keeps."""
        if not path.is_file() or not path.stat().st_size:
            return not path.is_dir()
        own = self.out / "submissions" / path.name
        renewed = self.was_predicted(path) or (self.owns(own) and path.samefile(own))
        return renewed and not path.match(KEPT_FINALS)

    def _entry(self, path: Path) -> Path:
        return self.entries / path.relative_to(self.out)

    def _is_packed(self, path: Path) -> bool:
        return path.suffix in PACKED and path.is_relative_to(self.out / "build")
