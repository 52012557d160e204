"""Attention over a user's rows, rated and unrated. It needs the ``neural`` extra."""

from collections.abc import Callable, Sequence
from copy import copy, deepcopy
from dataclasses import dataclass, field, replace
from typing import Annotated, ClassVar, Self

import numpy as np
import torch
from annotated_types import Lt

from ratecraft.features.encoding.scaling import Scaler, common_ids
from ratecraft.features.history import context as context_features
from ratecraft.features.history import neighbours
from ratecraft.features.rows import Rows
from ratecraft.models.base import Amount, Count, SearchSpace, SettingError
from ratecraft.models.second_stage._attention import Batch, Network, training_device
from ratecraft.models.second_stage.base import SecondStage, Stage, fit_inputs
from ratecraft.models.second_stage.links import Reading, reading
from ratecraft.models.second_stage.table import Table, named

BATCH = 512
RUN = 8  # neighbouring rows go into a batch together, since they read the same rows
PREDICTION_BATCH = 4096
MOST_LEVELS = 21


@dataclass(frozen=True)
class Layout:
    """How features become a network's batches. ``memory`` and ``links`` name a reading's."""

    scaler: Scaler
    slots: np.ndarray
    memory: tuple[str, ...]
    links: tuple[str, ...]

    def batches(
        self, rows: Rows, matrix: np.ndarray, guess: np.ndarray, found: Reading
    ) -> Callable[[np.ndarray], Batch]:
        """A function from some of ``rows`` to their batch."""
        inputs, places = self.scaler.apply(matrix), found.places
        slots, memory_slots = self.slots[rows.item], self.slots[found.context.item]
        memory = np.stack(named(found.memory, self.memory), axis=1, dtype=np.float32)
        relations = np.zeros((*places.shape, len(self.links)), np.float32)
        relations[places >= 0] = np.stack(named(found.links, self.links), axis=1, dtype=np.float32)

        def batch_of(which: np.ndarray) -> Batch:
            reader, slot = np.nonzero(places[which] >= 0)
            needed, read = np.unique(places[which][reader, slot], return_inverse=True)
            own = inputs[which], slots[which], guess[which]
            others = memory[needed], memory_slots[needed]
            links = reader, read, relations[which[reader], slot]
            return Batch(
                *(torch.from_numpy(np.ascontiguousarray(p)) for p in (*own, *others, *links))
            )

        return batch_of


@dataclass(frozen=True)
class Readers(Stage):
    """``context`` is the rows that may be read, and ``levels`` the ratings that get a chance."""

    context: Rows
    levels: np.ndarray
    layout: Layout
    members: tuple[dict[str, np.ndarray], ...]


