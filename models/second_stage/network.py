"""Small neural networks over context features. They need nothing but NumPy."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from ratecraft.features.encoding.scaling import Scaler, common_ids
from ratecraft.features.rows import Rows
from ratecraft.models.base import Amount, Count, SearchSpace, SettingError
from ratecraft.models.second_stage import _network
from ratecraft.models.second_stage.base import SecondStage, Stage
from ratecraft.models.second_stage.table import Table

BATCH = 512
WARM_UP = 0.1
# Of a correction's best size. Up to 2 it does no harm, and a mean or a blend dilutes it again.
OVERSHOOT = 1.8


@dataclass(frozen=True)
class Networks(Stage):
    scaler: Scaler
    slots: np.ndarray
    members: tuple[_network.Layers, ...]


@dataclass(eq=False, repr=False)
class ContextNetwork(SecondStage):
    """The mean of ``members`` perceptrons that correct the Gaussian model.

    They err differently from trees on the same features, so the two blend well. Each one's
    correction is scaled down if it would do harm on a few rows that it was not trained on.
    """

    search_space: ClassVar[SearchSpace] = {
        "epochs": (3, 20, "log"),
        "learning_rate": (0.001, 0.01, "log"),
        "decay": (0.1, 3.0, "log"),
    }

    members: Count = 4
    width: Count = 64
    epochs: Count = 7
    learning_rate: Amount = 0.004
    decay: Amount = 1.0
    blocks: Sequence[str] | None = None
    most_rows: Count = 1_000_000
    seed: int = 0
    state_: Networks = field(init=False)

    def _fit(self, rows: Rows, target: np.ndarray) -> None:
        rng = np.random.default_rng(self.seed)
        lesson = self._lesson(rows, target, rng)
        table, errors = lesson.table, lesson.errors
        scaler, slots = Scaler.learn(table.matrix), common_ids(lesson.rows.item, rows.n_items)
        inputs, own_slots = scaler.apply(table.matrix), slots[lesson.rows.item]
        members = []
        for _ in range(self.members):
            held = lesson.judging_rows(rng)
            layers, self.curve_ = self._train(inputs, own_slots, errors, np.flatnonzero(~held), rng)
            corrections = _network.forward(layers, inputs[held], own_slots[held]).output
            members.append(
                layers._replace(last=layers.last * _reliable_share(corrections, errors[held]))
            )
        self.state_ = Networks(lesson.inputs, table.names, scaler, slots, tuple(members))

    def _train(
        self,
        inputs: np.ndarray,
        slots: np.ndarray,
        errors: np.ndarray,
        taught: np.ndarray,
        rng: np.random.Generator,
    ) -> tuple[_network.Layers, list[float]]:
        wide, narrow = self.width, -(-self.width // 2)
        shapes: list[tuple[int, ...]] = [(inputs.shape[1], wide), (wide,), (slots.max() + 1, wide)]
        shapes += [(wide, narrow), (narrow,), (narrow,)]
        flat, gradient, *moments = np.zeros((4, sum(map(np.prod, shapes))), np.float32)
        parameters, gradients = (_network.unflatten(part, shapes) for part in (flat, gradient))
        for weights in (parameters.first, parameters.second):
            weights[:] = rng.uniform(-1, 1, weights.shape) / np.sqrt(len(weights))
        parameters.last[:] = rng.uniform(-0.3, 0.3, narrow) / np.sqrt(narrow)
        batches = -(-len(taught) // BATCH)
        steps, step, curve = self.epochs * batches, 0, []
        for _ in range(self.epochs):
            total = 0.0
            for batch in np.array_split(rng.permutation(taught), batches):
                step += 1
                with np.errstate(all="ignore"):
                    total += _network.backward(
                        parameters, gradients, inputs[batch], slots[batch], errors[batch]
                    )
                rate = self.learning_rate * min(step / (WARM_UP * steps), 1 - (step - 1) / steps)
                _network.adamw(flat, gradient, *moments, step, rate, self.decay)
            if not total < 100 * len(taught):
                raise SettingError(f"training diverged: lower learning_rate = {self.learning_rate}")
            curve.append(self.spread_ * (total / len(taught)) ** 0.5)
        return _network.unflatten(flat.copy(), shapes), curve

    def _corrector(self) -> Callable[[Rows, Table], np.ndarray]:
        state = self.state_

        def correct(rows: Rows, table: Table) -> np.ndarray:
            # In float64, rounding does not depend noticeably on which rows are asked for together.
            inputs = state.scaler.apply(table.select(state.features)).astype(np.float64)
            slots = state.slots[rows.item]
            return np.mean([_network.forward(m, inputs, slots).output for m in state.members], 0)

        return correct


def _reliable_share(corrections: np.ndarray, errors: np.ndarray) -> float:
    best = corrections @ errors / (corrections @ corrections + 1e-9)
    return float(np.clip(OVERSHOOT * best, 0, 1))
