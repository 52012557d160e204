"""Attention over a user's rows, rated and unrated. It needs the ``neural`` extra."""

from collections.abc import Callable, Sequence
from copy import copy
from typing import Annotated, ClassVar, Self

import numpy as np
import torch
from annotated_types import Lt

from ratecraft.features.encoding.scaling import Scaler, common_ids
from ratecraft.features.history import context as context_features
from ratecraft.features.history import neighbours
from ratecraft.features.rows import Rows
from ratecraft.models.base import Amount, Count, SearchSpace, SettingError
from ratecraft.models.gaussian.model import GaussianResiduals
from ratecraft.models.second_stage._attention import Batch, Network
from ratecraft.models.second_stage.base import SecondStage
from ratecraft.models.second_stage.table import ContextInputs

BATCH = 512
RUN = 8  # neighbouring rows go into a batch together, since they read the same rows
PREDICTION_BATCH = 4096
MOST_LEVELS = 21


class Attention(SecondStage):
    """Networks in which a row reads up to ``2 * reach`` other rows of its user.

    Without ``summaries``, they see no context feature, and correct the content model from the
    other rows alone: a little worse by themselves, but better in a blend. They train on a GPU
    where there is one, and always predict on the CPU.
    """

    search_space: ClassVar[SearchSpace] = {
        "epochs": (4, 30, "log"),
        "learning_rate": (0.001, 0.01, "log"),
        "decay": (0.05, 2.0, "log"),
    }

    def __init__(
        self,
        members: Count = 2,
        width: Count = 128,
        epochs: Count = 12,
        reach: Count = 6,
        learning_rate: Amount = 0.004,
        decay: Amount = 0.7,
        dropout: Annotated[Amount, Lt(1)] = 0.12,
        summaries: bool = True,
        blocks: Sequence[str] | None = None,
        most_rows: Count = 500_000,
        seed: int = 0,
    ) -> None:
        self.members = members
        self.width = width
        self.epochs = epochs
        self.reach = reach
        self.learning_rate = learning_rate
        self.decay = decay
        self.dropout = dropout
        self.summaries = summaries
        self.blocks = blocks
        self.most_rows = most_rows
        self.seed = seed

    def with_ratings(self, rows: Rows, ratings: np.ndarray) -> Self:
        """The same networks, reading ``ratings`` in place of those that they were trained on."""
        other = copy(self)
        if self.spread_:
            gaussian = GaussianResiduals(self.blocks)
            other.inputs_ = ContextInputs.fit(gaussian, rows, self._standardised(ratings))
        return other

    def _fit(self, rows: Rows, target: np.ndarray) -> None:
        if self.width % 8:
            raise SettingError(f"width must be a multiple of 8, not {self.width}")
        self.context_ = rows[neighbours.in_order(rows)]
        self.levels_ = np.unique(target[~np.isnan(target)])
        if len(self.levels_) > MOST_LEVELS:
            self.levels_ = np.linspace(self.levels_[0], self.levels_[-1], MOST_LEVELS)
        super()._fit(rows, target)

    def _learn(
        self,
        rows: Rows,
        names: list[str],
        matrix: np.ndarray,
        errors: np.ndarray,
        rng: np.random.Generator,
    ) -> None:
        torch.set_num_threads(1)
        self.scaler_, self.slots_ = Scaler.learn(matrix), common_ids(rows.item, rows.n_items)
        self.guess_ = names.index("guess")
        self.start_ = self.guess_ if self.summaries else names.index("content")
        hidden = () if self.summaries else ("guess", "user term", *context_features.NAMES)
        self.scaler_.spread[np.isin(names, hidden)] = np.inf
        batch_of, target = self._batches(rows, matrix), errors + matrix[:, self.guess_]
        self.members_ = [self._train(batch_of, target, rng) for _ in range(self.members)]

    def _train(
        self, batch_of: Callable[[np.ndarray], Batch], target: np.ndarray, rng: np.random.Generator
    ) -> dict[str, np.ndarray]:
        device = "cuda" if torch.cuda.is_available() else "cpu"
        generator = torch.Generator().manual_seed(int(rng.integers(2**31)))
        runs = np.array_split(np.arange(len(target)), -(-len(target) // RUN))
        steps = -(-len(target) // BATCH)
        network = self._network(batch_of(runs[0]))
        network.start(generator)
        network.to(device)
        optimiser = torch.optim.AdamW(network.parameters(), weight_decay=self.decay, fused=True)
        self.curve_ = []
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
            self.curve_.append(self.spread_ * (total.item() / steps) ** 0.5)
        return {name: values.cpu().numpy() for name, values in network.state_dict().items()}

    def _corrector(self) -> Callable[[Rows, np.ndarray], np.ndarray]:
        @torch.no_grad()
        def correct(rows: Rows, matrix: np.ndarray) -> np.ndarray:
            torch.set_num_threads(1)
            batch_of, total = self._batches(rows, matrix), np.zeros(len(rows))
            for which in np.array_split(np.arange(len(rows)), -(-len(rows) // PREDICTION_BATCH)):
                # In float64, rounding does not depend noticeably on the other rows asked for.
                batch = Batch(
                    *(p.double() if p.is_floating_point() else p for p in batch_of(which))
                )
                network = self._network(batch).double()
                for member in self.members_:
                    network.load_state_dict({k: torch.tensor(v) for k, v in member.items()})
                    total[which] += network.expected(network(batch)).numpy()
            return total / len(self.members_) - matrix[:, self.guess_]

        return correct

    def _network(self, batch: Batch) -> Network:
        widths = batch.inputs.shape[1], batch.memory.shape[1], batch.relations.shape[1]
        levels = torch.tensor(self.levels_, dtype=batch.inputs.dtype)
        return Network((*widths, int(self.slots_.max()) + 1), self.width, levels)

    def _batches(self, rows: Rows, matrix: np.ndarray) -> Callable[[np.ndarray], Batch]:
        """A function from some of ``rows`` to their batch."""
        context = self.context_[np.isin(self.context_.user, rows.user, kind="table")]
        if not len(context):  # only new users: nothing to read, but the shapes are still needed
            context = self.context_[:1]
        context, gaussian = context.compact(), self.inputs_.gaussian.only(rows.user)
        ratings = gaussian.ratings_of(context)
        rated, ratings = ~np.isnan(ratings), np.nan_to_num(ratings)
        content, own_content = (gaussian.shared(part) for part in (context, rows))
        bumps = np.maximum(
            1 - np.abs(ratings[:, None] - self.levels_) / np.diff(self.levels_).mean(), 0
        )
        columns = [rated, ratings, content, rated * (ratings - content), *(bumps.T * rated)]
        columns += self.inputs_.raw_columns(context, ("pair", "row")).values()
        memory = np.stack(columns, axis=1, dtype=np.float32)
        inputs, guess = self.scaler_.apply(matrix), matrix[:, self.start_]
        places = neighbours.nearby(context, rows, self.reach)
        reader, slot = np.nonzero(places >= 0)
        read = places[reader, slot]
        offset, gap = (
            rated[read] * (ratings[read] - guess[reader]),
            content[read] - own_content[reader],
        )
        same_group = context.group[read] == rows.group[reader]
        links = [same_group, offset, np.abs(offset), gap, np.abs(gap), same_group * offset]
        if context.time is not None and rows.time is not None:
            days = (context.time[read] - rows.time[reader]) / gaussian.day_
            links += [np.nan_to_num(scale / (scale + np.abs(days))) for scale in (1e-4, 2e-3, 0.1)]
            links.append(np.nan_to_num(np.sign(days)))
        relations = np.zeros((*places.shape, len(links)), np.float32)
        relations[reader, slot] = np.stack(links, axis=1, dtype=np.float32)

        def batch_of(which: np.ndarray) -> Batch:
            reader, slot = np.nonzero(places[which] >= 0)
            needed, read = np.unique(places[which][reader, slot], return_inverse=True)
            own = inputs[which], self.slots_[rows.item[which]], guess[which]
            others = memory[needed], self.slots_[context.item[needed]]
            links = reader, read, relations[which[reader], slot]
            return Batch(
                *(torch.from_numpy(np.ascontiguousarray(p)) for p in (*own, *others, *links))
            )

        return batch_of
