"""Keys over everything that a result depends on: data, settings and code."""

import ast
from functools import cache
from importlib import metadata

from ratecraft.features.digest import digest
from ratecraft.pipeline.store.fingerprint import ROOT

FOLLOWED_PACKAGES = ("features", "models")
DISTRIBUTIONS = {"sklearn": "scikit-learn"} | {
    name: name for name in ("lightgbm", "numba", "numpy", "pandas", "scipy", "torch")
}


key = digest


@cache
def code_key(*modules: str) -> str:
    """A digest of modules, the models and features they import, and their libraries' versions."""
    found: dict[str, bytes | str] = {}
    waiting = list(modules)
    while waiting:
        name = waiting.pop()
        parts = name.removeprefix("ratecraft.").split(".")
        package = parts[0]
        path = ROOT.joinpath(*parts).with_suffix(".py")
        if package in DISTRIBUTIONS:
            found[package] = version(DISTRIBUTIONS[package])
        elif name not in found and (name in modules or package in FOLLOWED_PACKAGES):
            found[name] = path.read_bytes() if path.is_file() else b""
            waiting += _imports(found[name])
    return key(found)


@cache
def version(distribution: str) -> str:
    return next((found.version for found in metadata.distributions(name=distribution)), "")


@cache
def _imports(source: bytes) -> tuple[str, ...]:
    names: list[str] = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module:
            names += [node.module, *(f"{node.module}.{alias.name}" for alias in node.names)]
    return tuple(names)
