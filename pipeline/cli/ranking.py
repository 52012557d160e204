"""The command of the ranking track."""

import typer

app = typer.Typer()
