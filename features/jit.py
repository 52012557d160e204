"""The one way that loops are compiled."""

from collections.abc import Callable
from typing import Any

import numba

# Everything that helps vectorising, but NaN and infinity keep their meaning.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "arcp", "nsz", "afn"},
}


def jit(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile ``function`` to run outside the interpreter lock, cached on disk if possible.

    numba's cache misses edits in other files, so a compiled function calls only compiled
    functions of its own module.
    """
    try:
        return numba.njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # no folder is writable
        return numba.njit(**_OPTIONS)(function)


def inline(function: Callable[..., Any]) -> Callable[..., Any]:
    """Like :func:`jit`, for a small helper that is pasted into its callers."""
    return numba.njit(inline="always", **_OPTIONS)(function)
