"""A second-order Bayesian factorisation machine, fitted by Gibbs sampling."""

import os
from collections.abc import Sequence

import numpy as np
from scipy import sparse

from features import derived
from features.rows import Block, Rows
from models import _gibbs
from models._chain import BlockChain, aligned, compressed, used_rows
from models._likelihood import Levels
from models.base import Count, RatingModel, SettingError

BURN_IN = float(os.environ.get("BI", 0.15))
FIXED_PRIOR_SWEEPS = int(os.environ.get("FP", 3))
USER_NOISE_COUNT = float(os.environ.get("UN", 20.0))
LATENT_PRECISION = 1.6


class BayesianFM(RatingModel):
    """Every pair of features interacts; priors and noise are learned, so nothing needs tuning."""

    def __init__(
        self,
        rank: Count = 15,
        sweeps: Count = 150,
        samples: Count = 20,
        blocks: Sequence[str] | None = None,
        implicit: bool = True,
        time: bool = True,
        ordinal: bool = True,
        seed: int = 0,
    ) -> None:
        self.rank = rank
        self.sweeps = sweeps
        self.samples = samples
        self.blocks = blocks
        self.implicit = implicit
        self.time = time
        self.ordinal = ordinal
        self.seed = seed

    def _fit(self, rows: Rows, target: np.ndarray) -> None:
        if self.rank % 4 != 3:
            raise SettingError(f"rank must be 3, 7, 11, 15, 19 and so on, not {self.rank}")
        self._learn_context(rows)
        rated = np.flatnonzero(~np.isnan(target))
        rated = rated[np.lexsort((rows.group[rated], rows.user[rated]))]
        self._sample(rows[rated], target[rated].astype(np.float32))

    def _learn_context(self, rows: Rows) -> None:
        self.sets_: dict[str, sparse.csr_array] = {}
        self.periods_ = None
        if derived.is_dense(rows, "user"):
            if self.implicit:
                incidence = derived.incidence(rows)
                self.sets_["user"] = derived.unit_rows(incidence)
                if derived.is_dense(rows, "item"):
                    self.sets_["item"] = derived.unit_rows(incidence.T.tocsr())
        if self.time and rows.time is not None and derived.has_time(rows):
            self.periods_ = derived.Periods.learn(rows.user, rows.time)

    def _design(self, rows: Rows) -> list[Block]:
        blocks = list(rows.select(self.blocks))
        for role, matrix in self.sets_.items():
            blocks.append(derived.block_of(f"{role} set", matrix, rows.ids(role)[0]))
        if self.periods_ is not None and rows.time is not None:
            blocks += self.periods_.blocks(rows.user, rows.time)[: int(os.environ.get("NP", 2))]
        roles = ("group", "item", "user") if rows.n_groups > 1 else ("item", "user")
        return blocks + [derived.one_hot(role, *rows.ids(role)) for role in roles]

    def _sample(self, rows: Rows, target: np.ndarray) -> None:
        rng = np.random.default_rng(self.seed)
        chains = [BlockChain(block, self.rank + 1, rng) for block in self._design(rows)]
        sums, score = self._score(
            [(c.by_row, c.index) for c in chains], [c.vectors for c in chains]
        )
        self.levels_ = Levels.of(target) if self.ordinal else None
        level = np.searchsorted(self.levels_.values, target) if self.levels_ else None
        errors, latent = target - score, target
        counts = np.bincount(rows.user, minlength=rows.n_users)
        overall, per_user, bias = LATENT_PRECISION, np.ones(rows.n_users), 0.0
        kept = np.arange(int(BURN_IN * self.sweeps), self.sweeps)
        windows = np.array_split(kept, min(self.samples, len(kept)))
        last_of = {window[-1]: len(window) for window in windows}
        totals = [np.zeros_like(chain.vectors) for chain in chains]
        self.samples_: list[list[np.ndarray]] = []
        self.biases_: list[float] = []
        self.precision_, bias_total = np.zeros(rows.n_users), 0.0
        for sweep in range(self.sweeps):
            precision = (overall * per_user).astype(np.float32)[rows.user]
            if self.levels_ is not None and level is not None:
                score = latent - errors
                errors = self.levels_.draw(level, score, precision, rng)
                latent = score + errors
            else:
                shift = rng.normal(precision @ errors / precision.sum(), precision.sum() ** -0.5)
                errors -= np.float32(shift)
                bias += shift
            for chain in chains:
                if sweep >= FIXED_PRIOR_SWEEPS:
                    chain.draw_prior(rng)
                chain.step((sums, errors, precision), rng)
            squares = np.bincount(rows.user, np.square(errors), rows.n_users)
            if self.levels_ is None:
                overall = rng.chisquare(len(rows) + 1) / (per_user @ squares + 1)
            per_user = rng.chisquare(counts + USER_NOISE_COUNT) / (
                overall * squares + USER_NOISE_COUNT
            )
            if sweep >= kept[0]:
                self.precision_ += overall * per_user / len(kept)
                bias_total += bias
                for total, chain in zip(totals, chains, strict=True):
                    total += chain.expected
            if sweep in last_of:
                size = last_of[sweep]
                self.samples_.append(
                    [
                        c.complete(t / size).astype(np.float16)
                        for c, t in zip(chains, totals, strict=True)
                    ]
                )
                self.biases_.append(bias_total / size)
                totals, bias_total = [np.zeros_like(total) for total in totals], 0.0

    def _predict(self, rows: Rows) -> np.ndarray:
        tables = [
            (compressed(matrix), index) for matrix, index in map(used_rows, self._design(rows))
        ]
        total = np.zeros(len(rows))
        for sample, bias in zip(self.samples_, self.biases_, strict=True):
            score = bias + self._score(tables, [part.astype(np.float32) for part in sample])[1]
            total += (
                self.levels_.expected(score, self.precision_[rows.user]) if self.levels_ else score
            )
        return total / len(self.samples_)

    def _score(self, tables: list, vectors: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        count, width = len(tables[0][1]), self.rank + 1
        sums, score = aligned(count, width), np.zeros(count, np.float32)
        sums[:, 0] = 1
        for (table, index), own in zip(tables, vectors, strict=True):
            _gibbs.add_block(table, index, own, sums, score, (0,) * width)
        return sums, score
