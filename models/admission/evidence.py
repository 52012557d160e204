"""Score tests of whether columns explain what the ids' biases leave of the ratings.

A test judges several *sources* at once: runs of neighbouring columns that stand or fall together.
Ratings of one id are not independent, so each test adds them up by *unit*, such as the user.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import chdtrc, ndtr

from ratecraft.features.rows import Block, Rows, distinct
from ratecraft.features.tables import ID_ROLES

SWEEPS = 6
MOST_ENTRIES = 1_000_000  # that one test reads
PROBES = 3


@dataclass(frozen=True)
class Residuals:
    """Of rated ``rows``, after shrunken biases, in standard deviations of the noise."""

    rows: Rows
    values: np.ndarray

    @classmethod
    def of(cls, rows: Rows, target: np.ndarray) -> "Residuals":
        """Each role's penalty follows MacKay's fixed point, as the biases are backfitted."""
        target = target - target.mean()
        left, penalties = target.copy(), dict.fromkeys(ID_ROLES, 5.0)
        counts = {role: np.bincount(rows.ids(role)[0]) for role in ID_ROLES}
        biases = {role: np.zeros(len(counts[role])) for role in ID_ROLES}
        for role in ID_ROLES[: 2 + (rows.n_groups > 1)] * SWEEPS:
            codes, count = rows.ids(role)[0], counts[role]
            sums = np.bincount(codes, left) + count * biases[role]
            noise = max(left @ target / len(left), 1e-9)
            for _ in range(3):
                sizes = count + penalties[role]
                centre = np.sum(sums / sizes) / np.sum(count / sizes)
                offsets = (sums - count * centre) / sizes
                penalty = noise * np.sum(count / sizes) / (offsets @ offsets + 1e-9)
                penalties[role] = np.clip(penalty, 0.1, 1000)
            left -= (centre + offsets - biases[role])[codes]
            biases[role] = centre + offsets
        return cls(rows, left / np.sqrt(max(left @ target / len(left), 1e-9)))

    def common(self, block: Block, sources: np.ndarray, role: str) -> tuple[np.ndarray, np.ndarray]:
        """Per source, the p-value of an effect on everyone, and the variance of its weights.

        The statistic is the squared length of the gradient, less what each unit adds by itself.
        """
        weights = self._by_unit(block, self.values, role, self._step(block, role))
        own, pulls = weights.sum(axis=1), sparse.csr_array(weights @ block.matrix)
        pulls.sort_indices()
        size = own @ own + 1e-12
        centres = own @ pulls / size

        def by_source(values: np.ndarray) -> np.ndarray:
            return np.bincount(sources, values)

        unit, column = pulls.tocoo().coords
        # A cell is the entries of one unit and one source.
        begins = np.diff(unit.astype(np.int64) * len(sources) + sources[column], prepend=-1) != 0
        cell = np.cumsum(begins) - 1
        found = by_source((pulls.sum(axis=0) - own.sum() * centres) ** 2)
        diagonal = np.bincount(column, pulls.data**2, len(sources)) - size * centres**2
        usual, largest = by_source(diagonal), np.full(sources.max() + 1, 1e-6)
        np.maximum.at(largest, sources, diagonal)
        usual /= max(1 - np.sum(own**4) / size**2, 0.5)  # what fitting the centres took away
        scatter = np.full(len(usual), 1e-12)  # its squared norm, by Hutchinson's estimate
        for signs in np.random.default_rng(0).choice([-1, 1], (PROBES, len(sources))):
            along = np.bincount(cell, pulls.data * signs[column])[cell]
            product = np.bincount(column, pulls.data * along, len(sources))
            product = product - size * centres * by_source(centres * signs)[sources]
            scatter += by_source(product**2) / PROBES
        scatter = np.maximum(scatter, by_source(diagonal**2))
        alone = np.bincount(
            sources[column[begins]], np.bincount(cell, pulls.data**2) ** 2, len(usual)
        )
        between = np.maximum(scatter - alone, scatter / 5)
        # The tail is that of the few columns that weigh most.
        freedom = np.maximum(np.minimum(usual**2 / scatter, by_source(diagonal**2) / largest**2), 1)
        excess = (found - usual) * (usual > 1e-6)
        statistic = freedom + excess * np.sqrt(freedom / between)
        return chdtrc(freedom, np.maximum(statistic, 0)), np.maximum(excess, 0) / between

    def personal(self, block: Block, sources: np.ndarray, role: str) -> np.ndarray:
        """Per source, the p-value of an effect that differs from unit to unit.

        Each unit's squared gradient is set against its mean over all shuffles of its ratings.
        """
        codes, size = self.rows.ids(role)
        counts, step = np.maximum(np.bincount(codes, minlength=size), 1), self._step(block, role)
        left = self.values - (np.bincount(codes, self.values, size) / counts)[codes]
        spreads = (np.bincount(codes, left**2, size) / np.maximum(counts - 1, 1))[::step]
        counts, matrix = counts[::step], block.matrix.astype(np.float64)
        uses = self._by_unit(block, np.ones(len(left)), role, step)
        joined = sparse.csr_array((np.ones(len(sources)), (np.arange(len(sources)), sources)))
        found = (self._by_unit(block, left, role, step) @ matrix).power(2) @ joined
        squares, sums = uses @ (matrix.power(2) @ joined), (uses @ matrix).power(2) @ joined
        usual = sparse.diags_array(spreads) @ (squares - sparse.diags_array(1 / counts) @ sums)
        excess = sparse.diags_array(counts**-0.5) @ (found - usual)  # so that no giant decides
        return ndtr(-excess.sum(axis=0) / np.sqrt(excess.power(2).sum(axis=0) + 1e-9))

    def _step(self, block: Block, role: str) -> int:
        """One unit in so many is read."""
        entries = np.diff(block.matrix.indptr)
        used = distinct(block.index) if block.role == role else block.index
        return int(entries[used].sum() // MOST_ENTRIES) + 1

    def _by_unit(self, block: Block, values: np.ndarray, role: str, step: int) -> sparse.csr_array:
        """Units by table rows, with the sum of the ``values`` of their ratings."""
        codes, size = self.rows.ids(role)
        read = codes % step == 0
        at = codes[read] // step, block.index[read]
        return sparse.csr_array((values[read], at), (-(-size // step), block.matrix.shape[0]))
