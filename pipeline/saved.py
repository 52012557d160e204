"""The saved run: one file with all that is needed to score new rows later."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from features.encoder import Encoder
from pipeline import files, inputs, packing, postprocessing
from pipeline.blending import Blend
from pipeline.errors import UserError
from pipeline.experience import Experience
from pipeline.results import Results
from pipeline.terminal import say

FORMAT = 1
PATH = Path("build", "saved-run.zip")


@dataclass(frozen=True)
class SavedRun:
    """``models`` holds, for each member that the blend uses, the packed fits to average."""

    description: str
    scale: tuple[float, float]
    encoder: Encoder
    experience: Experience
    models: dict[str, list[bytes]]
    blend: Blend
    strength: float


def save(results: Results) -> None:
    assert results.blend is not None
    assert results.strength is not None
    run = SavedRun(
        results.competition.description.model_dump_json(),
        results.problem.scale,
        results.encoder,
        results.experience,
        {model.name: model.saved for model in results.models if model.name in results.blend.used()},
        results.blend,
        results.strength,
    )
    with files.replacing(results.options.out / PATH) as file:
        packing.dump({"format": FORMAT, "run": packing.pack(run)}, file)


def load(out: Path) -> SavedRun:
    path = out / PATH
    if not path.is_file():
        raise UserError(f"{path}: no saved run. Use `ratecraft run` first, with the same --out.")
    try:
        with path.open("rb") as file:
            stored = packing.load(file)
        if stored["format"] > FORMAT:
            raise UserError(f"{path} was saved by a later Ratecraft. Upgrade to read it.")
        return packing.unpack(stored["run"])
    except packing.DamagedError:
        raise UserError(f"{path} is damaged. Use `ratecraft run` to write it again.") from None


def predict(asked: Path, sides: Sequence[Path], out: Path, to: Path) -> None:
    """Score the rows of ``asked``, with any further side rows, and write them as a submission."""
    if to.resolve() in [path.resolve() for path in (asked, *sides, out / PATH)]:
        raise UserError(f"{to} is one of the inputs. Give --to another name.")
    run = load(out)
    description = inputs.Description.model_validate_json(run.description)
    ratings, form = inputs.read_rows(asked, description)
    encoder = run.encoder.extended([inputs.read_side(path, description) for path in sides])
    rows = encoder.encode(ratings)
    known = run.experience.of(rows)
    with threadpool_limits(1):
        predictions = {
            name: np.mean([packing.unpack(fit).predict(rows) for fit in fits], axis=0)
            for name, fits in run.models.items()
        }
    blended = run.blend.apply(predictions, known.segment)
    final = postprocessing.minmax(blended, known, run.scale, run.strength)
    files.write(to, form.render(final, run.scale))
    say(
        f"Predicted {len(rows):,} rows into {to}. Users without a training rating: "
        f"{np.mean(known.user_count == 0):.1%} of rows; items: {np.mean(known.item_count == 0):.1%}."
    )
