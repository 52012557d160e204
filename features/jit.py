"""The one way that loops are compiled."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numba
import numpy as np
from numba.core import event
from scipy import sparse

# Everything that helps vectorising, but NaN and infinity keep their meaning.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "no_cfunc_wrapper": True,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "arcp", "nsz", "afn"},
}


class Compressed(NamedTuple):
    """A sparse matrix as compiled loops take it. Unsigned indices need no check for negatives."""

    starts: np.ndarray
    indices: np.ndarray
    values: np.ndarray

    @classmethod
    def of(cls, matrix: sparse.csr_array | sparse.csc_array, starts: type) -> "Compressed":
        values = matrix.data.astype(np.float32, copy=False)
        indices = matrix.indices.astype(np.int32, copy=False).view(np.uint32)
        return cls(matrix.indptr.astype(starts), indices, values)


def jit(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile ``function`` to run outside the interpreter lock, cached on disk if possible.

    numba's cache misses edits in other files, so a compiled function calls only compiled
    functions of its own module, where the records that it takes are defined too.
    """
    try:
        return numba.njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # no folder is writable
        return numba.njit(**_OPTIONS)(function)


@contextmanager
def announced(tell: Callable[[str], None]) -> Iterator[None]:
    """Call ``tell`` with the name of each of our modules whose loops begin to be compiled."""
    told = set()

    class Listener(event.Listener):
        def on_start(self, started: event.Event) -> None:
            module = started.data["dispatcher"].py_func.__module__
            if module.startswith("ratecraft.") and module not in told:
                told.add(module)
                tell(module)

        def on_end(self, ended: event.Event) -> None:
            pass

    with event.install_listener("numba:compile", Listener()):
        yield


def inline(function: Callable[..., Any]) -> Callable[..., Any]:
    """Like :func:`jit`, for a small helper that is pasted into its callers."""
    return numba.njit(inline="always", **_OPTIONS)(function)