@dataclass(eq=False, repr=False)
class Attention(SecondStage):
    """Networks in which a row reads up to ``2 * reach`` other rows of its user.

    Without ``summaries``, they see no context feature, and correct the content model from the
    other rows alone: a little worse by themselves, but better in a blend. They train on a GPU
    that works, and always predict on the CPU.
    """

    reads_new_ratings: ClassVar[bool] = True
    search_space: ClassVar[SearchSpace] = {
        "epochs": (4, 30, "log"),
        "learning_rate": (0.001, 0.01, "log"),
        "decay": (0.05, 2.0, "log"),
    }

    members: Count = 2
    width: Count = 128
    epochs: Count = 12
    reach: Count = 6
    learning_rate: Amount = 0.004
    decay: Amount = 0.7
    dropout: Annotated[Amount, Lt(1)] = 0.12
    summaries: bool = True
    blocks: Sequence[str] | None = None
    most_rows: Count = 500_000
    seed: int = 0
    state_: Readers = field(init=False)

    def with_ratings(self, rows: Rows, ratings: np.ndarray) -> Self:
        other = copy(self)
        if self.spread_:
            _, inputs = fit_inputs(self._admitted(rows), self._standardised(ratings), self.blocks)
            inputs = replace(inputs, slopes=self.state_.inputs.slopes)
            other.state_ = replace(self.state_, inputs=inputs)
            other._recall(rows, ratings)
        return other

    def _fit(self, rows: Rows, target: np.ndarray) -> None:
        if self.width % 8:
            raise SettingError(f"width must be a multiple of 8, not {self.width}")
        torch.set_num_threads(1)
        rng = np.random.default_rng(self.seed)
        context, levels = rows[neighbours.in_order(rows)], np.unique(target[~np.isnan(target)])
        if len(levels) > MOST_LEVELS:
            levels = np.linspace(levels[0], levels[-1], MOST_LEVELS)
        inputs, left_out, rows, table, errors = self._lesson(rows, target, rng)
        scaler, slots = Scaler.learn(table.matrix), common_ids(rows.item, rows.n_items)
        hidden = () if self.summaries else ("guess", "user term", *context_features.NAMES)
        scaler = Scaler(
            scaler.centre, np.where(np.isin(table.names, hidden), np.inf, scaler.spread)
        )
        start = self._start(table)
        found = reading(inputs, left_out.terms, context, levels, rows, start, self.reach)
        layout = Layout(scaler, slots, tuple(found.memory), tuple(found.links))
        batch_of = layout.batches(rows, table.matrix, start, found)
        del found
        network = Network(batch_of(np.arange(1)), slots.max() + 1, self.width, levels)
        target = errors + table.column("guess")
        members = [
            self._train(deepcopy(network), batch_of, target, rng) for _ in range(self.members)
        ]
        self.state_ = Readers(inputs, table.names, context, levels, layout, tuple(members))

    def _start(self, table: Table) -> np.ndarray:
        """The prediction that the networks start from."""
        return table.column("guess" if self.summaries else "content")

    def _train(
        self,
        network: Network,
        batch_of: Callable[[np.ndarray], Batch],
        target: np.ndarray,
        rng: np.random.Generator,
    ) -> dict[str, np.ndarray]:
        device = training_device()
        generator = torch.Generator().manual_seed(int(rng.integers(2**31)))
        runs = np.array_split(np.arange(len(target)), -(-len(target) // RUN))
        steps = -(-len(target) // BATCH)
        network.start(generator)
        network.to(device)
        optimiser = torch.optim.AdamW(network.parameters(), weight_decay=self.decay, fused=True)
        curve = []
        for epoch in range(self.epochs):
            order = np.concatenate([runs[n] for n in rng.permutation(len(runs))])
            total = torch.zeros((), device=device)
            for step, which in enumerate(np.array_split(order, steps), epoch * steps):
                done = (step + 0.5) / (self.epochs * steps)
                optimiser.param_groups[0]["lr"] = self.learning_rate * min(10 * done, 1 - done)
                parts = (
                    *batch_of(which).thinned(self.dropout, generator),
                    torch.from_numpy(target[which]),
                )
                *batch, ratings = (part.to(device) for part in parts)
                loss, squared = network.losses(Batch(*batch), ratings)
                optimiser.zero_grad()
                loss.backward()
                optimiser.step()
                total += squared.detach()
            if not total.isfinite():
                raise SettingError(f"training diverged: lower learning_rate = {self.learning_rate}")
            curve.append(self.spread_ * (total.item() / steps) ** 0.5)
        self.curve_ = curve
        return {name: values.cpu().numpy() for name, values in network.state_dict().items()}

    def _corrector(self) -> Callable[[Rows, Table], np.ndarray]:
        state = self.state_

        @torch.no_grad()
        def correct(rows: Rows, table: Table) -> np.ndarray:
            torch.set_num_threads(1)
            rows, start, total = rows.compact(), self._start(table), np.zeros(len(rows))
            terms = state.inputs.gaussian.ridge.terms
            found = reading(
                state.inputs, terms, state.context, state.levels, rows, start, self.reach
            )
            batch_of = state.layout.batches(rows, table.select(state.features), start, found)
            for which in np.array_split(np.arange(len(rows)), -(-len(rows) // PREDICTION_BATCH)):
                # In float64, rounding does not depend noticeably on the other rows asked for.
                batch = Batch(
                    *(p.double() if p.is_floating_point() else p for p in batch_of(which))
                )
                network = Network(
                    batch, state.layout.slots.max() + 1, self.width, state.levels
                ).double()
                for member in state.members:
                    network.load_state_dict({k: torch.tensor(v) for k, v in member.items()})
                    total[which] += network.expected(network(batch)).numpy()
            return total / len(state.members) - table.column("guess")

        return correct
