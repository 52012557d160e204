"""What attention reads of a user's other rows. Its features are chosen by name, as in ``table``."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from ratecraft.features.history import neighbours
from ratecraft.features.rows import Rows
from ratecraft.models.second_stage.table import Columns, ContextInputs

TIME_SCALES = (1e-4, 2e-3, 0.1)  # in days


class Reading(NamedTuple):
    """``memory`` describes the rows of ``context``, and each row reads those at its ``places``.

    ``links`` has a value for each of ``places`` that is not -1.
    """

    context: Rows
    places: np.ndarray
    memory: Columns
    links: Columns


def reading(
    inputs: ContextInputs,
    terms: Callable[[Rows], Columns],
    context: Rows,
    levels: np.ndarray,
    rows: Rows,
    guess: np.ndarray,
    reach: int,
) -> Reading:
    theirs = np.isin(context.user, rows.user, kind="table")
    # New users have nothing to read, but the shapes are still needed.
    context = (context[theirs] if theirs.any() else context[:1]).compact()
    gaussian = inputs.gaussian
    known = gaussian.rated.by(rows.user)
    found = pd.Index(known.rows.pair).get_indexer(context.pair)
    rated, ratings = found >= 0, np.append(known.target, 0)[found]
    content, own_content = (np.add.reduce([*terms(part).values()]) for part in (context, rows))
    bumps = np.maximum(1 - np.abs(ratings[:, None] - levels) / np.diff(levels).mean(), 0)
    memory = {"rated": rated, "rating": ratings, "content": content}
    memory["residual"] = rated * (ratings - content)
    memory |= {f"level {n + 1}": bump * rated for n, bump in enumerate(bumps.T)}
    memory |= inputs.raw_columns(context, ("pair", "row"))

    places = neighbours.nearby(context, rows, reach)
    reader, slot = np.nonzero(places >= 0)
    read = places[reader, slot]
    offset, gap = rated[read] * (ratings[read] - guess[reader]), content[read] - own_content[reader]
    same_group = context.group[read] == rows.group[reader]
    links = {
        "same group": same_group,
        "offset": offset,
        "offset size": np.abs(offset),
        "content gap": gap,
        "content gap size": np.abs(gap),
        "same group offset": same_group * offset,
    }
    if context.time is not None and rows.time is not None:
        days = (context.time[read] - rows.time[reader]) / gaussian.space.day
        for scale in TIME_SCALES:
            links[f"within {scale} days"] = np.nan_to_num(scale / (scale + np.abs(days)))
        links["later"] = np.nan_to_num(np.sign(days))
    return Reading(context, places, memory, links)
