"""The final top-N ranker: a network over each user's candidates, trained on held-out likes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Annotated

import numpy as np
from annotated_types import Ge
from scipy import sparse
from scipy.special import softmax

from ratecraft.features.history.feedback import Feedback
from ratecraft.models.base import Count
from ratecraft.models.ranking import listwise
from ratecraft.models.ranking._matrices import Top, filled
from ratecraft.models.ranking.base import Ranker
from ratecraft.models.ranking.graph import Features
from ratecraft.models.ranking.histories import Histories
from ratecraft.models.ranking.listwise import Batch, Network, Scale
from ratecraft.models.ranking.signals import Signals

FOLDS = 8
PAIRS_OVER_FOLDS = 1_000_000  # large data uses fewer folds
BLOCK, LISTS_IN_BATCH, SCALE_USERS = 128, 32, 512
SURE_PLACES = 20  # a miss further down a shortlist is learned from with a falling chance
EVENNESS = 0.5  # at 1 every list weighs the same, and at 0 every hit
# Without times, random folds may not resemble the task, so the networks' corrections are shrunk:
# as far as costs no more than one standard error on such folds.
UNTIMED_TRUST = 0.6
FEWEST_NEW_USERS = 200
DENSE = 25  # pairs an item, below which EASE adds nothing to the walks
SESSION_FITS = 4  # on all pairs; a fold makes do with one


@dataclass(frozen=True)
class Member:
    """A network, and how many of the lists that it learned from were of users without pairs."""

    scale: Scale
    network: Network
    new_users: int

    def scores(self, features: Features) -> np.ndarray:
        """One user at a time, so that rounding does not depend on who else is asked for."""
        return np.array([self.network.forward(own)[2] for own in self.scale.apply(features)])


@dataclass(frozen=True)
class Recommender:
    """All that a fitted :class:`Stacked` needs. A list depends on its user's history alone.

    Users without one get the most liked items, unless the networks learned from enough of them.
    """

    signals: Signals
    candidates: int
    members: tuple[Member, ...]

    def recommend(self, histories: Histories, count: int) -> Top:
        """Each user's best new items, padded with -1, and each one's share of the user's chances.

        Past the candidates a list goes on in the order of a longer shortlist, with a score of 0.
        """
        shape = len(histories), count
        lists = Top(np.full(shape, -1, np.int32), np.zeros(shape, np.float32))
        for rows in _blocks(np.arange(len(histories))):
            lists.columns[rows], lists.values[rows] = self._lists(histories[rows], count)
        return lists

    def _lists(self, own: Histories, count: int) -> Top:
        signals = self.signals
        shortlist = signals.shortlist(own, self.candidates)
        scores = _prior(shortlist)
        if self.members:
            features = signals.describe(own, shortlist)
            trust = UNTIMED_TRUST if own.days is None else 1
            scores += trust * np.mean([member.scores(features) for member in self.members], axis=0)
        scores[shortlist.columns < 0] = -1e9
        order = np.argsort(-scores, axis=1, kind="stable")[:, :count]
        chances = softmax(scores, axis=1) * (shortlist.columns >= 0)
        items, chances = Top(shortlist.columns, chances).at(order)
        if extra := count - items.shape[1]:
            longer = signals.shortlist(own, count).columns
            rest = [b[~np.isin(b, a) | (b < 0)][:extra] for a, b in zip(items, longer, strict=True)]
            items, chances = np.hstack([items, rest]), np.pad(chances, ((0, 0), (0, extra)))
        serves_new = any(member.new_users >= FEWEST_NEW_USERS for member in self.members)
        if not serves_new and (new := np.flatnonzero(own.counts == 0)).size:
            blank = np.full((len(new), count), -1)
            items[new] = filled(blank, own.strengths[new], signals.favourites)
            chances[new] = signals.likes[items[new]] / max(signals.likes.sum(), 1)
        return Top(items, chances)


@dataclass(eq=False, repr=False)
class Stacked(Ranker):
    """The mean of ``members`` networks that rescore each user's ``candidates``.

    Each has folds of its own. A fold learns the :class:`Signals` without its pairs, and a candidate
    is a hit if the fold holds a like for it. Folds are used until ``lists`` shortlists have been
    drawn. A ``rank`` of 0 leaves out the singular vectors, EASE, factors and sessions.
    """

    candidates: Count = 200
    rank: Annotated[int, Ge(0)] = 512
    lists: Count = 40_000
    members: Count = 2
    epochs: Count = 6
    seed: int = 0

    def _fit(self, feedback: Feedback) -> None:
        members = [self.member(feedback, number) for number in range(self.members)]
        self.state_ = self.assemble(self.signals(feedback), members)

    def member(self, feedback: Feedback, number: int) -> list[Member]:
        """One, or none if no fold has a hit to learn from."""
        rng, batches = np.random.default_rng([self.seed, number]), list[Batch]()
        wanted, new, scale = self.lists, 0, None
        count = min(self.candidates, feedback.rows.n_items)
        for hidden in _folds(feedback, rng)[: max(1, PAIRS_OVER_FOLDS // len(feedback))]:
            likes = feedback[hidden & feedback.liked]
            users = rng.permutation(np.unique(likes.rows.user))[:wanted]
            if len(users) and not hidden.all():
                wanted -= len(users)
                signals = Signals.learn(feedback[~hidden], self.rank, _dense(feedback), rng)
                scale, held = scale or _scale(signals, users[:SCALE_USERS], count), likes.matrix()
                new += int((signals.histories.counts[users] == 0).sum())
                for block in _blocks(users):
                    batches += _lessons(signals, scale, signals.histories[block], held, count, rng)
                del signals
        if not (scale and batches):
            return []
        return [Member(scale, listwise.train(batches, self.epochs, rng), new)]

    def signals(self, feedback: Feedback) -> Signals:
        rng = np.random.default_rng(self.seed)
        return Signals.learn(feedback, self.rank, _dense(feedback), rng, SESSION_FITS)

    def assemble(self, signals: Signals, members: Sequence[list[Member]]) -> Recommender:
        """The parts of a fit can be made side by side."""
        count = min(self.candidates, len(signals.likes))
        return Recommender(signals, count, tuple(chain.from_iterable(members)))

    def recommend(self, users: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        return self.state_.recommend(self.state_.signals.histories[users], count)

    def scores(self, users: np.ndarray) -> np.ndarray:
        """0 for all but the candidates."""
        lists = Top(*self.recommend(users, self.state_.candidates))
        return lists.matrix(self.seen_.shape[1]).toarray()


def _blocks(rows: np.ndarray) -> Iterator[np.ndarray]:
    return (rows[start : start + BLOCK] for start in range(0, len(rows), BLOCK))


def _dense(feedback: Feedback) -> bool:
    return len(feedback) >= DENSE * int(np.count_nonzero(feedback.total("item")))


def _folds(feedback: Feedback, rng: np.random.Generator) -> np.ndarray:
    """The feedback's own holdout if it is by time; else folds that deal out each user's pairs."""
    if len(feedback.hidden) == 1:
        return feedback.hidden
    fold = np.empty(len(feedback), int)
    fold[np.lexsort((rng.random(len(fold)), feedback.rows.user))] = np.arange(len(fold)) % FOLDS
    return fold == np.arange(FOLDS)[:, None]


def _scale(signals: Signals, users: np.ndarray, count: int) -> Scale:
    own = signals.histories[users]
    return Scale.learn(signals.describe(own, signals.shortlist(own, count)))


def _prior(shortlist: Top) -> np.ndarray:
    return np.log(shortlist.values + np.float32(0.02))


def _lessons(
    signals: Signals,
    scale: Scale,
    own: Histories,
    held: sparse.csr_array,
    count: int,
    rng: np.random.Generator,
) -> Iterator[Batch]:
    """The shortlists that have a hit, with every hit and a sample of the misses."""
    shortlist, held = signals.shortlist(own, count), held[own.users]
    items = shortlist.columns
    hit = held[np.repeat(np.arange(len(own)), count), items.ravel()].reshape(items.shape) > 0
    useful = np.flatnonzero(hit.any(axis=1))
    if not len(useful):
        return
    shortlist, hit = Top(items[useful], shortlist.values[useful]), hit[useful]
    inputs = scale.apply(signals.describe(own[useful], shortlist))
    chance = np.where(hit, 1, SURE_PLACES / np.arange(1, count + 1).clip(SURE_PLACES))
    drawn = (rng.random(hit.shape) < chance) & (shortlist.columns >= 0)
    offset = _prior(shortlist) - np.log(chance)
    target = hit * np.diff(held.indptr)[useful, None] ** -EVENNESS / LISTS_IN_BATCH
    for lists in np.array_split(np.arange(len(hit)), max(1, round(len(hit) / LISTS_IN_BATCH))):
        owner, place = drawn[lists].nonzero()
        at = lists[owner], place
        yield Batch(inputs[at].astype(np.float16), owner, offset[at], target[at])
