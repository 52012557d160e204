"""Work that several models need, done once while they run one after another."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from typing import Any, TypeVar, cast

from ratecraft.features.digest import digest

Function = TypeVar("Function", bound=Callable[..., Any])
_results: ContextVar[dict[Any, Any] | None] = ContextVar("results", default=None)


@contextmanager
def sharing() -> Iterator[None]:
    """Keep the results of this thread's :func:`shared` functions until the block ends."""
    token = _results.set({})
    try:
        yield
    finally:
        _results.reset(token)


def shared(function: Function) -> Function:
    """Within :func:`sharing`, call a pure function once for arguments of equal content.

    Callers must not change the result. What a generator yields is kept as a list.
    """

    @wraps(function)
    def once(*arguments: Any) -> Any:
        results = _results.get()
        if results is None:
            return function(*arguments)
        key = function, digest(*arguments)
        if key not in results:
            result = function(*arguments)
            results[key] = list(result) if isinstance(result, Iterator) else result
        return results[key]

    return cast(Function, once)
