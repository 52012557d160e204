"""A Gaussian process over one user's residuals, run for every user.

The covariance of two rows is a weighted sum of: each product of their features; being in one
group; closeness in time at several scales; and, for a row with itself, noise. A table by item
slot corrects it. The loops are written out, since NumPy's calls take long to compile.
"""

from typing import NamedTuple

import numpy as np

from ratecraft.features.jit import jit

TIME_SCALES = np.array([1e-4, 2e-3, 0.1, 30.0])  # in days
NEGLIGIBLE = np.exp(-12.0)  # of closeness in time


class Points(NamedTuple):
    features: np.ndarray
    groups: np.ndarray
    days: np.ndarray
    slots: np.ndarray


class Weights(NamedTuple):
    """A number per term of the covariance. ``group`` and ``noise`` are arrays of one."""

    features: np.ndarray
    group: np.ndarray
    times: np.ndarray
    noise: np.ndarray

    @classmethod
    def full(cls, width: int, value: float) -> "Weights":
        return cls(*(np.full(size, value) for size in (width, 1, len(TIME_SCALES), 1)))


class Kernel(NamedTuple):
    weights: Weights
    corrections: np.ndarray


class Known(NamedTuple):
    """Rated rows. Span ``n`` is ``starts[n]:starts[n + 1]``, by time. The last is empty."""

    starts: np.ndarray
    points: Points
    residuals: np.ndarray


@jit
def _add_closeness(
    out: np.ndarray, left: np.ndarray, right: np.ndarray, scale: float, weight: float
) -> None:
    """Add ``weight * exp(-gap / scale)``. ``right`` is in order, so each follows from the last."""
    timed, steps, count = np.empty(len(right), np.uint32), np.empty(len(right) + 1), 0
    for b in range(len(right)):
        if right[b] == right[b]:
            steps[count] = np.exp((right[timed[count - 1]] - right[b]) / scale) if count else 0.0
            timed[count] = b
            count += 1
    for a in range(len(left) if count else 0):
        middle, high = 0, count
        while middle < high:
            half = (middle + high) // 2
            middle, high = (half + 1, high) if right[timed[half]] < left[a] else (middle, half)
        for n, end, way in ((middle, count, 1), (middle - 1, -1, -1)):
            closeness = np.exp(-abs(right[timed[n]] - left[a]) / scale) if n != end else 0.0
            while n != end and closeness > NEGLIGIBLE:
                out[a, timed[n]] += weight * closeness
                closeness *= steps[np.uint64(n + (way > 0))]
                n += way


@jit
def _covariance(left: Points, right: Points, kernel: Kernel) -> np.ndarray:
    weights, corrections = kernel
    scaled, others = np.empty(left.features.shape), np.empty(right.features.shape[::-1])
    for f in range(len(others)):
        for a in range(len(scaled)):
            scaled[a, f] = left.features[a, f] * weights.features[f]
        for b in range(len(right.groups)):
            others[f, b] = right.features[b, f]
    covariance = np.dot(scaled, others)
    for a in range(len(scaled)):
        own, group = corrections[left.slots[a]], left.groups[a]
        for b in range(len(right.groups)):
            shared = weights.group[0] * (group == right.groups[b])
            covariance[a, b] += shared + own[np.uint64(right.slots[b])]
    for s in range(len(TIME_SCALES)):
        _add_closeness(covariance, left.days, right.days, TIME_SCALES[s], weights.times[s])
    return covariance


@jit
def _part(points: Points, first: int, last: int) -> Points:
    features, groups, days, slots = points
    return Points(features[first:last], groups[first:last], days[first:last], slots[first:last])


@jit
def _transposed(matrix: np.ndarray) -> np.ndarray:
    turned = np.empty(matrix.shape[::-1])
    for a in range(len(matrix)):
        for b in range(len(turned)):
            turned[b, a] = matrix[a, b]
    return turned


@jit
def _solve(known: Known, span: int, kernel: Kernel) -> tuple[Points, np.ndarray, np.ndarray]:
    """A span's points, the inverse of their covariance's Cholesky factor, and the solution.

    The inverse covariance is ``root.T @ root``, and the solution its product with the residuals.
    """
    first, last = known.starts[span], known.starts[span + 1]
    own, residuals = _part(known.points, first, last), known.residuals[first:last]
    covariance = _covariance(own, own, kernel)
    size, noise = len(covariance), kernel.weights.noise[0]
    root, solved, new = np.zeros((size, size)), np.zeros(size), np.zeros(size)
    for a in range(size):
        line, left = covariance[a], covariance[a, a] + noise
        for b in range(0, a, 2):  # lines from a on are still zero, and two at a time are quicker
            one, two, by_one, by_two = root[b], root[b + 1], 0.0, 0.0
            for c in range(b + 2):
                by_one += one[c] * line[c]
                by_two += two[c] * line[c]
            for c in range(b + 2):
                new[c] -= by_one * one[c] + by_two * two[c]
            left -= by_one * by_one + by_two * by_two
        new[a], scale, whitened = 1.0, 1 / np.sqrt(max(left, 0.01 * noise)), 0.0
        for c in range(a + 1):
            root[a, c], new[c] = scale * new[c], 0.0
            whitened += root[a, c] * residuals[c]
        for c in range(a + 1):
            solved[c] += whitened * root[a, c]
    return own, root, solved


