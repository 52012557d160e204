"""A second-order Bayesian factorisation machine, fitted by Gibbs sampling."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np
from scipy import sparse

from ratecraft.features.encoding import derived
from ratecraft.features.history.histories import distinct_ratings
from ratecraft.features.rows import Block, Rows
from ratecraft.models.base import Count, RatingModel, SearchSpace
from ratecraft.models.bayesian_fm import _gibbs
from ratecraft.models.bayesian_fm.chain import BlockChain, compressed
from ratecraft.models.bayesian_fm.likelihood import Levels
from ratecraft.models.lanes import aligned

BURN_IN = 0.12
FIXED_PRIOR_SWEEPS = 3
LATENT_PRECISION = 1.6
FEWEST_SAMPLES = 16
LANES = 8


class BayesianFM(RatingModel):
    """Every pair of features interacts. Priors and noise are learned, so nothing needs tuning.

    The features are the ids, the side ``blocks``, on dense data the ``implicit`` sets of who has
    rows for what, and periods of ``time``. With ``ordinal``, ratings that take few values get an
    ordered probit likelihood. A weight and ``rank`` factors fill whole SIMD registers, so ``rank``
    is rounded up to 7, 15, 23 and so on. Samples are thinned to fit in ``megabytes``.
    """

    search_space: ClassVar[SearchSpace] = {"rank": (7, 31, "log")}

    def __init__(
        self,
        rank: Count = 15,
        sweeps: Count = 120,
        blocks: Sequence[str] | None = None,
        implicit: bool = True,
        time: bool = True,
        ordinal: bool = True,
        megabytes: Count = 50,
        seed: int = 0,
    ) -> None:
        self.rank = rank
        self.sweeps = sweeps
        self.blocks = blocks
        self.implicit = implicit
        self.time = time
        self.ordinal = ordinal
        self.megabytes = megabytes
        self.seed = seed

    def _fit(self, rows: Rows, target: np.ndarray) -> None:
        self.width_ = (self.rank // LANES + 1) * LANES
        self.sets_: dict[str, sparse.csr_array] = {}
        if self.implicit and derived.is_dense(rows, "user"):
            incidence = derived.incidence(rows)
            self.sets_["user"] = derived.unit_rows(incidence)
            if derived.is_dense(rows, "item"):
                self.sets_["item"] = derived.unit_rows(incidence.T.tocsr())
        self.periods_ = derived.Periods.learn(rows) if self.time else None
        rated, means = distinct_ratings(rows, target)
        levels = Levels.of(target[~np.isnan(target)]) if self.ordinal else None
        # The mean of a repeated pair may fall between levels.
        self.levels_ = levels if levels and np.isin(means, levels.values).mean() > 0.9 else None
        self._sample(rated, means.astype(np.float32))

    def _predict(self, rows: Rows) -> np.ndarray:
        order = np.argsort(rows.user, kind="stable")
        blocks = [block.compact() for block in self._design(rows[order])]
        tables = [(compressed(block.matrix), block.index) for block in blocks]
        total = np.zeros(len(rows))
        for sample, bias in zip(self.samples_, self.biases_, strict=True):
            score = self._score(tables, [part.astype(np.float32) for part in sample])[1] + bias
            total += self.levels_.expected(score, LATENT_PRECISION) if self.levels_ else score
        return total[np.argsort(order)] / len(self.samples_)

    def _design(self, rows: Rows) -> list[Block]:
        """The blocks in the order that they are drawn, the users last."""
        blocks = list(rows.select(self.blocks))
        for role, matrix in self.sets_.items():
            blocks.append(derived.block_of("set", matrix, rows.ids(role)[0]))
        if self.periods_ is not None:
            blocks += self.periods_.blocks(rows)
        roles = ("group", "item", "user") if rows.n_groups > 1 else ("item", "user")
        return blocks + [derived.one_hot(role, *rows.ids(role)) for role in roles]

    def _sample(self, rows: Rows, target: np.ndarray) -> None:
        rng = np.random.default_rng(self.seed)
        chains = [BlockChain(block, self.width_, rng) for block in self._design(rows)]
        tables = [(chain.by_row, chain.index) for chain in chains]
        sums, score = self._score(tables, [chain.vectors for chain in chains])
        errors, precisions = target - score, np.full(len(rows), LATENT_PRECISION, np.float32)
        level = self.levels_.nearest(target) if self.levels_ else target
        kept = self._kept_sweeps(sum(len(chain.all_groups) for chain in chains))
        self.samples_: list[list[np.ndarray]] = []
        self.biases_: list[float] = []
        bias = 0.0
        for sweep in range(self.sweeps):
            if self.levels_:  # the target becomes the latent value behind each rating
                score = target - errors
                errors = self.levels_.draw(level, score, LATENT_PRECISION, rng)
                target = score + errors
            else:
                shift = rng.normal(errors.mean(), (len(rows) * precisions[0]) ** -0.5)
                errors -= np.float32(shift)
                bias += shift
            for chain in chains:
                chain.step((sums, errors, precisions), sweep >= FIXED_PRIOR_SWEEPS, rng)
            if not self.levels_:
                precisions[:] = rng.chisquare(len(rows) + 1) / (errors @ errors + 1)
            if sweep in kept:
                # Predictions are linear in the vectors drawn last: their mean beats their draw.
                self.samples_.append([c.sample(expected=c is chains[-1]) for c in chains])
                self.biases_.append(bias)
        self.noise_ = self.spread_ * float(precisions[0]) ** -0.5

    def _kept_sweeps(self, features: int) -> set[int]:
        affordable = self.megabytes * 10**6 // (2 * features * self.width_)
        count = min(max(affordable, FEWEST_SAMPLES), self.sweeps)
        return set(np.linspace(self.sweeps - 1, BURN_IN * self.sweeps, count).astype(int).tolist())

    def _score(self, tables: list, vectors: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        count = len(tables[0][1])
        sums, score = aligned(count, self.width_), np.zeros(count, np.float32)
        sums[:, 0] = 1
        for (table, index), own in zip(tables, vectors, strict=True):
            _gibbs.add_block(table, index, own, sums, score, (0,) * self.width_)
        return sums, score
