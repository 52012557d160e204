"""Digests of the installed code, taken without importing it. They go into the keys of results."""

import ast
import re
from functools import cache
from importlib import metadata
from pathlib import Path

from ratecraft.features.digest import digest

ROOT = Path(__file__).resolve().parents[2]
PACKAGES = ("features", "models", "pipeline")
FOLLOWED = ("features", "models")
IMPORT = re.compile(rb"(?m)^ *((?:from [\w.]+ )?import (?:\([^)]*\)|[\w., ]+$))")
LIBRARIES = {"sklearn": "scikit-learn"} | {
    name: name for name in ("lightgbm", "numba", "numpy", "pandas", "scipy", "torch")
}


@cache
def of(*modules: str) -> str:
    """Of modules, the models and features that they import, and their libraries' versions."""
    found: dict[str, bytes | str] = {}
    waiting = list(modules)
    while waiting:
        name = waiting.pop()
        parts = name.removeprefix("ratecraft.").split(".")
        path = ROOT.joinpath(*parts).with_suffix(".py")
        if parts[0] in LIBRARIES:
            found[parts[0]] = version(LIBRARIES[parts[0]])
        elif name not in found and (name in modules or parts[0] in FOLLOWED) and path.is_file():
            found[name] = path.read_bytes()
            waiting += _imports(found[name])
    return digest(found)


@cache
def product() -> str:
    """Of all of Ratecraft's own files: code, presets and templates."""
    paths = (path for package in PACKAGES for path in (ROOT / package).rglob("[!.]*"))
    own = (path for path in paths if path.is_file() and "__pycache__" not in path.parts)
    return digest({path.relative_to(ROOT).as_posix(): path.read_bytes() for path in own})


@cache
def version(distribution: str) -> str:
    return next((found.version for found in metadata.distributions(name=distribution)), "")


def is_ours(path: Path) -> bool:
    return any(path.is_relative_to(ROOT / package) for package in (*PACKAGES, "ratecraft"))


@cache
def _imports(source: bytes) -> tuple[str, ...]:
    names: list[str] = []
    for node in ast.parse(b"\n".join(IMPORT.findall(source))).body:
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module:
            names += [node.module, *(f"{node.module}.{alias.name}" for alias in node.names)]
    return tuple(names)
