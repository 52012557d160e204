"""The postprocess stage: clipping, and the EMI winner's min/max rule."""

import numpy as np

from ratecraft.pipeline.stages.blend import rmse
from ratecraft.pipeline.validation.known import Experience

PUBLISHED_STRENGTH = 0.3
MARGIN = 0.05  # of the scale: the published 5 points of 100


def minmax(
    predictions: np.ndarray, known: Experience, scale: tuple[float, float], strength: float
) -> np.ndarray:
    """Clip, then pull predictions well outside the user's range of ratings back towards it."""
    clipped = np.clip(predictions, *scale)
    margin = MARGIN * (scale[1] - scale[0])
    below = (known.user_count > 0) & (clipped < known.lowest - margin)
    above = (known.user_count > 0) & (clipped > known.highest + margin)
    bound = np.where(below, known.lowest, np.where(above, known.highest, clipped))
    return np.clip(clipped + strength * (bound - clipped), *scale)


def fit_strength(
    predictions: np.ndarray,
    ratings: np.ndarray,
    known: Experience,
    parts: np.ndarray,
    scale: tuple[float, float],
) -> tuple[float, np.ndarray]:
    """The rule's best strength, and the predictions with it fitted without each row's part.

    The strength is zero unless the rule improves those predictions.
    """
    clipped = np.clip(predictions, *scale)
    pull, error = minmax(predictions, known, scale, 1.0) - clipped, ratings - clipped

    def strength(rows: np.ndarray) -> float:
        size = pull[rows] @ pull[rows]
        return float(np.clip(pull[rows] @ error[rows] / size, 0, 1)) if size else 0.0

    adjusted = clipped.copy()
    for part in np.unique(parts[parts >= 0]):
        own = parts == part
        adjusted[own] += strength((parts >= 0) & ~own) * pull[own]
    if rmse(adjusted, ratings) < rmse(clipped, ratings):
        return strength(parts >= 0), adjusted
    return 0.0, clipped
