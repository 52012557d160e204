"""What a pair's own ratings add to a model's prediction of another rating of that pair."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, lsqr

from ratecraft.features.rows import Rows

CONTEXT_PENALTY = 30.0
SLOPE_PENALTY = 0.1  # towards a slope of 1


@dataclass(frozen=True)
class Repeats:
    """A repeated pair's rating is ``slope * prediction + weights · context + the pair's offset``.

    The context is a row's own columns. The slope and the weights are fitted within pairs. The
    offset is a random effect: it follows the pair's ratings as far as repeated ratings agree.
    """

    pairs: np.ndarray
    offsets: np.ndarray
    slope: float
    weights: np.ndarray

    @classmethod
    def learn(
        cls, rows: Rows, target: np.ndarray, predict: Callable[[Rows], np.ndarray]
    ) -> "Repeats | None":
        """For the pairs that have a rating and any other row; ``None`` without such pairs."""
        ordered, unrated = np.sort(rows.pair), np.isnan(target)
        repeated = pd.Index(rows.pair).isin(ordered[1:][ordered[1:] == ordered[:-1]])
        if not (repeated & ~unrated).any():
            return None
        rated, ratings = rows[repeated & ~unrated], target[repeated & ~unrated]
        pairs, pair, counts = np.unique(rated.pair, return_inverse=True, return_counts=True)

        def means(values: np.ndarray) -> np.ndarray:
            return np.bincount(pair, values) / counts

        def within(values: np.ndarray) -> np.ndarray:
            return values - means(values)[pair]

        guesses, context = predict(rated).astype(np.float64), _context(rated)
        moves = within(guesses)
        slope = (moves @ ratings + SLOPE_PENALTY) / (moves @ moves + SLOPE_PENALTY)
        slope = float(np.clip(slope, 0, 1))
        centred = LinearOperator(
            context.shape, lambda w: within(context @ w), lambda v: within(v) @ context, dtype=float
        )
        weights = lsqr(centred, within(ratings - slope * guesses), CONTEXT_PENALTY**0.5)[0]
        effects = context @ weights
        usual = (1 - slope) * means(guesses) - effects.mean()
        errors = ratings - slope * guesses - effects - usual[pair]
        own = means(errors)

        # The pairs' mean errors are part taste and part noise, and the repeats measure the noise.
        # One more is imagined, for where there are none. It is exact if copies are asked for.
        spread = np.mean(own**2) + 1e-9
        imagined = 0 if _are_copies(rows[repeated & unrated], rated) else spread / 2
        noise = (within(errors) @ errors + imagined) / (len(pair) - len(pairs) + 1)
        taste = max(spread - noise * np.mean(1 / counts), 1e-9)
        return cls(pairs, usual + own * taste / (taste + noise / counts), slope, weights)

    def correct(self, rows: Rows, predictions: np.ndarray) -> np.ndarray:
        found = pd.Index(self.pairs).get_indexer(rows.pair)
        recalled = self.slope * predictions + _context(rows) @ self.weights + self.offsets[found]
        return np.where(found >= 0, recalled, predictions)


def _context(rows: Rows) -> sparse.csr_array:
    """The rows' own columns, after one of zeros so that there always is one."""
    own = [block.matrix[block.index] for block in rows.select(["row"])]
    return sparse.hstack([sparse.csr_array((len(rows), 1)), *own], "csr")


def contents(rows: Rows) -> pd.MultiIndex:
    """Equal for rows that are copies: of one pair, at one time, and in one context."""
    context, time = _context(rows), np.zeros(len(rows)) if rows.time is None else rows.time
    mixed = context @ np.random.default_rng(0).random(context.shape[1])
    return pd.MultiIndex.from_arrays([rows.pair, np.nan_to_num(time), mixed])


def _are_copies(asked: Rows, rated: Rows) -> bool:
    """Whether most of the rows asked about rated pairs have a rated row's time and context too."""
    return 2 * contents(asked).isin(contents(rated)).sum() > asked.repeats(rated).sum()
