"""Writing a file whole or not at all, and never over a file that somebody else wrote."""

import os
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from ratecraft.pipeline.errors import UserError
from ratecraft.pipeline.store.ledger import Ledger

PARTIAL_SUFFIX = ".ratecraft-partial"


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Yield a file that takes the place of ``path`` only once it is complete.

    Inside an output folder, the file is entered in the ledger, and a user's file that is in the
    way is kept under another name.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}{PARTIAL_SUFFIX}")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if ledger := Ledger.covering(path):
            ledger.admit(path, partial)
        partial.replace(path)
    except OSError as error:
        if error.errno and error.filename in (None, str(partial)):
            raise OSError(error.errno, error.strerror, str(path)) from error
        raise
    finally:
        partial.unlink(missing_ok=True)


def write(path: Path, content: bytes | str) -> None:
    with replacing(path) as file:
        file.write(content.encode() if isinstance(content, str) else content)


def write_all(contents: Mapping[Path, bytes], inputs: Sequence[Path]) -> None:
    """Write the results of a command, or none of them if one would replace what it has read."""
    for path in contents:
        if is_among(path, inputs):
            raise UserError(f"{path} is one of the inputs. Move it, or write somewhere else.")
    for path, content in contents.items():
        write(path, content)


def is_among(path: Path, others: Sequence[Path]) -> bool:
    return path.exists() and any(other.exists() and path.samefile(other) for other in others)
