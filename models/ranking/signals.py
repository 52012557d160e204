"""Candidate items for each user, and all that is known of them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from ratecraft.features.history.feedback import Feedback
from ratecraft.models.ranking._matrices import Top, filled, largest, one_hot
from ratecraft.models.ranking.base import favourites
from ratecraft.models.ranking.factors import Factors
from ratecraft.models.ranking.graph import Features, Graph
from ratecraft.models.ranking.histories import Histories
from ratecraft.models.ranking.profiles import RECENT_SHARES, Listed, Profiles
from ratecraft.models.ranking.regressions import Regressions
from ratecraft.models.ranking.sessions import Sessions

# Each source's weight in the choice of candidates, after scaling its best item to 1.
PEERS, LINKS, SECOND_STEP, AXES, IN_TIME, TRENDING, LISTED = 1.0, 0.4, 0.5, 0.5, 0.5, 0.2, 1.0
POOL = 2  # times the number of candidates
SEEDS = 60  # the items from which the second step starts
MOST_TRENDING = 100


@dataclass(frozen=True)
class Signals:
    """Everything here is learned from the ``feedback`` that it is given."""

    histories: Histories
    graph: Graph
    profiles: Profiles
    regressions: Regressions | None
    factors: tuple[Factors, ...]
    sessions: tuple[Sessions, ...]
    listed: tuple[Listed, ...]
    favourites: np.ndarray
    likes: np.ndarray
    trending: sparse.csr_array

    @classmethod
    def learn(
        cls,
        feedback: Feedback,
        rank: int,
        dense: bool,
        rng: np.random.Generator,
        session_fits: int = 1,
    ) -> "Signals":
        """Only ``dense`` feedback gets regressions and factors."""
        everyone, days = Histories.of(feedback), feedback.rows.time
        graph = Graph.learn(everyone, rank, rng)
        recent = np.zeros(feedback.rows.n_items, np.float32)
        if days is not None:
            recent = feedback.total("item", days >= np.quantile(days, 1 - RECENT_SHARES[0]))
            recent[np.argsort(-recent, kind="stable")[MOST_TRENDING:]] = 0
        in_sessions = rank and days is not None
        return cls(
            histories=Histories.of(feedback),
            graph=graph,
            profiles=Profiles.learn(feedback, graph),
            regressions=Regressions.learn(everyone, graph.axes)
            if dense and graph.axes.size
            else None,
            factors=Factors.learn(feedback, rng) if dense and rank else (),
            sessions=Sessions.several(everyone, rng, session_fits) if in_sessions else (),
            listed=tuple(Listed.learn(table, feedback) for table in feedback.pair_facts),
            favourites=favourites(feedback),
            likes=feedback.total("item", feedback.liked),
            trending=sparse.csr_array(recent[None]),
        )

    def shortlist(self, own: Histories, count: int) -> Top:
        """Each user's candidates, best first. The most liked items make up the number."""
        graph, pool, width = self.graph, POOL * count, len(self.likes)
        sources = [
            graph.by_peers(own, pool).scaled(PEERS),
            graph.by_links(own.strengths, own, pool).scaled(LINKS),
            *(table.candidates(own, self.likes, pool).scaled(LISTED) for table in self.listed),
        ]
        if own.days is not None:
            anyone, latest = one_hot(np.zeros(len(own), int), 1), own.matrix(own.recency)
            sources += [
                largest(latest, graph.links["beside"], own.strengths, pool).scaled(IN_TIME),
                largest(anyone, self.trending, own.strengths, MOST_TRENDING).scaled(TRENDING),
            ]
        seeds = self._merged(sources, own, SEEDS).matrix(width)
        sources.append(graph.by_links(seeds, own, pool).scaled(SECOND_STEP))
        items, values = self._merged(sources, own, pool)
        items = filled(items, own.strengths, self.favourites)
        values += Top(items, graph.by_axes(own, items).clip(0)).scaled(AXES).values
        order = np.argsort(np.where(items < 0, 1, -values), axis=1, kind="stable")
        return Top(items, values).at(order[:, :count])

    def describe(self, own: Histories, shortlist: Top) -> Features:
        items, place = shortlist.columns, np.arange(shortlist.columns.shape[1], dtype=np.float32)
        found = {"shortlist": np.stack(np.broadcast_arrays(shortlist.values, place), 1)}
        found |= self.graph.describe(own, items) | self.profiles.describe(own, items)
        found |= {f"listed {n}": table.describe(own, items) for n, table in enumerate(self.listed)}
        if self.sessions:
            found["sessions"] = np.mean([each.describe(own, items) for each in self.sessions], 0)
        if self.factors:
            found["factors"] = np.stack([each.scores(own, items) for each in self.factors], 1)
        if self.regressions:
            found["regressions"] = self.regressions.describe(own, items)
        return found

    def _merged(self, sources: list[Top], own: Histories, count: int) -> Top:
        joined = Top(*map(np.hstack, zip(*sources, strict=True)))
        return largest(joined.matrix(len(self.likes)), self._identity, own.strengths, count)

    @cached_property
    def _identity(self) -> sparse.csr_array:
        return sparse.eye_array(len(self.likes), dtype=np.float32, format="csr")
