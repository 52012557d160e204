"""Admitting side columns and traits to a fit by the evidence of its own ratings."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.stats import false_discovery_control

from ratecraft.features.digest import digest
from ratecraft.features.encoding.encoder import OWN_BLOCK, absence
from ratecraft.features.rows import Block, Rows, Trait, distinct
from ratecraft.models.admission.evidence import Residuals

FALSE_SHARE = 0.1  # of the columns admitted from a table
NEARLY_ALL = 0.75  # of a table's columns: with so many admitted, the table is taken whole
CHANCE = 0.01  # that a table or a trait is admitted for nothing
OWN_SHARE = 0.35  # of the variance that a trait shows alone: other traits explain the same
RARE = 0.005  # of the rows
BINS = 8
MOST_ROWS = 1_000_000
# By a table's role: the units that show an effect on everyone, and those that may differ in it.
UNITS = {
    "user": (["user"], ["item"]),
    "item": (["item"], ["user"]),
    "group": (["group"], ["user"]),
    "pair": (["user", "item"], ["user", "item"]),
    "row": (["user", "item"], ["user", "item"]),
    "review": (["user"], []),
}


@dataclass(frozen=True)
class Admission:
    """The ``columns`` kept of each block that loses any; ``variance`` and ``personal`` by trait."""

    columns: dict[str, np.ndarray]
    traits: dict[str, tuple[float, bool]]

    def apply(self, rows: Rows) -> Rows:
        blocks = (
            b.only(self.columns[b.name]) if b.name in self.columns else b for b in rows.blocks
        )
        traits = (
            replace(trait, variance=found[0], personal=found[1])
            for trait in rows.traits
            if (found := self.traits.get(trait.name))
        )
        return replace(rows, blocks=tuple(b for b in blocks if b.columns), traits=tuple(traits))


@dataclass(frozen=True)
class _Case:
    """Equal by a digest of its parts, which are let go of once it is judged."""

    key: str
    parts: list = field(compare=False)


def admit(rows: Rows, target: np.ndarray, wanted: Sequence[str] | None) -> Admission:
    """Of the ``wanted`` tables. Users' own features are always admitted: they are a hypothesis."""
    rated = np.flatnonzero(~np.isnan(target))
    if (step := -(-len(rated) // MOST_ROWS)) > 1:
        users = distinct(rows.user[rated])[::step]
        rated = rated[np.isin(rows.user[rated], users, kind="table")]
    parts = [rows[rated], target[rated], wanted]
    return _judged(_Case(digest(parts), parts))


@lru_cache(maxsize=32)  # every model of a fold asks the same
def _judged(case: _Case) -> Admission:
    rows, target, wanted = case.parts
    case.parts.clear()
    residuals = Residuals.of(rows, target)
    wide = {trait.column for trait in rows.traits}
    columns: dict[str, np.ndarray] = {}
    traits: dict[str, tuple[float, bool]] = {}
    for block in residuals.rows.select(wanted):
        if block.name != OWN_BLOCK:
            kept = _columns(block, wide, residuals)
            columns |= {block.name: kept} if len(kept) < len(block.columns) else {}
    for trait in residuals.rows.traits:
        if wanted is None or trait.role in wanted or trait.table in wanted:
            found = _weigh(trait, residuals)
            traits |= {trait.name: found} if any(found) else {}
    return Admission(columns, traits)


def _columns(block: Block, wide: set[str], residuals: Residuals) -> np.ndarray:
    """Those of the sources with any effect, less the rare levels that a trait stands for."""
    has_trait = np.array([f"{block.name}/{source}" in wide for source in block.sources])
    candidates = np.flatnonzero(~has_trait | (block.uses() >= RARE * len(block.index)))
    if not len(candidates):
        return candidates
    block = block.only(candidates)
    sources, (units, others) = pd.factorize(np.array(block.sources))[0], UNITS[block.role]
    tests = len(units) + len(others)
    curved = _with_bins(block, sources)
    chances = tests * np.min([residuals.common(*curved, role)[0] for role in units], axis=0)
    for role in others:
        if (open_ := ~_passed(chances)).any():
            own = np.flatnonzero(open_[sources])
            found = residuals.personal(block.only(own), pd.factorize(sources[own])[0], role)
            chances[open_] = np.minimum(chances[open_], tests * found)
    kept = _passed(chances)[sources]
    kept[np.array(block.sources) == absence(block.name)] |= kept.any()  # or it would read as zeros
    return candidates[kept]


def _passed(chances: np.ndarray) -> np.ndarray:
    adjusted = false_discovery_control(np.minimum(chances, 1))
    passed = (adjusted < FALSE_SHARE) & (adjusted.min() < CHANCE)
    return passed | (passed.mean() >= NEARLY_ALL)


def _with_bins(block: Block, sources: np.ndarray) -> tuple[Block, np.ndarray]:
    """With each number's bin as well, which shows an effect that is no straight line."""
    numbers = block.of_kind("number")
    values = block.matrix[:, numbers].tocoo()
    bins = np.clip(2 * values.data + BINS / 2, 0, BINS - 1).astype(np.int32)
    at, shape = (values.row, values.col * BINS + bins), (values.shape[0], BINS * len(numbers))
    binned = sparse.csr_array((np.ones(len(bins), np.float32), at), shape)
    sources = np.append(sources, np.repeat(sources[numbers], BINS))
    order = np.argsort(sources, kind="stable")
    matrix = sparse.hstack([block.matrix, binned], "csr")[:, order]
    return replace(block, matrix=matrix), sources[order]


def _weigh(trait: Trait, residuals: Residuals) -> tuple[float, bool]:
    one, (units, others) = np.zeros(trait.matrix.shape[1], np.int64), UNITS[trait.role]
    found = (residuals.common(trait, one, role) for role in units)
    chance, variance = min((float(chance[0]), float(variance[0])) for chance, variance in found)
    # Items read users' traits by their axes alone. Tastes for meanings cost more than they tell.
    if (trait.role == "user" and not trait.is_dense) or "meaning" in trait.kinds:
        others = []
    personal = any(residuals.personal(trait, one, role)[0] < CHANCE for role in others[:1])
    return OWN_SHARE * variance * (chance < CHANCE), personal
