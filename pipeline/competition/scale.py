"""The scale of the ratings, and the values among them that may be no ratings at all."""

from itertools import combinations

import numpy as np
import pandas as pd

from ratecraft.pipeline.reading.table import FEW, Table
from ratecraft.pipeline.settings.description import setting

Scale = tuple[float, float]
LARGEST = 1e12
MOST_CODES = 3  # distinct values that may stand for "not rated", "not seen" and the like


def settle_scale(
    table: Table, column: str, ratings: np.ndarray, stated: Scale | None, unrated: list[float]
) -> Scale:
    """The stated scale, or the ratings' range if no value stands apart from the rest."""
    low, high = stated or (-LARGEST, LARGEST)
    counts = pd.Series(ratings).value_counts().sort_index()
    values = counts.index.to_numpy()
    odd = (values < low) | (values > high)
    if not (stated or odd.any()):
        odd = _stands_apart(values, counts.to_numpy()) & (values != 0)
        low, high = values[~odd][[0, -1]]
    if odd.any():
        options = []
        if odd.sum() <= 10:
            options += setting("train.unrated", _short([*unrated, *values[odd]]))
        if np.abs(values).max() <= LARGEST:
            options += setting("scale", _short([min(low, values[0]), max(high, values[-1])]))
        where = "outside the scale" if stated else "far outside the scale of the other ratings"
        problem = f"is {where}, {low:g} to {high:g}"
        table.reject(np.isin(ratings, values[odd]), column, problem, options)
    return float(low), float(high)


def _short(values: list[float]) -> list[float]:
    return [int(value) if value == int(value) else float(value) for value in values]


def _stands_apart(values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Which sorted values lie further from the rest than the rest is wide, or alone below 0."""
    apart = np.zeros(len(values), bool)
    gaps = np.diff(values, prepend=-np.inf, append=np.inf)
    for start, end in combinations(np.sort(gaps.argsort()[-5:]), 2):  # each run between wide gaps
        outside = (values < values[start]) | (values > values[end - 1])
        few = outside.sum() <= min(MOST_CODES, end - start) or outside @ counts <= FEW * sum(counts)
        widths = 1 if end - start >= 5 and sum(counts) >= 100 else 10  # few values show no scale
        wide = min(gaps[start], gaps[end]) >= widths * (values[end - 1] - values[start]) > 0
        if few and wide and sum(counts[~outside]) > FEW * sum(counts):
            apart |= outside
    negative = (values < 0) & ~apart
    if negative.sum() == 1 and values[negative][0] % 1 == 0 and (values > 0).sum() >= 4:
        apart |= negative
    return apart


def remarks(ratings: np.ndarray) -> list[str]:
    """What is worth knowing about ratings that are taken as they are."""
    counts = pd.Series(ratings).value_counts().sort_index()
    if len(counts) == 1:
        return [
            f"every rating is {ratings[0]:g}, so there is nothing to predict; `ratecraft rank` "
            "finds the items that each user is likely to choose"
        ]
    if len(counts) > 3 and counts.index[0] == 0:
        gaps = np.diff(counts.index)
        if counts.iloc[0] > 3 * counts.iloc[1:3].sum() or gaps[0] > 1.5 * gaps[1:].max():
            return [
                f"{counts.iloc[0] / len(ratings):.1%} of the ratings are 0, and count as ratings; "
                'if 0 means "not rated" and is never scored, set train.unrated = [0]'
            ]
    return []
