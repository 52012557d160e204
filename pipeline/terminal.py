"""What the commands print. Text from users' files is never read as markup or control codes.

Results go to ``console`` and can be recorded. Remarks on the work in hand go to ``passing``.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from rich.console import Console

console = Console(markup=False, highlight=False, emoji=False)
passing = Console(markup=False, highlight=False, emoji=False)


def printable(text: str) -> str:
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)


def say(*lines: str) -> None:
    for line in lines:
        console.print(printable(line), soft_wrap=True)


def note(line: str) -> None:
    """Print something that is true of this run only."""
    passing.print(printable(line), soft_wrap=True)


@contextmanager
def recording() -> Iterator[Callable[[], str]]:
    """Yield a function that gives the results printed since."""
    console.record = True
    try:
        yield partial(console.export_text, clear=False)
    finally:
        console.export_text()
        console.record = False
