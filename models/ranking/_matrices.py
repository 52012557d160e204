"""Products of sparse matrices, and the largest entries of their rows."""

import numpy as np
from scipy import sparse

from ratecraft.features.jit import Compressed, inline, jit


def product(left: sparse.csr_array, right: sparse.csr_array) -> np.ndarray:
    """``left @ right``, dense."""
    out = np.zeros((left.shape[0], right.shape[1]), np.float32)
    _product(_parts(left), _parts(right), out)
    return out


def nearest(
    left: sparse.csr_array, right: sparse.csr_array, rows: np.ndarray, count: int
) -> sparse.csr_array:
    """The ``count`` largest entries off the diagonal in these ``rows`` of ``left @ right``.

    Entries must be positive. The whole product is never held.
    """
    columns = np.zeros((len(rows), count), np.int32)
    values = np.zeros(columns.shape, np.float32)
    _nearest(_parts(left), _parts(right), rows.astype(np.int32), right.shape[1], columns, values)
    found = values > 0
    starts = np.append(0, np.cumsum(found.sum(axis=1))).astype(np.int32)
    return sparse.csr_array((values[found], columns[found], starts), (len(found), right.shape[1]))


def best(scores: np.ndarray, order: np.ndarray, count: int) -> np.ndarray:
    """Each row's ``count`` best columns in order, and -1 once only minus infinity is left.

    Of equal scores, the column that is earlier in ``order`` comes first. Others are left out.
    """
    columns = np.empty((len(scores), count), np.int32)
    _best(np.ascontiguousarray(scores, np.float32), order.astype(np.uint32), columns)
    return columns


def _parts(matrix: sparse.csr_array) -> Compressed:
    starts, columns = (a.astype(np.int32, copy=False) for a in (matrix.indptr, matrix.indices))
    values = matrix.data.astype(np.float32, copy=False)
    parts = Compressed(starts.view(np.uint32), columns.view(np.uint32), values.view())
    for part in parts:  # one compiled form, whether or not a worker's copy is writable
        part.flags.writeable = False
    return parts


@jit
def _product(left: Compressed, right: Compressed, out: np.ndarray) -> None:
    starts, middles, weights = left
    right_starts, columns, values = right
    for row in range(len(out)):
        for k in range(starts[row], starts[row + 1]):
            weight = weights[k]
            for m in range(right_starts[middles[k]], right_starts[middles[k] + 1]):
                out[row, columns[m]] += weight * values[m]


@inline
def _insert(columns: np.ndarray, values: np.ndarray, column: int, value: float) -> None:
    """Put an entry into a sorted list, after its equals, dropping the last."""
    at = len(values) - 1
    while at and values[at - 1] < value:
        columns[at], values[at] = columns[at - 1], values[at - 1]
        at -= 1
    columns[at], values[at] = column, value


@jit
def _nearest(
    left: Compressed,
    right: Compressed,
    rows: np.ndarray,
    width: int,
    kept: np.ndarray,
    sums: np.ndarray,
) -> None:
    starts, middles, weights = left
    right_starts, columns, values = right
    total, touched = np.zeros(width, np.float32), np.empty(width + 1, np.uint32)
    last_row = np.full(width, -1, np.int32)
    for n, row in enumerate(rows):
        count = 0
        for k in range(starts[row], starts[row + 1]):
            weight = weights[k]
            for m in range(right_starts[middles[k]], right_starts[middles[k] + 1]):
                column = columns[m]
                touched[count] = column
                count += last_row[column] != n
                last_row[column] = n
                total[column] += weight * values[m]
        own_columns, own_sums = kept[n], sums[n]
        for column in touched[:count]:
            if total[column] > own_sums[-1] and column != row:
                _insert(own_columns, own_sums, column, total[column])
            total[column] = 0


@jit
def _best(scores: np.ndarray, order: np.ndarray, kept: np.ndarray) -> None:
    values = np.empty(kept.shape[1], np.float32)
    for row in range(len(kept)):
        own, columns = scores[row], kept[row]
        values[:], columns[:] = -np.inf, -1
        floor = values[-1]
        for column in order:
            if own[column] > floor:
                _insert(columns, values, column, own[column])
                floor = values[-1]
