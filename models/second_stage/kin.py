"""How a user rated the kin of a row: other rows with the same author, tags, words or links."""

import numpy as np
from scipy import sparse

from ratecraft.features.rows import Rows
from ratecraft.models.gaussian.state import Explanation

PRIOR_WEIGHT = 2.0  # in ratings of rows that are exactly alike
HINT = "hint"  # ends the name of a feature that is in proportion to the error that it foretells


def columns(rows: Rows, steps: Explanation, leave_out: bool) -> dict[str, np.ndarray]:
    """Per personal trait: how much kin there is, and how far it beat the user's usual residual."""
    found, starts = {}, steps.known.starts
    rated = {trait.name: trait for trait in steps.rated.rows.traits}
    for trait in rows.traits:
        if trait.personal and not trait.is_dense and trait.role != "user":
            theirs, ours = (t.matrix.astype(float)[t.index] for t in (rated[trait.name], trait))
            values = 1 + 1j * steps.known.residuals  # one product gives both sums
            shape = len(starts) - 1, len(values)
            spans = sparse.csr_array((values, np.arange(len(values)), starts), shape)
            sums = _products(spans @ theirs, steps.spans, ours)
            if leave_out:
                sums -= values * ours.power(2).sum(axis=1)
            sums[sums.real < 1e-6] = 0  # what rounding leaves would depend on the row's own rating
            excess = sums.imag - sums.real * (steps.mean - steps.content)
            found[f"{trait.name}: kin"] = np.log1p(sums.real)
            found[f"{trait.name}: kin {HINT}"] = excess / (sums.real + PRIOR_WEIGHT)
    return found


def _products(totals: sparse.csr_array, spans: np.ndarray, ours: sparse.csr_array) -> np.ndarray:
    """Each of ``ours`` times its span's row of ``totals``."""
    totals.sum_duplicates()
    products = ours.astype(complex)
    if ours.nnz:
        products.data *= totals[np.repeat(spans, np.diff(ours.indptr)), ours.indices]
    return products.sum(axis=1)
