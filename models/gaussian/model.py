"""A content model whose residuals are jointly Gaussian within each user."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from ratecraft.features.encoding import derived
from ratecraft.features.encoding.embeddings import Embeddings
from ratecraft.features.encoding.scaling import common_ids
from ratecraft.features.history.histories import Histories, distinct_ratings, in_batches
from ratecraft.features.rows import Rows
from ratecraft.models.base import Count, RatingModel
from ratecraft.models.gaussian import _process
from ratecraft.models.gaussian.content import ItemRegression, Ridge

CORRECTION_SPREAD = 0.015  # the prior's, in variances of the ratings
FEWEST_RATINGS_TO_CORRECT = 250
CORRECTION_ROWS = 400_000
EVIDENCE_STEPS = 10
EVIDENCE_ROWS = 25_000
EVIDENCE_SPAN = 64


@dataclass(frozen=True)
class Explanation:
    """The steps of a prediction, in standardised ratings. None of them saw the row's own rating."""

    terms: dict[str, np.ndarray]
    content: np.ndarray
    mean: np.ndarray
    variance: np.ndarray
    points: tuple[np.ndarray, ...]
    spans: np.ndarray


class GaussianResiduals(RatingModel):
    """A ridge on the side tables, a regression per item, then a Gaussian process per user.

    A user's residuals covary through a constant, the content prediction, the items' embeddings,
    a shared group and closeness in time, with weights that maximise the likelihood. Pairs of
    common items get a covariance of their own. A history longer than ``span`` is cut into
    pieces, so the cost stays linear in the number of ratings.
    """

    def __init__(
        self, blocks: Sequence[str] | None = None, implicit: bool = True, span: Count = 300
    ) -> None:
        self.blocks = blocks
        self.implicit = implicit
        self.span = span

    def _fit(self, rows: Rows, target: np.ndarray) -> None:
        self.learn(rows, *distinct_ratings(rows, target))

    def _predict(self, rows: Rows) -> np.ndarray:
        return in_batches(rows, lambda batch: self.only(batch.user).explain(batch).mean)

    def learn(self, context: Rows, rows: Rows, target: np.ndarray) -> None:
        """Fit to the output of ``distinct_ratings``."""
        self.embeddings_ = Embeddings.learn(context, context.select(self.blocks), self.implicit)
        self.day_ = derived.day_length(context)
        self.ridge_ = Ridge.fit(rows, rows.select(self.blocks), target)
        shared = self.shared(rows)
        self.items_, self.item_term_ = ItemRegression.fit(
            rows, self.embeddings_, target - shared - self.ridge_.biases["user"][rows.user]
        )
        self.rated_, self.target_ = rows, target
        self.content_ = shared + self.item_term_
        self.histories_ = Histories.cut(rows, self.span)
        self.slots_ = common_ids(rows.item, rows.n_items, FEWEST_RATINGS_TO_CORRECT)
        self._maximise_evidence()
        if self.slots_.any():
            self._correct_items()

    def shared(self, rows: Rows) -> np.ndarray:
        """The part of a prediction that comes from the side tables and the group."""
        return np.add.reduce(list(self.ridge_.terms(rows).values()))

    def ratings_of(self, rows: Rows) -> np.ndarray:
        """The standardised rating of each row's pair, NaN where the fit saw none."""
        found = pd.Index(self.rated_.pair).get_indexer(rows.pair)
        return np.append(self.target_, np.nan)[found]

    def only(self, users: np.ndarray) -> Self:
        """A copy that knows the histories of ``users`` alone, and works on nothing else."""
        return self.part(np.isin(self.rated_.user, users, kind="table").nonzero()[0], self.span)

    def part(self, kept: np.ndarray, span: int) -> Self:
        """A copy with just the ``kept`` places of ``rated_``, in spans of at most ``span``."""
        part = copy(self)
        part.rated_, part.target_ = self.rated_[kept].compact(), self.target_[kept]
        part.content_, part.item_term_ = self.content_[kept], self.item_term_[kept]
        part.histories_ = Histories.cut(part.rated_, span)
        return part

    def explain(self, rows: Rows) -> Explanation:
        terms = self.ridge_.terms(rows)
        terms["item term"] = self.items_.predict(rows, self.embeddings_)
        content = np.add.reduce(list(terms.values()), dtype=np.float64)
        points, spans = self.points(rows, content), self.histories_.find(rows)
        order = np.argsort(spans, kind="stable")
        starts = np.searchsorted(spans[order], np.arange(len(self.histories_.starts)))
        mean, variance = np.empty((2, len(rows)))
        mean[order], variance[order] = _process.predict(
            *self._process(), starts, tuple(part[order] for part in points)
        )
        return Explanation(terms, content, content + mean, variance, points, spans)

    def explain_rated(self) -> Explanation:
        """For ``rated_``, each row from the others."""
        terms = self.ridge_.terms(self.rated_) | {"item term": self.item_term_}
        process = self._process()
        mean, variance = _process.leave_one_out(*process)
        spans = self.histories_.own()
        return Explanation(terms, self.content_, self.content_ + mean, variance, process[1], spans)

    def points(self, rows: Rows, content: np.ndarray) -> tuple[np.ndarray, ...]:
        features = [np.ones(len(rows)), content, *self.embeddings_.of_items(rows).T]
        days = np.full(len(rows), np.nan) if rows.time is None else rows.time / self.day_
        return (
            np.stack(features, axis=1, dtype=np.float32),
            rows.group.astype(np.int32),
            days,
            self.slots_[rows.item],
        )

    def _process(self) -> tuple:
        points = self.points(self.rated_, self.content_)
        return self.histories_.starts, points, self.target_ - self.content_, self.kernel_

    def _maximise_evidence(self) -> None:
        """Multiplicative updates of the covariance weights, on a sample of short spans."""
        rng = np.random.default_rng(0)
        starts = self.histories_.starts
        chosen = rng.permutation(len(starts) - 2)
        sizes = np.minimum(np.diff(starts)[chosen], EVIDENCE_SPAN)
        enough = np.cumsum(sizes) <= EVIDENCE_ROWS
        sample = np.concatenate(
            [
                np.sort(rng.permutation(np.arange(starts[n], starts[n + 1]))[:EVIDENCE_SPAN])
                for n in chosen[enough]
            ]
        )
        ends = np.cumsum(sizes[enough])
        spans = np.column_stack([ends - sizes[enough], ends])
        points = self.points(self.rated_[sample], self.content_[sample])
        residuals = (self.target_ - self.content_)[sample]
        weights = np.full(points[0].shape[1] + _process.OTHER_WEIGHTS, 0.04)
        weights[-1] = 0.5
        weights *= residuals.var() + 1e-3
        self.kernel_ = weights, np.zeros((self.slots_.max() + 1,) * 2)
        for _ in range(EVIDENCE_STEPS):
            observed, expected = _process.evidence_terms(spans, points, residuals, self.kernel_)
            weights *= np.clip((observed + 1) / (expected + 1), 0.2, 5)
            weights[-1] = max(weights[-1], 1e-3)
        # Scales the embeddings' axes by how much they matter, for finding a row's neighbours.
        axes, spread = weights[2 : points[0].shape[1]], points[0][:, 2:].var(axis=0)
        self.metric_ = np.sqrt(axes / (axes @ spread + 1e-9)).astype(np.float32)

    def _correct_items(self) -> None:
        """One shrunken scoring step for the covariance of each pair of common items."""
        weights, corrections = self.kernel_
        users = np.unique(self.rated_.user)[:: -(-len(self.rated_) // CORRECTION_ROWS)]
        gradient, information = _process.correction_terms(*self.only(users)._process())
        step = (gradient / (information + CORRECTION_SPREAD**-2))[1:, 1:]
        # Taking away at most half of the noise keeps every covariance positive definite.
        values, vectors = np.linalg.eigh(step)
        corrections[1:, 1:] = vectors * np.maximum(values, -weights[-1] / 2) @ vectors.T
