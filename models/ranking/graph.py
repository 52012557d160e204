"""The graph of users and items: short walks that find candidates, and what it says of them.

Each list of neighbours has a bounded length, so the cost follows the number of pairs.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import linalg, sparse

from ratecraft.models.ranking import _graph
from ratecraft.models.ranking._matrices import Top, largest, nearest, one_hot, parts
from ratecraft.models.ranking.histories import Histories

LONGEST_ROW = 600  # walks take a sample of any more users of an item, or items of a user
PEERS, LINKS, NEAR_LINKS = 200, 150, 50
REACH, FADE, OTHER_DAY = 10, 0.8, 0.3  # of links between items that follow each other in time
ROUNDS, PRODUCTS = 3, 3  # of the subspace iteration
POWER = 0.15  # of an item's count, by which its score as a candidate is divided
PARTS, WALKED_PART = (1, 4, 16), 8  # of the axes: for features, and for choosing candidates
LEADERS = 40  # the first candidates, which the others are compared with
Features = dict[str, np.ndarray]  # each is users by features by candidates


@dataclass(frozen=True)
class Graph:
    """``audiences`` has each item's users with their lifts, and ``baskets`` each user's items.

    ``links`` has, by kind, each item's nearest items, and ``near`` those that walks follow, tilted
    toward those with more users. ``axes`` has the leading singular vectors of the normalised
    matrix. ``rarity`` and ``of_users`` are as :func:`_graph.through_peers` has them.
    """

    audiences: sparse.csr_array
    baskets: sparse.csr_array
    links: dict[str, sparse.csr_array]
    near: sparse.csr_array
    axes: np.ndarray
    rarity: np.ndarray
    of_users: np.ndarray

    @classmethod
    def learn(cls, everyone: Histories, rank: int, rng: np.random.Generator) -> "Graph":
        user, item, n_items = everyone.owner, everyone.items, everyone.strengths.shape[1]
        rarity = np.bincount(item, minlength=n_items).clip(1).astype(np.float32) ** -0.5
        light = everyone.counts.clip(1).astype(np.float32) ** -0.5
        norm = everyone.total(rarity[item]).clip(1e-9) ** -0.5
        strength = everyone.strengths.data
        walked = everyone.matrix(strength * light[user] ** 0.8 * rarity[item])
        baskets = everyone.matrix(strength * light[user] ** 0.5 * rarity[item] ** (2 * POWER))
        links = {
            "alike": nearest(walked.T.tocsr(), _sampled(walked, rng), np.arange(n_items), LINKS)
        }
        if everyone.days is not None:
            links |= _in_time(everyone, rarity)
        leaving, reaching = (sparse.diags_array(rarity**p, format="csr") for p in (0.2, -0.4))
        return cls(
            audiences=_sampled(everyone.matrix(everyone.lift).T.tocsr(), rng),
            baskets=_sampled(baskets, rng),
            links=links,
            near=nearest(leaving @ links["alike"], reaching, np.arange(n_items), NEAR_LINKS),
            axes=_axes(everyone.matrix(light[user] * rarity[item]), rank, rng),
            rarity=rarity,
            of_users=np.column_stack([light, norm]).astype(np.float32),
        )

    def by_peers(self, own: Histories, count: int) -> Top:
        """The items of the users who are most like each of these."""
        width = len(self.of_users)
        rare = own.matrix(own.strengths.data * self.rarity[own.items])
        peers = largest(rare, self._to_peers, one_hot(own.users, width), PEERS).scaled(1)
        peers = Top(peers.columns, peers.values * np.sqrt(peers.values))
        return largest(peers.matrix(width), self.baskets, own.strengths, count)

    def by_links(self, start: sparse.csr_array, own: Histories, count: int) -> Top:
        """The items that are most like those of ``start``."""
        return largest(start, self.near, own.strengths, count)

    def by_axes(self, own: Histories, items: np.ndarray) -> np.ndarray:
        """The score of a low-pass filter."""
        tastes = own.matrix(own.strengths.data * self.rarity[own.items]) @ self._leading
        return _graph.dots(tastes, items, self._leading) * self.rarity[items] ** (2 * POWER - 1)

    def describe(self, own: Histories, items: np.ndarray) -> Features:
        """``items`` has each user's candidates, best first."""

        def blank(features: int) -> np.ndarray:
            return np.zeros((len(own), features, items.shape[1]), np.float32)

        graded = _graph.GRADED_PEER_FEATURES * (own.usual is not None)
        found = {"peers": blank(_graph.PEER_FEATURES + graded)}
        lifts, rare = parts(own.matrix(own.lift)), parts(own.matrix(self.rarity[own.items]))
        real, audiences = items % len(self.rarity), parts(self.audiences)
        _graph.through_peers(
            lifts, own.users, real, audiences, self.rarity, self.of_users, found["peers"]
        )
        for kind, links in self.links.items():
            found[kind] = blank(_graph.LINK_FEATURES + len(own.weights))
            _graph.through_links(rare, own.weights, real, parts(links), found[kind])
        first = real[:, :LEADERS]
        fading = np.ones(first.shape, np.float32) / (5 + np.arange(first.shape[1]))
        leaders, plain = parts(Top(first, fading).matrix(len(self.rarity))), own.weights[:0]
        found["led"] = blank(_graph.LINK_FEATURES)
        _graph.through_links(leaders, plain, real, parts(self.links["alike"]), found["led"])
        evidence = np.hstack([found["peers"][:, :3], found["alike"][:, -3:]])[:, :, :LEADERS]
        found["leaders"] = evidence.mean(axis=2, keepdims=True).repeat(items.shape[1], axis=2)
        weights = own.weights * self.rarity[own.items]
        for rank in {self.axes.shape[1] // part for part in PARTS} - {0}:
            out = found[f"axes {rank}"] = blank(_graph.AXIS_FEATURES + len(weights))
            _graph.through_axes(rare, weights, real, self.axes, rank, out)
            out[:, _graph.AXIS_FEATURES :] /= self.rarity[items][:, None]
        return found

    @cached_property
    def _leading(self) -> np.ndarray:
        return np.ascontiguousarray(self.axes[:, : self.axes.shape[1] // WALKED_PART])

    @cached_property
    def _to_peers(self) -> sparse.csr_array:
        users = self.audiences.indices
        entries = self.of_users[users, 1], users, self.audiences.indptr
        return sparse.csr_array(entries, self.audiences.shape)


def _sampled(matrix: sparse.csr_array, rng: np.random.Generator) -> sparse.csr_array:
    """With rows cut to their longest. All prefer the same columns, so that they still overlap."""
    starts, kept = matrix.indptr, np.ones(matrix.nnz, bool)
    place, lengths = rng.permutation(matrix.shape[1]), np.diff(starts)
    for row in np.flatnonzero(lengths > LONGEST_ROW):
        order = np.argsort(place[matrix.indices[starts[row] : starts[row + 1]]])
        kept[starts[row] + order[LONGEST_ROW:]] = False
    starts = np.append(0, np.cumsum(lengths.clip(0, LONGEST_ROW))).astype(np.int32)
    return sparse.csr_array((matrix.data[kept], matrix.indices[kept], starts), matrix.shape)


def _in_time(everyone: Histories, rarity: np.ndarray) -> dict[str, sparse.csr_array]:
    """Links to the items that come soon after each item, and to those on either side of it."""
    items, codes = everyone.items[everyone.in_time], np.arange(len(rarity))
    places = one_hot(items, len(rarity))
    after = places.T.tocsr() @ everyone.around(REACH, FADE, OTHER_DAY) @ places
    scale = sparse.diags_array(rarity, format="csr")
    return {
        kind: nearest(scale @ counts, scale, codes, LINKS)
        for kind, counts in (("after", after), ("beside", after + after.T))
    }


def _axes(matrix: sparse.csr_array, rank: int, rng: np.random.Generator) -> np.ndarray:
    """The leading right singular vectors, by subspace iteration from a random start."""
    rank = min(rank, min(matrix.shape) // 4)
    basis, across = rng.standard_normal((matrix.shape[1], rank), np.float32), matrix.T.tocsr()
    for _ in range(ROUNDS if rank else 0):
        for _ in range(PRODUCTS):
            basis = across @ (matrix @ basis)
        sizes, turn = linalg.eigh(basis.T @ basis)
        basis = basis @ (turn / np.sqrt(sizes.clip(1e-6 * sizes[-1] + 1e-30)))
    image = matrix @ basis
    return basis @ np.linalg.eigh(image.T @ image)[1][:, ::-1]
