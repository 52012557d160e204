"""Context features: what a user's other rated rows say about a row.

A rated row is always left out of its own features.
"""

import numpy as np

from ratecraft.features.jit import inline, jit

_SUMMARY = ("count", "mean", "spread", "low", "high", "residual")
NAMES = (
    *(f"{whose} {name}" for whose in ("user", "same group", "other groups") for name in _SUMMARY),
    "nearest own rating",
    "own ratings nearby",
    "own rating density",
    "user content",
    "user slope",
    "user residual spread",
    "alike content rating",
    "alike content gap",
    "neighbour residual",
    "neighbour rating",
    "neighbour weight",
    "previous rating",
    "previous gap",
    "next rating",
    "next gap",
    "session rating",
    "session residual",
    "session weight",
    "share rated before",
)
GROUP_NAMES = NAMES[6:18]
NEIGHBOUR_NAMES = NAMES[26:29]
TIME_NAMES = NAMES[29:]
SESSION = 1e-3  # in days


@inline
def _summarise(out: np.ndarray, sums: np.ndarray, guess: float) -> None:
    count = sums[0]
    out[0] = count
    if count:
        mean = sums[1] / count
        out[1] = mean - guess
        out[2] = np.sqrt(max(sums[2] / count - mean * mean, 0.0))
        out[3] = sums[3] - guess
        out[4] = sums[4] - guess
        out[5] = sums[5] / count


@jit
def describe(starts: np.ndarray, rated: tuple, asked: tuple, leave_out: bool) -> np.ndarray:
    """The features in ``NAMES``, NaN where there is nothing to go by.

    ``rated`` is the ratings, content predictions, embeddings, groups and days of the rows that
    ``starts`` divides into spans. ``asked`` has each row's guess in place of a rating, then the
    same, then its span. Ratings are given relative to the guess. With ``leave_out``, ``asked``
    is the rated rows themselves.
    """
    ratings, contents, vectors, groups, days = rated
    guesses, own_contents, own_vectors, own_groups, own_days, spans = asked
    out = np.full((len(guesses), len(NAMES)), np.nan, np.float32)
    sums = np.empty((3, 6))
    for row in range(len(guesses)):
        guess, content = guesses[row], own_contents[row]
        sums[:] = 0
        sums[:, 3], sums[:, 4] = np.inf, -np.inf
        nearest = alike_gap = previous_gap = next_gap = np.inf
        alike = previous = following = np.nan
        nearby = density = centre = centre_squares = crossed = squares = before = 0.0
        similar = similar_residual = similar_rating = session = session_rating = 0.0
        session_residual = 0.0
        for other in range(starts[spans[row]], starts[spans[row] + 1]):
            if leave_out and other == row:
                continue
            rating = ratings[other]
            residual, offset = rating - contents[other], rating - guess
            for whose in (0, 1 if groups[other] == own_groups[row] else 2):
                sums[whose, 0] += 1
                sums[whose, 1] += rating
                sums[whose, 2] += rating * rating
                sums[whose, 3] = min(sums[whose, 3], rating)
                sums[whose, 4] = max(sums[whose, 4], rating)
                sums[whose, 5] += residual
            if abs(offset) < abs(nearest):
                nearest = offset
            weight = 1 / (1 + offset * offset) ** 3
            nearby += weight * offset
            density += weight
            centre += contents[other]
            centre_squares += contents[other] ** 2
            crossed += contents[other] * residual
            squares += residual * residual
            if abs(contents[other] - content) < abs(alike_gap):
                alike, alike_gap = offset, contents[other] - content
            distance = np.float32(0)
            for f in range(vectors.shape[1]):
                distance += (vectors[other, f] - own_vectors[row, f]) ** 2
            weight = 1 / (0.5 + float(distance)) ** 4
            similar += weight
            similar_residual += weight * residual
            similar_rating += weight * offset
            gap = own_days[row] - days[other]
            if gap == gap:
                before += (gap > 0) + 0.5 * (gap == 0)
                if 0 < gap < previous_gap:
                    previous, previous_gap = offset, gap
                if 0 < -gap < next_gap:
                    following, next_gap = offset, -gap
                weight = 1 / (1 + abs(gap) / SESSION) ** 2
                session += weight
                session_rating += weight * offset
                session_residual += weight * residual
        for whose in range(3):
            _summarise(out[row, 6 * whose : 6 * whose + 6], sums[whose], guess)
        count = sums[0, 0]
        if not count:
            continue
        centre /= count
        slope = (crossed - centre * sums[0, 5]) / (centre_squares - count * centre**2 + 1)
        scatter = np.sqrt(max(squares / count - (sums[0, 5] / count) ** 2, 0.0))
        values = (
            *(nearest, nearby / density, density / count, content - centre, slope, scatter),
            *(alike, alike_gap, similar_residual / similar, similar_rating / similar, similar),
            *(previous, previous_gap, following, next_gap, session_rating / session),
            *(session_residual / session, session, before / count),
        )
        for column, value in enumerate(values):
            if np.isfinite(value):
                out[row, 18 + column] = value
    return out
