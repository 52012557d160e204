"""Users' own models: a class from a file beside their preset, or from an installed package."""

import importlib
import inspect
from contextlib import AbstractContextManager, suppress
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import clone

from ratecraft.features.digest import digest
from ratecraft.features.rows import Rows
from ratecraft.models.base import RatingModel, SettingError
from ratecraft.models.regressor import Regressor
from ratecraft.models.second_stage.regressor import ContextRegressor
from ratecraft.pipeline.errors import UserError
from ratecraft.pipeline.members import user_code
from ratecraft.pipeline.members.base import Fit, Member, SavedMember, Setup, Training
from ratecraft.pipeline.settings.preset import ModelSpec, Preset
from ratecraft.pipeline.store import code, migration
from ratecraft.pipeline.store.archive import Packed
from ratecraft.pipeline.terminal import say
from ratecraft.pipeline.validation.problem import Problem

VERSION = 2  # in version 1, a classifier gave hard labels


class UserClass(Member):
    """It cannot be stored without pickle, so it is fitted again to predict later."""

    cost = 10
    needs_training_data = True

    def __init__(self, name: str, spec: ModelSpec, setup: Setup) -> None:
        super().__init__(name, spec, setup)
        with _blamed(name, spec):
            made = _make(name, spec, setup.seed)
            self.files, self.checksums = _sources(spec), _checksums(name, spec)
        self.model = _as_rating_model(made, spec, setup.seed)
        self.settings = spec.settings | {"ids": spec.ids, "checksum": self.checksums["code"][:8]}
        self.settings |= {"inputs": spec.inputs} if spec.inputs else {}
        self.key = digest(
            code.product(), code.of(__name__, Regressor.__module__), self.checksums, setup.seed
        )
        self.shares_work = self.model.uses_gaussian
        self.search_space = getattr(made, "search_space", {})

    def fit(self, problem: Problem, fold: int | None, final: bool) -> Fit:
        with _blamed(self.name, self.spec):
            model = clone(self.model)
            try:
                model.fit(problem.shown(fold), problem.visible(fold))
            except SettingError as error:
                raise UserError(f"Model {self.name}: {error}.") from None
            held_out = None if fold is None else model.predict(problem.held_out(fold))
            test = model.predict(problem.asked) if final else None
            fit = Fit(held_out, test, curve=tuple(map(float, model.curve_)))
            if not fit.is_finite:
                raise UserError(f"Model {self.name} made a prediction that is not a number.")
            return fit

    def save(self, fits: tuple[Packed, ...]) -> SavedMember:
        return SavedMember(self.spec.origin, version=VERSION, checksums=self.checksums)

    @staticmethod
    def predict(
        name: str, saved: SavedMember, rows: Rows, training: Training | None, preset: Preset | None
    ) -> np.ndarray:
        spec = preset.models.get(name) if preset else None
        if not (training and spec and _settings_checksum(spec) == saved.checksums["settings"]):
            raise UserError(
                f"The blend uses {name}, a model of your own, which has to be fitted again. Add "
                "--preset with the run's preset file, whose code will then be run."
            )
        with _blamed(name, spec):
            released = migration.code_checksum([path.read_bytes() for path in _sources(spec)])
            if saved.checksums["code"] not in (_checksums(name, spec)["code"], released):
                raise UserError(
                    f"The code of {name} ({spec.kind}) has changed since the run, and its weight "
                    "in the blend may no longer be right. Use `ratecraft run` first."
                )
            say(f"Fitting {name} again, as your own models are not stored.")
            model = _as_rating_model(
                _make(name, spec, training.seed), spec, training.seed, saved.version
            )
            model.fit(training.rows, training.ratings)
            return model.predict(rows)


def _blamed(name: str, spec: ModelSpec) -> AbstractContextManager[None]:
    return user_code.blamed(f"Model {name}", Path(spec.found_in))


def _as_rating_model(made: Any, spec: ModelSpec, seed: int, version: int = VERSION) -> RatingModel:
    if isinstance(made, RatingModel):
        return made
    adapter = ContextRegressor if "context" in spec.inputs else Regressor
    return adapter(made, spec.ids, seed, "categories" in spec.inputs, probabilities=version > 1)


def _make(name: str, spec: ModelSpec, seed: int) -> Any:
    """The unfitted model. Unless the preset says otherwise, it gets the seed and one thread."""
    maker = _maker(name, spec)
    accepted = inspect.signature(maker).parameters
    defaults = {"random_state": seed, "seed": seed, "n_jobs": 1}
    model = maker(**{key: defaults[key] for key in defaults if key in accepted} | spec.settings)
    if not _is_regressor(model):
        raise UserError(f"Model {name}: {spec.kind} needs the methods fit and predict.")
    # Pipelines, and wrappers that take their settings as keywords, show them only here.
    settings = model.get_params() if hasattr(model, "set_params") else {}
    for key, value in settings.items():
        if value is None and (last := key.rpartition("__")[2]) in ("random_state", "n_jobs"):
            model.set_params(**{key: defaults[last]})
    return model


def _maker(name: str, spec: ModelSpec) -> Any:
    module, attribute = _parts(spec)
    if located := _locate(spec):
        found = user_code.run(*located).get(attribute)
        if callable(found):
            return found
        raise UserError(f"Model {name}: {located[0]} defines no class {attribute}.")
    found = None
    if all(part.isidentifier() for part in module.split(".")):
        with suppress(ModuleNotFoundError):
            found = getattr(importlib.import_module(module), attribute, None)
    if isinstance(found, type) and _is_regressor(found):
        return found
    raise UserError(
        f"Model {name}: {spec.kind} is no class with fit and predict, either in a file in "
        f"{spec.found_in} or in a package that is installed beside Ratecraft."
    )


def _checksums(name: str, spec: ModelSpec) -> dict[str, str]:
    """Of the settings, and of the user's files or else the installed package."""
    package = _parts(spec)[0].partition(".")[0]
    if paths := _sources(spec):
        checksum = digest([path.read_bytes() for path in paths])
    elif package in code.LIBRARIES:
        checksum = code.of(package)
    else:
        source = Path(inspect.getfile(_maker(name, spec))).read_bytes()
        owners = metadata.packages_distributions().get(package, [])
        checksum = digest(source, sorted(map(code.version, owners)))
    return {"settings": _settings_checksum(spec), "code": checksum}


def _settings_checksum(spec: ModelSpec) -> str:
    return digest(spec.kind, spec.ids, spec.settings, *spec.inputs)


def _sources(spec: ModelSpec) -> tuple[Path, ...]:
    located = _locate(spec)
    return tuple(user_code.sources(*located)) if located else ()


def _parts(spec: ModelSpec) -> tuple[str, str]:
    """The module and the class in ``a.b.Class``, ``a.b:Class`` or ``a/b.py:Class``."""
    module, _, attribute = spec.kind.rpartition(":" if ":" in spec.kind else ".")
    return module, attribute


def _locate(spec: ModelSpec) -> tuple[Path, Path] | None:
    """The user's file and the folder that it imports from; ``None`` for an installed class."""
    module, folder = _parts(spec)[0], Path(spec.found_in)
    if module.endswith(".py"):
        return (folder / module, (folder / module).parent) if (folder / module).is_file() else None
    stem = module.replace(".", "/")
    paths = (folder / f"{stem}.py", folder / stem / "__init__.py")
    return next(((p, folder) for p in paths if p.is_file() and not code.is_ours(p)), None)


def _is_regressor(candidate: Any) -> bool:
    return hasattr(candidate, "fit") and hasattr(candidate, "predict")
