"""Users' Python files: running one, finding what it imports, and blaming its lines for errors."""

import importlib
import runpy
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from modulefinder import ModuleFinder
from pathlib import Path
from typing import Any

from ratecraft.pipeline.errors import UserError
from ratecraft.pipeline.store import code


def sources(file: Path, folder: Path) -> list[Path]:
    """The file, and the files in ``folder`` that it imports."""
    finder = ModuleFinder([str(folder)], excludes=["ratecraft"])
    finder.run_script(str(file))
    found = (getattr(module, "__file__", None) for module in finder.modules.values())
    return sorted(Path(name) for name in found if name)


def run(file: Path, folder: Path) -> dict[str, Any]:
    """What the file defines. It runs under a private name, and imports from ``folder``.

    Its modules are then forgotten: an edit is always seen, and a cluster is sent their code
    instead of their names.
    """
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
    importlib.invalidate_caches()
    before, own = set(sys.modules), [str(path) for path in sources(file, folder)]
    try:
        return runpy.run_path(str(file), run_name="ratecraft_user_code")
    finally:
        for name in sys.modules.keys() - before:
            if getattr(sys.modules[name], "__file__", None) in own:
                del sys.modules[name]


@contextmanager
def blamed(what: str, folder: Path) -> Iterator[None]:
    """Turn a failure into a message with the last line that it passed in the user's ``folder``."""
    try:
        yield
    except (UserError, MemoryError):
        raise
    except (Exception, SystemExit) as error:
        frames = [(Path(f.filename), f.lineno) for f in traceback.extract_tb(error.__traceback__)]
        theirs = [
            f" ({file}, line {line})"
            for file, line in frames
            if file.is_relative_to(folder)
            if "site-packages" not in file.parts and not code.is_ours(file)
        ]
        place = theirs[-1] if theirs else ""
        raise UserError(f"{what} failed{place}: {type(error).__name__}: {error}") from None
