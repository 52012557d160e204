"""Commands that use and compare the results of runs."""

from pathlib import Path
from typing import Annotated

import typer

from ratecraft.pipeline.cli.arguments import (
    Data,
    Jobs,
    Out,
    Preset,
    Scheduler,
    Seed,
    Split,
    with_home,
)
from ratecraft.pipeline.settings.options import Options

app = typer.Typer()


def _share(value: float | None) -> float | None:
    if value is not None and not 0 < value < 1:
        raise typer.BadParameter("give a share between 0 and 1, as 0.9 for 90%.")
    return value


@app.command()
def predict(
    rows: Annotated[
        Path, typer.Argument(help="Rows to score, laid out like the test file.", callback=with_home)
    ],
    to: Annotated[Path, typer.Option(help="The file to write.", callback=with_home)],
    out: Out = Path(),
    side: Annotated[
        list[Path] | None, typer.Option(help="New rows for one of the side tables. Repeatable.")
    ] = None,
    interval: Annotated[
        float | None,
        typer.Option(
            help="Add the columns lower and upper, to hold this share of ratings, as 0.9.",
            callback=_share,
        ),
    ] = None,
) -> None:
    """Score new rows with the models that a run saved."""
    from ratecraft.pipeline.saved import run as saved

    saved.predict(rows, side or [], out, to, interval)


@app.command()
def leaderboard(out: Out = Path()) -> None:
    """Rank the entries of all runs so far, and tell real gains from noise."""
    from ratecraft.pipeline.evaluation.leaderboard import show_history

    show_history(out)


@app.command()
def split(
    to: Annotated[Path, typer.Option(help="A new folder for the competition.")],
    data: Data = None,
    test_share: Annotated[
        float, typer.Option(help="The share of ratings to hide.", callback=_share)
    ] = 0.2,
    public_share: Annotated[
        float, typer.Option(help="The share of those in the public part.", callback=_share)
    ] = 0.3,
    by: Annotated[
        str, typer.Option(help="Hide ratings at random, the latest by time, or whole users: user.")
    ] = "random",
    seed: Seed = 0,
) -> None:
    """Turn labelled data into a competition, with a solution to score against."""
    from ratecraft.pipeline.commands import split as splitting

    splitting.split(data, to, by, test_share, public_share, seed)


@app.command()
def score(
    submissions: Annotated[list[Path], typer.Argument(help="Submission files, from any tool.")],
    solution: Annotated[Path, typer.Option(help="The true ratings.")],
) -> None:
    """Check submission files, and rank them by public and private RMSE."""
    from ratecraft.pipeline.commands import score as scoring

    scoring.score(submissions, solution)


@app.command()
def tune(
    data: Data = None,
    out: Out = Path(),
    preset: Preset = "default",
    model: Annotated[
        list[str] | None,
        typer.Option(help="A model to tune. Repeatable. Default: all that can be."),
    ] = None,
    minutes: Annotated[float, typer.Option(min=0, help="The time budget.")] = 10,
    trials: Annotated[
        int | None,
        typer.Option(min=1, help="Stop at this many trials a model, earlier ones included."),
    ] = None,
    to: Annotated[
        Path | None,
        typer.Option(
            help="The preset to write. Default: tuned.toml under --out.", callback=with_home
        ),
    ] = None,
    split: Split = None,
    jobs: Jobs = None,
    seed: Seed = 0,
    scheduler: Scheduler = None,
) -> None:
    """Search for better settings and write them as a preset. Run it again to go on."""
    from ratecraft.pipeline.commands import tune as tuning

    options = Options(data, out, preset, split, jobs, seed, scheduler=scheduler)
    tuning.tune(options, model or [], 60 * minutes, trials, to or out / "tuned.toml")
