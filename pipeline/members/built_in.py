"""Ratecraft's own kinds of model."""

import importlib
import inspect
import re
from importlib.util import find_spec
from typing import Any, NamedTuple, TypeVar

import numpy as np
from pydantic import TypeAdapter, ValidationError
from sklearn.base import clone

from ratecraft.features.digest import digest
from ratecraft.features.rows import Rows
from ratecraft.models.base import RatingModel, SettingError, UnknownFeatureError
from ratecraft.pipeline.errors import UserError
from ratecraft.pipeline.members.base import Fit, Member, SavedMember, Setup, Training
from ratecraft.pipeline.settings.preset import ModelSpec, Preset, explain
from ratecraft.pipeline.store import archive, code
from ratecraft.pipeline.validation.problem import Problem

FEWEST_FOLDS_TO_REUSE = 3


class Kind(NamedTuple):
    """Where a model's class is, its cost, and the version of its saved state."""

    module: str
    name: str
    cost: float
    version: int = 1


Model = TypeVar("Model")
KINDS = {
    "mean": Kind("ratecraft.models.means", "Mean", 0),
    "mf": Kind("ratecraft.models.sgd.factorisation", "MF", 1),
    "fm": Kind("ratecraft.models.sgd.factorisation", "FeatureFM", 2),
    "bayesian_fm": Kind("ratecraft.models.bayesian_fm.model", "BayesianFM", 20),
    "gaussian": Kind("ratecraft.models.gaussian.model", "GaussianResiduals", 3),
    "lightgbm": Kind("ratecraft.models.second_stage.trees", "ContextTrees", 12),
    "network": Kind("ratecraft.models.second_stage.network", "ContextNetwork", 25),
    "attention": Kind("ratecraft.models.second_stage.attention", "Attention", 100),
}


class BuiltIn(Member):
    def __init__(self, name: str, spec: ModelSpec, setup: Setup) -> None:
        super().__init__(name, spec, setup)
        self.model = _model(name, spec.kind, spec.settings, setup.seed)
        self.settings = self.model.get_params(deep=False)
        self.key = digest(code.of(KINDS[spec.kind].module, __name__), spec.kind, self.settings)
        self.cost, self.search_space = KINDS[spec.kind].cost, self.model.search_space
        self.reads_sides = self.settings.get("blocks", []) != []
        self.is_baseline, self.shares_work = (spec.kind == "mean", self.model.uses_gaussian)

    def plan(self, problem: Problem) -> dict[int | None, bool]:
        folds, reusable = len(problem.folds), self.model.reads_new_ratings
        if reusable and folds >= FEWEST_FOLDS_TO_REUSE and not problem.varies_by_fold:
            return dict.fromkeys(range(folds), True)
        return super().plan(problem)

    def fit(self, problem: Problem, fold: int | None, final: bool) -> Fit:
        try:
            fit = self._fit(problem, fold, final)
        except (MemoryError, OSError):  # the machine's trouble, which a second try may not meet
            raise
        except Exception as error:
            named = re.findall(r"\w+", str(error)) if isinstance(error, SettingError) else ()
            if self.spec.settings.keys() & named:
                raise UserError(f"Model {self.name}: {error}.") from None
            return Fit(None, failure=f"{type(error).__name__}: {error}")
        return fit if fit.is_finite else Fit(None, failure="a prediction is not a number")

    def _fit(self, problem: Problem, fold: int | None, final: bool) -> Fit:
        """Test rows are predicted from the saved form, exactly as ``ratecraft predict`` will."""
        model = clone(self.model).fit(problem.shown(fold), problem.visible(fold))
        held_out = None if fold is None else model.predict(problem.held_out(fold))
        curve = tuple(model.curve_)
        if not final:
            return Fit(held_out, curve=curve)
        if fold is not None:
            model = model.with_ratings(problem.shown(None), problem.visible(None))
        saved = archive.pack(model.learned())
        del model
        return Fit(
            held_out, _restored(self.model, saved).predict(problem.asked), saved, curve=curve
        )

    def save(self, fits: tuple[archive.Packed, ...]) -> SavedMember:
        kind = self.spec.kind
        return SavedMember(self.spec.origin, kind, KINDS[kind].version, self.settings, fits)

    @staticmethod
    def predict(
        name: str, saved: SavedMember, rows: Rows, training: Training | None, preset: Preset | None
    ) -> np.ndarray:
        later = UserError(f"Model {name} was saved by a later Ratecraft. Upgrade to use it.")
        if saved.kind not in KINDS or saved.version > KINDS[saved.kind].version:
            raise later
        model = _model(name, saved.kind, saved.settings, seed=0)
        try:
            return np.mean([_restored(model, fit).predict(rows) for fit in saved.fits], axis=0)
        except UnknownFeatureError:
            raise later from None


def _restored(model: RatingModel, saved: archive.Packed) -> RatingModel:
    return clone(model).restore(saved.open(model.learned_type()))


def _model(name: str, kind: str, given: dict[str, Any], seed: int) -> RatingModel:
    return configured(name, _estimator(name, kind), given, seed)


def configured(name: str, estimator: type[Model], given: dict[str, Any], seed: int) -> Model:
    """The unfitted model, its settings checked against its constructor's annotations."""
    parameters = inspect.signature(estimator).parameters
    settings = {"seed": seed} if "seed" in parameters else {}
    for setting, value in given.items():
        if setting not in parameters:
            known = ", ".join(parameters)
            raise UserError(f"Model {name} has no setting {setting!r}. It has: {known}.")
        try:
            settings[setting] = TypeAdapter(parameters[setting].annotation).validate_python(value)
        except ValidationError as error:
            raise UserError(f"Model {name}, {setting} = {value!r}: {explain(error)}.") from None
    return estimator(**settings)


def _estimator(name: str, kind: str) -> type[RatingModel]:
    if kind not in KINDS:
        raise UserError(
            f"Model {name}: no kind {kind!r}. The kinds are: {', '.join(KINDS)}, predictions, "
            "or a class, such as sklearn.linear_model.Ridge."
        )
    if kind == "attention" and find_spec("torch") is None:
        raise UserError(
            f"Model {name} needs PyTorch. Install the neural extra from the project's folder: "
            'pip install ".[neural]", or with Make, add EXTRAS=neural.'
        )
    try:
        return getattr(importlib.import_module(KINDS[kind].module), KINDS[kind].name)
    except OSError as error:
        raise UserError(
            f"Model {name} cannot load its library ({error}). LightGBM needs OpenMP: install "
            "libgomp1 on Debian or Ubuntu, or libomp with Homebrew on macOS."
        ) from None
