"""How a Bayesian FM's score becomes a rating: Gaussian noise, perhaps cut into ordered levels."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

MOST_LEVELS = 12
FEWEST_RATINGS_PER_LEVEL = 20
TINY = 1e-7
BATCH = 2**15  # ratings, so that the steps in between stay in the cache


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
        return np.searchsorted((self.values[1:] + self.values[:-1]) / 2, target)

    def draw(
        self, level: np.ndarray, score: np.ndarray, precision: float, rng: np.random.Generator
    ) -> tuple[np.ndarray, "Levels"]:
        """A draw of each rating's noise, and levels whose cuts have taken a scoring step."""
        noise, sums = np.empty_like(score), np.zeros((5, len(self.values)))
        for first in range(0, len(level), BATCH):
            some = slice(first, first + BATCH)
            own = level[some].astype(np.intp)
            noise[some], down, up = self._draw(own, score[some], precision**0.5, rng)
            terms = down, up, down**2, up**2, down * up
            sums += [np.bincount(own, term, len(self.values)) for term in terms]
        return noise, Levels(self.values, self._better_cuts(*sums))

    def _draw(
        self, level: np.ndarray, score: np.ndarray, root: float, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The noise, and the log likelihood's slopes at each rating's lower and upper cut."""
        edges = np.r_[-1e3, self.cuts, 1e3].astype(np.float32)
        low, high = (edges[level] - score) * root, (edges[level + 1] - score) * root
        side = np.where(low > 0, np.float32(-1), np.float32(1))  # the lower tail is more exact
        from_low, from_high = ndtr(side * low), ndtr(side * high)
        point = from_low + rng.random(len(level), np.float32) * (from_high - from_low)
        noise = np.clip(side * ndtri(np.clip(point, TINY, 1 - TINY)), low, high) / root
        scale = root / ((2 * np.pi) ** 0.5 * (np.abs(from_high - from_low) + TINY))
        down, up = (np.exp(-0.5 * np.minimum(edge**2, 60)) * scale for edge in (low, high))
        return noise, down, up

    def expected(self, score: np.ndarray, precision: float) -> np.ndarray:
        rating = np.full(len(score), self.values[0])
        root = precision**0.5
        for cut, rise in zip(self.cuts, np.diff(self.values), strict=True):
            rating += rise * ndtr((score - np.float32(cut)) * root)
        return rating

    def _better_cuts(self, *sums: np.ndarray) -> np.ndarray:
        down, up, down_squares, up_squares, products = sums
        gradient, shared = up[:-1] - down[1:], np.diag(products[1:-1], 1)
        information = np.diag(up_squares[:-1] + down_squares[1:] + 1) - shared - shared.T
        gaps = np.diff(np.r_[self.cuts[0] - 1, self.cuts, self.cuts[-1] + 1])
        step = np.linalg.solve(information, gradient)
        return self.cuts + np.clip(step, -0.4 * gaps[:-1], 0.4 * gaps[1:])
