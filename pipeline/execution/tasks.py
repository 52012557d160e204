"""Pieces of work, and the bundles in which they are handed out."""

from collections import defaultdict
from collections.abc import Callable, Generator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any, get_type_hints

from ratecraft.models.sharing import sharing


@dataclass(frozen=True)
class Task:
    """``function(data, *arguments)``, cached as ``entry`` and read back by its return type.

    Tasks that name the same ``bundle`` have work in common.
    """

    label: str
    entry: str
    function: Callable[..., Any]
    arguments: tuple[Any, ...] = ()
    cost: float = 1.0
    bundle: str | None = None

    @property
    def returns(self) -> Any:
        return get_type_hints(self.function).get("return", Any)


Bundle = list[Task]
Report = Callable[[Task, Any], None]  # told of each task's result


def bundles(tasks: Sequence[Task], threads: int) -> list[Bundle]:
    """Costliest first. A bundle that would outlast all the other work is taken apart."""
    together = defaultdict(list)
    for task in tasks:
        together[task.bundle or task.entry].append(task)
    found = []
    for bundle in together.values():
        found += [bundle] if threads * _cost(bundle) <= _cost(tasks) else [[t] for t in bundle]
    return sorted(found, key=_cost, reverse=True)


def perform(bundle: Bundle, data: Any) -> Generator[Any, None, None]:
    """Each task's result in turn. What they have in common is computed once."""
    with sharing() if len(bundle) > 1 else nullcontext():
        for task in bundle:
            yield task.function(data, *task.arguments)


def _cost(tasks: Sequence[Task]) -> float:
    return sum(task.cost for task in tasks)
