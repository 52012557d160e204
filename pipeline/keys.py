"""Keys over everything that a result depends on: data, settings and code."""

import ast
import dataclasses
import hashlib
from functools import cache
from importlib import metadata
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from pipeline.fingerprint import ROOT

FOLLOWED_PACKAGES = ("features", "models")
DISTRIBUTIONS = {"sklearn": "scikit-learn"} | {
    name: name for name in ("lightgbm", "numba", "numpy", "pandas", "scipy", "torch")
}


def key(*values: Any) -> str:
    """A digest of plain values, arrays, tables and dataclasses of them."""
    digest = hashlib.sha256()
    _feed(digest, values)
    return digest.hexdigest()[:20]


@cache
def code_key(*modules: str) -> str:
    """A digest of modules, the models and features they import, and their libraries' versions."""
    found: dict[str, bytes | str] = {}
    waiting = list(modules)
    while waiting:
        name = waiting.pop()
        package = name.partition(".")[0]
        path = ROOT.joinpath(*name.split(".")).with_suffix(".py")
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


def _text_buffers(texts: pd.Series | pd.Index) -> tuple[np.ndarray, np.ndarray]:
    """The texts' lengths and bytes, without a Python string being made for each."""
    whole = pa.table({"text": texts})["text"].cast(pa.large_string()).combine_chunks()
    _, offsets, content = whole.buffers()
    ends = np.frombuffer(offsets, np.int64, len(whole) + 1, 8 * whole.offset)
    return np.diff(ends), np.frombuffer(content, np.uint8)[ends[0] : ends[-1]]


def _feed(digest: Any, value: Any) -> None:
    match value:
        case np.ndarray():
            digest.update(f"{value.dtype}{value.shape}".encode())
            digest.update(np.ascontiguousarray(value).reshape(-1).view(np.uint8))
        case bytes():
            digest.update(hashlib.sha256(value).digest())
        case list() | tuple():
            digest.update(f"[{len(value)}".encode())
            for part in value:
                _feed(digest, part)
        case dict():
            _feed(digest, sorted(value.items(), key=lambda pair: str(pair[0])))
        case sparse.csr_array():
            _feed(digest, (value.shape, value.data, value.indices, value.indptr))
        case pd.DataFrame():
            _feed(digest, list(value.items()))
        case pd.Series(dtype=pd.CategoricalDtype()):
            _feed(digest, (value.cat.ordered, value.cat.categories, value.cat.codes.to_numpy()))
        case pd.Series(dtype=pd.StringDtype()) | pd.Index(dtype=pd.StringDtype()) if len(value):
            _feed(digest, (np.asarray(value.isna()), _text_buffers(value.fillna(""))))
        case pd.Series() | pd.Index():
            plain = isinstance(value.dtype, np.dtype) and value.dtype.kind in "fiubM"
            _feed(digest, value.to_numpy() if plain else repr(value.tolist()).encode())
        case _ if dataclasses.is_dataclass(value):
            _feed(digest, vars(value))
        case _:
            digest.update(f"{value!r},".encode())
