"""The part of a rating that the side tables explain.

It is fitted on all rows, and at the same time without each of ``PARTS`` parts of them. Arrays of
such fits have a column per part that is left out, and a last one for all rows.
"""

from dataclasses import dataclass, field
from functools import reduce

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg

from ratecraft.features.encoding import derived, expansion
from ratecraft.features.jit import Compressed
from ratecraft.features.rows import Block, Rows
from ratecraft.models import lanes

PARTS = 7
FITS = (0,) * (PARTS + 1)  # a lane each
MOST_SUMMED = 2**21  # ratings in one float32 sum
SIDE_PENALTY = 100.0
ID_PENALTY = {"group": 5.0, "item": 5.0, "user": 3.0}
ITERATIONS = 40


@dataclass(frozen=True)
class Ridge:
    """A ridge regression on the blocks, fitted beside biases for the ids.

    Traits can single out a user. So theirs keep every fit's weights, and a user is always given
    those of the fit without them, by ``user_parts``: the user's own ratings then count only once.

    ``by_axes`` has, per user and per item, the bias that its set's embedding leads one to expect.
    """

    weights: dict[str, np.ndarray]
    group_bias: np.ndarray
    user_parts: np.ndarray | None = None
    by_axes: dict[str, np.ndarray] = field(default_factory=dict)

    @classmethod
    def fit(
        cls,
        rows: Rows,
        blocks: tuple[Block, ...],
        sets: dict[str, np.ndarray],
        target: np.ndarray,
        parts: np.ndarray,
    ) -> tuple["Ridge", np.ndarray]:
        """A column of weights per fit, and what each one's terms and user biases leave over."""
        ids = [derived.one_hot(role, *rows.ids(role)) for role in ID_PENALTY]
        traits = [trait for trait in rows.traits if trait.variance and trait.role != "review"]
        penalties = [SIDE_PENALTY] * len(blocks) + [1 / trait.variance for trait in traits]
        blocks = tuple(block.compact() for block in (*blocks, *traits))
        matrices = [*map(expansion.for_linear, blocks), *(block.matrix for block in ids)]
        heights, widths = np.transpose([matrix.shape for matrix in matrices])
        places = np.column_stack([block.index for block in (*blocks, *ids)]).astype(np.uint32)
        places += (np.cumsum(heights) - heights).astype(np.uint32)
        table = sparse.block_diag(matrices, "csr")
        of_ids = ID_PENALTY | {"group": _group_penalty(rows, target)}
        penalty = np.repeat(penalties + list(of_ids.values()), widths)
        weights = _solve(table, places, parts, target, penalty[:, None]).astype(np.float32)

        *of_blocks, group_bias, item_bias, user_bias = np.split(weights, np.cumsum(widths)[:-1])
        biases = {"item": item_bias, "user": user_bias}
        by_axes = {role: _by_axes(rows, role, sets[role], biases[role], parts) for role in sets}
        left = np.repeat(target.astype(np.float32)[:, None], PARTS + 1, axis=1)
        # A fit has no bias for the users that it left out, so each user's is found again.
        sizes = np.bincount(rows.user) + ID_PENALTY["user"]
        for fit, (own, values) in enumerate(zip(left.T, (table @ weights).T, strict=True)):
            for place in places.T[:-2]:
                own -= values[place]
            for role, expected in by_axes.items():
                own -= expected[rows.ids(role)[0], fit]
            own -= (np.bincount(rows.user, own - item_bias[rows.item, fit]) / sizes)[rows.user]
        user_parts = np.full(rows.n_users, PARTS, np.int8)
        user_parts[rows.user] = parts
        named = {block.name: own for block, own in zip(blocks, of_blocks, strict=True)}
        return cls(named, group_bias, user_parts, by_axes), left

    def of_all_rows(self, rows: Rows) -> "Ridge":
        of_users = {trait.name for trait in rows.traits if trait.role == "user"}
        weights = {n: w if n in of_users else w[:, -1].copy() for n, w in self.weights.items()}
        by_axes = {role: expected[:, -1].copy() for role, expected in self.by_axes.items()}
        user_parts = self.user_parts if of_users else None
        return Ridge(weights, self.group_bias[:, -1].copy(), user_parts, by_axes)

    def terms(self, rows: Rows, *fit: np.ndarray) -> dict[str, np.ndarray]:
        """Each block's share of the prediction, and the group's; of several fits, by each row's."""
        terms, own = {}, fit if fit or self.user_parts is None else (self.user_parts[rows.user],)
        for block in (*rows.blocks, *rows.traits):
            if block.name in self.weights:
                values = expansion.for_linear(block) @ self.weights[block.name]
                terms[block.name] = values[block.index, *own[: values.ndim - 1]]
        for role, expected in self.by_axes.items():
            terms[f"{role} axes"] = expected[rows.ids(role)[0], *fit]
        return terms | {"group bias": self.group_bias[rows.group, *fit]}

    def predict(self, rows: Rows, *fit: np.ndarray) -> np.ndarray:
        """The sum of the terms, which leaves out the user's and the item's bias."""
        return reduce(np.add, self.terms(rows, *fit).values())


