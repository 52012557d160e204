"""Commands that use and compare the results of runs."""

from pathlib import Path
from typing import Annotated

import typer

from ratecraft.pipeline.cli.arguments import Features, Out, share, with_home
from ratecraft.pipeline.settings.options import Options
from ratecraft.pipeline.terminal import say

app = typer.Typer()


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
            callback=share,
        ),
    ] = None,
    preset: Annotated[
        str | None,
        typer.Option(help="The run's preset, if it has models of your own.", callback=with_home),
    ] = None,
    features: Features = None,
) -> None:
    """Score new rows with the models that a run saved."""
    from ratecraft.pipeline.commands.predict import predict

    predict(
        rows, side or [], to, interval, Options(out=out, preset=preset or "", features=features)
    )


@app.command()
def recommend(
    users: Annotated[
        list[str] | None, typer.Argument(help="User ids. Default: all those of --history.")
    ] = None,
    history: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="New users' rows, like the training file's.", callback=with_home
        ),
    ] = None,
    top: Annotated[
        int | None, typer.Option(min=1, help="The length of each list. Default: as in the run.")
    ] = None,
    out: Out = Path(),
) -> None:
    """Print lists for known and new users, from the ranker that rank saved."""
    from ratecraft.pipeline.commands.recommend import recommend

    recommend(users or [], history, top, out)


@app.command()
def leaderboard(out: Out = Path()) -> None:
    """Rank the entries of all runs so far, and tell real gains from noise."""
    from ratecraft.pipeline.commands.leaderboard import show_history

    show_history(out)


@app.command()
def note(
    run: Annotated[int, typer.Argument(help="The run's number, as the leaderboard shows it.")],
    public: Annotated[float | None, typer.Option(help="Its public leaderboard score.")] = None,
    text: Annotated[str | None, typer.Option(help="A remark.")] = None,
    out: Out = Path(),
) -> None:
    """Record a public score or a remark beside a run."""
    from ratecraft.pipeline.commands.leaderboard import note

    note(out, run, public, text)


@app.command()
def score(
    submissions: Annotated[list[Path], typer.Argument(help="Submission files, from any tool.")],
    solution: Annotated[Path, typer.Option(help="The true ratings, or each user's items.")],
    metric: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="As for run; for lists, map@N, ndcg@N or recall@N. Default: rmse."
        ),
    ] = None,
) -> None:
    """Check submission files, and rank them by public and private score."""
    from ratecraft.pipeline.commands.score import score

    score(submissions, solution, metric or "rmse")


@app.command()
def clean(out: Out = Path()) -> None:
    """Remove the cache, saved models and reports. Submissions, history and your files stay."""
    from ratecraft.pipeline.store import outputs

    say(f"Removed {outputs.clean(out)} files.")
