"""Products of sparse matrices, and the largest entries of their rows."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from ratecraft.features.jit import Compressed, inline, jit

BUCKET_SHIFT = 19  # a positive float's leading bits sort it into one of 4,096 buckets


class Top(NamedTuple):
    """As many entries for each row, in no order. A column of -1 and a value of 0 pad a row."""

    columns: np.ndarray
    values: np.ndarray

    def matrix(self, width: int) -> sparse.csr_array:
        found = self.values != 0
        starts = np.append(0, np.cumsum(found.sum(axis=1))).astype(np.int32)
        parts = self.values[found], self.columns[found], starts
        return sparse.csr_array(parts, (len(found), width))

    def scaled(self, peak: float) -> "Top":
        """With ``peak`` as each row's largest value."""
        largest = self.values.max(axis=1, keepdims=True).clip(1e-30)
        return Top(self.columns, self.values / largest * np.float32(peak))

    def at(self, positions: np.ndarray) -> "Top":
        return Top(*(np.take_along_axis(part, positions, axis=1) for part in self))


def product(left: sparse.csr_array, right: sparse.csr_array) -> np.ndarray:
    """``left @ right``, dense."""
    out = np.zeros((left.shape[0], right.shape[1]), np.float32)
    _product(parts(left), parts(right), out)
    return out


def largest(
    left: sparse.csr_array, right: sparse.csr_array, barred: sparse.csr_array, count: int
) -> Top:
    """The ``count`` largest positive entries in each row of ``left @ right``, which is never held.

    The cells that ``barred`` fills are left out.
    """
    shape = left.shape[0], count
    top = Top(np.full(shape, -1, np.int32), np.zeros(shape, np.float32))
    _largest(parts(left), parts(right), parts(barred), right.shape[1], *top)
    return top


def nearest(
    left: sparse.csr_array, right: sparse.csr_array, rows: np.ndarray, count: int
) -> sparse.csr_array:
    """The ``count`` largest entries off the diagonal in these ``rows`` of ``left @ right``."""
    width = right.shape[1]
    return largest(left[rows], right, one_hot(rows, width), count).matrix(width)


def one_hot(codes: np.ndarray, width: int) -> sparse.csr_array:
    return Top(codes[:, None], np.ones((len(codes), 1), np.float32)).matrix(width)


def filled(columns: np.ndarray, barred: sparse.csr_array, order: np.ndarray) -> np.ndarray:
    """Each -1 gives way to the next column in ``order`` that its row neither has nor bars."""
    columns = columns.astype(np.int32, order="C")
    _fill(columns, parts(barred), order.astype(np.uint32), barred.shape[1])
    return columns


def best(scores: np.ndarray, order: np.ndarray, count: int) -> np.ndarray:
    """Each row's ``count`` best columns in order, and -1 once only minus infinity is left.

    Of equal scores, the column that is earlier in ``order`` comes first. Others are left out.
    """
    columns = np.empty((len(scores), count), np.int32)
    _best(np.ascontiguousarray(scores, np.float32), order.astype(np.uint32), columns)
    return columns


def parts(matrix: sparse.csr_array) -> Compressed:
    starts, columns = (a.astype(np.int32, copy=False) for a in (matrix.indptr, matrix.indices))
    values = matrix.data.astype(np.float32, copy=False)
    views = Compressed(starts.view(np.uint32), columns.view(np.uint32), values.view())
    for view in views:  # one compiled form, whether or not a worker's copy is writable
        view.flags.writeable = False
    return views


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
def _largest(
    left: Compressed,
    right: Compressed,
    barred: Compressed,
    width: int,
    kept: np.ndarray,
    sums: np.ndarray,
) -> None:
    starts, middles, weights = left
    right_starts, columns, values = right
    total, touched = np.zeros(width, np.float32), np.empty(width + 1, np.uint32)
    last_row, found = np.full(width, -1, np.int32), np.empty(width, np.float32)
    for row in range(len(kept)):
        for k in range(barred.starts[row], barred.starts[row + 1]):
            last_row[barred.indices[k]] = row
        count = 0
        for k in range(starts[row], starts[row + 1]):
            weight = weights[k]
            for m in range(right_starts[middles[k]], right_starts[middles[k] + 1]):
                column = columns[m]
                touched[count] = column
                count += last_row[column] != row
                last_row[column] = row
                total[column] += weight * values[m]
        for k in range(barred.starts[row], barred.starts[row + 1]):
            total[barred.indices[k]] = 0
        positive = 0
        for column in touched[:count]:
            touched[positive], found[positive] = column, total[column]
            positive += total[column] > 0
            total[column] = 0
        _select(touched[:positive], found[:positive], kept[row], sums[row])


@jit
def _select(columns: np.ndarray, values: np.ndarray, kept: np.ndarray, sums: np.ndarray) -> None:
    """Keep the largest values. Only those in the bucket where the room runs out are sorted."""
    bits, sizes = values.view(np.int32), np.zeros(1 << (31 - BUCKET_SHIFT), np.int32)
    last, sure = 0, 0
    for each in bits:
        sizes[each >> BUCKET_SHIFT] += 1
        last = max(last, each >> BUCKET_SHIFT)
    while last and sure < len(bits) and sure + sizes[last] < len(kept):
        sure += sizes[last]
        last -= 1
    rest_columns, rest, at = kept[sure:], sums[sure:], 0
    for n in range(len(bits)):
        if bits[n] >> BUCKET_SHIFT > last:
            kept[at], sums[at] = columns[n], values[n]
            at += 1
        elif bits[n] >> BUCKET_SHIFT == last and values[n] > rest[-1]:
            _insert(rest_columns, rest, columns[n], values[n])


@jit
def _fill(kept: np.ndarray, barred: Compressed, order: np.ndarray, width: int) -> None:
    last_row = np.full(width + 1, -1, np.int32)
    for row, own in enumerate(kept):
        for k in range(barred.starts[row], barred.starts[row + 1]):
            last_row[barred.indices[k]] = row
        for column in own:
            last_row[column] = row
        at = 0
        for n in range(len(own)):
            while own[n] < 0 and at < len(order):
                if last_row[order[at]] != row:
                    own[n] = order[at]
                at += 1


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
