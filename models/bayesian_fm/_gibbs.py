"""Gibbs draws for a second-order factorisation machine, one block of features at a time.

A feature's parameters are one vector: its weight, then its factors. Each rating keeps its
``error`` and its ``sums``: a 1, then the sum of its features' factors. The prediction is linear
in one feature's vector, with slope ``x * (sums - x * factors)``, so the vector is drawn whole.

Where a block's rows have many ratings each, :func:`gather` first reduces each row's ratings to
their mean and scatter, the draws work on those, and :func:`scatter` hands the changes back. A
sweep then costs the ratings plus the table's entries, not their product.
"""

from typing import NamedTuple

import numpy as np

from ratecraft.features.jit import Compressed
from ratecraft.models.lanes import all_but_first, dot, jit, load, store, zeros

MEAN, DRAWN, SOLVED, ROOTS, NOISE = range(5)  # the rows of a draw's work space
CHUNK = 64  # slopes that are multiplied at a time, to stay in the fastest cache
ONE = np.float32(1)
# A precision's diagonal grows by more than float32 loses in summing it, to stay positive definite.
MARGIN, MARGIN_PER_RATING = 1e-4, 1e-8


class Units(NamedTuple):
    """Ratings, or the one mean that stands for those of each table row. A weight is a precision."""

    sums: np.ndarray
    errors: np.ndarray
    weights: np.ndarray


class Scatters(NamedTuple):
    """Around each mean: the scatter of the sums, and their scatter with the errors."""

    spreads: np.ndarray
    pulls: np.ndarray


class Prior(NamedTuple):
    """Each feature's group, and a vector of centres and of variances per group."""

    groups: np.ndarray
    centres: np.ndarray
    variances: np.ndarray


@jit
def _add_products(
    total: np.ndarray, first: int, slopes: np.ndarray, count: int, width: tuple
) -> None:
    """Add the slopes' outer products to the square that starts at row ``first`` of ``total``."""
    for a in range(0, len(width), 4):
        s0 = s1 = s2 = s3 = zeros(width)  # adding each product to a large total would round it
        for n in range(count):
            slope = load(slopes, n, width)
            s0 += slopes[n, a] * slope
            s1 += slopes[n, a + 1] * slope
            s2 += slopes[n, a + 2] * slope
            s3 += slopes[n, a + 3] * slope
        store(total, first + a, load(total, first + a, width) + s0)
        store(total, first + a + 1, load(total, first + a + 1, width) + s1)
        store(total, first + a + 2, load(total, first + a + 2, width) + s2)
        store(total, first + a + 3, load(total, first + a + 3, width) + s3)


@jit
def gather(
    starts: np.ndarray,
    order: np.ndarray,
    ratings: Units,
    reduced: Units,
    scatters: Scatters,
    width: tuple,
) -> None:
    """Reduce each table row's ratings to their weighted means, scatter and scatter with errors."""
    sums, errors, weights = ratings
    means, mean_errors, totals = reduced
    spreads, pulls = scatters
    slopes = np.empty((CHUNK, len(width)), np.float32)
    for row in range(len(starts) - 1):
        mean, error, total = zeros(width), np.float32(0), np.float32(1e-30)
        for r in order[starts[row] : starts[row + 1]]:
            mean += weights[r] * load(sums, r, width)
            error += weights[r] * errors[r]
            total += weights[r]
        mean = (ONE / total) * mean
        store(means, row, mean)
        mean_errors[row], totals[row] = error / total, total
        for a in range(len(width)):
            store(spreads, row * len(width) + a, zeros(width))
        pull = zeros(width)
        for first in range(starts[row], starts[row + 1], CHUNK):
            count = min(CHUNK, starts[row + 1] - first)
            for n in range(count):
                r = order[first + n]
                centred = load(sums, r, width) - mean
                pull += (weights[r] * errors[r]) * centred
                store(slopes, n, np.sqrt(weights[r]) * centred)
            _add_products(spreads, row * len(width), slopes, count, width)
        store(pulls, row, pull)


@jit
def scatter(
    index: np.ndarray, ratings: Units, moves: np.ndarray, shifts: np.ndarray, width: tuple
) -> None:
    """Hand each table row's change of factors and of error back to its ratings."""
    sums, errors = ratings.sums, ratings.errors
    for r in range(len(index)):
        old, moved = load(sums, r, width), load(moves, index[r], width)
        errors[r] += shifts[index[r]] - dot(old, moved)
        store(sums, r, old + moved)


