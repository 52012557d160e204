"""Loops that relate each of a user's candidates to that user's own items, and to other users.

Each fills ``out[user, feature, candidate]``. A candidate of -1 is the last item, of no pairs.
"""

import numpy as np

from ratecraft.features.jit import Compressed, jit

PEER_FEATURES, GRADED_PEER_FEATURES, LINK_FEATURES, AXIS_FEATURES = 17, 4, 6, 6
ZERO, ONE = np.float32(0), np.float32(1)


@jit
def through_peers(
    own: Compressed,
    users: np.ndarray,
    candidates: np.ndarray,
    audiences: Compressed,
    rarity: np.ndarray,
    of_users: np.ndarray,
    out: np.ndarray,
) -> None:
    """Sums and maxima, over a candidate's users, of several measures of likeness to this user.

    The values of ``own`` and ``audiences`` are lifts. ``rarity`` is one over the root of an item's
    count. ``of_users`` has the same for each user, and one over their norm when weighted by rarity.
    """
    shared = np.zeros((len(of_users), 4), np.float32)  # count, rarity, its square, agreement
    sums = np.empty(PEER_FEATURES + GRADED_PEER_FEATURES, np.float32)
    for row in range(len(users)):
        first, end, norm = own.starts[row], own.starts[row + 1], np.float32(1e-9)
        for k in range(first, end):
            item = own.indices[k]
            rare, lift = rarity[item], own.values[k]
            norm += rare
            for m in range(audiences.starts[item], audiences.starts[item + 1]):
                peer = audiences.indices[m]
                shared[peer, 0] += ONE
                shared[peer, 1] += rare
                shared[peer, 2] += rare * rare
                shared[peer, 3] += lift * audiences.values[m]
        shared[users[row]] = 0
        scale, share = ONE / np.sqrt(norm), ONE / np.float32(max(end - first, 1))
        for place, item in enumerate(candidates[row]):
            sums[:] = 0
            for m in range(audiences.starts[item], audiences.starts[item + 1]):
                peer = audiences.indices[m]
                count = shared[peer, 0]
                if count == 0:
                    continue
                light, cosine = of_users[peer, 0], shared[peer, 1] * of_users[peer, 1] * scale
                square, theirs = cosine * cosine, count * light * light
                sums[0] += ONE
                sums[1] += cosine
                sums[2] += square
                sums[3] += square * cosine
                sums[4] += cosine * light
                sums[5] += square * light
                sums[6] += theirs * count * share
                sums[7] += theirs
                sums[8] += shared[peer, 2] * light * light
                sums[9] += shared[peer, 2]
                sums[10] += count - ONE
                sums[11] += (count - ONE) * light * light
                sums[12] += theirs * theirs
                sums[13] = max(sums[13], min(cosine, sums[14]))
                sums[14] = max(sums[14], cosine)
                sums[15] = max(sums[15], theirs)
                sums[16] = max(sums[16], count)
                lift, agreement = audiences.values[m], shared[peer, 3] * light
                sums[17] += square * lift
                sums[18] += square * square * lift
                sums[19] += agreement
                sums[20] += agreement * lift
            for feature in range(out.shape[1]):
                out[row, feature, place] = sums[feature]
        for item in own.indices[first:end]:
            for m in range(audiences.starts[item], audiences.starts[item + 1]):
                for part in range(4):
                    shared[audiences.indices[m], part] = 0


@jit
def through_links(
    own: Compressed, weights: np.ndarray, candidates: np.ndarray, links: Compressed, out: np.ndarray
) -> None:
    """The number, powers and two largest of the links that lead from own items to a candidate.

    Their sum by each row of ``weights`` follows. The values of ``own`` weigh one more sum.
    """
    places = np.full(len(links.starts), -1, np.int32)
    for row in range(len(candidates)):
        for place, item in enumerate(candidates[row]):
            places[item] = place
        sums = out[row]
        for k in range(own.starts[row], own.starts[row + 1]):
            for m in range(links.starts[own.indices[k]], links.starts[own.indices[k] + 1]):
                place, link = places[links.indices[m]], links.values[m]
                if place < 0:
                    continue
                sums[0, place] += ONE
                sums[1, place] += np.sqrt(abs(link))
                sums[2, place] += link * link
                sums[3, place] = max(sums[3, place], min(link, sums[4, place]))
                sums[4, place] = max(sums[4, place], link)
                sums[5, place] += link * own.values[k]
                for way in range(len(weights)):
                    sums[LINK_FEATURES + way, place] += link * weights[way, k]
        for item in candidates[row]:
            places[item] = -1


@jit
def through_axes(
    own: Compressed,
    weights: np.ndarray,
    candidates: np.ndarray,
    axes: np.ndarray,
    rank: int,
    out: np.ndarray,
) -> None:
    """Powers and the largest of the cosines between own items and a candidate, on ``rank`` axes.

    The sum of their dot products by each row of ``weights`` follows.
    """
    width = candidates.shape[1]
    theirs, lengths = np.empty((width, rank), np.float32), np.empty(width, np.float32)
    for row in range(len(candidates)):
        first, count = np.int64(own.starts[row]), np.int64(own.starts[row + 1] - own.starts[row])
        if not count:
            continue
        ours, norms = np.empty((count, rank), np.float32), np.empty(count, np.float32)
        _gather(axes, candidates[row], theirs, lengths)
        _gather(axes, own.indices[first : first + count].astype(np.int32), ours, norms)
        cosines, sums = ours @ theirs.T, out[row]
        plain, squares, fourths, eighths, rare, nearest = (
            sums[0], sums[1], sums[2], sums[3], sums[4], sums[5]
        )  # fmt: skip
        for k in range(count):
            line, rarity = cosines[k], own.values[first + k]
            for place in range(width):
                cosine = line[place] if line[place] > ZERO else ZERO
                square = cosine * cosine
                plain[place] += cosine
                squares[place] += square
                fourths[place] += square * square
                eighths[place] += (square * square) * (square * square)
                rare[place] += square * rarity
                nearest[place] = cosine if cosine > nearest[place] else nearest[place]
            for way in range(len(weights)):
                total, weight = sums[AXIS_FEATURES + way], weights[way, first + k] * norms[k]
                for place in range(width):
                    total[place] += weight * line[place] * lengths[place]


@jit
def _gather(axes: np.ndarray, items: np.ndarray, units: np.ndarray, lengths: np.ndarray) -> None:
    for n, item in enumerate(items):
        vector, unit, total = axes[item], units[n], np.float32(1e-20)
        for axis in range(len(unit)):
            total += vector[axis] * vector[axis]
        lengths[n] = np.sqrt(total)
        scale = ONE / lengths[n]
        for axis in range(len(unit)):
            unit[axis] = vector[axis] * scale


@jit
def dots(tastes: np.ndarray, candidates: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """Each user's vector times the vector of each of their candidates."""
    out = np.empty(candidates.shape, np.float32)
    for row, taste in enumerate(tastes):
        for place, item in enumerate(candidates[row]):
            vector, total = axes[item], ZERO
            for axis in range(len(taste)):
                total += taste[axis] * vector[axis]
            out[row, place] = total
    return out
