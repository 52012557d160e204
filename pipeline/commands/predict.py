"""``ratecraft predict``: new rows, scored by the saved run."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from ratecraft.features.encoding.encoder import Encoder
from ratecraft.features.rows import Rows
from ratecraft.features.tables import Ratings
from ratecraft.pipeline.competition.new_rows import read_rows
from ratecraft.pipeline.competition.submission import SubmissionForm
from ratecraft.pipeline.datasets import loading
from ratecraft.pipeline.engineering import functions
from ratecraft.pipeline.errors import UserError
from ratecraft.pipeline.reading.ids import among
from ratecraft.pipeline.saved import run as saved
from ratecraft.pipeline.settings import preset as presets
from ratecraft.pipeline.settings.description import OpenChoice
from ratecraft.pipeline.settings.options import Options
from ratecraft.pipeline.stages.sentences import Sentences
from ratecraft.pipeline.store import files
from ratecraft.pipeline.store.ledger import Ledger
from ratecraft.pipeline.terminal import say


class Scored(NamedTuple):
    final: np.ndarray
    ends: dict[str, np.ndarray]
    rows: Rows
    form: SubmissionForm


def predict(
    asked: Path, sides: Sequence[Path], to: Path, level: float | None, options: Options
) -> None:
    """Score the rows of ``asked``, with any further side rows, and write them as a submission.

    With ``level``, two more columns give an interval that holds that share of ratings.
    """
    ledger = Ledger(options.out)
    if not ledger.may_predict_to(to):
        raise UserError(f"{to} exists, and is not a file of predict's. Give --to another name.")
    run = saved.load(options.out)
    final, ends, rows, form = scored(run, asked, sides, options, level)
    known = run.known.of(rows)
    content = form.render(final, run.objective.limits(run.scale), ends)
    ledger.note_predictions(content)
    files.write_all({to: content}, inputs=[asked, *sides])
    users, items = (np.mean(count == 0) for count in (known.user_count, known.item_count))
    say(
        f"Predicted {len(rows):,} rows into {to}, with the models of {run.schema.name}.",
        f"Rows without a training rating of their user: {users:.1%}; of their item: {items:.1%}.",
    )


def scored(
    run: saved.SavedRun,
    asked: Path,
    sides: Sequence[Path],
    options: Options,
    level: float | None = None,
) -> Scored:
    """The only code that is run is that of the ``preset`` and ``features`` among the options."""
    preset = presets.load(options.preset) if options.preset else None
    try:
        ratings, form = read_rows(asked, run.schema)
        more = [table for path in sides for table in loading.read_side(path, run.schema)]
    except OpenChoice as choice:  # competition.toml has no say here
        raise UserError(f"{choice.problem} Write the file as the run's own was written.") from None
    embed = Sentences.named(run.schema.text_model)
    encoder = run.encoder.extended(more, embed)
    rows = shown = encoder.encode(ratings, embed)
    say(*_strangers(ratings, encoder))
    if run.engineered and run.engineered.code.codes:
        own = functions.load(options.features or (preset and preset.features) or [])
        block = run.engineered.block(own, run.engineered.frames.extended(more), ratings)
        shown = replace(rows, blocks=(*rows.blocks, block))
    with saved.intact(options.out), threadpool_limits(1):
        return Scored(*run.predict(shown, preset, level), rows, form)


def _strangers(ratings: Ratings, encoder: Encoder) -> Iterator[str]:
    """A line for each role of which no id at all is known, be they new or written otherwise."""
    for role in ("user", "item"):
        asked, seen = ratings.roles[role], encoder.ids[role]
        keys = [table.ids for table in encoder.tables] + [table.ids for table in encoder.counted]
        pools = [seen, *(ids[role] for ids in keys if role in ids)]
        if not any(among(asked, pool.to_series()).any() for pool in pools):
            yield (
                f"No {role} id matches any of the run's or of a side table's, so all are predicted "
                f"as new {role}s. The file has ids like {asked.iloc[0]!r}, against {seen[0]!r}."
            )
