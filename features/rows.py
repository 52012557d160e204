"""What a model takes as ``X``: rows of id codes, with side tables attached as blocks."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse


def distinct(codes: np.ndarray) -> np.ndarray:
    """In order. ``np.unique`` hashes whole numbers, which takes fifty times as long on millions."""
    ordered = np.sort(codes)
    return np.append(ordered[:1], ordered[1:][ordered[1:] != ordered[:-1]])


@dataclass(frozen=True)
class Block:
    """An encoded side table, stored once; ``index`` gives each rating row its table row.

    ``role`` is what the table describes: ``user``, ``item``, ``group``, ``pair`` (a user with an
    item or a group) or ``row``. The last row of ``matrix`` stands for "not in the table". Per
    column, ``kinds`` holds ``number``, ``flag`` (one of a set that may be ticked together),
    ``level`` (one of a category's values) or ``missing``, and ``sources`` the table's column.
    """

    name: str
    role: str
    matrix: sparse.csr_array
    index: np.ndarray
    columns: tuple[str, ...]
    kinds: tuple[str, ...]
    sources: tuple[str, ...]

    @property
    def absent(self) -> np.ndarray:
        """Which rating rows have no row in the table."""
        return self.index == self.matrix.shape[0] - 1

    def compact(self) -> Self:
        """With just the table rows in use, in order of first use; ``absent`` no longer holds."""
        index, used = pd.factorize(self.index)
        return replace(self, matrix=self.matrix[used], index=index.astype(np.int32))

    def only(self, kept: np.ndarray) -> "Block":
        """With just the ``kept`` columns."""
        described = {
            field: tuple(getattr(self, field)[column] for column in kept)
            for field in ("columns", "kinds", "sources")
        }
        return replace(self, matrix=self.matrix[:, kept], **described)  # type: ignore[arg-type]

    def uses(self) -> np.ndarray:
        """For each column, the number of rating rows in which it is not zero."""
        return np.bincount(self.index, minlength=self.matrix.shape[0]) @ (self.matrix != 0)

    def by_source(self) -> dict[str, list[int]]:
        """The encoded columns of each of the table's own."""
        found: dict[str, list[int]] = {}
        for column, source in enumerate(self.sources):
            found.setdefault(source, []).append(column)
        return found

    def of_kind(self, *kinds: str) -> np.ndarray:
        return np.flatnonzero([kind in kinds for kind in self.kinds])


@dataclass(frozen=True)
class Trait(Block):
    """The wide column ``source`` of ``table``: its terms, or dense axes. Its columns have no names.

    Its role may also be ``review``: text that only training rows have. A fit that admits a trait
    sets ``variance``, that of its terms' effects over the noise's, and ``personal``: whether its
    effect differs from user to user or, for a trait of users, from item to item.
    """

    table: str
    source: str
    variance: float = 0.0
    personal: bool = False

    @property
    def column(self) -> str:
        return f"{self.table}/{self.source}"

    @property
    def is_dense(self) -> bool:
        return bool(self.kinds)


@dataclass(frozen=True)
class Rows:
    """Rating rows as int32 codes. The last code of each role stands for an id new to the run.

    Without groups, ``group`` is all zeros and ``n_groups`` is 1.
    """

    user: np.ndarray
    item: np.ndarray
    group: np.ndarray
    time: np.ndarray | None
    n_users: int
    n_items: int
    n_groups: int
    blocks: tuple[Block, ...] = ()
    traits: tuple[Trait, ...] = ()

    def __len__(self) -> int:
        return len(self.user)

    def __getitem__(self, which: np.ndarray | slice) -> "Rows":
        return replace(
            self,
            user=self.user[which],
            item=self.item[which],
            group=self.group[which],
            time=None if self.time is None else self.time[which],
            blocks=tuple(replace(block, index=block.index[which]) for block in self.blocks),
            traits=tuple(replace(trait, index=trait.index[which]) for trait in self.traits),
        )

    def compact(self) -> "Rows":
        """With compact blocks, so that work on a few rows does not go through whole tables."""
        blocks = tuple(block.compact() for block in self.blocks)
        return replace(self, blocks=blocks, traits=tuple(trait.compact() for trait in self.traits))

    @property
    def pair(self) -> np.ndarray:
        """One int64 code per user and item."""
        return self.user.astype(np.int64) * self.n_items + self.item

    def repeats(self, others: "Rows") -> np.ndarray:
        """Which rows have a user and item that also meet in ``others``."""
        known = np.append(np.sort(others.pair), -1)
        pairs, at = np.unique(self.pair, return_inverse=True)
        return (known[known[:-1].searchsorted(pairs)] == pairs)[at]

    def ids(self, role: str) -> tuple[np.ndarray, int]:
        """The codes of ``user``, ``item`` or ``group``, and how many codes there are."""
        return getattr(self, role), getattr(self, f"n_{role}s")

    def select(self, wanted: Sequence[str] | None) -> tuple[Block, ...]:
        """The blocks whose role or name is ``wanted``; all of them for ``None``."""
        if wanted is None:
            return self.blocks
        return tuple(b for b in self.blocks if b.role in wanted or b.name in wanted)
