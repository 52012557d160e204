"""The blend stage: linear blends of the models' out-of-fold predictions."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy.optimize import nnls

from pipeline.experience import SEGMENTS

FEWEST_ROWS_PER_SEGMENT = 500
PULL_TO_EQUAL_WEIGHTS = 10.0  # in rows; steadies the weights on small data


@dataclass(frozen=True)
class Blend:
    """``centre + weights · (predictions - centre)``, with a row of weights per segment."""

    members: tuple[str, ...]
    centre: float
    weights: np.ndarray

    @classmethod
    def mean(cls, members: tuple[str, ...], of: tuple[str, ...] | None = None) -> "Blend":
        chosen = np.isin(members, of or members)
        return cls(members, 0.0, np.tile(chosen / chosen.sum(), (len(SEGMENTS), 1)))

    def used(self) -> list[str]:
        return [name for name, w in zip(self.members, self.weights.T, strict=True) if w.any()]

    def apply(self, predictions: dict[str, np.ndarray], segment: np.ndarray) -> np.ndarray:
        blended = np.full(len(segment), self.centre)
        for name, weights in zip(self.members, self.weights.T, strict=True):
            if weights.any():
                blended += weights[segment] * (predictions[name] - self.centre)
        return blended


def rmse(predictions: np.ndarray, ratings: np.ndarray) -> float:
    """Over the rows where both are known."""
    return float(np.sqrt(np.nanmean((predictions - ratings) ** 2)))


def cross_parts(parts: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each part of the scored rows: the other parts' rows, and its own."""
    for part in np.unique(parts[parts >= 0]):
        yield (parts >= 0) & (parts != part), parts == part


def fit_weights(
    predictions: dict[str, np.ndarray],
    ratings: np.ndarray,
    segment: np.ndarray,
    parts: np.ndarray,
    scale: tuple[float, float],
) -> tuple[Blend, np.ndarray]:
    """The best blend, and its predictions with weights fitted without each row's part.

    The candidates are one set of non-negative weights, one set per segment, and each model alone,
    so the blend never scores worse than its best member.
    """
    members = tuple(predictions)
    matrix = np.column_stack(list(predictions.values()))

    def weighted(rows: np.ndarray, by_segment: bool) -> Blend:
        if not rows.any():
            return Blend.mean(members)
        centre = float(ratings[rows].mean())
        weights = np.tile(_solve(matrix[rows] - centre, ratings[rows] - centre), (len(SEGMENTS), 1))
        for code in range(len(SEGMENTS) * by_segment):
            own = rows & (segment == code)
            if own.sum() >= FEWEST_ROWS_PER_SEGMENT:
                weights[code] = _solve(matrix[own] - centre, ratings[own] - centre)
        return Blend(members, centre, weights)

    def validated(learn: Callable[[np.ndarray], Blend]) -> tuple[Blend, np.ndarray]:
        blended = np.full(len(ratings), np.nan)
        for others, own in cross_parts(parts):
            columns = dict(zip(members, matrix[own].T, strict=True))
            blended[own] = learn(others).apply(columns, segment[own])
        return learn(parts >= 0), blended

    candidates = [(Blend.mean(members, (name,)), predictions[name]) for name in members]
    candidates.append(validated(lambda rows: weighted(rows, by_segment=False)))
    candidates.append(validated(lambda rows: weighted(rows, by_segment=True)))
    return min(candidates, key=lambda candidate: rmse(np.clip(candidate[1], *scale), ratings))


def _solve(predictions: np.ndarray, ratings: np.ndarray) -> np.ndarray:
    """Non-negative least squares, through the small Gram matrix."""
    count = predictions.shape[1]
    gram = predictions.T @ predictions
    size = np.trace(gram) / count
    if not size:
        return np.full(count, 1 / count)
    pull = size * (PULL_TO_EQUAL_WEIGHTS / len(ratings) / count + 1e-10)
    root = np.linalg.cholesky(gram + pull * np.eye(count))
    return nnls(root.T, np.linalg.solve(root, predictions.T @ ratings + pull / count))[0]