@jit
def _solve(precision: np.ndarray, work: np.ndarray, width: tuple) -> None:
    """Multiply ``work[MEAN]`` by ``precision⁻¹``, and make ``work[DRAWN]`` a draw around that."""
    size = len(width)
    for a in range(size):
        root = ONE / np.sqrt(max(precision[a, a], np.float32(1e-6)))
        column = root * load(precision, a, width)
        store(precision, a, column)
        for b in range(a + 1, size):
            store(precision, b, load(precision, b, width) - precision[a, b] * column)
        work[SOLVED, a] = work[MEAN, a] * root
        work[ROOTS, a] = root
        store(work, MEAN, load(work, MEAN, width) - work[SOLVED, a] * column)
    mean, drawn = zeros(width), zeros(width)
    for a in range(size - 1, -1, -1):
        column, axis = load(precision, a, width), load(precision, size + a, width)
        mean += ((work[SOLVED, a] - dot(column, mean)) * work[ROOTS, a]) * axis
        drawn += ((work[SOLVED, a] + work[NOISE, a] - dot(column, drawn)) * work[ROOTS, a]) * axis
    store(work, MEAN, mean)
    store(work, DRAWN, drawn)


@jit
def _entry(seen: np.ndarray, values: np.ndarray, first: int, n: int) -> tuple:
    at = first + np.uint64(n)  # unsigned: no check for negatives
    return seen[at], values[at] if len(values) else ONE


@jit
def draw(
    columns: Compressed,
    units: Units,
    scatters: Scatters,
    vectors: np.ndarray,
    expected: np.ndarray,
    prior: Prior,
    normals: np.ndarray,
    width: tuple,
) -> None:
    """Draw each feature of a block in turn, and record the mean that it was drawn around.

    ``columns`` has each feature's ``units``, and its values unless all are 1. The units are
    ratings, or a mean for each table row, whose ``scatters`` then count. Each feature takes its own
    stretch of the ``normals``, which may overlap with another's.
    """
    pointers, seen, values = columns
    sums, errors, weights = units
    spreads, pulls = scatters
    groups, centres, variances = prior
    size = len(width)
    slopes, gains = np.empty((CHUNK, size), np.float32), np.empty((size, size), np.float32)
    work = np.empty((5, size), np.float32)
    precision = np.empty((2 * size, size), np.float32)  # below it: the identity
    for a in range(size):
        store(precision, size + a, zeros(width))
        precision[size + a, a] = 1
    factors_only = all_but_first(width)
    for feature in range(len(pointers) - 1):
        first, group = np.uint64(pointers[feature]), groups[feature]
        count = pointers[feature + 1] - pointers[feature]
        place = np.uint64(feature * 2 * size % (len(normals) - 2 * size))
        old = load(vectors, feature, width)
        own = factors_only * old
        to_prior = load(centres, group, width) - old
        for a in range(size):
            work[NOISE, a] = normals[place + np.uint64(a)]
        if count <= size // 2 and not len(pulls):
            # With few ratings, correcting a draw from the prior by each in turn is cheaper.
            for a in range(size):
                work[NOISE, a] *= np.sqrt(variances[group, a])
            mean, change = to_prior, to_prior + load(work, NOISE, width)
            for n in range(count):
                unit, x = _entry(seen, values, first, n)
                slope = x * (load(sums, unit, width) - x * own)
                gain = load(variances, group, width) * slope
                for m in range(n):
                    gain -= (dot(load(gains, m, width), slope) * work[SOLVED, m]) * load(
                        gains, m, width
                    )
                store(gains, n, gain)
                work[SOLVED, n] = ONE / (max(dot(gain, slope), np.float32(0)) + ONE / weights[unit])
                jitter = normals[place + np.uint64(size + n)] / np.sqrt(weights[unit])
                mean += ((errors[unit] - dot(slope, mean)) * work[SOLVED, n]) * gain
                change += ((errors[unit] + jitter - dot(slope, change)) * work[SOLVED, n]) * gain
        else:
            for a in range(size):
                work[MEAN, a] = ONE / variances[group, a]
                store(precision, a, work[MEAN, a] * load(precision, size + a, width))
            pull = load(work, MEAN, width) * to_prior
            for begin in range(0, count, CHUNK):
                for n in range(min(CHUNK, count - begin)):
                    unit, x = _entry(seen, values, first, begin + n)
                    slope = x * (load(sums, unit, width) - x * own)
                    pull += (weights[unit] * errors[unit]) * slope
                    store(slopes, n, np.sqrt(weights[unit]) * slope)
                _add_products(precision, 0, slopes, min(CHUNK, count - begin), width)
            for n in range(count if len(pulls) else 0):
                unit, x = _entry(seen, values, first, n)
                pull += x * load(pulls, unit, width)
                for a in range(1, size):
                    spread = load(spreads, unit * size + a, width)
                    store(precision, a, load(precision, a, width) + (x * x) * spread)
            for a in range(size):
                precision[a, a] *= np.float32(1 + MARGIN + MARGIN_PER_RATING * count)
            store(work, MEAN, pull)
            _solve(precision, work, width)
            mean, change = load(work, MEAN, width), load(work, DRAWN, width)
        store(expected, feature, old + mean)
        store(vectors, feature, old + change)
        factors = factors_only * change
        store(work, DRAWN, factors)
        for n in range(count):
            unit, x = _entry(seen, values, first, n)
            before = load(sums, unit, width)
            errors[unit] -= x * dot(before - x * own, change)
            store(sums, unit, before + x * factors)
            if len(pulls):
                even, odd = zeros(width), zeros(width)
                for a in range(0, size, 2):
                    even += work[DRAWN, a] * load(spreads, unit * size + a, width)
                    odd += work[DRAWN, a + 1] * load(spreads, unit * size + a + 1, width)
                store(pulls, unit, load(pulls, unit, width) - x * (even + odd))


