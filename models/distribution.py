"""A probability for each rating level, from predicted ratings and tallies of the known ones.

It is a conditional logit. A level's score starts from a normal model of the prediction. To that
come a curve over the levels for each fact of the row; a weight for each term of row and level, such
as the level's share of the user's ratings; and a change of sharpness for each reason for doubt.
Arrays have a line per level and a column per row, and ratings are in standard units.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.polynomial.legendre import legvander
from scipy.optimize import minimize

from ratecraft.features.history.tallies import Tally

DEGREE = 5  # of the curves
BLUR = 0.04  # of the range of levels, within which a tally speaks for neighbouring levels too
USUAL_RATINGS = 2  # with which each tally is drawn towards all ratings
CURVE_SPREAD, TERM_SPREAD, DOUBT_SPREAD = 0.1, 1.0, 0.2  # of the priors on the weights
AMPLE_CELLS = 100_000  # rows by levels; with fewer, the prior on the facts narrows
CONSTANT = 5  # as a fact, which widens the prior on the curve that all rows share
FARTHEST = 5  # standard deviations that a fact counts for
TOLERANCE = 0.5  # standard errors from the best weights
CURVATURE_CELLS = 30_000


@dataclass(frozen=True)
class Evidence:
    """``facts`` begins with the predicted rating. Each of ``terms`` has several tables.

    ``misses`` is each level's squared distance from that prediction, which ``doubts`` excuse.
    """

    facts: np.ndarray
    terms: list[Tally]
    doubts: np.ndarray
    misses: np.ndarray

    @classmethod
    def gather(
        cls,
        levels: np.ndarray,
        usual: np.ndarray,
        predictions: np.ndarray,
        tallies: list[Tally],
        absent: list[np.ndarray],
    ) -> "Evidence":
        """``predictions`` has the blend's and its members'; ``absent`` a line per side table."""
        mean, others = predictions[0], predictions[1:] - predictions[0]
        facts = [mean, mean * mean, mean * mean * mean, np.linalg.norm(others, axis=0), *others]
        steps = np.linspace(0, 1, len(levels), dtype=np.float32) / BLUR
        apart = np.abs(np.subtract.outer(steps, steps))
        blur = np.exp(-0.5 * apart.clip(max=5) ** 2) * (apart < 5)
        terms, doubts = [], [np.ones_like(mean), *absent]
        for counts, column in tallies:
            size = counts.sum(axis=0)
            share = counts / (size + 1)
            drawn = (counts + USUAL_RATINGS * usual[:, None]) / (size + USUAL_RATINGS)
            centre = levels @ drawn
            spread = np.log(np.maximum(levels**2 @ drawn - centre**2, 1e-4))
            own = np.array([centre, spread, (1 + size) ** -0.5])[:, column]
            facts += [*own, *(own * mean), own[0] ** 2]
            doubts.append(own[2] ** 2)
            favour = np.log(blur @ drawn / (blur @ usual)[:, None])
            terms.append(Tally(np.array([share, share * share, favour]), column))
        misses = np.square(np.subtract.outer(levels, mean)) / 2
        return cls(np.array(facts, np.float32), terms, np.array(doubts, np.float32), misses)


@dataclass(frozen=True)
class Logit:
    """The weights of facts, which count within ``limits``; of terms; and of doubts."""

    limits: np.ndarray
    bias: np.ndarray
    curves: np.ndarray
    weights: np.ndarray
    softening: np.ndarray

    def probabilities(self, evidence: Evidence) -> np.ndarray:
        scores = self.curves @ evidence.facts.clip(*self.limits) + self.bias[:, None]
        scores += self.softening @ evidence.doubts * evidence.misses
        own = np.split(self.weights, len(evidence.terms))
        for weights, (tables, column) in zip(own, evidence.terms, strict=True):
            scores += np.tensordot(weights, tables, 1).take(column, axis=1)
        return _softmax(scores)


class Learner:
    """Fits logits to subsets of the batches' rows, whose ratings are ``levels[level]``.

    Its weights are in standard deviations of their priors: the terms', doubts' and curves' in turn.
    """

    def __init__(self, levels: np.ndarray, batches: Sequence[Evidence], level: np.ndarray) -> None:
        self.levels, self.level = levels, level
        facts = np.hstack([batch.facts for batch in batches])
        centre, unit = facts.mean(axis=1, keepdims=True), facts.std(axis=1, keepdims=True)
        self.limits = np.array([centre - FARTHEST * unit, centre + FARTHEST * unit])
        facts, self.centre = facts.clip(*self.limits), centre[:, 0]
        self.mean, self.unit = facts[0], np.where(unit > 1e-4, unit, np.inf)
        self.unit /= np.float32(min(len(level) * len(levels) / AMPLE_CELLS, 1) ** 0.5)
        self.facts = np.vstack([np.full_like(self.mean, CONSTANT), (facts - centre) / self.unit])
        terms = [np.vstack([own.take(at, axis=2) for own, at in batch.terms]) for batch in batches]
        self.terms = np.concatenate(terms, axis=2)
        self.terms *= TERM_SPREAD
        self.doubt_spread = DOUBT_SPREAD / self._unexplained(slice(None))
        self.doubts = self.doubt_spread * np.hstack([batch.doubts for batch in batches])
        self.misses = np.hstack([batch.misses for batch in batches])
        degrees = np.arange(1, min(len(levels) - 1, DEGREE) + 1)
        curves = legvander(np.linspace(-1, 1, len(levels)), DEGREE)[:, degrees]
        self.basis = (CURVE_SPREAD * curves / degrees).astype(np.float32)
        self.whitening = self._whitening()

    def fit(self, subset: np.ndarray) -> tuple[Logit, np.ndarray]:
        """The logit, and its probabilities for all rows."""
        bias, slope = self._start(subset)
        start, rows = bias[:, None] + np.outer(slope, self.mean), np.flatnonzero(subset)
        given = np.ravel_multi_index((self.level[rows], rows), start.shape)

        def probabilities(steps: np.ndarray) -> np.ndarray:
            weights, softening, curves = self._unpacked(steps)
            scores = start + curves @ self.facts + np.tensordot(weights, self.terms, 1)
            return _softmax(scores + softening @ self.doubts * self.misses)

        def loss(steps: np.ndarray) -> tuple[float, np.ndarray]:
            weights, errors = self.whitening @ steps, probabilities(steps)
            value = weights @ weights / 2 - np.log(errors.take(given)).sum(dtype=np.float64)
            errors.ravel()[given] -= 1
            errors *= subset
            slopes = (
                np.tensordot(self.terms, errors),
                self.doubts @ np.sum(self.misses * errors, axis=0),
                (self.basis.T @ errors @ self.facts.T).ravel(),
            )
            return value, (np.concatenate(slopes) + weights) @ self.whitening

        options = {"gtol": TOLERANCE, "ftol": 0, "maxiter": 100}
        steps = np.zeros(len(self.whitening))
        steps = minimize(loss, steps, jac=True, method="L-BFGS-B", options=options).x
        weights, softening, curves = self._unpacked(steps)
        constant, curves = CONSTANT * curves[:, 0], curves[:, 1:] / self.unit.T
        bias += constant - curves @ self.centre
        curves[:, 0] += slope
        own = TERM_SPREAD * weights, self.doubt_spread * softening
        return Logit(self.limits, bias, curves, *own), probabilities(steps)

    def _unexplained(self, subset: np.ndarray | slice) -> float:
        errors = self.mean[subset] - self.levels[self.level[subset]]
        return float(np.clip((errors @ errors + 1) / (len(errors) + 1), 1e-3, 1))

    def _start(self, subset: np.ndarray | slice) -> tuple[np.ndarray, np.ndarray]:
        """By Bayes' rule, if predictions at each level are normal: a bias, and a slope in them."""
        unexplained = self._unexplained(subset)
        slope = self.levels / unexplained
        usual = np.bincount(self.level[subset], minlength=len(self.levels)) + 0.5
        return np.log(usual, dtype=np.float32) - (1 - unexplained) / 2 * self.levels * slope, slope

    def _unpacked(self, steps: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        ends = np.cumsum([len(self.terms), len(self.doubts)])
        weights, softening, curves = np.split((self.whitening @ steps).astype(np.float32), ends)
        return weights, softening, self.basis @ curves.reshape(-1, len(self.facts))

    def _whitening(self) -> np.ndarray:
        """The inverse root of the loss's curvature at the start. It saves L-BFGS most steps."""
        some = slice(None, None, self.misses.size // CURVATURE_CELLS + 1)
        bias, slope = self._start(slice(None))
        chances = _softmax(bias[:, None] + np.outer(slope, self.mean[some]))
        curves = (curve[:, None] * self.facts[:, None, some] for curve in self.basis.T)
        doubts = self.doubts[:, None, some] * self.misses[:, some]
        design = np.concatenate([self.terms[..., some], doubts, *curves])
        design -= np.einsum("pln,ln->pn", design, chances)[:, None]
        design *= np.sqrt(chances)
        design = design.reshape(len(design), -1)
        values, vectors = np.linalg.eigh(design @ design.T * np.float64(some.step))
        return vectors / np.sqrt(1 + values.clip(min=0))


def _softmax(scores: np.ndarray) -> np.ndarray:
    """In place. No probability is 0, nor so small that arithmetic on it is slow."""
    scores -= scores.max(axis=0)
    np.exp(np.maximum(scores, -30, out=scores), out=scores)
    scores /= scores.sum(axis=0)
    return scores
