"""A content model whose residuals are jointly Gaussian within each user."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar, NamedTuple

import numpy as np

from ratecraft.features.encoding import derived
from ratecraft.features.encoding.embeddings import Embeddings
from ratecraft.features.encoding.scaling import common_ids
from ratecraft.features.history.histories import Histories, batches, distinct_ratings
from ratecraft.features.rows import Rows, distinct
from ratecraft.models.base import Count, RatingModel
from ratecraft.models.gaussian import _process
from ratecraft.models.gaussian._process import Kernel, Known, Weights
from ratecraft.models.gaussian.items import ItemRegression
from ratecraft.models.gaussian.ridge import PARTS, Ridge
from ratecraft.models.gaussian.state import AXES, CrossFit, Gaussian, Rated, Space, parts_of
from ratecraft.models.sharing import shared

SPAN = 300
CORRECTION_SPREAD = 0.015  # the prior's, in variances of the ratings
FEWEST_RATINGS_TO_CORRECT = 250
CORRECTION_ROWS = 400_000
EVIDENCE_STEPS = 7
EVIDENCE_ROWS = 25_000
EVIDENCE_SPAN = 64


@dataclass(eq=False, repr=False)
class GaussianResiduals(RatingModel):
    """A ridge on the side tables, a regression per item, then a Gaussian process per user.

    A user's residuals covary through a constant, the content prediction, the items' embeddings,
    a shared group and closeness in time, with weights that maximise the likelihood. Pairs of
    common items get a covariance of their own. A history longer than ``span`` is cut into
    pieces, so the cost stays linear in the number of ratings.
    """

    uses_gaussian: ClassVar[bool] = True
    recalls_pairs: ClassVar[bool] = True
    admits_sides: ClassVar[bool] = True

    blocks: Sequence[str] | None = None
    implicit: bool = True
    span: Count = SPAN
    state_: Gaussian = field(init=False)

    def _fit(self, rows: Rows, target: np.ndarray) -> None:
        self.state_ = fit_gaussian(rows, target, self.blocks, self.implicit, self.span).gaussian

    def _predict(self, rows: Rows) -> np.ndarray:
        out = np.empty(len(rows))
        for batch in batches(rows):
            out[batch] = self.state_.explain(rows[batch].compact()).mean
        return out


class GaussianFit(NamedTuple):
    """The model, and what only a second stage's training reads."""

    gaussian: Gaussian
    left_out: CrossFit


@shared
def fit_gaussian(
    context: Rows, target: np.ndarray, blocks: Sequence[str] | None, implicit: bool, span: int
) -> GaussianFit:
    rows, target = distinct_ratings(context, target)
    embeddings = Embeddings.learn(context, context.select(blocks), implicit)
    histories = Histories.cut(rows, span)
    parts = parts_of(rows, histories)
    ridges, residuals = Ridge.fit(rows, rows.select(blocks), embeddings.sets, target, parts)
    items, (item_term, last_item_term) = ItemRegression.fit(rows, embeddings, residuals, parts)
    del residuals
    rated = Rated(rows, target, ridges.predict(rows, parts) + item_term)
    slots = common_ids(rows.item, rows.n_items, FEWEST_RATINGS_TO_CORRECT)
    space = Space(embeddings, derived.day_length(context), slots)
    sample = _short_spans(rated, space, span)
    kernel = _maximise_evidence(sample, slots.max() + 1)
    axes, spread = kernel.weights.features[AXES], sample.points.features[:, AXES].var(axis=0)
    metric = np.sqrt(axes / (axes @ spread + 1e-9)).astype(np.float32)
    kernels = [kernel] * (PARTS + 1)
    if slots.any():
        kernels = _correct_items(kernel, rated, space, histories, span)
    # Points read no table of users. Side tables stay whole, so that a saved run holds them once.
    read = [b.compact() if b.role == "row" else b for b in rows.select(blocks) if b.role != "user"]
    personal = (t for t in rows.traits if t.personal and t.role != "user")
    bare = replace(rows, blocks=tuple(read), traits=tuple(personal))
    # A user's residuals must be those of the fit whose predictions they correct.
    ridge = ridges.of_all_rows(rows)
    kept = Rated(bare, target, ridge.predict(rows) + last_item_term)
    return GaussianFit(
        Gaussian(ridge, items, space, kernels[-1], metric, span, kept),
        CrossFit(histories, ridges, space, tuple(kernels[:-1]), rated, item_term),
    )


def _short_spans(rated: Rated, space: Space, span: int) -> Known:
    """A sample of the spans, and of each one's rows."""
    rng = np.random.default_rng(0)
    starts = Histories.cut(rated.rows, span).starts
    chosen = rng.permutation(len(starts) - 2)
    sizes = np.minimum(np.diff(starts)[chosen], EVIDENCE_SPAN)
    parts = [
        np.sort(rng.permutation(np.arange(starts[n], starts[n + 1]))[:EVIDENCE_SPAN])
        for n in chosen[np.cumsum(sizes) <= EVIDENCE_ROWS]
    ]
    return space.known(rated[np.concatenate(parts)], np.cumsum([0, *map(len, parts), 0]))


def _maximise_evidence(known: Known, slots: int) -> Kernel:
    """Multiplicative updates of the covariance weights."""
    width, variance = known.points.features.shape[1], known.residuals.var() + 1e-3
    weights = Weights.full(width, 0.04 * variance)._replace(noise=np.full(1, 0.5 * variance))
    kernel = Kernel(weights, np.zeros((slots, slots)))
    for _ in range(EVIDENCE_STEPS):
        observed, expected = Weights.full(width, 0.0), Weights.full(width, 0.0)
        _process.add_evidence(known, kernel, observed, expected)
        for weight, above, below in zip(weights, observed, expected, strict=True):
            weight *= np.clip((above + 1) / (below + 1), 0.2, 5)
        np.maximum(weights.noise, 1e-3, out=weights.noise)
    return kernel


def _correct_items(
    kernel: Kernel, rated: Rated, space: Space, histories: Histories, span: int
) -> list[Kernel]:
    """Per fit, one shrunken scoring step for the covariance of each pair of common items."""
    some = rated.by(distinct(rated.rows.user)[:: -(-len(rated.rows) // CORRECTION_ROWS)])
    known = space.known(some, Histories.cut(some.rows, span).starts)
    parts = parts_of(some.rows, histories)[known.starts[:-2]]
    spans = [np.flatnonzero(parts == part) for part in range(PARTS + 1)]
    terms = np.array([_process.correction_terms(known, kernel, own) for own in spans])
    kernels = []
    for gradient, information in terms.sum(axis=0) - terms:
        step = (gradient / (information + CORRECTION_SPREAD**-2))[1:, 1:]
        # Taking away at most half of the noise keeps every covariance positive definite.
        values, vectors = np.linalg.eigh(step)
        corrections = vectors * np.maximum(values, -kernel.weights.noise / 2) @ vectors.T
        kernels.append(Kernel(kernel.weights, np.pad(corrections, (1, 0))))
    return kernels
