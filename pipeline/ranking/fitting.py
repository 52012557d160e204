"""Fitting rankers, and drawing the final lists, through the workers and the cache."""

from dataclasses import dataclass, replace

import numpy as np
from sklearn.base import clone

from ratecraft.features.digest import digest
from ratecraft.features.history.feedback import Feedback
from ratecraft.models.ranking.base import Ranker
from ratecraft.models.ranking.signals import Signals
from ratecraft.models.ranking.stacked import Member, Recommender, Stacked
from ratecraft.pipeline.execution.tasks import Task
from ratecraft.pipeline.execution.workers import Workers
from ratecraft.pipeline.ranking import rankers
from ratecraft.pipeline.store import code

WIDE_CATALOGUE, MOST_WIDE_JOBS = 50_000, 2  # bounds memory on a machine with many cores
USERS_IN_TASK = 2048
EVERYTHING = "all"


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


@dataclass(frozen=True)
class Fitted:
    """The final ranker with its lists for every user code, and the answers to the requests."""

    recommender: Recommender
    lists: Ranked
    answers: dict[str, Ranked]


def run(
    final: Stacked,
    length: int,
    requests: list[Request],
    sources: dict[str, Feedback],
    workers: Workers,
) -> Fitted:
    """``final`` learns from the source ``EVERYTHING``."""
    ours = code.of(__name__, rankers.__name__)
    source_keys = {name: digest(feedback, ours) for name, feedback in sources.items()}

    def entry(name: str, model: Ranker, source: str, *asked: object) -> str:
        settings = {key: v for key, v in model.get_params().items() if not isinstance(v, Ranker)}
        return (
            f"ranking/{name}-{digest(source_keys[source], type(model).__name__, settings, asked)}"
        )

    fitted = entry(rankers.FINAL, final, EVERYTHING)
    parts = [Task(rankers.FINAL, f"{fitted}-signals", fit_signals, (final,), 2)]
    for n in range(final.members):
        parts.append(Task(rankers.FINAL, f"{fitted}-{n}", fit_member, (final, n), 10))
    tasks = []
    for each in requests:
        name = entry(each.name, each.model, each.source, each.users, each.length, each.pairs)
        tasks.append(
            Task(each.name, name, fit, (each,), 15 if isinstance(each.model, Stacked) else 1)
        )
    fitting = workers
    if sources[EVERYTHING].rows.n_items > WIDE_CATALOGUE:
        fitting = replace(workers, jobs=min(workers.jobs, MOST_WIDE_JOBS))
    results = fitting.run(parts + tasks, sources)
    signals, *members = (results[task.entry] for task in parts)
    recommender = final.assemble(signals, members)
    answers = {task.label: results[task.entry] for task in tasks}

    users = np.arange(sources[EVERYTHING].rows.n_users)
    tasks = [
        Task("lists", f"ranking/lists-{digest(fitted, part, length)}", draw, (part, length))
        for part in np.split(users, range(USERS_IN_TASK, len(users), USERS_IN_TASK))
    ]
    results = workers.run(tasks, recommender)
    items, scores = map(np.vstack, zip(*(results[task.entry] for task in tasks), strict=True))
    return Fitted(recommender, Ranked(users, items, scores, None), answers)


def fit(sources: dict[str, Feedback], request: Request) -> Ranked:
    model = clone(request.model).fit(sources[request.source])
    ordering = None if request.pairs is None else model.predict(*request.pairs)
    items, scores = model.recommend(request.users, request.length)
    return Ranked(request.users, items, scores, ordering)


def fit_signals(sources: dict[str, Feedback], model: Stacked) -> Signals:
    return model.signals(sources[EVERYTHING])


def fit_member(sources: dict[str, Feedback], model: Stacked, number: int) -> list[Member]:
    return model.member(sources[EVERYTHING], number)


def draw(recommender: Recommender, users: np.ndarray, length: int) -> tuple[np.ndarray, np.ndarray]:
    items, scores = recommender.recommend(recommender.signals.histories[users], length)
    return items, scores
