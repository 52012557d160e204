"""Commands that fetch, describe and divide data."""

from pathlib import Path
from typing import Annotated

import typer

from ratecraft.pipeline.cli.arguments import (
    Data,
    Seed,
    Split,
    share,
)
from ratecraft.pipeline.errors import UserError
from ratecraft.pipeline.terminal import say

app = typer.Typer()


@app.command()
def init(
    data: Annotated[Path, typer.Argument(help="A folder or an archive.")],
    split: Split = None,
    to: Annotated[Path | None, typer.Option(help="The file to write.")] = None,
) -> None:
    """Write a competition.toml that describes the data, to edit."""
    from ratecraft.pipeline.commands.init import write_description

    path = write_description(data, split, to)
    say(f"Wrote {path}. Edit it, and give it to `ratecraft run` as DATA.")


@app.command()
def split(
    to: Annotated[Path, typer.Option(help="A new folder for the competition.")],
    data: Data = None,
    test_share: Annotated[
        float, typer.Option(help="The share of ratings to hide.", callback=share)
    ] = 0.2,
    public_share: Annotated[
        float, typer.Option(help="The share of those in the public part.", callback=share)
    ] = 0.3,
    by: Annotated[
        str, typer.Option(help="Hide ratings at random, the latest by time, or whole users: user.")
    ] = "random",
    seed: Seed = 0,
) -> None:
    """Turn labelled data into a competition, with a solution to score against."""
    from ratecraft.pipeline.commands.split import split

    split(data, to, by, test_share, public_share, seed)


@app.command()
def download(
    name: Annotated[str, typer.Argument(help="emi (with your Kaggle client) or movielens.")],
    to: Annotated[Path, typer.Option(help="The folder to put the archive in.")] = Path("data"),
) -> None:
    """Fetch your own copy of a public data set."""
    from ratecraft.pipeline.datasets import download

    if name not in ("emi", "movielens"):
        raise UserError(f"No data set {name!r}. Choose emi or movielens.")
    say(f"The data is in {getattr(download, name)(to)}")
