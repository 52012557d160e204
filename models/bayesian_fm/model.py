"""A second-order Bayesian factorisation machine, fitted by Gibbs sampling."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np
from scipy import sparse

from ratecraft.features.encoding import derived
from ratecraft.features.history.histories import distinct_ratings
from ratecraft.features.jit import Compressed
from ratecraft.features.rows import Block, Rows
from ratecraft.models.base import Count, RatingModel, SearchSpace
from ratecraft.models.bayesian_fm import _gibbs
from ratecraft.models.bayesian_fm.chain import BlockChain
from ratecraft.models.bayesian_fm.likelihood import Levels
from ratecraft.models.lanes import aligned

BURN_IN = 0.12
FIXED_PRIOR_SWEEPS = 3
LATENT_PRECISION = 1.6
FEWEST_SAMPLES = 16
LANES = 8
FEWEST_SETS = 3


@dataclass(frozen=True)
class Design:
    """What the blocks that are made from the rows themselves need."""

    sets: dict[str, sparse.csr_array]
    periods: derived.Periods | None

    def blocks(self, rows: Rows, sides: Sequence[str] | None) -> list[Block]:
        """In the order that they are drawn, the users last."""
        blocks = list(rows.select(sides))
        for role, matrix in self.sets.items():
            blocks.append(derived.block_of("set", matrix, rows.ids(role)[0]))
        if self.periods is not None:
            blocks += self.periods.blocks(rows)
        roles = ("group", "item", "user") if rows.n_groups > 1 else ("item", "user")
        return blocks + [derived.one_hot(role, *rows.ids(role)) for role in roles]


@dataclass(frozen=True)
class Posterior:
    """Each sample has a bias, and the vectors of each of the design's blocks."""

    design: Design
    levels: Levels | None
    samples: list[list[np.ndarray]]
    biases: list[float]


@dataclass(eq=False, repr=False)
class BayesianFM(RatingModel):
    """Every pair of features interacts. Priors and noise are learned, so nothing needs tuning.

    The features are the ids, the side ``blocks``, on dense data the ``implicit`` sets of who has
    rows for what, and periods of ``time``. With ``ordinal``, ratings that take few values get an
    ordered probit likelihood. A weight and ``rank`` factors fill whole SIMD registers, so ``rank``
    is rounded up to 7, 15, 23 and so on. Samples are thinned to fit in ``megabytes``.
    """

    recalls_pairs: ClassVar[bool] = True
    admits_sides: ClassVar[bool] = True
    search_space: ClassVar[SearchSpace] = {"rank": (7, 31, "log")}

    rank: Count = 15
    sweeps: Count = 120
    blocks: Sequence[str] | None = None
    implicit: bool = True
    time: bool = True
    ordinal: bool = True
    megabytes: Count = 50
    seed: int = 0
    state_: Posterior = field(init=False)

    def _fit(self, rows: Rows, target: np.ndarray) -> None:
        sets = _implicit_sets(rows) if self.implicit else {}
        design = Design(sets, derived.Periods.learn(rows) if self.time else None)
        rated, means = distinct_ratings(rows, target)
        levels = Levels.of(target[~np.isnan(target)]) if self.ordinal else None
        # The mean of a repeated pair may fall between levels.
        levels = levels if levels and np.isin(means, levels.values).mean() > 0.9 else None
        rng, width = np.random.default_rng(self.seed), (self.rank // LANES + 1) * LANES
        means, blocks = means.astype(np.float32), design.blocks(rated, self.blocks)
        del rated
        chains: list[BlockChain] = []
        for block in blocks:
            chains.append(BlockChain(block, width, rng, chains))
        sums, score = sums_and_scores(blocks, [chain.sample(False) for chain in chains])
        errors, precisions = means - score, np.full(len(means), LATENT_PRECISION, np.float32)
        del blocks, block, score
        ratings = _gibbs.Units(sums, errors, precisions)
        self.state_ = Posterior(design, *self._sample(levels, chains, ratings, means, rng))

    def _predict(self, rows: Rows) -> np.ndarray:
        state, order = self.state_, np.argsort(rows.user, kind="stable")
        blocks = [block.compact() for block in state.design.blocks(rows[order], self.blocks)]
        total = np.zeros(len(rows))
        rating = state.levels.expected(LATENT_PRECISION) if state.levels else np.asarray
        for sample, bias in zip(state.samples, state.biases, strict=True):
            _, score = sums_and_scores(blocks, [part.astype(np.float32) for part in sample])
            total += rating(score + bias)
        return total[np.argsort(order)] / len(state.samples)

    def _sample(
        self,
        levels: Levels | None,
        chains: list[BlockChain],
        ratings: _gibbs.Units,
        target: np.ndarray,
        rng: np.random.Generator,
    ) -> tuple[Levels | None, list[list[np.ndarray]], list[float]]:
        sums, errors, precisions = ratings
        level = levels.nearest(target).astype(np.uint8) if levels else target
        kept = self._kept_sweeps(sums.shape[1] * sum(len(c.all_groups) for c in chains))
        samples, biases, bias = [], [], 0.0
        for sweep in range(self.sweeps):
            if levels:  # the target becomes the latent value behind each rating
                target -= errors
                levels = levels.draw(level, target, LATENT_PRECISION, rng, errors)
                target += errors
            else:
                shift = rng.normal(errors.mean(), (len(target) * precisions[0]) ** -0.5)
                errors -= np.float32(shift)
                bias += shift
            for chain in chains:
                chain.step(ratings, sweep >= FIXED_PRIOR_SWEEPS, rng)
            if not levels:
                precisions[:] = rng.chisquare(len(target) + 1) / (errors @ errors + 1)
            if sweep in kept:
                # Predictions are linear in the vectors drawn last: their mean beats their draw.
                samples.append([c.sample(c is chains[-1]).astype(np.float16) for c in chains])
                biases.append(bias)
        self.noise_ = self.spread_ * float(precisions[0]) ** -0.5
        return levels, samples, biases

    def _kept_sweeps(self, parameters: int) -> set[int]:
        affordable = self.megabytes * 10**6 // (2 * parameters)
        count = min(max(affordable, FEWEST_SAMPLES), self.sweeps)
        return set(np.linspace(self.sweeps - 1, BURN_IN * self.sweeps, count).astype(int).tolist())


def _implicit_sets(rows: Rows) -> dict[str, sparse.csr_array]:
    """A member of very few sets is left out: it says little that those sets' own ids do not."""
    if not derived.is_dense(rows, "user"):
        return {}
    sets = {"user": derived.incidence(rows)}
    if derived.is_dense(rows, "item"):
        sets["item"] = sets["user"].T.tocsr()
    return {
        role: derived.unit_rows(own)[:, np.flatnonzero(own.sum(axis=0) >= FEWEST_SETS)]
        for role, own in sets.items()
    }


def sums_and_scores(
    blocks: list[Block], vectors: list[np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """Per rating, from the vectors of each block's features."""
    count, width = len(blocks[0].index), vectors[0].shape[1]
    sums, score = aligned(count, width), np.zeros(count, np.float32)
    sums[:, 0] = 1
    for block, own in zip(blocks, vectors, strict=True):
        table = Compressed.of(block.matrix, np.int64)
        _gibbs.add_block(table, block.index, own, sums, score, (0,) * width)
    return sums, score
