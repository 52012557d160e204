"""What a command line asks of a run."""

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path


class Stage(StrEnum):
    FEATURES = "features"
    TRAIN = "train"
    BLEND = "blend"
    POSTPROCESS = "postprocess"
    SUBMISSION = "submission"
    REPORT = "report"


@dataclass(frozen=True)
class Options:
    """``data`` is ``None`` for the demo, ``jobs`` for every core, ``scheduler`` for no cluster."""

    data: Path | None = None
    out: Path = Path()
    preset: str = "default"
    split: str | None = None
    jobs: int | None = None
    seed: int = 0
    until: Stage = Stage.REPORT
    scheduler: str | None = None
    metric: str | None = None  # in place of competition.toml's
