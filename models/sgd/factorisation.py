"""Biased matrix factorisation by SGD, alone (MF) or with a linear term (FM with features)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np
from scipy import sparse

from ratecraft.features.jit import Compressed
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


@dataclass(eq=False, repr=False)
class FeatureFM(RatingModel):
    """``mean + user bias + item bias + user factors · item factors + weights · features``.

    ``steps`` holds the step sizes of biases, factors and feature weights. ``decays`` holds the
    weight decay of user biases, item biases, user factors, item factors and feature weights.
    With ``early_stopping``, a tenth of the training rows picks the number of epochs, up to
    ``epochs``, and the model is then fitted again on all of them.
    """

    recalls_pairs: ClassVar[bool] = True
    search_space: ClassVar[SearchSpace] = {
        "rank": (8, 256, "log"),
        "init_spread": (0.001, 0.05, "log"),
    }

    rank: Count = 192
    epochs: Count = 30
    steps: Sequence[Amount] = (0.003, 0.04, 0.0003)
    decays: Sequence[Amount] = (0.05, 0.01, 0.06, 0.02, 0.001)
    init_spread: Amount = 0.003
    early_stopping: bool = True
    blocks: Sequence[str] | None = None
    seed: int = 0
    state_: _sgd.Parameters = field(init=False)

    @property
    def admits_sides(self) -> bool:  # type: ignore[override]
        """Tables that are named are taken whole, as the published recipe takes them."""
        return self.blocks is None

    def _fit(self, rows: Rows, target: np.ndarray) -> None:
        if len(self.steps) != 3 or len(self.decays) != 5:
            raise SettingError("steps takes three numbers, and decays five")
        rated = ~np.isnan(target)
        rows, target = rows[rated], target[rated].astype(np.float32)
        self.epochs_ = self._best_epochs(rows, target) if self.early_stopping else self.epochs
        *_, self.state_ = self._descend(rows, target, self.epochs_)

    def _predict(self, rows: Rows) -> np.ndarray:
        return _sgd.predict(self._inputs(rows), self.state_)

    def _best_epochs(self, rows: Rows, target: np.ndarray) -> int:
        held = stopping_rows(rows, STOPPING_SHARE, np.random.default_rng(self.seed))
        if not held.any():
            return 1
        inputs = self._inputs(rows[held])
        curve: list[float] = []
        for parameters in self._descend(rows[~held], target[~held], self.epochs):
            errors = _sgd.predict(inputs, parameters) - target[held]
            curve.append(self.spread_ * float(np.sqrt(np.mean(errors**2))))
            if len(curve) > np.argmin(curve) + PATIENCE:
                break
        self.curve_ = curve
        return int(np.argmin(curve)) + 1

    def _descend(self, rows: Rows, target: np.ndarray, epochs: int) -> Iterator[_sgd.Parameters]:
        """Start afresh, and yield the same arrays after each epoch."""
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
        user_factors, item_factors = factors
        parameters = _sgd.Parameters(user_bias, item_bias, user_factors, item_factors, weights)
        # Rows are shuffled once, so that each epoch reads memory in order.
        order = rng.permutation(len(rows))
        inputs, target = self._inputs(rows[order]), target[order]
        steps = _sgd.Steps(*np.array(self.steps, np.float32))
        decays = _sgd.Decays(*np.array(self.decays, np.float32))
        for _ in range(epochs):
            _sgd.epoch(target, inputs, parameters, steps, decays)
            if not all(np.abs(p).max(initial=0) < DIVERGED for p in (item_bias, weights)):
                raise SettingError(f"training diverged: lower steps = {list(self.steps)}")
            yield parameters

    def _inputs(self, rows: Rows) -> _sgd.Inputs:
        blocks = rows.select(self.blocks)
        matrix = sparse.block_diag([b.matrix for b in blocks] or [np.zeros((1, 0))], "csr")
        table_rows = np.empty((len(rows), len(blocks)), np.int32)
        first = 0
        for column, block in enumerate(blocks):
            table_rows[:, column] = first + block.index
            first += block.matrix.shape[0]
        return _sgd.Inputs(rows.user, rows.item, table_rows, Compressed.of(matrix, np.uint64))


@dataclass(eq=False, repr=False)
class MF(FeatureFM):
    """:class:`FeatureFM` on ids alone."""

    rank: Count = 96
    steps: Sequence[Amount] = (0.005, 0.04, 0.0)
    decays: Sequence[Amount] = (0.05, 0.01, 0.06, 0.002, 0.0)
    init_spread: Amount = 0.005
    blocks: Sequence[str] | None = field(default=(), init=False)