@jit
def stretch_terms(
    index: np.ndarray,
    ratings: Units,
    vectors: np.ndarray,
    offsets: np.ndarray,
    equations: np.ndarray,
    width: tuple,
) -> None:
    """Add up the normal equations for stretching a one-hot block's ``offsets``, per dimension.

    They are a square of precisions, and a last row of pulls.
    """
    sums, errors, weights = ratings
    slopes = np.empty((CHUNK, len(width)), np.float32)
    pull, factors_only = zeros(width), all_but_first(width)
    for first in range(0, len(index), CHUNK):
        count = min(CHUNK, len(index) - first)
        for r in range(first, first + count):
            others = load(sums, r, width) - factors_only * load(vectors, index[r], width)
            slope = others * load(offsets, index[r], width)
            pull += (weights[r] * errors[r]) * slope
            store(slopes, r - first, np.sqrt(weights[r]) * slope)
        _add_products(equations, 0, slopes, count, width)
    store(equations, len(width), pull)


@jit
def move(
    index: np.ndarray, ratings: Units, vectors: np.ndarray, changes: np.ndarray, width: tuple
) -> None:
    """Update the ratings for adding ``changes`` to a one-hot block's ``vectors``."""
    sums, errors = ratings.sums, ratings.errors
    factors_only = all_but_first(width)
    for r in range(len(index)):
        old, change = load(sums, r, width), load(changes, index[r], width)
        errors[r] -= dot(old - factors_only * load(vectors, index[r], width), change)
        store(sums, r, old + factors_only * change)


@jit
def add_block(
    table: Compressed,
    index: np.ndarray,
    vectors: np.ndarray,
    sums: np.ndarray,
    predictions: np.ndarray,
    width: tuple,
) -> None:
    """Add a block, given by rows, to each rating's ``sums`` and prediction."""
    pointers, features, values = table
    totals = np.empty((len(pointers) - 1, len(width)), np.float32)
    factors_only = all_but_first(width)
    for row in range(len(totals)):
        total, squares = zeros(width), zeros(width)
        for entry in range(pointers[row], pointers[row + 1]):
            part = values[entry] * load(vectors, features[entry], width)
            total += part
            squares += part * part
        store(totals, row, total)
        totals[row, 0] += np.float32(0.5) * dot(factors_only, total * total - squares)
    for r in range(len(index)):
        old, total = load(sums, r, width), load(totals, index[r], width)
        predictions[r] += dot(old, total)
        store(sums, r, old + factors_only * total)
