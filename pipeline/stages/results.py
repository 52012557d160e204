"""What a run has produced so far: the input of submissions, leaderboards and reports."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ratecraft.features.encoding.encoder import Encoder
from ratecraft.pipeline.competition.competition import Competition
from ratecraft.pipeline.settings.options import Options
from ratecraft.pipeline.settings.preset import Preset
from ratecraft.pipeline.stages.blend import Blend
from ratecraft.pipeline.stages.train import Trained
from ratecraft.pipeline.validation.known import Experience
from ratecraft.pipeline.validation.problem import Problem


@dataclass(frozen=True)
class Entry:
    """A leaderboard row. ``stage`` is ``model``, ``blend``, ``postprocess`` or ``final``.

    ``out_of_fold`` is NaN for rows that no fold scores. Models are scored as they are submitted,
    clipped to the scale; blends are scored before the clipping step.
    """

    name: str
    stage: str
    out_of_fold: np.ndarray
    test: np.ndarray
    settings: dict[str, Any]
    seconds: float = 0.0


@dataclass
class Results:
    """``known`` is per training row, inside its fold; ``experience`` per id, from all ratings."""

    options: Options
    preset: Preset
    competition: Competition
    encoder: Encoder
    problem: Problem
    known: Experience
    experience: Experience
    models: list[Trained] = field(default_factory=list)
    entries: list[Entry] = field(default_factory=list)
    blend: Blend | None = None
    strength: float | None = None

    def entry(self, name: str) -> Entry:
        return next(entry for entry in self.entries if entry.name == name)

    def scored_sample(self, most: int) -> np.ndarray:
        """The training rows that a fold scores, or a random ``most`` of them, in order."""
        rows = np.flatnonzero(self.problem.folds.scored >= 0)
        if len(rows) <= most:
            return rows
        return np.sort(np.random.default_rng(0).choice(rows, most, replace=False))

    def is_tuned(self, entry: Entry) -> bool:
        """Whether settings behind the entry were chosen on the folds that score it."""
        behind = entry.settings.get("members", []) if entry.stage == "blend" else [entry.name]
        if entry.stage in ("postprocess", "final"):
            behind = self.blend.used() if self.blend else []
        return any(self.preset.models[name].tuned for name in behind)

    def weights(self) -> dict[str, float]:
        """Each member's weight in the blend, averaged over the scored rows."""
        if self.blend is None:
            return {}
        segment = self.known.segment[self.problem.folds.scored >= 0]
        shares = np.bincount(segment, minlength=len(self.blend.weights)) / len(segment)
        return dict(zip(self.blend.members, (shares @ self.blend.weights).tolist(), strict=True))
