"""What the out-of-fold loop, tuning and the saved run ask of a model."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ratecraft.features.rows import Rows
from ratecraft.models.base import SearchSpace
from ratecraft.pipeline.competition.submission import SubmissionForm
from ratecraft.pipeline.settings.preset import ModelSpec, Origin, Preset
from ratecraft.pipeline.store.archive import Packed
from ratecraft.pipeline.validation.problem import Problem


class Setup(NamedTuple):
    """The run that a member takes part in."""

    problem: Problem
    seed: int
    form: SubmissionForm | None = None


class Training(NamedTuple):
    """What a fit on every rating is given."""

    rows: Rows
    ratings: np.ndarray
    seed: int


@dataclass(frozen=True)
class Fit:
    """One fit's results. Only a final fit has ``test``, and perhaps a ``saved`` form.

    A ``failure`` that is not the user's doing costs the run only this member.
    """

    held_out: np.ndarray | None
    test: np.ndarray | None = None
    saved: Packed | None = None
    seconds: float = 0.0
    curve: tuple[float, ...] = ()
    failure: str = ""

    @property
    def is_finite(self) -> bool:
        return all(
            np.isfinite(part).all() for part in (self.held_out, self.test) if part is not None
        )


@dataclass(frozen=True)
class SavedMember:
    """A member as the saved run holds it: the ``fits`` to average, or what to check a refit by."""

    origin: Origin
    kind: str = ""
    version: int = 1
    settings: dict[str, Any] = field(default_factory=dict)
    fits: tuple[Packed, ...] = ()
    checksums: dict[str, str] = field(default_factory=dict)


class Member(ABC):
    """A model of a preset, with its settings checked.

    ``key`` is a digest of its code and settings, and ``settings`` is what the leaderboard shows.
    ``cost`` is roughly how long a fit takes beside the others.
    """

    key: str
    settings: dict[str, Any]
    cost: float
    files: tuple[Path, ...] = ()
    search_space: SearchSpace = {}  # noqa: RUF012
    is_baseline = False
    reads_sides = True
    shares_work = False  # with other such members on the same fold
    needs_training_data = False  # to predict from the saved run

    def __init__(self, name: str, spec: ModelSpec, setup: Setup) -> None:
        self.name, self.spec = name, spec

    def plan(self, problem: Problem) -> dict[int | None, bool]:
        """The folds to fit, ``None`` being all ratings, and whether each fit is a final one."""
        return dict.fromkeys(range(len(problem.folds)), False) | {None: True}

    @abstractmethod
    def fit(self, problem: Problem, fold: int | None, final: bool) -> Fit:
        """Learn what the fold shows, and predict what it scores; if ``final``, the test rows."""

    @abstractmethod
    def save(self, fits: tuple[Packed, ...]) -> SavedMember:
        """From the saved forms of its final fits."""

    @staticmethod
    @abstractmethod
    def predict(
        name: str, saved: SavedMember, rows: Rows, training: Training | None, preset: Preset | None
    ) -> np.ndarray:
        """New rows, after the run. ``preset`` is the one that the user has named for this."""
