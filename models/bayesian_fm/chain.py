"""The state of one block of a Bayesian FM's Markov chain, and its step."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import sparse

from ratecraft.features.jit import Compressed
from ratecraft.features.rows import Block
from ratecraft.models.bayesian_fm import _gibbs
from ratecraft.models.lanes import aligned

REDUCE_FROM = 6  # ratings per entry of the table
PRIOR_COUNT, PRIOR_VARIANCE = 2.0, 0.003  # the variances' own prior
START_VARIANCE = 0.01
WEAK_START_VARIANCE = {"set": 0.005, "period": 0.002, "visit": 0.002}
START_SPREAD = 0.05
STRETCH_PRECISION = 16.0
MOST_NORMALS = 32_749  # drawn for a step; a prime, so that few features take the same
WIDEST_VARIANCE = 0.25  # of the half-normal prior on a spread that is stretched


class BlockChain:
    """A block's parameter vectors, with a Gaussian prior that is learned per kind of column.

    Features that no rating touches stay out of the chain, and are given their prior's mean.
    """

    def __init__(
        self,
        block: Block,
        width: int,
        rng: np.random.Generator,
        others: Sequence["BlockChain"] = (),
    ) -> None:
        """It shares each table row's ``members`` with any of the ``others`` of the same key."""
        block, self.width = block.compact(), (0,) * width
        twin = next((chain for chain in others if np.array_equal(chain.index, block.index)), None)
        self.index: np.ndarray = twin.index if twin else block.index
        ones = sparse.eye_array(block.matrix.shape[0], dtype=bool, format="csr")
        self.members: Compressed = twin.members if twin else _by_column(ones[self.index])
        self.active = pd.unique(block.matrix.indices)  # in order of use, as one-hot rows are
        kinds = np.unique(block.kinds, return_inverse=True)[1] if block.kinds else 0
        self.all_groups: np.ndarray = np.zeros(block.matrix.shape[1], np.int64) + kinds
        self.groups = self.all_groups[self.active]
        matrix = block.matrix[:, self.active]
        n_rows, n_features = matrix.shape
        self.vectors, self.expected = aligned(n_features, width), aligned(n_features, width)
        typical = max(float(matrix.data @ matrix.data) / n_rows, 1.0)
        self.vectors[:, 1:] = rng.normal(
            0, START_SPREAD / np.sqrt(typical), (n_features, width - 1)
        )
        self.centres = np.zeros((self.all_groups.max(initial=0) + 1, width), np.float32)
        self.variances = np.full_like(
            self.centres, WEAK_START_VARIANCE.get(block.role, START_VARIANCE)
        )
        visits = np.diff(self.members.starts) @ np.diff(
            matrix.indptr
        )  # per sweep, without reducing
        self.reduces = bool(visits >= REDUCE_FROM * matrix.nnz and matrix.nnz > 1.5 * n_rows)
        self.one_hot = not block.kinds and matrix.shape == ones.shape and not (matrix - ones).nnz
        self.columns = self.members
        if not self.one_hot:
            self.columns = _by_column(matrix if self.reduces else matrix[self.index])
        size = n_rows * self.reduces
        means, spreads, pulls = (aligned(n, width) for n in (size, size * width, size))
        self.reduced = _gibbs.Units(means, np.zeros(size, np.float32), np.zeros(size, np.float32))
        self.scatters = _gibbs.Scatters(spreads, pulls)

    def step(self, ratings: _gibbs.Units, learn_prior: bool, rng: np.random.Generator) -> None:
        """Draw the prior, then every feature."""
        if learn_prior:
            if self.one_hot:
                self._stretch(ratings, rng)
            self._draw_prior(rng)
        means, errors = self.reduced.sums, self.reduced.errors
        if self.reduces:
            _gibbs.gather(*self.members[:2], ratings, self.reduced, self.scatters, self.width)
            old_means, old_errors = means.copy(), errors.copy()
        needed = 2 * len(self.width)
        _gibbs.draw(
            self.columns,
            self.reduced if self.reduces else ratings,
            self.scatters,
            self.vectors,
            self.expected,
            _gibbs.Prior(self.groups, self.centres, self.variances),
            rng.standard_normal(min(needed * len(self.vectors), MOST_NORMALS) + needed, np.float32),
            self.width,
        )
        if self.reduces:
            moves = means - old_means
            shifts = errors - old_errors + np.einsum("ij,ij->i", old_means, moves)
            _gibbs.scatter(self.index, ratings, moves, shifts, self.width)

    def _draw_prior(self, rng: np.random.Generator) -> None:
        """Draw each group's mean and variance, per dimension, from their normal-gamma posterior."""
        for group in range(len(self.centres)):
            own = self.vectors if len(self.centres) == 1 else self.vectors[self.groups == group]
            ones = np.ones(len(own), np.float32)
            centre = ones @ own / (len(own) + 1)
            squares = np.maximum(ones @ np.square(own) - (len(own) + 1) * centre**2, 0)
            draws = rng.chisquare(len(own) + PRIOR_COUNT, len(centre))
            self.variances[group] = (squares + PRIOR_COUNT * PRIOR_VARIANCE) / draws
            self.centres[group] = rng.normal(
                centre, np.sqrt(self.variances[group] / (len(own) + 1))
            )

    def _stretch(self, ratings: _gibbs.Units, rng: np.random.Generator) -> None:
        """Draw a one-hot block's spread per dimension, moving all its vectors along with it.

        Vectors with few ratings mostly echo their prior, so drawing the prior alone would take
        hundreds of sweeps to find the variances (Yu and Meng's interweaving, 2011). Ratings
        fix only the product of two blocks' spreads, so a prior keeps either from running away.
        """
        offsets = self.vectors - self.centres[0]
        equations = aligned(len(self.width) + 1, len(self.width))
        _gibbs.stretch_terms(self.index, ratings, self.vectors, offsets, equations, self.width)
        precision, pull = equations[:-1], equations[-1]
        damping = STRETCH_PRECISION + 1e-3 * precision.diagonal().astype(np.float64)
        restraint = self.variances[0] / WIDEST_VARIANCE
        root, pull = np.linalg.cholesky(precision + np.diag(damping + restraint)), pull - restraint
        noise = rng.standard_normal(len(pull))
        growth = np.linalg.solve(root.T, np.linalg.solve(root, pull) + noise).astype(np.float32)
        offsets *= growth
        _gibbs.move(self.index, ratings, self.vectors, offsets, self.width)
        self.vectors += offsets

    def sample(self, expected: bool) -> np.ndarray:
        """Vectors for all of the block's features: the last draws, or the means behind them."""
        everything = self.centres[self.all_groups]
        everything[self.active] = self.expected if expected else self.vectors
        return everything


def _by_column(matrix: sparse.csr_array) -> Compressed:
    columns = Compressed.of(matrix.tocsc(), np.int64)
    return columns._replace(values=np.empty(0, np.float32)) if (matrix.data == 1).all() else columns
