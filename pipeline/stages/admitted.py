"""Saying which side data the ratings bear out."""

import numpy as np

from ratecraft.features.rows import Rows
from ratecraft.models.admission.admission import admit
from ratecraft.pipeline.competition.notes import few


def notes(rows: Rows, ratings: np.ndarray) -> list[str]:
    """What the final fits will admit. Each fold's fits decide again, by their own ratings."""
    if not (rows.blocks or rows.traits):
        return []
    standardised = (ratings - ratings.mean()) / (ratings.std() or 1)
    target = np.append(standardised, np.full(len(rows) - len(ratings), np.nan))
    shown = admit(rows, target, None).apply(rows)
    offered, taken = _columns(rows), _columns(shown)
    lines = {
        "Kept whole and shrunk": list(dict.fromkeys(trait.column for trait in shown.traits)),
        "Not admitted, as the ratings show no effect": [n for n in offered if n not in taken],
    }
    return [f"{title}: {few(names)}" for title, names in lines.items() if names]


def _columns(rows: Rows) -> dict[str, None]:
    plain = (
        f"{block.name}/{source}"
        for block in rows.blocks
        for source, kind in zip(block.sources, block.kinds, strict=True)
        if kind != "missing"
    )
    return dict.fromkeys([*plain, *(trait.column for trait in rows.traits)])
