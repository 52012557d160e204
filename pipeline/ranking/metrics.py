"""Ranking metrics. Each is a mean over users, with equal weight."""

import numpy as np

from ratecraft.features.jit import jit


def kendall_taus(user: np.ndarray, rating: np.ndarray, score: np.ndarray) -> np.ndarray:
    """Tau-b for each user who has two different ratings; 0 if all of their scores tie."""
    order = np.argsort(user, kind="stable")
    starts = np.append(np.unique(user[order], return_index=True)[1], len(user))
    counts = _count_pairs(starts, *(a[order].astype(np.float64) for a in (rating, score)))
    agreement, untied_ratings, untied_scores = counts[counts[:, 1] > 0].T
    return agreement / np.sqrt(untied_ratings * untied_scores.clip(1))


@jit
def _count_pairs(starts: np.ndarray, rating: np.ndarray, score: np.ndarray) -> np.ndarray:
    counts = np.zeros((len(starts) - 1, 3))
    for user in range(len(counts)):
        agreement = untied_ratings = untied_scores = 0
        for i in range(starts[user], starts[user + 1]):
            for j in range(starts[user], i):
                by_rating = (rating[i] > rating[j]) - (rating[i] < rating[j])
                by_score = (score[i] > score[j]) - (score[i] < score[j])
                agreement += by_rating * by_score
                untied_ratings += abs(by_rating)
                untied_scores += abs(by_score)
        counts[user, 0], counts[user, 1], counts[user, 2] = agreement, untied_ratings, untied_scores
    return counts


def sample_lists(user: np.ndarray, length: int, seed: int) -> np.ndarray:
    """The rows of a random list of ``length`` for each user who has that many."""
    order = np.lexsort((np.random.default_rng(seed).random(len(user)), user))
    _, starts, counts = np.unique(user[order], return_index=True, return_counts=True)
    return order[(starts[counts >= length, None] + np.arange(length)).ravel()]


def list_metrics(hits: np.ndarray, relevant: np.ndarray, length: int) -> dict[str, np.ndarray]:
    """Each user's MRR, MAP, NDCG and recall.

    ``hits`` marks the relevant items in each list, and ``relevant`` counts all of the user's.
    A list may fall short of ``length``.
    """
    ranks = np.arange(1, hits.shape[1] + 1)
    possible = np.minimum(relevant, length)
    ideal = np.cumsum(1 / np.log2(np.arange(possible.max(initial=0)) + 2))
    return {
        "mrr": (hits / ranks).max(axis=1),
        "map": (hits * hits.cumsum(axis=1) / ranks).sum(axis=1) / possible,
        "ndcg": hits @ (1 / np.log2(ranks + 1)) / ideal[possible - 1],
        "recall": hits.sum(axis=1) / relevant,
    }


def coverage(lists: np.ndarray, catalogue_size: int) -> float:
    """The share of the catalogue that is in at least one list."""
    return len(np.unique(lists[lists >= 0])) / catalogue_size


def mean(per_user: np.ndarray) -> float:
    """NaN if no user could be scored."""
    return float(per_user.mean()) if len(per_user) else np.nan
