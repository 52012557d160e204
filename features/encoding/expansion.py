"""Further columns that let a linear model, or a tree, read a block better."""

import numpy as np
from scipy import sparse

from ratecraft.features.rows import Block, Trait

KNOTS = (-1.0, 0.0, 1.0)
FEWEST_FOR_A_SET = 4
MOST_BENT_NUMBERS = 8


def for_linear(block: Block) -> sparse.csr_array:
    """The block, its flags over their count and over its root, and its numbers bent at knots."""
    if isinstance(block, Trait):
        return block.matrix
    parts = [block.matrix]
    flags = block.matrix[:, block.of_kind("flag")]
    if flags.shape[1] >= FEWEST_FOR_A_SET:
        count = np.maximum(flags.sum(axis=1), 1)
        parts += [sparse.diags_array(count**power) @ flags for power in (-1.0, -0.5)]
    numbers = block.matrix[:, block.of_kind("number")[:MOST_BENT_NUMBERS]]
    for knot in KNOTS:
        bent = numbers.copy()
        bent.data = np.maximum(bent.data - knot, 0) - max(-knot, 0)
        bent.eliminate_zeros()
        parts.append(bent)
    return sparse.csr_array(sparse.hstack(parts, format="csr", dtype=np.float32))


def summaries(block: Block) -> dict[str, np.ndarray]:
    """Per table row: how many flags are ticked, and the style of its numeric answers."""
    found = {}
    flags, numbers = block.of_kind("flag"), block.of_kind("number")
    if len(flags) >= FEWEST_FOR_A_SET:
        found["ticked"] = block.matrix[:, flags].sum(axis=1)
    if len(numbers) >= FEWEST_FOR_A_SET:
        values = block.matrix[:, numbers].toarray()
        for name, reduce in (
            ("mean", np.mean),
            ("spread", np.std),
            ("low", np.min),
            ("high", np.max),
        ):
            found[name] = reduce(values, axis=1)
    return {f"{block.name}: {name}": values for name, values in found.items()}
