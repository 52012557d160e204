"""Biased matrix factorisation by SGD, alone (MF) or with a linear term (FM with features)."""

from collections.abc import Iterator, Sequence
from typing import ClassVar

import numpy as np
from scipy import sparse

from ratecraft.features.rows import Rows
from ratecraft.models.base import (
    Amount,
    Count,
    RatingModel,
    SearchSpace,
    SettingError,
    stopping_rows,
)
from ratecraft.models.lanes import aligned
from ratecraft.models.sgd import _sgd

STOPPING_SHARE = 0.1
PATIENCE = 3
DIVERGED = 1e3  # standard deviations of the ratings


class FeatureFM(RatingModel):
    """``mean + user bias + item bias + user factors · item factors + weights · features``.

    ``steps`` holds the step sizes of biases, factors and feature weights. ``decays`` holds the
    weight decay of user biases, item biases, user factors, item factors and feature weights.
    With ``early_stopping``, a tenth of the training rows picks the number of epochs, up to
    ``epochs``, and the model is then fitted again on all of them.
    """

    search_space: ClassVar[SearchSpace] = {
        "rank": (8, 256, "log"),
        "init_spread": (0.001, 0.05, "log"),
    }

    def __init__(
        self,
        rank: Count = 192,
        epochs: Count = 30,
        steps: Sequence[Amount] = (0.003, 0.04, 0.0003),
        decays: Sequence[Amount] = (0.05, 0.01, 0.06, 0.02, 0.001),
        init_spread: Amount = 0.003,
        early_stopping: bool = True,
        blocks: Sequence[str] | None = None,
        seed: int = 0,
    ) -> None:
        self.rank = rank
        self.epochs = epochs
        self.steps = steps
        self.decays = decays
        self.init_spread = init_spread
        self.early_stopping = early_stopping
        self.blocks = blocks
        self.seed = seed

    def _fit(self, rows: Rows, target: np.ndarray) -> None:
        if len(self.steps) != 3 or len(self.decays) != 5:
            raise SettingError("steps takes three numbers, and decays five")
        rated = ~np.isnan(target)
        rows, target = rows[rated], target[rated].astype(np.float32)
        self.epochs_ = self._best_epochs(rows, target) if self.early_stopping else self.epochs
        for _ in self._descend(rows, target, self.epochs_):
            pass

    def _predict(self, rows: Rows) -> np.ndarray:
        return _sgd.predict(self._inputs(rows), self.parameters_)

    def _best_epochs(self, rows: Rows, target: np.ndarray) -> int:
        held = stopping_rows(rows, STOPPING_SHARE, np.random.default_rng(self.seed))
        if not held.any():
            return 1
        inputs = self._inputs(rows[held])
        self.curve_: list[float] = []
        for done in self._descend(rows[~held], target[~held], self.epochs):
            errors = _sgd.predict(inputs, self.parameters_) - target[held]
            self.curve_.append(self.spread_ * float(np.sqrt(np.mean(errors**2))))
            if done > np.argmin(self.curve_) + PATIENCE:
                break
        return int(np.argmin(self.curve_)) + 1

    def _descend(self, rows: Rows, target: np.ndarray, epochs: int) -> Iterator[int]:
        """Start ``parameters_`` afresh and yield after each epoch."""
        rng = np.random.default_rng(self.seed)
        factors = []
        for codes, size in (rows.ids("user"), rows.ids("item")):
            start = aligned(size, self.rank + -self.rank % len(_sgd.LANES))
            rng.random(dtype=np.float32, out=start)
            start -= 0.5
            start *= 12**0.5 * self.init_spread
            start[:, self.rank :] = start[np.bincount(codes, minlength=size) == 0] = 0
            factors.append(start)
        width = sum(block.matrix.shape[1] for block in rows.select(self.blocks))
        user_bias, item_bias, weights = (
            np.zeros(size, np.float32) for size in (rows.n_users, rows.n_items, width)
        )
        self.parameters_ = (user_bias, item_bias, *factors, weights)
        # Rows are shuffled once, so that each epoch reads memory in order.
        order = rng.permutation(len(rows))
        inputs, target = self._inputs(rows[order]), target[order]
        steps, decays = np.array(self.steps, np.float32), np.array(self.decays, np.float32)
        for done in range(1, epochs + 1):
            _sgd.epoch(target, inputs, self.parameters_, steps, decays)
            if not all(np.abs(p).max(initial=0) < DIVERGED for p in (item_bias, weights)):
                raise SettingError(f"training diverged: lower steps = {list(self.steps)}")
            yield done

    def _inputs(self, rows: Rows) -> tuple[np.ndarray, ...]:
        """Ids, and the blocks as one sparse matrix with each rating's rows in it."""
        blocks = rows.select(self.blocks)
        matrix = sparse.block_diag([b.matrix for b in blocks] or [np.zeros((1, 0))], "csr")
        table_rows = np.empty((len(rows), len(blocks)), np.int32)
        first = 0
        for column, block in enumerate(blocks):
            table_rows[:, column] = first + block.index
            first += block.matrix.shape[0]
        pointers, indices = matrix.indptr.astype(np.uint64), matrix.indices.astype(np.uint32)
        return rows.user, rows.item, table_rows, pointers, indices, matrix.data.astype(np.float32)


class MF(FeatureFM):
    """:class:`FeatureFM` on ids alone."""

    def __init__(
        self,
        rank: Count = 96,
        epochs: Count = 30,
        steps: Sequence[Amount] = (0.005, 0.04, 0.0),
        decays: Sequence[Amount] = (0.05, 0.01, 0.06, 0.002, 0.0),
        init_spread: Amount = 0.005,
        early_stopping: bool = True,
        seed: int = 0,
    ) -> None:
        super().__init__(rank, epochs, steps, decays, init_spread, early_stopping, (), seed)
