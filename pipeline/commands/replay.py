"""Answering at once when nothing has changed since the last run.

A finished run leaves a stamp over its options, the bytes of all it read, the code, and the state
of every file it wrote. While all of that holds, its result is printed again and no library loads.
"""

import hashlib
import json
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ratecraft.pipeline import terminal
from ratecraft.pipeline.reading.sources import listing
from ratecraft.pipeline.settings.options import Options
from ratecraft.pipeline.store import files, fingerprint, outputs
from ratecraft.pipeline.store.ledger import STATE, Ledger, digest


def run(options: Options) -> None:
    """Print the last run's result if it still stands, and otherwise run the stages."""
    stamp = options.out / STATE / "last-run.json"
    with outputs.taking(options.out):
        if (printed := _standing(stamp, options)) is not None:
            terminal.note("Nothing has changed since the last run. Fits: 0 to run.")
            terminal.say(printed.rstrip("\n"))
            return
        from ratecraft.pipeline.commands import run as stages
        from ratecraft.pipeline.members import built_in as catalogue
        from ratecraft.pipeline.settings import preset

        settings = [str(path) for path in catalogue.files_read(preset.load(options.preset))]
        causes = _causes(options, settings)  # taken first: a file may be edited during the run
        with terminal.recording() as recorded:
            stages.run(options)
            content = {"settings": settings, "causes": causes, "printed": recorded()}
        files.write(stamp, json.dumps(content | {"seal": _seal(options.out, content["printed"])}))


def _standing(stamp: Path, options: Options) -> str | None:
    with suppress(OSError, ValueError, KeyError, TypeError):  # no stamp, or a damaged one
        last = json.loads(stamp.read_bytes())
        intact = last["seal"] == _seal(options.out, last["printed"])
        if intact and last["causes"] == _causes(options, last["settings"]):
            return last["printed"]
    return None


def _causes(options: Options, settings: list[str]) -> str:
    read = [*listing(options.data), *map(Path, settings)]
    return _digest(
        replace(options, jobs=None, scheduler=None),
        Path.cwd(),
        Path(options.preset).resolve(),
        [(path, digest(path)) for path in read if path.is_file()],
        fingerprint.product(),
        fingerprint.libraries(),
    )


def _seal(out: Path, printed: object) -> str:
    """Any write to a file moves its ctime, which, unlike its mtime, cannot be set back."""
    found = [(path, path.stat()) for path in Ledger(out).paths() if path.exists()]
    return _digest(printed, [(path, at.st_size, at.st_ctime_ns) for path, at in found])


def _digest(*values: object) -> str:
    return hashlib.sha256(ascii(values).encode()).hexdigest()
