"""Preparing a table of features for a neural network."""

from dataclasses import dataclass

import numpy as np

MOST_SAMPLED_ROWS = 20_000
MOST_IDS = 256


@dataclass(frozen=True)
class Scaler:
    """Standardises columns, without blowing up rare flags. A missing value becomes the mean."""

    centre: np.ndarray
    spread: np.ndarray

    @classmethod
    def learn(cls, matrix: np.ndarray) -> "Scaler":
        sample = np.ma.masked_invalid(matrix[:: -(-len(matrix) // MOST_SAMPLED_ROWS)]).astype(float)
        spread = sample.std(axis=0).filled(0)
        flags = ((sample == 0) | (sample == 1)).all(axis=0).filled(True)
        spread = np.where(flags | (spread < 1e-6), 0.5, spread)
        return cls(sample.mean(axis=0).filled(0).astype(np.float32), spread.astype(np.float32))

    def apply(self, matrix: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        scaled = np.subtract(matrix, self.centre, out=out, order="C")
        scaled /= self.spread
        scaled[np.isnan(scaled)] = 0
        return np.clip(scaled, -4, 4, out=scaled)


def common_ids(codes: np.ndarray, size: int, fewest_rows: int = 100) -> np.ndarray:
    """A slot from 1 up for each id that is common enough to have its own embedding, else 0."""
    counts = np.bincount(codes, minlength=size)
    common = np.argsort(-counts, kind="stable")[:MOST_IDS]
    common = common[counts[common] >= fewest_rows]
    slots = np.zeros(size, np.int64)
    slots[common] = np.arange(1, len(common) + 1)
    return slots
