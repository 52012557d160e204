"""Arguments that several commands take."""

from pathlib import Path
from typing import Annotated

import typer

Data = Annotated[
    Path | None,
    typer.Argument(help="A folder, an archive or a competition.toml. Without it, the demo."),
]
Out = Annotated[Path, typer.Option(help="The folder for build/, reports/ and submissions/.")]
Preset = Annotated[str, typer.Option(help="fast, default, best, paper, or a TOML file.")]
Split = Annotated[str | None, typer.Option(help="One of the data set's published splits, as u1.")]
Jobs = Annotated[int | None, typer.Option(min=1, help="Cores to use. Default: all.")]
Seed = Annotated[int, typer.Option(min=0, max=2**31 - 1, help="Seeds the folds and the models.")]
