"""Commands that use and compare the results of runs."""

from pathlib import Path
from typing import Annotated

import typer

from pipeline.cli.arguments import Out

app = typer.Typer()


@app.command()
def predict(
    rows: Annotated[Path, typer.Argument(help="Rows to score, laid out like the test file.")],
    to: Annotated[Path, typer.Option(help="The file to write.")],
    out: Out = Path(),
    side: Annotated[
        list[Path] | None, typer.Option(help="New rows for one of the side tables. Repeatable.")
    ] = None,
) -> None:
    """Score new rows with the models that a run saved."""
    from pipeline import saved

    saved.predict(rows, side or [], out, to)
