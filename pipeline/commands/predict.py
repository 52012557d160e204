"""``ratecraft predict``: new rows, scored by the saved run."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from ratecraft.features.encoding.encoder import Encoder
from ratecraft.features.tables import Ratings
from ratecraft.pipeline.datasets import loading
from ratecraft.pipeline.errors import UserError
from ratecraft.pipeline.reading.ids import among
from ratecraft.pipeline.saved import run as saved
from ratecraft.pipeline.settings import preset as presets
from ratecraft.pipeline.store import files
from ratecraft.pipeline.store.archive import DamagedError
from ratecraft.pipeline.store.ledger import Ledger
from ratecraft.pipeline.terminal import say


def predict(
    asked: Path,
    sides: Sequence[Path],
    out: Path,
    to: Path,
    level: float | None = None,
    preset: str | None = None,
) -> None:
    """Score the rows of ``asked``, with any further side rows, and write them as a submission.

    With ``level``, two more columns give an interval that holds that share of ratings.
    """
    ledger = Ledger(out)
    if not ledger.may_predict_to(to):
        raise UserError(f"{to} exists, and is not a file of predict's. Give --to another name.")
    try:
        run = saved.load(out)
        ratings, form = loading.read_rows(asked, run.schema)
        encoder = run.encoder.extended([loading.read_side(path, run.schema) for path in sides])
        rows = encoder.encode(ratings)
        with threadpool_limits(1):
            final = run.predict(rows, presets.load(preset) if preset else None)
    except DamagedError:
        path = out / saved.PATH
        raise UserError(f"{path} is damaged. Use `ratecraft run` to write it again.") from None
    known = run.known.of(rows)
    ends = run.intervals.around(final, rows, known, level) if level else None
    content = form.render(final, run.scale, ends)
    ledger.note_predictions(content)
    files.write_all({to: content}, inputs=[asked, *sides])
    users, items = (np.mean(count == 0) for count in (known.user_count, known.item_count))
    say(
        f"Predicted {len(rows):,} rows into {to}, with the models of {run.schema.name}.",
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
