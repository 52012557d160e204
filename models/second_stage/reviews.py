"""What the training file's reviews say of their users and items, for the other rows of those ids.

A review is as hidden as its rating: it is read only if the rating is, and never for its own pair.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg

from ratecraft.features.rows import Rows, Trait
from ratecraft.models.second_stage.kin import HINT

PARTS = 4
PENALTIES = {"tone": 2.0, "subject": 6.0}
PRIOR_REVIEWS = 3
ITERATIONS = 8
MOST_ROWS = 100_000  # that the scores are learned from


@dataclass(frozen=True)
class Impressions:
    """Sums of a count and of each score, over the reviews ``of_ids`` and ``of_pairs``.

    A review's *tone* is the rating that its words suggest, and its *subject* the mean that they
    suggest for the id's other ratings. Each is taken less what the review's rating would suggest.
    """

    name: str
    role: str
    of_ids: np.ndarray
    pairs: np.ndarray
    of_pairs: np.ndarray

    def columns(self, rows: Rows) -> dict[str, np.ndarray]:
        own = self.of_pairs[pd.Index(self.pairs).get_indexer(rows.pair)]
        count, *sums = (self.of_ids[rows.ids(self.role)[0]] - own).T
        return {
            f"{self.name}: {self.role} {score} {HINT}": (count > 0)
            * total
            / (count + PRIOR_REVIEWS)
            for score, total in zip(PENALTIES, sums, strict=True)
        }


def impressions(rows: Rows, target: np.ndarray) -> Iterator[Impressions]:
    for trait in rows.traits:
        if trait.role == "review":
            read = np.flatnonzero(
                ~np.isnan(target) & (np.diff(trait.matrix.indptr) > 0)[trait.index]
            )
            pairs, pair = np.unique(rows.pair[read], return_inverse=True)
            for role in ("user", "item"):
                ids, size = rows[read].ids(role)
                values = [np.ones(len(read)), *_scores(trait, read, ids, target[read]).T]
                of_ids, of_pairs = (
                    np.column_stack([np.bincount(codes, each, length) for each in values])
                    for codes, length in ((ids, size), (pair, len(pairs) + 1))
                )
                yield Impressions(trait.name, role, of_ids, pairs, of_pairs)


def _scores(trait: Trait, read: np.ndarray, ids: np.ndarray, ratings: np.ndarray) -> np.ndarray:
    """Each review is scored by a fit without any rating of its id."""
    words, parts = trait.matrix[trait.index[read]], ids % PARTS
    others = (np.bincount(ids, ratings)[ids] - ratings) / (np.bincount(ids)[ids] + 1)
    some = slice(None, None, -(-len(read) // MOST_ROWS))
    weights = _ridges(words[some], np.column_stack([ratings, others])[some], parts[some])
    scores = (words @ weights).reshape(len(read), PARTS, -1)[np.arange(len(read)), parts]
    given = np.column_stack([np.ones(len(read)), ratings])
    return scores - given @ np.linalg.lstsq(given, scores)[0]


def _ridges(words: sparse.csr_array, targets: np.ndarray, parts: np.ndarray) -> np.ndarray:
    """A column of weights for each part left out and each target, solved in the dual."""
    shown = np.repeat(parts[:, None] != np.arange(PARTS), targets.shape[1], axis=1)
    penalties, by_word = (
        np.tile(np.array([*PENALTIES.values()], np.float32), PARTS),
        words.T.tocsr(),
    )

    def centred(values: np.ndarray) -> np.ndarray:
        means = (values * shown).sum(axis=0) / np.maximum(shown.sum(axis=0), 1)
        return ((values - means) * shown).astype(np.float32)

    def system(flat: np.ndarray) -> np.ndarray:
        duals = flat.reshape(shown.shape)
        return (centred(words @ (by_word @ duals)) + penalties * duals).ravel()

    operator = LinearOperator((shown.size,) * 2, system, dtype=np.float32)
    duals = cg(operator, centred(np.tile(targets, PARTS)).ravel(), maxiter=ITERATIONS)[0]
    return by_word @ duals.reshape(shown.shape)
