"""The kinds of model that a preset can name, and building one from its settings."""

import importlib
import inspect
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from ratecraft.pipeline.errors import UserError
from ratecraft.pipeline.members import user_class as own
from ratecraft.pipeline.settings.preset import OUTSIDE, ModelSpec, Preset, explain
from ratecraft.pipeline.store import keys


@dataclass(frozen=True)
class Kind:
    """Where a model's class is, and roughly how long it takes beside the others."""

    module: str
    name: str
    cost: float


KINDS = {
    "mean": Kind("ratecraft.models.means", "Mean", 0),
    "mf": Kind("ratecraft.models.sgd.factorisation", "MF", 1),
    "fm": Kind("ratecraft.models.sgd.factorisation", "FeatureFM", 2),
    "bayesian_fm": Kind("ratecraft.models.bayesian_fm.model", "BayesianFM", 20),
    "gaussian": Kind("ratecraft.models.gaussian.model", "GaussianResiduals", 3),
    "lightgbm": Kind("ratecraft.models.second_stage.trees", "ContextTrees", 30),
    "network": Kind("ratecraft.models.second_stage.network", "ContextNetwork", 25),
    "attention": Kind("ratecraft.models.second_stage.attention", "Attention", 100),
}
OWN = Kind("ratecraft.models.regressor", "Regressor", 10)
OUTSIDE_FILES = ("out_of_fold", "test")


def kind_of(name: str, spec: ModelSpec) -> Kind:
    if spec.is_own:
        return OWN
    if spec.kind not in KINDS:
        raise UserError(
            f"Model {name}: no kind {spec.kind!r}. The kinds are: {', '.join(KINDS)}, {OUTSIDE}, "
            "or a class, such as sklearn.linear_model.Ridge."
        )
    if spec.kind == "attention" and find_spec("torch") is None:
        raise UserError(
            f"Model {name} needs PyTorch. Install the neural extra from the project's folder: "
            'pip install ".[neural]", or with Make, add EXTRAS=neural.'
        )
    return KINDS[spec.kind]


def files_read(preset: Preset) -> list[Path]:
    """The preset's own files, and the user's modules and predictions that it depends on."""
    found = list(preset.files)
    for name, spec in preset.models.items():
        if spec.is_own:
            found += own.sources(name, spec)
        elif spec.kind == OUTSIDE:
            found += outside_files(name, spec).values()
    return list(dict.fromkeys(found))


def outside_files(name: str, spec: ModelSpec) -> dict[str, Path]:
    if "out_of_fold" not in spec.settings or spec.settings.keys() - set(OUTSIDE_FILES):
        raise UserError(f"Model {name} takes two settings, the files out_of_fold and test.")
    return {setting: Path(spec.found_in, str(file)) for setting, file in spec.settings.items()}


def model_key(name: str, spec: ModelSpec, seed: int) -> str:
    """A digest of the model's code and settings."""
    code = keys.code_key(kind_of(name, spec).module)
    if spec.is_own:
        code = keys.key(
            code,
            keys.code_key("ratecraft.pipeline.members.user_class"),
            own.code_key(name, spec),
            spec.ids,
        )
    return keys.key(code, spec.kind, spec.settings, seed)


def build(name: str, spec: ModelSpec, seed: int) -> Any:
    """The unfitted model, its settings checked against its constructor's annotations."""
    if spec.is_own:
        return own.build(name, spec, seed)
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
