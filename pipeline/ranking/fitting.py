"""The rankers of the track, and fitting them through the workers and the cache."""

from dataclasses import dataclass, replace

import numpy as np
from sklearn.base import clone

from ratecraft.features.digest import digest
from ratecraft.features.history.feedback import Catalogue, Feedback, gather
from ratecraft.models.ranking.base import Ranker
from ratecraft.models.ranking.ease import Ease
from ratecraft.models.ranking.neighbours import MostLiked, Neighbours
from ratecraft.models.ranking.pairwise import FOR_LISTS, PairwiseSVD, RankSVM
from ratecraft.models.ranking.stacked import Stacked
from ratecraft.pipeline.competition.competition import Competition
from ratecraft.pipeline.execution.tasks import Task
from ratecraft.pipeline.execution.workers import Workers
from ratecraft.pipeline.store import code
from ratecraft.pipeline.validation import folds

FINAL = "final"
FOLDS = 5
WIDE_CATALOGUE, MOST_WIDE_JOBS = 50_000, 2  # bounds memory on a machine with many cores


@dataclass(frozen=True)
class Request:
    """Lists of ``length`` for the sorted ``users``, and scores for ``pairs`` of user and item.

    ``source`` names the feedback that ``model`` learns from.
    """

    name: str
    model: Ranker
    source: str
    users: np.ndarray
    length: int
    pairs: tuple[np.ndarray, np.ndarray] | None = None


@dataclass(frozen=True)
class Ranked:
    """``items`` and ``scores`` have a row for each of ``users``; ``ordering`` one for each pair."""

    users: np.ndarray
    items: np.ndarray
    scores: np.ndarray
    ordering: np.ndarray | None


def final(seed: int) -> Ranker:
    return Stacked(seed=seed)


def compared(seed: int) -> dict[str, Ranker]:
    """The paper's model, its baselines and EASE. Each serves both tasks."""
    return {
        "pairwise_svd": PairwiseSVD(seed=seed),
        "pairwise_svd_svm": RankSVM(PairwiseSVD(), seed=seed),
        "pairwise_unrated_svm": RankSVM(PairwiseSVD().set_params(**FOR_LISTS), seed=seed),
        "user_cf_sum": Neighbours("user", "sum"),
        "item_cf_sum": Neighbours("item", "sum"),
        "user_cf_mean": Neighbours("user", "mean"),
        "item_cf_mean": Neighbours("item", "mean"),
        "ease": Ease(),
        "most_liked": MostLiked(),
    }


def prepare(
    competition: Competition,
    catalogue: Catalogue,
    threshold: float,
    seed: int,
    kept: np.ndarray | slice = slice(None),
) -> Feedback:
    """The ``kept`` training rows with their folds. The test file has no say in either."""
    feedback = gather(competition.data, catalogue, threshold, kept)
    scheme = "time" if competition.validation.scheme == "time" else "random"
    count = int(np.clip(len(feedback), 2, FOLDS))
    divided = folds.make(feedback.rows, feedback.rows[:0], scheme, count, seed)
    return replace(feedback, hidden=divided.hidden)


def run(requests: list[Request], sources: dict[str, Feedback], workers: Workers) -> list[Ranked]:
    source_keys = {name: digest(feedback) for name, feedback in sources.items()}
    tasks = []
    for request in requests:
        model = request.model
        asked = request.users, request.length, request.pairs
        key = digest(source_keys[request.source], code.of(__name__), model.get_params(), asked)
        cost = 10 if isinstance(model, Stacked) else 1
        tasks.append(Task(request.name, f"ranking/{request.name}-{key}", fit, (request,), cost))
    if any(feedback.rows.n_items > WIDE_CATALOGUE for feedback in sources.values()):
        workers = replace(workers, jobs=min(workers.jobs, MOST_WIDE_JOBS))
    results = workers.run(tasks, sources)
    return [results[task.entry] for task in tasks]


def fit(sources: dict[str, Feedback], request: Request) -> Ranked:
    model = clone(request.model).fit(sources[request.source])
    ordering = None if request.pairs is None else model.predict(*request.pairs)
    items, scores = model.recommend(request.users, request.length)
    return Ranked(request.users, items, scores, ordering)
