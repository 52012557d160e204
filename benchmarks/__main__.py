"""``python -m benchmarks [SECTION...]``, which ``make bench`` calls."""

from pathlib import Path
from typing import Annotated

import joblib
import typer

from benchmarks import (
    ablation,
    accuracy,
    clicks,
    expected,
    growth,
    kills,
    measure,
    metrics,
    plot,
    ranking,
    signals,
    sweep,
)
from benchmarks.bench import Bench

SECTIONS = {
    "sgd": accuracy.sgd,
    "emi": accuracy.emi,
    "movielens": accuracy.movielens,
    "jester": accuracy.jester,
    "signals": signals.signals,
    "noise": signals.noise,
    "expected": expected.expected,
    "metrics": metrics.metrics,
    "ablation": ablation.ablation,
    **ranking.SECTIONS,
    **clicks.SECTIONS,
    "growth": growth.growth,
    "sweep": sweep.sweep,
    "install": sweep.install,
    "kills": kills.kills,
}


def main(
    sections: Annotated[list[str] | None, typer.Argument(help=" ".join(SECTIONS))] = None,
    data: Annotated[
        Path | None,
        typer.Option(
            envvar="RATECRAFT_DATA",
            exists=True,
            file_okay=False,
            resolve_path=True,
            help="The folder of the real data's archives, such as MusicHackathon.zip.",
        ),
    ] = None,
    out: Annotated[Path, typer.Option(help="Results go to bench/ in this folder.")] = Path(),
    jobs: Annotated[int, typer.Option(min=1, help="Cores for whole runs.")] = 2,
    quick: Annotated[bool, typer.Option(help="Only check that the sections work.")] = False,
    beside: Annotated[
        Path | None,
        typer.Option(
            envvar="RATECRAFT_BESIDE",
            exists=True,
            help="Another version's ratecraft command, to time its default preset too.",
        ),
    ] = None,
) -> None:
    """Measure Ratecraft beside its peers. Without SECTIONS, all of them are run."""
    chosen = " ".join(sections or SECTIONS).replace(",", " ").split()
    if unknown := [name for name in chosen if name not in SECTIONS]:
        raise typer.BadParameter(f"no section {unknown[0]!r}. Choose from: {', '.join(SECTIONS)}.")
    bench = Bench(data, out.resolve() / "bench", min(jobs, joblib.cpu_count()), quick, beside)
    if not quick:
        for command in filter(None, (measure.RATECRAFT, beside)):
            measure.command(command, "compile")
    for name in chosen:
        table = bench.record(name, SECTIONS[name](bench))
        if name == "emi":
            plot.error_against_time(table, bench.folder / "error-time.png")
    print(f"The results are in {bench.folder}")


if __name__ == "__main__":
    typer.run(main)
