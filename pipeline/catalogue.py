"""The kinds of model that a preset can name, and building one from its settings."""

import importlib
import inspect
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

from pydantic import TypeAdapter, ValidationError

from pipeline import keys
from pipeline.errors import UserError
from pipeline.preset import ModelSpec, explain


@dataclass(frozen=True)
class Kind:
    """Where a model's class is, and roughly how long it takes beside the others."""

    module: str
    name: str
    cost: float


KINDS = {
    "mean": Kind("models.means", "Mean", 0),
    "mf": Kind("models.sgd", "MF", 1),
    "fm": Kind("models.sgd", "FeatureFM", 2),
    "bayesian_fm": Kind("models.bayesian_fm", "BayesianFM", 20),
    "gaussian": Kind("models.gaussian", "GaussianResiduals", 3),
    "lightgbm": Kind("models.trees", "ContextTrees", 30),
    "attention": Kind("models.attention", "Attention", 100),
}


def kind_of(name: str, spec: ModelSpec) -> Kind:
    if spec.kind not in KINDS:
        raise UserError(f"Model {name}: no kind {spec.kind!r}. The kinds are: {', '.join(KINDS)}.")
    if spec.kind == "attention" and find_spec("torch") is None:
        raise UserError(
            f"Model {name} needs PyTorch. Install the neural extra from the project's folder: "
            'pip install ".[neural]", or with Make, add EXTRAS=neural.'
        )
    return KINDS[spec.kind]


def model_key(name: str, spec: ModelSpec, seed: int) -> str:
    """A digest of the model's code and settings."""
    return keys.key(keys.code_key(kind_of(name, spec).module), spec.kind, spec.settings, seed)


def build(name: str, spec: ModelSpec, seed: int) -> Any:
    """The unfitted model, its settings checked against its constructor's annotations."""
    kind = kind_of(name, spec)
    try:
        estimator = getattr(importlib.import_module(kind.module), kind.name)
    except OSError as error:
        raise UserError(
            f"Model {name} cannot load its library ({error}). LightGBM needs OpenMP: install "
            "libgomp1 on Debian or Ubuntu, or libomp with Homebrew on macOS."
        ) from None
    parameters = inspect.signature(estimator).parameters
    settings = {"seed": seed} if "seed" in parameters else {}
    for setting, value in spec.settings.items():
        if setting not in parameters:
            known = ", ".join(parameters)
            raise UserError(f"Model {name} has no setting {setting!r}. It has: {known}.")
        try:
            settings[setting] = TypeAdapter(parameters[setting].annotation).validate_python(value)
        except ValidationError as error:
            raise UserError(f"Model {name}, {setting} = {value!r}: {explain(error)}.") from None
    return estimator(**settings)
