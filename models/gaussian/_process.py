"""A Gaussian process over one user's residuals, run for every user.

``points`` is each row's features, group, time and item slot. The covariance of two rows is a
weighted sum of: each product of their features; being in one group; closeness in time at several
scales; and, for a row with itself, noise. ``kernel`` holds those weights in that order, and a
table of corrections by item slot.
"""

import numpy as np

from ratecraft.features.jit import jit

TIME_SCALES = np.array([1e-4, 2e-3, 0.1, 30.0])  # in days
NEGLIGIBLE = 12.0  # in time scales
OTHER_WEIGHTS = len(TIME_SCALES) + 2


@jit
def _covariance(left: tuple, right: tuple, kernel: tuple) -> np.ndarray:
    weights, corrections = kernel
    width = left[0].shape[1]
    covariance = np.empty((len(left[1]), len(right[1])))
    scaled = np.empty(width)
    for a in range(len(left[1])):
        for f in range(width):
            scaled[f] = left[0][a, f] * weights[f]
        for b in range(len(right[1])):
            total = weights[width] * (left[1][a] == right[1][b])
            total += corrections[left[3][a], right[3][b]]
            for f in range(width):
                total += scaled[f] * right[0][b, f]
            gap = abs(left[2][a] - right[2][b])
            for s in range(len(TIME_SCALES)):
                if gap < NEGLIGIBLE * TIME_SCALES[s]:
                    total += weights[width + 1 + s] * np.exp(-gap / TIME_SCALES[s])
            covariance[a, b] = total
    return covariance


@jit
def _part(points: tuple, first: int, last: int) -> tuple:
    features, groups, days, slots = points
    return features[first:last], groups[first:last], days[first:last], slots[first:last]


@jit
def _invert(own: tuple, residuals: np.ndarray, kernel: tuple) -> tuple:
    covariance = _covariance(own, own, kernel)
    for a in range(len(covariance)):
        covariance[a, a] += kernel[0][-1]
    inverse = np.ascontiguousarray(np.linalg.inv(covariance).T)
    return inverse, inverse @ residuals


@jit
def evidence_terms(
    spans: np.ndarray, points: tuple, residuals: np.ndarray, kernel: tuple
) -> tuple[np.ndarray, np.ndarray]:
    """Per weight, the two halves of the likelihood's gradient: observed, and expected."""
    observed, expected = np.zeros(len(kernel[0])), np.zeros(len(kernel[0]))
    width = points[0].shape[1]
    for n in range(len(spans)):
        own = _part(points, spans[n, 0], spans[n, 1])
        inverse, solved = _invert(own, residuals[spans[n, 0] : spans[n, 1]], kernel)
        features = own[0].astype(np.float64)
        mixed, along = inverse @ features, solved @ features
        for f in range(width):
            observed[f] += along[f] ** 2
        for a in range(len(solved)):
            for f in range(width):
                expected[f] += mixed[a, f] * features[a, f]
            observed[-1] += solved[a] ** 2
            expected[-1] += inverse[a, a]
            for b in range(len(solved)):
                if own[1][a] == own[1][b]:
                    observed[width] += solved[a] * solved[b]
                    expected[width] += inverse[a, b]
                gap = abs(own[2][a] - own[2][b])
                for s in range(len(TIME_SCALES)):
                    if gap < NEGLIGIBLE * TIME_SCALES[s]:
                        closeness = np.exp(-gap / TIME_SCALES[s])
                        observed[width + 1 + s] += closeness * solved[a] * solved[b]
                        expected[width + 1 + s] += closeness * inverse[a, b]
    return observed, expected


@jit
def correction_terms(
    starts: np.ndarray, points: tuple, residuals: np.ndarray, kernel: tuple
) -> tuple[np.ndarray, np.ndarray]:
    """The likelihood's gradient and Fisher information for each entry of the corrections."""
    gradient, information = np.zeros(kernel[1].shape), np.zeros(kernel[1].shape)
    for span in range(len(starts) - 2):
        own = _part(points, starts[span], starts[span + 1])
        inverse, solved = _invert(own, residuals[starts[span] : starts[span + 1]], kernel)
        for a, left in enumerate(own[3]):
            for b, right in enumerate(own[3]):
                gradient[left, right] += solved[a] * solved[b] - inverse[a, b]
                information[left, right] += inverse[a, a] * inverse[b, b] + inverse[a, b] ** 2
    return gradient, information


@jit
def leave_one_out(
    starts: np.ndarray, points: tuple, residuals: np.ndarray, kernel: tuple
) -> tuple[np.ndarray, np.ndarray]:
    """The mean and variance of each residual, given the others of its span."""
    means, variances = np.empty(len(residuals)), np.empty(len(residuals))
    for span in range(len(starts) - 2):
        first, last = starts[span], starts[span + 1]
        inverse, solved = _invert(_part(points, first, last), residuals[first:last], kernel)
        for a in range(last - first):
            variances[first + a] = 1 / inverse[a, a]
            means[first + a] = residuals[first + a] - solved[a] / inverse[a, a]
    return means, variances


@jit
def predict(
    starts: np.ndarray,
    points: tuple,
    residuals: np.ndarray,
    kernel: tuple,
    asked_starts: np.ndarray,
    asked: tuple,
) -> tuple[np.ndarray, np.ndarray]:
    """The mean and variance of the residuals of ``asked``, which is sorted by span."""
    means, variances = np.zeros(len(asked[1])), np.empty(len(asked[1]))
    for row in range(len(variances)):
        alone = _part(asked, row, row + 1)
        variances[row] = _covariance(alone, alone, kernel)[0, 0] + kernel[0][-1]
    for span in range(len(starts) - 2):
        if asked_starts[span] == asked_starts[span + 1]:
            continue
        own = _part(points, starts[span], starts[span + 1])
        inverse, solved = _invert(own, residuals[starts[span] : starts[span + 1]], kernel)
        for first in range(asked_starts[span], asked_starts[span + 1], 1024):
            last = min(first + 1024, asked_starts[span + 1])
            cross = _covariance(_part(asked, first, last), own, kernel)
            mixed = cross @ inverse
            for a in range(last - first):
                for b in range(len(solved)):
                    means[first + a] += cross[a, b] * solved[b]
                    variances[first + a] -= mixed[a, b] * cross[a, b]
    return means, variances