@jit
def add_evidence(known: Known, kernel: Kernel, observed: Weights, expected: Weights) -> None:
    """Add up the two halves of the likelihood's gradient for each weight."""
    for span in range(len(known.starts) - 2):
        own, root, solved = _solve(known, span, kernel)
        inverse, features = np.dot(_transposed(root), root), _transposed(own.features)
        mixed = np.dot(features, inverse)
        for f in range(len(features)):
            along = spread = 0.0
            for a in range(len(solved)):
                along += solved[a] * features[f, a]
                spread += mixed[f, a] * features[f, a]
            observed.features[f] += along**2
            expected.features[f] += spread
        for a in range(len(solved)):
            observed.noise[0] += solved[a] ** 2
            expected.noise[0] += inverse[a, a]
        term = np.empty(inverse.shape)
        for a in range(len(solved)):
            for b in range(len(solved)):
                term[a, b] = own.groups[a] == own.groups[b]
        _add_term(term, inverse, solved, observed.group, expected.group)
        for s in range(len(TIME_SCALES)):
            _add_closeness(term, own.days, own.days, TIME_SCALES[s], 1.0)
            _add_term(term, inverse, solved, observed.times[s:], expected.times[s:])


@jit
def _add_term(
    term: np.ndarray, inverse: np.ndarray, solved: np.ndarray, above: np.ndarray, below: np.ndarray
) -> None:
    """Add one term's halves to the first of ``above`` and of ``below``, and clear the term."""
    observed = expected = 0.0
    for a in range(len(solved)):
        for b in range(len(solved)):
            observed += term[a, b] * solved[a] * solved[b]
            expected += term[a, b] * inverse[a, b]
            term[a, b] = 0
    above[0] += observed
    below[0] += expected


@jit
def correction_terms(
    known: Known, kernel: Kernel, spans: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The likelihood's gradient and Fisher information for each entry of the corrections."""
    gradient, information = np.zeros(kernel.corrections.shape), np.zeros(kernel.corrections.shape)
    for span in spans:
        own, root, solved = _solve(known, span, kernel)
        inverse = np.dot(_transposed(root), root)
        for a, left in enumerate(own.slots):
            for b in range(len(solved) if left else 0):
                right = np.uint64(own.slots[b])
                gradient[left, right] += solved[a] * solved[b] - inverse[a, b]
                information[left, right] += inverse[a, a] * inverse[b, b] + inverse[a, b] ** 2
    return gradient, information


@jit
def leave_one_out(
    known: Known, kernel: Kernel, spans: np.ndarray, means: np.ndarray, variances: np.ndarray
) -> None:
    """Write the mean and variance of each residual in ``spans``, given the others of its span."""
    for span in spans:
        first = known.starts[span]
        _, root, solved = _solve(known, span, kernel)
        precisions = np.zeros(len(solved))
        for a in range(len(solved)):
            for b in range(a + 1):
                precisions[b] += root[a, b] ** 2
        for a in range(len(solved)):
            variances[first + a] = 1 / precisions[a]
            means[first + a] = known.residuals[first + a] - solved[a] / precisions[a]


@jit
def predict(
    known: Known, kernel: Kernel, asked_starts: np.ndarray, asked: Points
) -> tuple[np.ndarray, np.ndarray]:
    """The mean and variance of the residuals of ``asked``, which is sorted by span."""
    weights, corrections = kernel
    means, variances = np.zeros(len(asked.groups)), np.zeros(len(asked.groups))
    for row, slot in enumerate(asked.slots):
        variances[row] = weights.noise[0] + weights.group[0] + corrections[slot, slot]
        for f in range(len(weights.features)):
            variances[row] += asked.features[row, f] * weights.features[f] * asked.features[row, f]
        for weight in weights.times:
            variances[row] += weight * (asked.days[row] == asked.days[row])
    for span in range(len(known.starts) - 2):
        if asked_starts[span] == asked_starts[span + 1]:
            continue
        own, root, solved = _solve(known, span, kernel)
        turned = _transposed(root)
        for first in range(asked_starts[span], asked_starts[span + 1], 1024):
            last = min(first + 1024, asked_starts[span + 1])
            cross = _covariance(_part(asked, first, last), own, kernel)
            whitened = np.dot(cross, turned)
            for a in range(last - first):
                mean = explained = 0.0
                for b in range(len(solved)):
                    mean += cross[a, b] * solved[b]
                    explained += whitened[a, b] ** 2
                means[first + a] = mean
                variances[first + a] -= explained
    return means, variances
