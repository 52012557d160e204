"""The ``ratecraft`` command. Each command imports its own code, so that help answers at once."""

import gc
import io
import os
import sys
import threading
import traceback
from contextlib import suppress

import typer

from ratecraft.pipeline.cli import data, results, training
from ratecraft.pipeline.errors import UserError, explained
from ratecraft.pipeline.terminal import printable

THREAD_VARIABLES = (
    "MKL_NUM_THREADS",
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)

app = typer.Typer(
    help="Ratings and side tables in; a validated leaderboard, a report and a submission out.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

for commands in (training, results, data):
    app.add_typer(commands.app)


def main() -> None:
    os.environ.update(dict.fromkeys(THREAD_VARIABLES, "1"))  # --jobs counts every thread
    gc.set_threshold(100_000)  # loading the libraries would set off many full collections
    if isinstance(sys.stdout, io.TextIOWrapper):  # its encoding may lack the letters of a name
        sys.stdout.reconfigure(errors="backslashreplace")
    status = _status()
    if status and threading.active_count() > 1:
        # A compiled loop cannot be interrupted, and Python's own exit might wait for it.
        with suppress(OSError):
            sys.stdout.flush()
            sys.stderr.flush()
        os._exit(status)
    gc.freeze()  # or leaving would search all the libraries for garbage
    sys.exit(status)


def _status() -> int:
    try:
        app()
    except SystemExit as leaving:
        return leaving.code if isinstance(leaving.code, int) else int(bool(leaving.code))
    except (UserError, OSError, MemoryError) as error:
        print(f"Error: {printable(explained(error))}", file=sys.stderr)
        return 2
    except Exception:
        traceback.print_exc()
        return 1
    return 0
