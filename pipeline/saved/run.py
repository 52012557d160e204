"""The saved run: one archive with all that is needed to score new rows later."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from ratecraft.features.encoding.encoder import Encoder
from ratecraft.features.rows import Rows
from ratecraft.models.sharing import sharing
from ratecraft.pipeline.competition.schema import Schema
from ratecraft.pipeline.engineering.values import Engineered
from ratecraft.pipeline.errors import UserError
from ratecraft.pipeline.evaluation.objective import Objective
from ratecraft.pipeline.members import ORIGINS
from ratecraft.pipeline.members.base import SavedMember, Training
from ratecraft.pipeline.saved.intervals import Intervals
from ratecraft.pipeline.saved.scaled_errors import ScaledErrors
from ratecraft.pipeline.settings.preset import Preset
from ratecraft.pipeline.stages.blend import Blend
from ratecraft.pipeline.stages.decision import Decision
from ratecraft.pipeline.stages.postprocess import minmax, stacked
from ratecraft.pipeline.stages.results import Results
from ratecraft.pipeline.store import archive, files, migration
from ratecraft.pipeline.validation.known_ratings import KnownRatings

FORMAT = 2
PATH = Path("build", "saved-run.zip")


@dataclass(frozen=True)
class SavedRun:
    """``members`` are those that the blend uses. ``training`` is kept only if one needs it."""

    schema: Schema
    scale: tuple[float, float]
    encoder: Encoder
    known: KnownRatings
    members: dict[str, SavedMember]
    training: Training | None
    blend: Blend
    strength: float
    intervals: Intervals | ScaledErrors
    engineered: Engineered | None = None
    objective: Objective = field(default_factory=Objective)
    decision: Decision | None = None

    def predict(
        self, rows: Rows, preset: Preset | None = None, level: float | None = None
    ) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """What is submitted, and with ``level`` the ``lower`` and ``upper`` ends of intervals.

        ``preset`` names the user's own models. No other code is ever run.
        """
        with sharing():
            predictions = {
                name: ORIGINS[member.origin].predict(name, member, rows, self.training, preset)
                for name, member in self.members.items()
            }
        known = self.known.of(rows)
        blended = self.blend.apply(predictions, known.segment)
        lines = np.array([blended, *(predictions[name] for name in self.blend.used())])
        final = minmax(blended, known, self.scale, self.strength)
        if self.decision:
            final = self.decision.apply(rows, lines)
        ends = {}
        if level:
            read = lines if isinstance(self.intervals, Intervals) else final
            lower, upper = self.intervals.around(read, rows, known, level).clip(*self.scale)
            ends = {"lower": np.minimum(lower, final), "upper": np.maximum(upper, final)}
        return self.objective.submitted(final), ends


def save(results: Results, seed: int, out: Path) -> None:
    features, problem, blend = results.features, results.problem, results.blended.blend
    used = [model for model in results.models if model.name in blend.used()]
    refits = any(model.member.needs_training_data for model in used)
    run = SavedRun(
        schema=features.competition.schema,
        scale=problem.scale,
        encoder=features.encoder,
        known=features.known,
        members={model.name: model.saved for model in used},
        training=Training(problem.shown(None), problem.visible(None), seed) if refits else None,
        blend=blend,
        strength=results.postprocessed.strength,
        intervals=Intervals.learn(features, stacked(results.models, results.blended)[0]),
        engineered=features.engineered,
        objective=features.objective,
        decision=results.postprocessed.decision,
    )
    with files.replacing(out / PATH) as file:
        archive.dump({"format": FORMAT, "run": run}, file)


def load(out: Path) -> SavedRun:
    path = out / PATH
    if not path.is_file():
        raise UserError(f"{path}: no saved run. Use `ratecraft run` first, with the same --out.")
    with intact(out):
        match migration.load(path.read_bytes()):  # a later run may replace the file at any time
            case {"format": int(number)} if number > FORMAT:
                raise UserError(f"{path} was saved by a later Ratecraft. Upgrade to read it.")
            case {"format": int(number), "run": run}:
                return archive.as_type(migration.saved_run(run, number), SavedRun)
        raise archive.DamagedError("it is no saved run")


@contextmanager
def intact(out: Path) -> Iterator[None]:
    """Models are opened only as they are needed, so damage may show while predicting too."""
    try:
        yield
    except archive.DamagedError:
        raise UserError(
            f"{out / PATH} is damaged. Use `ratecraft run` to write it again."
        ) from None
