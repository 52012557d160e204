"""What counts, times and the side tables say of users and their candidates."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.ndimage import gaussian_filter1d
from sklearn.linear_model import Ridge

from ratecraft.features.encoding.derived import unit_rows
from ratecraft.features.history.feedback import Feedback, PairFacts
from ratecraft.models.ranking import _graph
from ratecraft.models.ranking._matrices import Top, largest, product
from ratecraft.models.ranking.graph import Features, Graph
from ratecraft.models.ranking.histories import Histories

PLAIN_FACTS, MOST_ITEM_FACTS, MOST_USER_FACTS = 3, 2000, 64
RECENT_SHARES = (0.1, 0.02)  # of all pairs
ITEM_PRIOR, SEASON_PRIOR = 10, 3  # in pairs
PERIODS = 64


@dataclass(frozen=True)
class Listed:
    """A side table of pairs: ``row[user, key[item]]`` picks the ``effect`` on the strength."""

    row: sparse.csr_array
    key: np.ndarray
    effect: np.ndarray

    @classmethod
    def learn(cls, table: PairFacts, feedback: Feedback) -> "Listed":
        facts = table.facts[np.roll(np.arange(table.facts.shape[0]), 1)]
        row = table.row[feedback.rows.user, table.key[feedback.rows.item]]
        ridge = Ridge(alpha=30.0, solver="sparse_cg", tol=1e-3).fit(facts[row], feedback.strength)
        return cls(table.row, table.key, ridge.predict(facts).astype(np.float32))

    def candidates(self, own: Histories, likes: np.ndarray, count: int) -> Top:
        entries = np.log(likes + 20), (self.key, np.arange(len(self.key)))
        members = sparse.csr_array(entries, (self.row.shape[1], len(self.key)))
        return largest(self.row[own.users].sign(), members, own.strengths, count)

    def describe(self, own: Histories, items: np.ndarray) -> np.ndarray:
        row = self.row[np.repeat(own.users, items.shape[1]), self.key[items.ravel()]]
        return np.stack([part.reshape(items.shape) for part in (row > 0, self.effect[row])], 1)


@dataclass(frozen=True)
class Profiles:
    """``of_items`` and ``of_users`` have a few numbers for each code.

    ``content`` has the items' side columns, and ``usual_content`` their mean over all pairs.
    ``facts`` has the users' side columns, and ``appeal`` how an item's users differ in them.
    ``seasons`` has each item's share of its pairs in each period, and ``edges`` parts the periods.
    """

    of_items: np.ndarray
    of_users: np.ndarray
    content: sparse.csr_array
    usual_content: np.ndarray
    facts: sparse.csr_array
    appeal: np.ndarray
    edges: np.ndarray
    seasons: np.ndarray

    @classmethod
    def learn(cls, feedback: Feedback, graph: Graph) -> "Profiles":
        rows, counts = feedback.rows, feedback.total("item")
        activity = feedback.total("user").clip(1)
        taste = feedback.total("user", np.log1p(counts)[rows.item]) / activity
        averaged = [np.log(activity)[rows.user], 1 / activity[rows.user], taste[rows.user]]
        averaged += [feedback.liked, feedback.strength] if feedback.graded else []
        if rows.time is not None:
            age = np.searchsorted(np.sort(rows.time), rows.time) / len(rows)
            averaged += [age, *(age >= 1 - share for share in RECENT_SHARES)]
        links = graph.links["alike"]
        reach = [(graph.axes**2).sum(axis=1) * graph.rarity**2, links.sum(0), links.sum(1)]
        of_items = [
            np.log(counts + 0.5),
            *((feedback.total("item", v) + v.mean()) / (counts + 1) for v in averaged),
            *(np.log(v + 0.01 * v.mean() + 1e-20) for v in reach),
            _commonest(feedback.item_facts, PLAIN_FACTS).toarray(),
        ]
        content = unit_rows(_commonest(feedback.item_facts, MOST_ITEM_FACTS))
        facts = _commonest(feedback.user_facts, MOST_USER_FACTS)
        usual = feedback.total("user") @ facts / len(rows)
        excess = product(feedback.matrix().T.tocsr(), facts) - counts[:, None] * usual
        edges, seasons = np.zeros(0), np.zeros((rows.n_items, 0), np.float32)
        if rows.time is not None:
            edges = np.quantile(rows.time, np.linspace(0, 1, PERIODS + 1)[1:-1], method="lower")
            at = rows.item.astype(np.int64) * PERIODS + np.searchsorted(edges, rows.time)
            seen = np.bincount(at, minlength=rows.n_items * PERIODS).reshape(-1, PERIODS)
            smooth = gaussian_filter1d(seen.astype(np.float32), 0.8) + SEASON_PRIOR / PERIODS
            seasons = smooth / (counts[:, None] + SEASON_PRIOR)
        return cls(
            of_items=np.column_stack(of_items).astype(np.float32),
            of_users=facts[:, :PLAIN_FACTS].toarray(),
            content=content,
            usual_content=counts @ content / len(rows),
            facts=facts,
            appeal=(excess / (counts[:, None] + ITEM_PRIOR)).astype(np.float32),
            edges=edges,
            seasons=seasons,
        )

    def describe(self, own: Histories, items: np.ndarray) -> Features:
        averaging = own.matrix(1 / own.counts[own.owner])
        usual, theirs = averaging @ self.of_items, self.of_items[items].transpose(0, 2, 1)
        of_users = [np.log1p(own.counts), usual, self.of_users[own.users]]
        if own.usual is not None:
            of_users.append(own.total(own.strengths.data - own.usual) / (own.counts + 1))
        if own.days is not None:
            of_users.append(np.log1p(own.total(own.recency)))
        whole = np.column_stack(of_users)[:, :, None]
        found = {"item": theirs, "user": np.broadcast_to(whole, (*whole.shape[:2], items.shape[1]))}
        found["unusual"] = np.abs(theirs - usual[:, :, None])
        if own.days is not None:
            at = own.owner * PERIODS + np.searchsorted(self.edges, own.days)
            shares = 1 / own.counts[own.owner], own.recency
            spans = (np.bincount(at, s, len(own) * PERIODS).reshape(-1, PERIODS) for s in shares)
            timely = [_graph.dots(span.astype(np.float32), items, self.seasons) for span in spans]
            found["season"] = np.stack(timely, 1)
        if self.facts.shape[1]:
            facts = self.facts[own.users].toarray().astype(np.float32)
            found["appeal"] = _graph.dots(facts, items, self.appeal)[:, None]
        if self.content.shape[1]:
            tastes = [product(averaging, self.content) - self.usual_content]
            if own.usual is not None:
                tastes.append(product(own.matrix(own.lift / own.counts[own.owner]), self.content))
            found["content"] = np.stack([self._likeness(taste, items) for taste in tastes], 1)
        return found

    def _likeness(self, taste: np.ndarray, items: np.ndarray) -> np.ndarray:
        facts = self.content[items.ravel()].tocoo()
        shared = facts.data * taste[facts.row // items.shape[1], facts.col]
        return np.bincount(facts.row, shared, items.size).reshape(items.shape)


def _commonest(facts: sparse.csr_array, count: int) -> sparse.csr_array:
    """The ``count`` columns that are filled most often."""
    filled = np.bincount(facts.indices, minlength=facts.shape[1])
    return facts[:, np.argsort(-filled, kind="stable")[:count]]
