"""The ``ratecraft`` command. Each command imports its own code, so that help answers at once."""

import sys

import typer

from pipeline.cli import judging, ranking, running
from pipeline.errors import UserError

app = typer.Typer(
    help="Ratings and side tables in; a validated leaderboard, a report and a submission out.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

for commands in (running, ranking, judging):
    app.add_typer(commands.app)


def main() -> None:
    try:
        app()
    except (UserError, OSError) as error:
        from pipeline.terminal import printable

        print(f"Error: {printable(str(error))}", file=sys.stderr)
        sys.exit(2)
