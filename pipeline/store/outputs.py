"""The output folder: one command at a time writes to it, and cleaning spares the user's files."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from ratecraft.pipeline.errors import UserError
from ratecraft.pipeline.store.files import PARTIAL_SUFFIX
from ratecraft.pipeline.store.ledger import FOLDERS, STATE, Ledger
from ratecraft.pipeline.terminal import say

REPORT = Path("reports", "report.html")
RANKER = Path("build", "saved-ranker.zip")
CLEANED = ("build", "reports")


@contextmanager
def taking(out: Path) -> Iterator[None]:
    """Hold the folder, waiting for any other command that has it. Calls may be nested.

    The system frees the lock of a killed process, and its half-written files are removed here.
    """
    for folder in (out, *(out / name for name in (STATE, *FOLDERS))):
        if folder.exists() and not folder.is_dir():
            raise UserError(f"{folder} is a file, and a folder is needed. Give another --out.")
    (out / STATE).mkdir(parents=True, exist_ok=True)
    lock = FileLock((out / STATE / "lock").resolve(), is_singleton=True)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        say(f"Another run is using {out.resolve()}. Waiting for it to end; Ctrl-C gives up.")
        lock.acquire()
    try:
        if lock.lock_counter == 1:
            for name in (STATE, *FOLDERS):
                for partial in (out / name).rglob(f".*{PARTIAL_SUFFIX}"):
                    partial.unlink(missing_ok=True)
        yield
    finally:
        lock.release()


def clean(out: Path) -> int:
    """Remove what Ratecraft wrote under build/ and reports/, and count it."""
    if not (out / STATE).is_dir():
        return 0
    with taking(out):
        ledger = Ledger(out)
        paths = [path for path in ledger.paths() if path.relative_to(out).parts[0] in CLEANED]
        removed = sum(ledger.remove(path) for path in paths)
        folders = {folder for path in paths for folder in path.relative_to(out).parents[:-1]}
        for folder in sorted(folders, reverse=True):
            with suppress(OSError):  # it holds files of the user's
                (out / folder).rmdir()
    return removed
