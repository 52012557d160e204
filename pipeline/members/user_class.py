"""Users' own models: a class from a file beside their preset, or from an installed package."""

import importlib
import inspect
import runpy
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import metadata
from modulefinder import ModuleFinder
from pathlib import Path
from typing import Any

from ratecraft.pipeline.errors import UserError
from ratecraft.pipeline.settings.preset import ModelSpec
from ratecraft.pipeline.store import fingerprint, keys


def build(name: str, spec: ModelSpec, seed: int) -> Any:
    """The unfitted model. Unless the preset says otherwise, it gets the seed and one thread."""
    from ratecraft.models.base import RatingModel
    from ratecraft.models.regressor import Regressor

    with blamed(name, spec):
        make = _load(name, spec)
        accepted = inspect.signature(make).parameters
        defaults = {"random_state": seed, "seed": seed, "n_jobs": 1}
        model = make(**{key: defaults[key] for key in defaults if key in accepted} | spec.settings)
        if not _is_regressor(model):
            raise UserError(f"Model {name}: {spec.kind} needs the methods fit and predict.")
        # Pipelines, and wrappers that take their settings as keywords, show them only here.
        settings = model.get_params() if hasattr(model, "set_params") else {}
        for key, value in settings.items():
            if value is None and (last := key.rpartition("__")[2]) in ("random_state", "n_jobs"):
                model.set_params(**{key: defaults[last]})
    return model if isinstance(model, RatingModel) else Regressor(model, spec.ids, seed)


def sources(name: str, spec: ModelSpec) -> list[Path]:
    """The user's file, and the files around it that it imports. None for an installed class."""
    located = _locate(spec)
    if located is None:
        return []
    finder = ModuleFinder([str(located[0])])
    with blamed(name, spec):
        finder.run_script(str(located[1]))
    found = (getattr(module, "__file__", None) for module in finder.modules.values())
    return sorted(path for path in map(Path, filter(None, found)) if not _is_ours(path))


def code_key(name: str, spec: ModelSpec) -> str:
    """A digest of the user's files, or of the version of the installed package."""
    if paths := sources(name, spec):
        return keys.key([path.read_bytes() for path in paths])
    package = _parts(spec)[0].partition(".")[0]
    if package in keys.DISTRIBUTIONS:
        return keys.code_key(package)
    with blamed(name, spec):
        source = Path(inspect.getfile(_load(name, spec))).read_bytes()
    owners = metadata.packages_distributions().get(package, [])
    return keys.key(source, sorted(map(keys.version, owners)))


@contextmanager
def blamed(name: str, spec: ModelSpec) -> Iterator[None]:
    """Turn a failure in the user's model into a message with their file and line."""
    try:
        yield
    except (UserError, MemoryError):
        raise
    except (Exception, SystemExit) as error:
        frames = [(f.filename, f.lineno) for f in traceback.extract_tb(error.__traceback__)]
        theirs = [
            f" ({file}, line {line})"
            for file, line in frames
            if Path(file).is_relative_to(spec.found_in)
            and "site-packages" not in Path(file).parts
            and not _is_ours(Path(file))
        ]
        place = theirs[-1] if theirs else ""
        raise UserError(f"Model {name} failed{place}: {type(error).__name__}: {error}") from None


def _parts(spec: ModelSpec) -> tuple[str, str]:
    """The module and the class in ``a.b.Class``, ``a.b:Class`` or ``a/b.py:Class``."""
    module, _, attribute = spec.kind.rpartition(":" if ":" in spec.kind else ".")
    return module, attribute


def _locate(spec: ModelSpec) -> tuple[Path, Path] | None:
    """The folder that the user's file imports from, and that file."""
    module, folder = _parts(spec)[0], Path(spec.found_in)
    if module.endswith(".py"):
        return ((folder / module).parent, folder / module) if (folder / module).is_file() else None
    stem = module.replace(".", "/")
    paths = (folder / f"{stem}.py", folder / stem / "__init__.py")
    return next(((folder, path) for path in paths if path.is_file() and not _is_ours(path)), None)


def _load(name: str, spec: ModelSpec) -> Any:
    module, attribute = _parts(spec)
    if located := _locate(spec):
        found = _run(*located, sources(name, spec)).get(attribute)
        if callable(found):
            return found
        raise UserError(f"Model {name}: {located[1]} defines no class {attribute}.")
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


def _run(folder: Path, file: Path, imported: list[Path]) -> dict[str, Any]:
    """Run the file under a private name, so that it may be called models.py.

    Its modules are then forgotten: an edit is always seen, and a cluster is sent their code
    instead of their names.
    """
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
    importlib.invalidate_caches()
    before = set(sys.modules)
    try:
        return runpy.run_path(str(file), run_name="ratecraft_own_model")
    finally:
        for name in sys.modules.keys() - before:
            if getattr(sys.modules[name], "__file__", None) in [str(path) for path in imported]:
                del sys.modules[name]


def _is_regressor(candidate: Any) -> bool:
    return hasattr(candidate, "fit") and hasattr(candidate, "predict")


def _is_ours(path: Path) -> bool:
    return any(path.is_relative_to(fingerprint.ROOT / each) for each in fingerprint.PACKAGES)
