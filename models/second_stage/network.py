"""Small neural networks over context features. They need nothing but NumPy."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from ratecraft.features.encoding.scaling import Scaler, common_ids
from ratecraft.features.rows import Rows
from ratecraft.models.base import Amount, Count, SearchSpace, SettingError
from ratecraft.models.second_stage import _network
from ratecraft.models.second_stage._network import Batch, Layers, Start
from ratecraft.models.second_stage.base import SecondStage, Stage
from ratecraft.models.second_stage.table import Table

BATCH = 512
FEWEST_BATCHES = 12
AMPLE_ROWS, MOST_REPEATS = 40_000, 4
WARM_UP = 0.1
# Of a correction's best size. Up to 2 it does no harm, and a mean or a blend dilutes it again.
OVERSHOOT = 1.8


@dataclass(frozen=True)
class Networks(Stage):
    """Each member's correction counts by its share. Those of format 1 have no ``start``."""

    scaler: Scaler
    slots: np.ndarray
    members: tuple[Layers, ...]
    start: Start | None = None
    shares: tuple[float, ...] = ()


@dataclass(eq=False, repr=False)
class ContextNetwork(SecondStage):
    """The mean of ``members`` perceptrons that give each level of the scale a chance.

    Each one's correction of the Gaussian model is scaled down if it would do harm on a few rows
    that it was not trained on. Small data, where they differ most, gets up to four times as many.
    """

    search_space: ClassVar[SearchSpace] = {
        "epochs": (3, 20, "log"),
        "learning_rate": (0.001, 0.02, "log"),
        "decay": (0.1, 3.0, "log"),
    }

    members: Count = 3
    width: Count = 64
    epochs: Count = 6
    learning_rate: Amount = 0.008
    decay: Amount = 0.5
    blocks: Sequence[str] | None = None
    most_rows: Count = 1_000_000
    seed: int = 0
    state_: Networks = field(init=False)

    def _fit(self, rows: Rows, target: np.ndarray) -> None:
        rng = np.random.default_rng(self.seed)
        lesson = self._lesson(rows, target, rng)
        table, errors, habits = lesson.table, lesson.errors, lesson.inputs.habits
        scaler, slots = Scaler.learn(table.matrix), common_ids(lesson.rows.item, rows.n_items)
        start, ratings = Start.of(habits.levels, habits.usual, errors.var()), table.guess + errors
        examples = _batch(start, scaler, table.matrix, table, slots[lesson.rows.item], np.float32)
        places = np.interp(ratings, start.levels, np.arange(len(start.levels))).astype(np.float32)
        members, shares = [], []
        for _ in range(self.members * np.clip(AMPLE_ROWS // len(errors), 1, MOST_REPEATS)):
            held = lesson.judging_rows(rng)
            layers = self._train(start, examples, places, ratings, np.flatnonzero(~held), rng)
            found = _network.forward(layers, start, examples.rows(held)).expected
            members.append(layers)
            shares.append(_reliable_share(found - table.guess[held], errors[held]))
        self.state_ = Networks(
            lesson.inputs, table.names, scaler, slots, tuple(members), start, tuple(shares)
        )

    def _train(
        self,
        start: Start,
        examples: Batch,
        places: np.ndarray,
        ratings: np.ndarray,
        taught: np.ndarray,
        rng: np.random.Generator,
    ) -> Layers:
        shapes = _network.shapes_for(examples, start, self.width)
        flat, gradient, *moments = np.zeros((4, sum(map(np.prod, shapes))), np.float32)
        parameters, gradients = (_network.unflatten(part, shapes) for part in (flat, gradient))
        for weights, size in (
            (parameters.first, 1),
            (parameters.second, 1),
            (parameters.last, 0.3),
        ):
            weights[:] = rng.uniform(-size, size, weights.shape) / np.sqrt(len(weights))
        batches = min(max(-(-len(taught) // BATCH), FEWEST_BATCHES), len(taught))
        steps, step, self.curve_ = self.epochs * batches, 0, []
        for _ in range(self.epochs):
            total = 0.0
            for batch in np.array_split(rng.permutation(taught), batches):
                step += 1
                with np.errstate(all="ignore"):
                    found = _network.backward(
                        parameters, gradients, start, examples.rows(batch), places[batch]
                    )
                    total += np.square(found - ratings[batch]).sum()
                rate = self.learning_rate * min(step / (WARM_UP * steps), 1 - (step - 1) / steps)
                _network.adamw(flat, gradient, *moments, step, rate, self.decay)
            if not (np.isfinite(total) and np.abs(flat).max() < 1e3):
                raise SettingError(f"training diverged: lower learning_rate = {self.learning_rate}")
            self.curve_.append(self.spread_ * (total / len(taught)) ** 0.5)
        return _network.unflatten(flat.copy(), shapes)

    def _corrector(self) -> Callable[[Rows, Table], np.ndarray]:
        state, start = self.state_, self.state_.start

        def correct(rows: Rows, table: Table) -> np.ndarray:
            matrix, slots = table.select(state.features), state.slots[rows.item]
            if start is None:
                inputs = state.scaler.apply(matrix).astype(np.float64)
                return np.mean([_network.rectified(m, inputs, slots) for m in state.members], 0)
            # In float64, rounding does not depend noticeably on which rows are asked for together.
            batch = _batch(start, state.scaler, matrix, table, slots, np.float64)
            found = [_network.forward(m, start, batch).expected for m in state.members]
            return state.shares @ (found - table.guess) / len(found)

        return correct


def _batch(
    start: Start, scaler: Scaler, matrix: np.ndarray, table: Table, slots: np.ndarray, dtype: type
) -> Batch:
    favours, width = table.favours.reshape(len(slots), -1), matrix.shape[1]
    inputs: np.ndarray = np.empty((len(slots), width + favours.shape[1]), dtype)
    scaler.apply(matrix, inputs[:, :width])
    np.multiply(favours, _network.FAVOUR_SIZE, out=inputs[:, width:])
    return Batch(inputs, slots, start.centres(table.guess).astype(dtype), favours.shape[1])


def _reliable_share(corrections: np.ndarray, errors: np.ndarray) -> float:
    best = corrections @ errors / (corrections @ corrections + 1e-9)
    return float(np.clip(OVERSHOOT * best, 0, 1))
