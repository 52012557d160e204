"""A set of predictions that gets a row on the leaderboard."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np


@dataclass(frozen=True)
class Entry:
    """``out_of_fold`` is NaN for rows that no fold scores.

    Models are scored as they are submitted, clipped to the scale; blends before the clipping step.
    An entry is ``tuned`` if settings behind it were chosen on the folds that score it.
    """

    name: str
    stage: Literal["model", "blend", "postprocess", "final"]
    out_of_fold: np.ndarray
    test: np.ndarray
    settings: dict[str, Any]
    tuned: bool
    seconds: float = 0.0
