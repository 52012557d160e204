"""Small neural networks over context features. They need nothing but NumPy."""

from collections.abc import Callable, Sequence
from typing import ClassVar

import numpy as np

from ratecraft.features.encoding.scaling import Scaler, common_ids
from ratecraft.features.rows import Rows
from ratecraft.models.base import Amount, Count, SearchSpace, SettingError
from ratecraft.models.second_stage import _network
from ratecraft.models.second_stage.base import SecondStage

BATCH = 512
WARM_UP = 0.1


class ContextNetwork(SecondStage):
    """The mean of ``members`` perceptrons that correct the Gaussian model.

    They err differently from trees on the same features, so the two blend well.
    """

    search_space: ClassVar[SearchSpace] = {
        "epochs": (3, 20, "log"),
        "learning_rate": (0.001, 0.01, "log"),
        "decay": (0.1, 3.0, "log"),
    }

    def __init__(
        self,
        members: Count = 2,
        width: Count = 128,
        epochs: Count = 8,
        learning_rate: Amount = 0.004,
        decay: Amount = 1.0,
        blocks: Sequence[str] | None = None,
        most_rows: Count = 1_000_000,
        seed: int = 0,
    ) -> None:
        self.members = members
        self.width = width
        self.epochs = epochs
        self.learning_rate = learning_rate
        self.decay = decay
        self.blocks = blocks
        self.most_rows = most_rows
        self.seed = seed

    def _learn(
        self,
        rows: Rows,
        names: list[str],
        matrix: np.ndarray,
        errors: np.ndarray,
        rng: np.random.Generator,
    ) -> None:
        self.scaler_, self.slots_ = Scaler.learn(matrix), common_ids(rows.item, rows.n_items)
        inputs, slots = self.scaler_.apply(matrix), self.slots_[rows.item]
        trained = [self._train(inputs, slots, errors, rng) for _ in range(self.members)]
        self.members_, self.curve_ = [member for member, _ in trained], trained[0][1]

    def _train(
        self, inputs: np.ndarray, slots: np.ndarray, errors: np.ndarray, rng: np.random.Generator
    ) -> tuple[list[np.ndarray], list[float]]:
        wide, narrow = self.width, -(-self.width // 2)
        shapes: list[tuple[int, ...]] = [
            (inputs.shape[1], wide),
            (wide,),
            (self.slots_.max() + 1, wide),
        ]
        shapes += [(wide, narrow), (narrow,), (narrow,)]
        flat, gradient, *_ = state = np.zeros((4, sum(map(np.prod, shapes))), np.float32)
        parameters, gradients = (_network.unflatten(part, shapes) for part in (flat, gradient))
        for weights in (parameters[0], parameters[3]):
            weights[:] = rng.uniform(-1, 1, weights.shape) / np.sqrt(len(weights))
        parameters[5][:] = rng.uniform(-0.3, 0.3, narrow) / np.sqrt(narrow)
        batches = -(-len(inputs) // BATCH)
        steps, step, curve = self.epochs * batches, 0, []
        for _ in range(self.epochs):
            total = 0.0
            for batch in np.array_split(rng.permutation(len(inputs)), batches):
                step += 1
                with np.errstate(all="ignore"):
                    total += _network.backward(
                        parameters, gradients, inputs[batch], slots[batch], errors[batch]
                    )
                rate = self.learning_rate * min(step / (WARM_UP * steps), 1 - (step - 1) / steps)
                _network.adamw(flat, gradient, state[2:], step, rate, self.decay)
            if not total < 100 * len(inputs):
                raise SettingError(f"training diverged: lower learning_rate = {self.learning_rate}")
            curve.append(self.spread_ * (total / len(inputs)) ** 0.5)
        return [part.copy() for part in parameters], curve

    def _corrector(self) -> Callable[[Rows, np.ndarray], np.ndarray]:
        def correct(rows: Rows, matrix: np.ndarray) -> np.ndarray:
            # In float64, rounding does not depend noticeably on which rows are asked for together.
            inputs, slots = self.scaler_.apply(matrix).astype(np.float64), self.slots_[rows.item]
            return np.mean([_network.forward(m, inputs, slots)[2] for m in self.members_], axis=0)

        return correct
