"""Commands that get data and run the pipeline."""

from pathlib import Path
from typing import Annotated

import typer

from ratecraft.pipeline.cli.arguments import Data, Jobs, Out, Preset, Scheduler, Seed, Split
from ratecraft.pipeline.errors import UserError
from ratecraft.pipeline.settings.options import Options, Stage

app = typer.Typer()


@app.command()
def run(
    data: Data = None,
    out: Out = Path(),
    preset: Preset = "default",
    split: Split = None,
    jobs: Jobs = None,
    seed: Seed = 0,
    until: Annotated[Stage, typer.Option(help="Stop after this stage.")] = Stage.REPORT,
    scheduler: Scheduler = None,
) -> None:
    """Train, blend, and write a leaderboard, a submission and a report."""
    from ratecraft.pipeline.commands import replay

    replay.run(Options(data, out, preset, split, jobs, seed, until, scheduler))


@app.command("compile")
def compile_loops() -> None:
    """Compile the training loops now, so that the first run need not."""
    from ratecraft.pipeline.commands import compile as warmup

    warmup.compile_loops()


@app.command()
def clean(out: Out = Path()) -> None:
    """Remove the cache, saved models and reports. Submissions, history and your files stay."""
    from ratecraft.pipeline.store import outputs
    from ratecraft.pipeline.terminal import say

    say(f"Removed {outputs.clean(out)} files.")


@app.command()
def init(
    data: Annotated[Path, typer.Argument(help="A folder or an archive.")],
    split: Split = None,
    to: Annotated[Path | None, typer.Option(help="The file to write.")] = None,
) -> None:
    """Write a competition.toml that describes the data, to edit."""
    from ratecraft.pipeline import inputs
    from ratecraft.pipeline.terminal import say

    path = inputs.write_description(data, split, to)
    say(f"Wrote {path}. Edit it, and give it to `ratecraft run` as DATA.")


@app.command()
def download(
    name: Annotated[str, typer.Argument(help="emi (with your Kaggle client) or movielens.")],
    to: Annotated[Path, typer.Option(help="The folder to put the archive in.")] = Path("data"),
) -> None:
    """Fetch your own copy of a public data set."""
    from ratecraft.pipeline.datasets import download
    from ratecraft.pipeline.terminal import say

    if name not in ("emi", "movielens"):
        raise UserError(f"No data set {name!r}. Choose emi or movielens.")
    say(f"The data is in {getattr(download, name)(to)}")
