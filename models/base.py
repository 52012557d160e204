"""What every rating model shares."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Generic, Self, TypeVar, get_type_hints

import numpy as np
from annotated_types import Ge, Gt, Le
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from ratecraft.features.rows import Rows
from ratecraft.models.admission.admission import Admission, admit
from ratecraft.models.repeats import Repeats

# The pipeline checks a preset's settings against the constructors' annotations.
Count = Annotated[int, Ge(1)]
Amount = Annotated[float, Ge(0)]
Share = Annotated[float, Gt(0), Le(1)]
SearchSpace = dict[str, tuple[float, float, str]]  # setting: low, high, and "log" or "linear"
State = TypeVar("State")


class SettingError(ValueError):
    """A model cannot work with one of its settings. The message names it."""


class UnknownFeatureError(ValueError):
    """A model was trained on a feature that cannot be computed. The message names it."""


@dataclass(frozen=True)
class Learned(Generic[State]):
    """All that a fitted model needs beside its settings. Constant ratings leave no state."""

    mean: float
    spread: float
    state: State | None
    repeats: Repeats | None = None
    admission: Admission | None = None


class RatingModel(RegressorMixin, BaseEstimator):
    """A model over :class:`Rows`, where a rating of NaN marks a row that is only context.

    Subclasses work on standardised ratings, so that their defaults suit any scale. They may
    record an error per epoch or tree in ``curve_``. One that is to be saved keeps all that
    prediction needs in ``state_``, a frozen record whose type it annotates.
    """

    search_space: ClassVar[SearchSpace] = {}
    reads_new_ratings: ClassVar[bool] = False  # whether it has ``with_ratings``
    uses_gaussian: ClassVar[bool] = False  # whether it gains from ``sharing`` with others that do
    recalls_pairs: ClassVar[bool] = False  # whether :class:`Repeats` corrects its predictions
    admits_sides: ClassVar[bool] = False  # whether it is shown only the side data that tells
    admission_: Admission | None = None
    curve_: Sequence[float] = ()
    repeats_: Repeats | None = None
    state_: Any

    def fit(self, rows: Rows, ratings: np.ndarray) -> Self:
        ratings = np.asarray(ratings, np.float64)
        known = ratings[~np.isnan(ratings)]
        if len(ratings) != len(rows) or not len(known) or not np.isfinite(known).all():
            raise ValueError("fit needs a rating or NaN for each row, and at least one rating")
        self.mean_ = float(known.mean())
        self.spread_ = float(known.std()) if known.min() < known.max() else 0.0
        del known
        if self.spread_:
            target = self._standardised(ratings)
            self.admission_ = self._admit(rows, target)
            self._fit(self._admitted(rows), target)
            self._recall(rows, ratings)
        return self

    def predict(self, rows: Rows) -> np.ndarray:
        check_is_fitted(self)
        if not self.spread_ or not len(rows):
            return np.full(len(rows), self.mean_)
        predictions = self._predict_admitted(rows).astype(np.float64)
        if self.repeats_:
            predictions = self.repeats_.correct(rows, predictions)
        return self.mean_ + self.spread_ * predictions

    def learned(self) -> Learned:
        check_is_fitted(self)
        state = self.state_ if self.spread_ else None
        return Learned(self.mean_, self.spread_, state, self.repeats_, self.admission_)

    @classmethod
    def learned_type(cls) -> Any:
        return Learned[get_type_hints(cls)["state_"]]  # type: ignore[misc]

    def restore(self, learned: Learned) -> Self:
        """Become the fitted model that had the same settings and gave ``learned``."""
        self.mean_, self.spread_, self.state_ = learned.mean, learned.spread, learned.state
        self.repeats_, self.admission_ = learned.repeats, learned.admission
        return self

    def with_ratings(self, rows: Rows, ratings: np.ndarray) -> Self:
        """The same fit, reading ``ratings`` in place of those that it was trained on."""
        raise NotImplementedError

    def _admit(self, rows: Rows, target: np.ndarray) -> Admission | None:
        if self.admits_sides and (rows.blocks or rows.traits):
            return admit(rows, target, getattr(self, "blocks", None))
        return None

    def _admitted(self, rows: Rows) -> Rows:
        return self.admission_.apply(rows) if self.admission_ else rows

    def _predict_admitted(self, rows: Rows) -> np.ndarray:
        return self._predict(self._admitted(rows))

    def _recall(self, rows: Rows, ratings: np.ndarray) -> None:
        if self.recalls_pairs:
            self.repeats_ = Repeats.learn(rows, self._standardised(ratings), self._predict_admitted)

    def _standardised(self, ratings: np.ndarray) -> np.ndarray:
        return (ratings - self.mean_) / self.spread_

    def _fit(self, rows: Rows, target: np.ndarray) -> None:
        raise NotImplementedError

    def _predict(self, rows: Rows) -> np.ndarray:
        raise NotImplementedError


def stopping_rows(rows: Rows, share: float, rng: np.random.Generator) -> np.ndarray:
    """Mark a share of the training rows to stop early on, never splitting a repeated pair."""
    pairs, pair_of_row = np.unique(rows.pair, return_inverse=True)
    return (rng.permutation(len(pairs)) < int(share * len(pairs)))[pair_of_row]
