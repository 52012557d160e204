"""Context features: what a user's other rated rows say about a row.

A rated row is always left out of its own features.
"""

from typing import NamedTuple

import numpy as np

from ratecraft.features.jit import inline, jit

SESSION = 1e-3  # in days
SUMMARY = ("count", "mean", "spread", "low", "high", "residual")
COUNT, MEAN, SPREAD, LOW, HIGH, RESIDUAL = range(len(SUMMARY))
ALL, SAME_GROUP, OTHER_GROUPS = WHOSE = (0, 1, 2)
TALLIES = ("user", "same group", "neighbours", "session")
USER_TALLY, GROUP_TALLY, NEIGHBOUR_TALLY, SESSION_TALLY = range(len(TALLIES))


class Facts(NamedTuple):
    """Per row. For a row that is asked about, ``ratings`` holds a guess."""

    ratings: np.ndarray
    contents: np.ndarray
    vectors: np.ndarray
    groups: np.ndarray
    days: np.ndarray


class Style(NamedTuple):
    nearest_own_rating: float
    own_ratings_nearby: float
    own_rating_density: float
    user_content: float
    user_slope: float
    user_residual_spread: float
    alike_content_rating: float
    alike_content_gap: float


class Neighbours(NamedTuple):
    neighbour_residual: float
    neighbour_rating: float
    neighbour_weight: float


class Timing(NamedTuple):
    previous_rating: float
    previous_gap: float
    next_rating: float
    next_gap: float
    session_rating: float
    session_residual: float
    session_weight: float
    share_rated_before: float


def _names(fields: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(name.replace("_", " ") for name in fields)


USER_NAMES = tuple(f"user {name}" for name in SUMMARY)
GROUP_NAMES = tuple(f"{of} {name}" for of in ("same group", "other groups") for name in SUMMARY)
STYLE_NAMES, NEIGHBOUR_NAMES, TIME_NAMES = (_names(f._fields) for f in (Style, Neighbours, Timing))
NAMES = USER_NAMES + GROUP_NAMES + STYLE_NAMES + NEIGHBOUR_NAMES + TIME_NAMES


@inline
def _summarise(out: np.ndarray, sums: np.ndarray, guess: float) -> None:
    """Turn each of the sums into its feature."""
    count = sums[COUNT]
    out[COUNT] = count
    if count:
        mean = sums[MEAN] / count
        out[MEAN] = mean - guess
        out[SPREAD] = np.sqrt(max(sums[SPREAD] / count - mean * mean, 0.0))
        out[LOW] = sums[LOW] - guess
        out[HIGH] = sums[HIGH] - guess
        out[RESIDUAL] = sums[RESIDUAL] / count


@inline
def _append(out: np.ndarray, column: int, family: tuple[float, ...]) -> int:
    """Write a family's finite values from ``column`` on, and return the column after them."""
    for n in range(len(family)):
        if abs(family[n]) < np.inf:
            out[column + n] = family[n]
    return column + len(family)


@jit
def describe(
    starts: np.ndarray,
    rated: Facts,
    levels: np.ndarray,
    asked: Facts,
    spans: np.ndarray,
    leave_out: bool,
    tallies: np.ndarray,
) -> np.ndarray:
    """The features in ``NAMES``, NaN where there is nothing to go by.

    The ratings' ``levels`` are counted into ``tallies``, by row, kind in ``TALLIES`` and level.

    ``starts`` divides ``rated`` into spans, and ``spans`` has that of each asked row. Ratings are
    given relative to the guess. With ``leave_out``, ``asked`` is the rated rows themselves.
    """
    ratings, contents, vectors, groups, days = rated
    guesses, own_contents, own_vectors, own_groups, own_days = asked
    out = np.full((len(guesses), len(NAMES)), np.nan, np.float32)
    sums = np.empty((len(WHOSE), len(SUMMARY)))
    for row in range(len(guesses)):
        guess, content, tally = guesses[row], own_contents[row], tallies[row]
        sums[:] = 0
        sums[:, LOW], sums[:, HIGH] = np.inf, -np.inf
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
            for whose in (ALL, SAME_GROUP if groups[other] == own_groups[row] else OTHER_GROUPS):
                sums[whose, COUNT] += 1
                sums[whose, MEAN] += rating
                sums[whose, SPREAD] += rating * rating
                sums[whose, LOW] = min(sums[whose, LOW], rating)
                sums[whose, HIGH] = max(sums[whose, HIGH], rating)
                sums[whose, RESIDUAL] += residual
            level = levels[other]
            tally[USER_TALLY, level] += 1
            tally[GROUP_TALLY, level] += groups[other] == own_groups[row]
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
            tally[NEIGHBOUR_TALLY, level] += weight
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
                tally[SESSION_TALLY, level] += weight
        column = 0
        for whose in range(len(WHOSE)):
            _summarise(out[row, column:], sums[whose], guess)
            column += len(SUMMARY)
        count, residuals = sums[ALL, COUNT], sums[ALL, RESIDUAL]
        if not count:
            continue
        centre /= count
        style = Style(
            nearest_own_rating=nearest,
            own_ratings_nearby=nearby / density,
            own_rating_density=density / count,
            user_content=content - centre,
            user_slope=(crossed - centre * residuals) / (centre_squares - count * centre**2 + 1),
            user_residual_spread=np.sqrt(max(squares / count - (residuals / count) ** 2, 0.0)),
            alike_content_rating=alike,
            alike_content_gap=alike_gap,
        )
        neighbours = Neighbours(similar_residual / similar, similar_rating / similar, similar)
        timing = Timing(
            previous_rating=previous,
            previous_gap=previous_gap,
            next_rating=following,
            next_gap=next_gap,
            session_rating=session_rating / session,
            session_residual=session_residual / session,
            session_weight=session,
            share_rated_before=before / count,
        )
        column = _append(out[row], column, style)
        column = _append(out[row], column, neighbours)
        _append(out[row], column, timing)
    return out
