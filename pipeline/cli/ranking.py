"""The command of the ranking track."""

from pathlib import Path
from typing import Annotated

import typer

from ratecraft.pipeline.cli.arguments import Data, Jobs, Out, Preset, Scheduler, Seed, Split
from ratecraft.pipeline.settings.options import Options

app = typer.Typer()


@app.command()
def rank(
    data: Data = None,
    out: Out = Path(),
    split: Split = None,
    top: Annotated[int, typer.Option(min=1, help="The length of each user's list.")] = 10,
    relevant: Annotated[
        float | None,
        typer.Option(
            metavar="RATING",
            help="The lowest rating that is relevant. Default: three quarters up the scale.",
        ),
    ] = None,
    preset: Preset = "fast",
    jobs: Jobs = None,
    seed: Seed = 0,
    scheduler: Scheduler = None,
) -> None:
    """Recommend items to every user, and order the test file's pairs."""
    from ratecraft.pipeline.ranking import track

    track.run(Options(data, out, preset, split, jobs, seed, scheduler=scheduler), top, relevant)
