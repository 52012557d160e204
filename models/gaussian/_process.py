"""A Gaussian process over one user's residuals, run for every user.

The covariance of two rows is a weighted sum of: each product of their features; being in one
group; closeness in time at several scales; and, for a row with itself, noise. A table by item
slot corrects it.
"""

from typing import NamedTuple

import numpy as np

from ratecraft.features.jit import jit

TIME_SCALES = np.array([1e-4, 2e-3, 0.1, 30.0])  # in days
NEGLIGIBLE = 12.0  # in time scales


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
    """Rated rows. Span ``n`` is ``starts[n]:starts[n + 1]``, and the last span is empty."""

    starts: np.ndarray
    points: Points
    residuals: np.ndarray


@jit
def _covariance(left: Points, right: Points, kernel: Kernel) -> np.ndarray:
    weights, corrections = kernel
    width = left.features.shape[1]
    covariance = np.empty((len(left.groups), len(right.groups)))
    scaled = np.empty(width)
    for a in range(len(left.groups)):
        for f in range(width):
            scaled[f] = left.features[a, f] * weights.features[f]
        for b in range(len(right.groups)):
            total = weights.group[0] * (left.groups[a] == right.groups[b])
            total += corrections[left.slots[a], right.slots[b]]
            for f in range(width):
                total += scaled[f] * right.features[b, f]
            gap = abs(left.days[a] - right.days[b])
            for s in range(len(TIME_SCALES)):
                if gap < NEGLIGIBLE * TIME_SCALES[s]:
                    total += weights.times[s] * np.exp(-gap / TIME_SCALES[s])
            covariance[a, b] = total
    return covariance


@jit
def _part(points: Points, first: int, last: int) -> Points:
    features, groups, days, slots = points
    return Points(features[first:last], groups[first:last], days[first:last], slots[first:last])


@jit
def _solve(known: Known, span: int, kernel: Kernel) -> tuple[Points, np.ndarray, np.ndarray]:
    """A span's points, their inverse covariance, and its product with their residuals."""
    first, last = known.starts[span], known.starts[span + 1]
    own = _part(known.points, first, last)
    covariance = _covariance(own, own, kernel)
    for a in range(len(covariance)):
        covariance[a, a] += kernel.weights.noise[0]
    inverse = np.ascontiguousarray(np.linalg.inv(covariance).T)
    return own, inverse, inverse @ known.residuals[first:last]


@jit
def add_evidence(known: Known, kernel: Kernel, observed: Weights, expected: Weights) -> None:
    """Add up the two halves of the likelihood's gradient for each weight."""
    width = len(kernel.weights.features)
    for span in range(len(known.starts) - 2):
        own, inverse, solved = _solve(known, span, kernel)
        features = own.features.astype(np.float64)
        mixed, along = inverse @ features, solved @ features
        for f in range(width):
            observed.features[f] += along[f] ** 2
        for a in range(len(solved)):
            for f in range(width):
                expected.features[f] += mixed[a, f] * features[a, f]
            observed.noise[0] += solved[a] ** 2
            expected.noise[0] += inverse[a, a]
            for b in range(len(solved)):
                if own.groups[a] == own.groups[b]:
                    observed.group[0] += solved[a] * solved[b]
                    expected.group[0] += inverse[a, b]
                gap = abs(own.days[a] - own.days[b])
                for s in range(len(TIME_SCALES)):
                    if gap < NEGLIGIBLE * TIME_SCALES[s]:
                        closeness = np.exp(-gap / TIME_SCALES[s])
                        observed.times[s] += closeness * solved[a] * solved[b]
                        expected.times[s] += closeness * inverse[a, b]


@jit
def correction_terms(
    known: Known, kernel: Kernel, spans: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The likelihood's gradient and Fisher information for each entry of the corrections."""
    gradient, information = np.zeros(kernel.corrections.shape), np.zeros(kernel.corrections.shape)
    for span in spans:
        own, inverse, solved = _solve(known, span, kernel)
        for a, left in enumerate(own.slots):
            for b, right in enumerate(own.slots):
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
        _, inverse, solved = _solve(known, span, kernel)
        for a in range(len(solved)):
            variances[first + a] = 1 / inverse[a, a]
            means[first + a] = known.residuals[first + a] - solved[a] / inverse[a, a]


@jit
def predict(
    known: Known, kernel: Kernel, asked_starts: np.ndarray, asked: Points
) -> tuple[np.ndarray, np.ndarray]:
    """The mean and variance of the residuals of ``asked``, which is sorted by span."""
    means, variances = np.zeros(len(asked.groups)), np.empty(len(asked.groups))
    for row in range(len(variances)):
        alone = _part(asked, row, row + 1)
        variances[row] = _covariance(alone, alone, kernel)[0, 0] + kernel.weights.noise[0]
    for span in range(len(known.starts) - 2):
        if asked_starts[span] == asked_starts[span + 1]:
            continue
        own, inverse, solved = _solve(known, span, kernel)
        for first in range(asked_starts[span], asked_starts[span + 1], 1024):
            last = min(first + 1024, asked_starts[span + 1])
            cross = _covariance(_part(asked, first, last), own, kernel)
            mixed = cross @ inverse
            for a in range(last - first):
                for b in range(len(solved)):
                    means[first + a] += cross[a, b] * solved[b]
                    variances[first + a] -= mixed[a, b] * cross[a, b]
    return means, variances