def _by_axes(
    rows: Rows, role: str, axes: np.ndarray, biases: np.ndarray, parts: np.ndarray
) -> np.ndarray:
    """Each fit's ridge of the ids' ``biases`` on their axes. The biases keep what it leaves."""
    (codes, size), penalty = rows.ids(role), ID_PENALTY[role]
    expected = np.empty_like(biases)
    for fit in range(PARTS + 1):
        counts = np.bincount(codes[parts != fit], minlength=size)
        shares = (counts / (counts + penalty)).astype(np.float32)
        sizes, turn = np.linalg.eigh(penalty * (axes.T * shares) @ axes)
        pulls = penalty * biases[:, fit] @ axes @ turn
        # The weights' variance is what the pulls show beyond chance, by a standard error.
        chance = sizes.sum() + np.sqrt(2 * sizes @ sizes)
        variance = max(pulls @ pulls - chance, 0) / (sizes @ sizes + 1e-9)
        expected[:, fit] = axes @ (turn @ (variance * pulls / (variance * sizes + 1)))
        biases[:, fit] -= shares * expected[:, fit]
    return expected


def _group_penalty(rows: Rows, target: np.ndarray) -> float:
    """Noise over the groups' variance: that is what different users' ratings of two items share."""
    if rows.n_groups == 1:
        return ID_PENALTY["group"]  # the one bias is an intercept
    biases = np.bincount(rows.user, target) / (np.bincount(rows.user) + ID_PENALTY["user"])
    visits = np.unique(rows.user.astype(np.int64) * rows.n_groups + rows.group, return_inverse=True)

    def products(values: np.ndarray) -> float:
        group, item, visit = (np.bincount(c, values) for c in (rows.group, rows.item, visits[1]))
        return group @ group - item @ item - visit @ visit + values @ values

    residuals = target - biases[rows.user]
    variance = products(residuals) / max(products(np.ones(len(rows))), 1)
    return float(np.clip(residuals.var() / max(variance, 1e-9), ID_PENALTY["group"], SIDE_PENALTY))


def _solve(
    table: sparse.csr_array,
    places: np.ndarray,
    parts: np.ndarray,
    target: np.ndarray,
    penalty: np.ndarray,
) -> np.ndarray:
    """Every fit's weights, as one system. A rating's inputs are its ``places`` in ``table``."""
    nothing, zeros = np.zeros((table.shape[0], PARTS + 1), np.float32), np.zeros(len(target))
    by_row, by_column = (Compressed.of(own, np.int64) for own in (table, table.tocsc()))

    def normal(flat: np.ndarray) -> np.ndarray:
        weights = flat.reshape(-1, PARTS + 1)
        totals = _totals(places, parts, _product(by_row, weights.astype(np.float32)), zeros)
        return (_product(by_column, totals) + penalty * weights).ravel()

    diagonal = table.power(2).T @ _totals(places, parts, nothing, zeros + 1) + penalty
    return cg(
        LinearOperator((diagonal.size,) * 2, normal, dtype=np.float64),
        (table.T @ _totals(places, parts, nothing, target)).ravel().astype(np.float64),
        M=sparse.diags_array(1 / diagonal.ravel()),
        maxiter=ITERATIONS,
        rtol=1e-4,
    )[0].reshape(diagonal.shape)


@lanes.jit
def _product(matrix: Compressed, fits: np.ndarray) -> np.ndarray:
    starts, indices, values = matrix
    out = np.empty((len(starts) - 1, PARTS + 1), np.float32)
    for row in range(len(out)):
        total = lanes.zeros(FITS)
        for entry in range(starts[row], starts[row + 1]):
            total += values[np.uint64(entry)] * lanes.load(fits, indices[np.uint64(entry)], FITS)
        lanes.store(out, row, total)
    return out


def _totals(
    places: np.ndarray, parts: np.ndarray, values: np.ndarray, offsets: np.ndarray
) -> np.ndarray:
    """Add each rating's offset, and the ``values`` at all its places, to each of those places."""
    totals, fitted = np.zeros_like(values), 1 - np.eye(PARTS + 1, dtype=np.float32)
    for first in range(0, len(places), MOST_SUMMED):
        some, sums = slice(first, first + MOST_SUMMED), np.zeros_like(values)
        _add_totals(places[some], parts[some], fitted, values, offsets[some], sums)
        totals += sums
    return totals


@lanes.jit
def _add_totals(
    places: np.ndarray,
    parts: np.ndarray,
    fitted: np.ndarray,
    values: np.ndarray,
    offsets: np.ndarray,
    totals: np.ndarray,
) -> None:
    for row in range(len(places)):
        own = offsets[row] + lanes.zeros(FITS)
        for table in range(places.shape[1]):
            own += lanes.load(values, places[row, table], FITS)
        own = own * lanes.load(fitted, parts[row], FITS)
        for table in range(places.shape[1]):
            place = places[row, table]
            lanes.store(totals, place, lanes.load(totals, place, FITS) + own)
