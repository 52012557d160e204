"""A fitted Gaussian model, and the steps of its predictions."""

from dataclasses import dataclass

import numpy as np

from ratecraft.features.encoding.embeddings import Embeddings
from ratecraft.features.history.histories import Histories
from ratecraft.features.rows import Rows
from ratecraft.models.gaussian import _process
from ratecraft.models.gaussian._process import Kernel, Known, Points
from ratecraft.models.gaussian.items import ItemRegression
from ratecraft.models.gaussian.ridge import PARTS, Ridge

AXES = slice(2, None)  # a point's features after the constant and the content prediction


@dataclass(frozen=True)
class Rated:
    """The output of ``distinct_ratings``, and a content prediction for each."""

    rows: Rows
    target: np.ndarray
    content: np.ndarray

    def __getitem__(self, kept: np.ndarray) -> "Rated":
        return Rated(self.rows[kept].compact(), self.target[kept], self.content[kept])

    def by(self, users: np.ndarray) -> "Rated":
        return self[np.isin(self.rows.user, users, kind="table").nonzero()[0]]


@dataclass(frozen=True)
class Space:
    """Where rows lie for the Gaussian process. ``slots`` has each item's row of the corrections."""

    embeddings: Embeddings
    day: float
    slots: np.ndarray

    def points(self, rows: Rows, content: np.ndarray) -> Points:
        columns = [np.ones(len(rows)), content, *self.embeddings.of_items(rows).T]
        features = np.stack(columns, axis=1, dtype=np.float32)
        days = np.full(len(rows), np.nan) if rows.time is None else rows.time / self.day
        return Points(features, rows.group.astype(np.int32), days, self.slots[rows.item])

    def known(self, rated: Rated, starts: np.ndarray) -> Known:
        return Known(starts, self.points(rated.rows, rated.content), rated.target - rated.content)


@dataclass(frozen=True)
class Explanation:
    """The steps of a prediction, in standardised ratings. None of them saw the row's own rating.

    ``rated`` and ``known`` are the rows that it went by, and ``spans`` says which for each row.
    """

    terms: dict[str, np.ndarray]
    content: np.ndarray
    mean: np.ndarray
    variance: np.ndarray
    points: Points
    spans: np.ndarray
    rated: Rated
    known: Known


@dataclass(frozen=True)
class Gaussian:
    """``metric`` scales the embeddings' axes by how much they matter, for finding neighbours."""

    ridge: Ridge
    items: ItemRegression
    space: Space
    kernel: Kernel
    metric: np.ndarray
    span: int
    rated: Rated

    def explain(self, rows: Rows) -> Explanation:
        terms = self.ridge.terms(rows)
        terms["item term"] = self.items.predict(rows, self.space.embeddings)
        content = np.add.reduce(list(terms.values()), dtype=np.float64)
        rated = self.rated.by(rows.user)
        histories = Histories.cut(rated.rows, self.span)
        known = self.space.known(rated, histories.starts)
        points, spans = self.space.points(rows, content), histories.find(rows)
        order = np.argsort(spans, kind="stable")
        starts = np.searchsorted(spans[order], np.arange(len(histories.starts)))
        mean, variance = np.empty((2, len(rows)))
        mean[order], variance[order] = _process.predict(
            known, self.kernel, starts, Points(*(part[order] for part in points))
        )
        return Explanation(terms, content, content + mean, variance, points, spans, rated, known)


@dataclass(frozen=True)
class CrossFit:
    """The model without each part of the ``histories``, for describing the rated rows themselves.

    A row is described by the fit without its whole span: leaving out the row alone would let its
    rating return through the residuals of the user's other rows.
    """

    histories: Histories
    ridges: Ridge
    space: Space
    kernels: tuple[Kernel, ...]
    rated: Rated
    item_term: np.ndarray

    def terms(self, rows: Rows) -> dict[str, np.ndarray]:
        return self.ridges.terms(rows, parts_of(rows, self.histories))

    def explain(self, kept: np.ndarray, span: int) -> Explanation:
        """Each of the ``kept`` rated rows from the others of its span, at most ``span`` long."""
        rated = self.rated[kept]
        terms = self.terms(rated.rows) | {"item term": self.item_term[kept]}
        histories = Histories.cut(rated.rows, span)
        known = self.space.known(rated, histories.starts)
        parts = parts_of(rated.rows, self.histories)[histories.starts[:-2]]
        mean, variance = np.empty((2, len(kept)))
        for part, kernel in enumerate(self.kernels):
            _process.leave_one_out(known, kernel, np.flatnonzero(parts == part), mean, variance)
        content, points, spans = rated.content, known.points, histories.own()
        return Explanation(terms, content, content + mean, variance, points, spans, rated, known)


def parts_of(rows: Rows, histories: Histories) -> np.ndarray:
    return histories.find(rows) % PARTS
