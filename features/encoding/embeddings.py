"""Short dense descriptions of users, items and pairs. No rating is involved."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import randomized_svd

from ratecraft.features.encoding import derived
from ratecraft.features.rows import Block, Rows

BLOCK_WIDTH = 12
SET_WIDTH = {"user": 24, "item": 48}
TRAIT_WIDTH = {"user": 8, "item": 32}
MOST_SAMPLED_ROWS = 10_000


@dataclass(frozen=True)
class Embeddings:
    """Each block's principal axes and, on dense data, those of who has rows for what.

    ``axes`` maps a block's name to its axes, with the offset that centres it as the last row.
    Personal traits that are axes already are read as they are.
    """

    axes: dict[str, np.ndarray]
    sets: dict[str, np.ndarray]

    @classmethod
    def learn(cls, rows: Rows, blocks: tuple[Block, ...], implicit: bool) -> "Embeddings":
        sets = {}
        if implicit and derived.is_dense(rows, "user"):
            sets = _set_embeddings(derived.incidence(rows))
        return cls({block.name: _axes(block) for block in blocks}, sets)

    def of_users(self, rows: Rows) -> np.ndarray:
        return self._gather(rows, "user", ("user",))

    def of_items(self, rows: Rows) -> np.ndarray:
        """Whatever varies between one user's rows: the item, its group, the pair and the row."""
        return self._gather(rows, "item", ("item", "group", "pair", "row"))

    def _gather(self, rows: Rows, role: str, block_roles: tuple[str, ...]) -> np.ndarray:
        parts = [np.zeros((len(rows), 0), np.float32)]
        if role in self.sets:
            parts.append(self.sets[role][rows.ids(role)[0]])
        for block in rows.blocks:
            if block.role in block_roles and block.name in self.axes:
                axes = self.axes[block.name]
                parts.append((block.matrix @ axes[:-1] - axes[-1])[block.index])
        for trait in rows.traits:
            if trait.role in block_roles and trait.is_dense and trait.personal:
                parts.append(trait.matrix[:, : TRAIT_WIDTH[role]].toarray()[trait.index])
        return np.hstack(parts)


def _axes(block: Block) -> np.ndarray:
    sample = block.matrix[block.index[:: -(-len(block.index) // MOST_SAMPLED_ROWS)]]
    width = min(BLOCK_WIDTH, *sample.shape)
    axes = randomized_svd(sample, width, n_iter=3, random_state=0)[2].T
    projected = sample @ axes
    size = np.sqrt(projected.var(axis=0).sum()) + 1e-3
    return (np.vstack([axes, projected.mean(axis=0)]) / size).astype(np.float32)


def _set_embeddings(incidence: sparse.csr_array) -> dict[str, np.ndarray]:
    """Correspondence analysis of the incidence matrix.

    Each vector's length is replaced by its root: a rare id, of which little is known, stays short.
    """
    by_user, by_item = derived.balancing(incidence)
    balanced = by_user @ incidence @ by_item
    width = min(SET_WIDTH["item"] + 1, *incidence.shape)
    users, _, items = randomized_svd(balanced, width, n_iter=4, random_state=0)
    sets = {}
    for role, vectors in (("user", balanced @ items.T), ("item", balanced.T @ users)):
        vectors = vectors[:, 1 : SET_WIDTH[role] + 1]  # the first axis only measures popularity
        lengths = np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-6
        sets[role] = (vectors / np.sqrt(lengths * lengths.mean())).astype(np.float32)
    return sets
