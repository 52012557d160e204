"""Commands that train models."""

from pathlib import Path
from typing import Annotated

import typer

from ratecraft.pipeline.cli.arguments import (
    SEED,
    Data,
    Features,
    Jobs,
    Metric,
    Out,
    Preset,
    Scheduler,
    Seed,
    Split,
    with_home,
)
from ratecraft.pipeline.settings.options import Options, Stage

app = typer.Typer()


@app.command()
def run(
    data: Data = None,
    out: Out = Path(),
    preset: Preset = "default",
    split: Split = None,
    metric: Metric = None,
    jobs: Jobs = None,
    seed: Annotated[int | None, SEED] = None,
    until: Annotated[Stage, typer.Option(help="Stop after this stage.")] = Stage.REPORT,
    scheduler: Scheduler = None,
    features: Features = None,
) -> None:
    """Train, blend, and write a leaderboard, a submission and a report."""
    from ratecraft.pipeline.commands.run import run
    from ratecraft.pipeline.settings.preset import load

    seed = load(preset).record.seed if seed is None else seed
    run(Options(data, out, preset, split, jobs, seed, until, scheduler, features, metric))


@app.command()
def rank(
    data: Data = None,
    out: Out = Path(),
    split: Split = None,
    metric: Metric = None,
    top: Annotated[
        int | None,
        typer.Option(min=1, help="The length of each list. Default: the sample's, or else 10."),
    ] = None,
    relevant: Annotated[
        float | None,
        typer.Option(
            metavar="RATING",
            help="The lowest rating that is relevant. Default: three quarters up the scale.",
        ),
    ] = None,
    preset: Annotated[
        str,
        typer.Option(help="ranking, quick, any other preset, or a TOML file.", callback=with_home),
    ] = "ranking",
    jobs: Jobs = None,
    seed: Seed = 0,
    scheduler: Scheduler = None,
    features: Features = None,
) -> None:
    """Recommend items to every user, from ratings, counts or pairs alone."""
    from ratecraft.pipeline.ranking import track

    track.run(
        Options(
            data,
            out,
            preset,
            split,
            jobs,
            seed,
            scheduler=scheduler,
            features=features,
            metric=metric,
        ),
        top,
        relevant,
    )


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
    metric: Metric = None,
    jobs: Jobs = None,
    seed: Seed = 0,
    scheduler: Scheduler = None,
    features: Features = None,
) -> None:
    """Search for better settings and write them as a preset. Run it again to go on."""
    from ratecraft.pipeline.commands.tune import tune

    options = Options(
        data, out, preset, split, jobs, seed, scheduler=scheduler, features=features, metric=metric
    )
    tune(options, model or [], 60 * minutes, trials, to or out / "tuned.toml")


@app.command("compile")
def compile_loops() -> None:
    """Compile the training loops now, so that the first run need not."""
    from ratecraft.pipeline.commands.compile import compile_loops

    compile_loops()
