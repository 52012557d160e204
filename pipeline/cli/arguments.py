"""Arguments that several commands take."""

from pathlib import Path
from typing import Annotated

import typer


def with_home(path: Path | str | None) -> Path | str | None:
    """Shells leave the ``~`` in ``--out=~/runs`` and in ``make DATA=~/data`` as it is."""
    return type(path)(Path(path).expanduser()) if path and Path(path).parts[:1] == ("~",) else path


def share(value: float | None) -> float | None:
    if value is not None and not 0 < value < 1:
        raise typer.BadParameter("give a share between 0 and 1, as 0.9 for 90%.")
    return value


Data = Annotated[
    Path | None,
    typer.Argument(
        help="A folder, an archive or a competition.toml. Without it, the demo.", callback=with_home
    ),
]
Out = Annotated[
    Path, typer.Option(help="The folder for build/, reports/ and submissions/.", callback=with_home)
]
Preset = Annotated[
    str,
    typer.Option(help="fast, default, best, paper, baselines, or a TOML file.", callback=with_home),
]
Split = Annotated[str | None, typer.Option(help="One of the data set's published splits, as u1.")]
Metric = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="What to score by, as mae, accuracy or auc. Default: rmse."),
]
Jobs = Annotated[int | None, typer.Option(min=1, help="Cores to use. Default: all.")]
SEED = typer.Option(min=0, max=2**31 - 1, help="Seeds the folds and the models.")
Seed = Annotated[int, SEED]
Scheduler = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="Run the fits on this Dask cluster, as tcp://host:8786."),
]
Features = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="A Python file of your own features.", callback=with_home),
]
