"""How a Bayesian FM's score becomes a rating: Gaussian noise, perhaps cut into ordered levels."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from ratecraft.features.history.tallies import nearest_level
from ratecraft.features.jit import jit

MOST_LEVELS = 12
FEWEST_RATINGS_PER_LEVEL = 20
TINY = 1e-7
STEPS, REACH = 2048, 8.0  # of the tables, in which a straight line stands for each step
_POINTS = np.linspace(-REACH, REACH, STEPS + 1)
CHANCES, DENSITIES = ndtr(_POINTS), np.exp(-0.5 * _POINTS**2) / (2 * np.pi) ** 0.5
QUANTILES = ndtri(
    np.maximum(np.linspace(0, 1, STEPS + 1) ** 4 / 2, TINY)
)  # steps shrink in the tail


@dataclass(frozen=True)
class Levels:
    """An ordered probit: the rating is ``values[k]`` if score plus noise is in interval k."""

    values: np.ndarray
    cuts: np.ndarray

    @classmethod
    def of(cls, target: np.ndarray) -> "Levels | None":
        """``None`` unless the ratings take few values."""
        values, counts = np.unique(target, return_counts=True)
        if len(values) > min(MOST_LEVELS, len(target) // FEWEST_RATINGS_PER_LEVEL):
            return None
        return cls(values, ndtri(np.cumsum(counts)[:-1] / len(target)))

    def nearest(self, target: np.ndarray) -> np.ndarray:
        return nearest_level(self.values, target)

    def draw(
        self,
        level: np.ndarray,
        score: np.ndarray,
        precision: float,
        rng: np.random.Generator,
        noise: np.ndarray,
    ) -> "Levels":
        """Draw each rating's ``noise``. The levels returned have taken a scoring step."""
        rng.random(dtype=np.float32, out=noise)
        sums = np.zeros((5, len(self.values)))
        _draw(level, score, np.r_[-1e3, self.cuts, 1e3], precision**0.5, noise, sums)
        return Levels(self.values, self._better_cuts(*sums))

    def expected(self, precision: float) -> Callable[[np.ndarray], np.ndarray]:
        """The mean rating as a function of the score."""
        root, steps = precision**0.5, 8 * STEPS
        grid = np.linspace(self.cuts[0] - REACH / root, self.cuts[-1] + REACH / root, steps + 1)
        table = self.values[0] + ndtr((grid[:, None] - self.cuts) * root) @ np.diff(self.values)
        rises, scale = np.diff(table, append=table[-1]), steps / np.ptp(grid)

        def rating(score: np.ndarray) -> np.ndarray:
            place = np.clip((score - grid[0]) * scale, 0, steps)
            step = place.astype(np.intp)
            return table.take(step, mode="clip") + rises.take(step, mode="clip") * (place - step)

        return rating

    def _better_cuts(self, *sums: np.ndarray) -> np.ndarray:
        down, up, down_squares, up_squares, products = sums
        gradient, shared = up[:-1] - down[1:], np.diag(products[1:-1], 1)
        information = np.diag(up_squares[:-1] + down_squares[1:] + 1) - shared - shared.T
        gaps = np.diff(np.r_[self.cuts[0] - 1, self.cuts, self.cuts[-1] + 1])
        step = np.linalg.solve(information, gradient)
        return self.cuts + np.clip(step, -0.4 * gaps[:-1], 0.4 * gaps[1:])


@jit
def _read(table: np.ndarray, share: float) -> float:
    """The table's value at that share of its length, or at the nearer end."""
    place = STEPS * min(share if share > 0 else 0.0, 1 - TINY)
    step = np.uint32(place)
    return table[step] + (table[step + np.uint32(1)] - table[step]) * (place - step)


@jit
def _draw(
    level: np.ndarray,
    score: np.ndarray,
    edges: np.ndarray,
    root: float,
    noise: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Turn uniform ``noise`` into each rating's, and add up the log likelihood's slopes by level.

    The ``sums`` are of the slopes at the lower and the upper cut, their squares and their product.
    """
    for r in range(len(level)):
        own = level[r]
        low, high = (edges[own] - score[r]) * root, (edges[own + 1] - score[r]) * root
        at_low, at_high = 0.5 + low / (2 * REACH), 0.5 + high / (2 * REACH)
        below = _read(CHANCES, at_low)
        chance = _read(CHANCES, at_high) - below
        noise[r] = below + noise[r] * chance - 0.5
        scale = root / (chance + TINY)
        down, up = _read(DENSITIES, at_low) * scale, _read(DENSITIES, at_high) * scale
        for n, term in enumerate((down, up, down * down, up * up, down * up)):
            sums[n, own] += term
    for r in range(len(level)):  # a loop of its own, so that the steps of several ratings overlap
        drawn = _read(QUANTILES, math.sqrt(math.sqrt(abs(1 - 2 * abs(noise[r])))))
        low, high = edges[level[r]] - score[r], edges[level[r] + 1] - score[r]
        noise[r] = min(max(math.copysign(drawn, noise[r]) / root, low), high)
