"""What a command line asks of a run."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Any


class Stage(StrEnum):
    FEATURES = "features"
    TRAIN = "train"
    BLEND = "blend"
    POSTPROCESS = "postprocess"
    SUBMISSION = "submission"
    REPORT = "report"


@dataclass(frozen=True)
class Options:
    """``data`` is ``None`` for the demo, ``jobs`` for every core, ``scheduler`` for no cluster.

    ``features`` is a file or its functions, and ``settings`` a text in place of competition.toml.
    """

    data: Path | None = None
    out: Path = Path()
    preset: str = "default"
    split: str | None = None
    jobs: int | None = None
    seed: int = 0
    until: Stage = Stage.REPORT
    scheduler: str | None = None
    features: Path | Sequence[Callable[..., Any]] | None = None
    metric: str | None = None  # in place of competition.toml's
    settings: str | None = None
    for_lists: bool = False  # as in the ranking track

    @property
    def threads(self) -> int:
        import joblib  # slow to load, for the help

        return self.jobs or joblib.cpu_count()
