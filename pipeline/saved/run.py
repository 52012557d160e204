"""The saved run: one file with all that is needed to score new rows later."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from ratecraft.features.encoding.encoder import Encoder
from ratecraft.features.rows import Rows
from ratecraft.features.tables import Ratings
from ratecraft.pipeline import inputs
from ratecraft.pipeline.errors import UserError
from ratecraft.pipeline.members import user_class as own
from ratecraft.pipeline.reading.ids import among
from ratecraft.pipeline.saved.intervals import Intervals
from ratecraft.pipeline.settings.preset import OUTSIDE, ModelSpec
from ratecraft.pipeline.stages import postprocess as postprocessing
from ratecraft.pipeline.stages.blend import Blend
from ratecraft.pipeline.stages.results import Results
from ratecraft.pipeline.store import files, packing
from ratecraft.pipeline.terminal import note, say
from ratecraft.pipeline.validation.known import Experience

FORMAT = 1
PATH = Path("build", "saved-run.zip")


@dataclass(frozen=True)
class Refit:
    """What it takes to fit a user's own model again, since it cannot be stored without pickle."""

    spec: str
    code: str
    seed: int
    rows: Rows
    ratings: np.ndarray

    def predict(self, name: str, rows: Rows) -> np.ndarray:
        spec = ModelSpec.model_validate_json(self.spec)
        if own.code_key(name, spec) != self.code:
            raise UserError(
                f"The code of {name} ({spec.kind}) has changed since the run, and its weight in "
                "the blend may no longer be right. Use `ratecraft run` first."
            )
        note(f"Fitting {name} again, as your own models are not stored.")
        model = own.build(name, spec, self.seed)
        with own.blamed(name, spec):
            return model.fit(self.rows, self.ratings).predict(rows)


@dataclass(frozen=True)
class SavedRun:
    """Each member that the blend uses has packed fits to average, is refitted, or is outside.

    ``read`` lists the run's input files, which a prediction must never replace.
    """

    description: str
    read: list[str]
    scale: tuple[float, float]
    encoder: Encoder
    experience: Experience
    models: dict[str, list[bytes]]
    refits: dict[str, Refit]
    outside: list[str]
    blend: Blend
    strength: float
    intervals: Intervals

    def predict(self, rows: Rows, known: Experience) -> np.ndarray:
        predictions = {name: refit.predict(name, rows) for name, refit in self.refits.items()}
        for name, fits in self.models.items():
            predictions[name] = np.mean([packing.unpack(fit).predict(rows) for fit in fits], axis=0)
        blended = self.blend.apply(predictions, known.segment)
        return postprocessing.minmax(blended, known, self.scale, self.strength)


def save(results: Results) -> None:
    assert results.blend is not None
    assert results.strength is not None
    problem, seed = results.problem, results.options.seed
    used = {name: results.preset.models[name] for name in results.blend.used()}
    ratings = problem.visible(None)
    run = SavedRun(
        description=results.competition.description.model_dump_json(),
        read=[str(path.resolve()) for path in results.competition.files],
        scale=problem.scale,
        encoder=results.encoder,
        experience=results.experience,
        models={
            each.name: each.saved for each in results.models if each.name in used and each.saved
        },
        refits={
            name: Refit(
                spec.model_dump_json(), own.code_key(name, spec), seed, problem.rows, ratings
            )
            for name, spec in used.items()
            if spec.is_own
        },
        outside=[name for name, spec in used.items() if spec.kind == OUTSIDE],
        blend=results.blend,
        strength=results.strength,
        intervals=Intervals.learn(results),
    )
    with files.replacing(results.options.out / PATH) as file:
        packing.dump({"format": FORMAT, "run": run}, file)


def load(out: Path) -> SavedRun:
    path = out / PATH
    if not path.is_file():
        raise UserError(f"{path}: no saved run. Use `ratecraft run` first, with the same --out.")
    try:
        with path.open("rb") as file:
            if packing.load(file, key="format") > FORMAT:
                raise UserError(f"{path} was saved by a later Ratecraft. Upgrade to read it.")
            return packing.load(file, key="run")
    except packing.DamagedError:
        raise UserError(f"{path} is damaged. Use `ratecraft run` to write it again.") from None


def predict(
    asked: Path, sides: Sequence[Path], out: Path, to: Path, level: float | None = None
) -> None:
    """Score the rows of ``asked``, with any further side rows, and write them as a submission.

    With ``level``, two more columns give an interval that holds that share of ratings.
    """
    run = load(out)
    if to.resolve() in [
        path.resolve() for path in (asked, *sides, out / PATH, *map(Path, run.read))
    ]:
        raise UserError(f"{to} is one of the inputs. Give --to another name.")
    if run.outside:
        raise UserError(
            f"The blend uses {', '.join(run.outside)}, whose predictions came from files, so it "
            "cannot score other rows. Run a preset without it, or leave it out of blend.members."
        )
    description = inputs.Description.model_validate_json(run.description)
    ratings, form = inputs.read_rows(asked, description)
    encoder = run.encoder.extended([inputs.read_side(path, description) for path in sides])
    rows = encoder.encode(ratings)
    known = run.experience.of(rows)
    with threadpool_limits(1):
        final = run.predict(rows, known)
    ends = run.intervals.around(final, rows, known, level) if level else None
    files.write(to, form.render(final, run.scale, ends))
    users, items = (np.mean(count == 0) for count in (known.user_count, known.item_count))
    say(
        f"Predicted {len(rows):,} rows into {to}, with the models of {description.name}.",
        f"Rows without a training rating of their user: {users:.1%}; of their item: {items:.1%}.",
        *_strangers(ratings, encoder),
    )


def _strangers(ratings: Ratings, encoder: Encoder) -> Iterator[str]:
    """A line for each role of which no id at all is known, be they new or written otherwise."""
    for role in ("user", "item"):
        asked, seen = ratings.roles[role], encoder.ids[role]
        pools = [seen, *(table.ids[role] for table in encoder.tables if role in table.ids)]
        if not any(among(asked, pool.to_series()).any() for pool in pools):
            yield (
                f"No {role} id matches any of the run's or of a side table's, so all are predicted "
                f"as new {role}s. The file has ids like {asked.iloc[0]!r}, against {seen[0]!r}."
            )
