"""The attention network. Importing this module needs PyTorch, from the ``neural`` extra."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

HEADS = 4
SQUARED_ERROR_WEIGHT = 2.0


def training_device() -> str:
    """``cuda`` if a kernel runs there. A card is also "available" to a build without its code."""
    if not torch.cuda.is_available():
        return "cpu"
    try:
        torch.ones(1, device="cuda").item()
    except (RuntimeError, torch.cuda.DeferredCudaCallError):
        return "cpu"
    return "cuda"


class Batch(NamedTuple):
    """Rows to predict, the rows that they read, and the links between the two."""

    inputs: Tensor
    items: Tensor
    guess: Tensor
    memory: Tensor
    memory_items: Tensor
    reader: Tensor
    read: Tensor
    relations: Tensor

    def thinned(self, share: float, generator: torch.Generator) -> "Batch":
        """Dropout: without a random share of the inputs and of the links."""
        shown = torch.rand(self.inputs.shape, generator=generator) >= share
        kept = torch.nonzero(torch.rand(len(self.read), generator=generator) >= share)[:, 0]
        links = {name: getattr(self, name)[kept] for name in ("reader", "read", "relations")}
        return self._replace(inputs=self.inputs * shown / (1 - share), **links)


class Network(nn.Module):
    """Each row attends to its user's other rows, then gives each level of the scale a chance.

    No row's own rating reaches it, so every rated row is a training example at every epoch.
    """

    def __init__(self, like: Batch, items: int, width: int, levels: np.ndarray) -> None:
        super().__init__()
        inputs, memory, relations = (t.shape[1] for t in (like.inputs, like.memory, like.relations))
        half = width // 2
        self.levels = nn.Buffer(torch.tensor(levels, dtype=like.inputs.dtype), persistent=False)
        self.own, self.own_item = nn.Linear(inputs, width), nn.Embedding(items, width)
        self.other, self.other_item = nn.Linear(memory, half), nn.Embedding(items, half)
        self.query, self.key = nn.Linear(width, width), nn.Linear(half, half, bias=False)
        self.relation = nn.Linear(relations, half, bias=False)
        self.score = nn.Linear(half, HEADS)
        self.mix, self.deepen = nn.Linear(width + half, width), nn.Linear(width, half)
        self.logits, self.shift = nn.Linear(half, len(levels)), nn.Linear(half, 1)

    def start(self, generator: torch.Generator) -> None:
        """Draw the weights from ``generator``: the global one is shared with other fits."""
        for module in self.children():
            bound = module.in_features**-0.5 if isinstance(module, nn.Linear) else 0.0
            for weights in module.parameters():
                nn.init.uniform_(weights, -bound, bound, generator=generator)

    def forward(self, batch: Batch) -> Tensor:
        own = functional.relu(self.own(batch.inputs) + self.own_item(batch.items))
        memory = functional.relu(self.other(batch.memory) + self.other_item(batch.memory_items))
        query, gate = self.query(own).index_select(0, batch.reader).chunk(2, dim=1)
        key = self.key(memory).index_select(0, batch.read)
        messages = functional.relu(query + (1 + gate) * (key + self.relation(batch.relations)))
        weights = self.score(messages).clamp(max=20).exp()
        # The 1 lets a row attend to nothing, which is all that a user's only row can do.
        totals = weights.new_ones(len(own), HEADS).index_add(0, batch.reader, weights)
        weighted = (weights[:, :, None] * messages.unflatten(1, (HEADS, -1))).flatten(1)
        found = weighted.new_zeros(len(own), weighted.shape[1]).index_add(0, batch.reader, weighted)
        found = (found.unflatten(1, (HEADS, -1)) / totals[:, :, None]).flatten(1)
        state = own + functional.relu(self.mix(torch.cat([own, found], dim=1)))
        state = functional.relu(self.deepen(state))
        centre = batch.guess[:, None] + self.shift(state)
        return self.logits(state) - (self.levels - centre) ** 2

    def expected(self, logits: Tensor) -> Tensor:
        return logits.softmax(dim=1) @ self.levels

    def losses(self, batch: Batch, target: Tensor) -> tuple[Tensor, Tensor]:
        """The loss, and its mean squared error. A rating counts towards both levels around it."""
        logits = self(batch)
        above = torch.searchsorted(self.levels, target).clamp(1, len(self.levels) - 1)
        low, high = self.levels[above - 1], self.levels[above]
        share = ((target - low) / (high - low)).clamp(0, 1)
        chances = logits.log_softmax(dim=1).gather(1, torch.stack([above - 1, above], dim=1))
        surprise = -torch.lerp(chances[:, 0], chances[:, 1], share).mean()
        squared = functional.mse_loss(self.expected(logits), target)
        return surprise + SQUARED_ERROR_WEIGHT * squared, squared
