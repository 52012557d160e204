"""What the commands print. Text from users' files is never read as markup or control codes."""

from rich.console import Console

console = Console(markup=False, highlight=False, emoji=False, force_jupyter=False)


def printable(text: str) -> str:
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)


def say(*lines: str) -> None:
    for line in lines:
        console.print(printable(line), soft_wrap=True)
