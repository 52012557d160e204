"""The functions of a features file: finding them, and calling one with its result checked."""

import ast
import inspect
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import FunctionType
from typing import Any, TypeGuard

import numpy as np
import pandas as pd

from ratecraft.features.digest import digest
from ratecraft.pipeline.errors import UserError
from ratecraft.pipeline.members import user_code
from ratecraft.pipeline.store.cache import stamp
from ratecraft.pipeline.terminal import say

Given = Path | Sequence[Callable[..., Any]]


@dataclass(frozen=True)
class Feature:
    """``key`` is a digest of all that the function depends on, or empty if that cannot be told."""

    name: str
    function: Callable[..., Any]
    folder: Path
    key: str = ""

    @property
    def learns(self) -> bool:
        return "known" in inspect.signature(self.function).parameters

    def __call__(self, rows: pd.DataFrame, known: pd.DataFrame) -> pd.DataFrame:
        """A column of numbers or categories for each thing that the function returns."""
        rows = rows.reset_index(drop=True)
        taken = {"known": known.reset_index(drop=True)} if self.learns else {}
        with user_code.blamed(f"Feature {self.name}", self.folder):
            result = self.function(rows.copy(), **taken)
            dimensions = np.ndim(result)
            table = pd.DataFrame(result if dimensions else None)
        if len(table) != len(rows):
            raise UserError(
                f"Feature {self.name} must return a Series or DataFrame with a value for each of "
                f"its {len(rows):,} rows, and returned a {type(result).__name__} of {len(table):,}."
            )
        if table.columns.has_duplicates:
            raise UserError(f"Feature {self.name} returned two columns with the same name.")
        # Sorting leaves the rows' index in another order, and grouping puts keys before it.
        table = table.set_axis(table.index.get_level_values(-1))
        if table.index.is_unique and table.index.isin(rows.index).all():
            table = table.sort_index()
        single = dimensions == 1
        return pd.DataFrame(
            {
                self.name if single else f"{self.name}.{name}": typed(column.set_axis(rows.index))
                for name, column in table.items()
            },
            rows.index,
        )


def typed(column: pd.Series) -> pd.Series:
    """As numbers, or else as categories of text."""
    column = column.infer_objects()
    if isinstance(column.dtype, pd.CategoricalDtype):
        levels = column.cat.categories
        if levels.dtype.kind == "f" and (levels % 1).any():  # as from mapping bands to their means
            column = column.astype(float)
    if column.dtype.kind == "M":
        column = column - pd.Timestamp(0, tz=column.dt.tz)
    if column.dtype.kind == "m":
        column = column.dt.total_seconds()
    if column.dtype.kind in "biuf" or pd.api.types.infer_dtype(column) in ("boolean", "empty"):
        return column.astype("Float64").astype(float)
    found = pd.Categorical(
        column.map(str, na_action="ignore") if column.dtype == object else column
    )
    texts = pd.Categorical([str(value).removesuffix(".0") for value in found.categories])
    return pd.Series(texts.take(found.codes, allow_fill=True), column.index)


def load(given: Given) -> list[Feature]:
    """The public functions that a file defines, or the functions themselves."""
    features = _of_file(given) if isinstance(given, Path) else _of_functions(given)
    for feature in features:
        try:
            inspect.signature(feature.function).bind(
                None, **{"known": None} if feature.learns else {}
            )
        except TypeError:
            raise UserError(
                f"Feature {feature.name} must take (rows) or (rows, known). If it is only a "
                f"helper, call it _{feature.name}."
            ) from None
    return features


def _of_functions(functions: Sequence[Callable[..., Any]]) -> list[Feature]:
    """Namesakes, such as lambdas, are numbered."""
    features, seen = [], Counter[str]()
    for function in functions:
        if not (inner := _written(function)):
            raise UserError(f"features takes a file, or a list of functions, and not {function!r}.")
        seen[name := inner.__name__] += 1
        name += f"_{seen[name]}" * (seen[name] > 1)
        features.append(Feature(name, function, Path(inspect.getfile(inner)).parent))
    return features


def _written(value: Any) -> FunctionType | None:
    """The Python function that a value is, or wraps, or is a partial of."""
    inner = inspect.unwrap(value.func if isinstance(value, partial) else value)
    return inner if inspect.isfunction(inner) else None


def _of_file(path: Path) -> list[Feature]:
    if not path.is_file():
        raise UserError(f"{path}: no such file of features.")
    path = path.resolve()
    with user_code.blamed(path.name, path.parent):
        defined = user_code.run(path, path.parent)
        statements = ast.parse(path.read_bytes()).body
        imported = [p.read_bytes() for p in user_code.sources(path, path.parent) if p != path]
    functions = {s.name: s for s in statements if isinstance(s, ast.FunctionDef)}
    rest = [s for s in statements if s not in functions.values()]

    def key(name: str) -> str:
        """Of the function, those that it calls, the rest of the file, and files that they name."""
        used, names = [functions.get(name, ast.Pass()), *rest], {name}
        for statement in used:
            called = {n.id for n in ast.walk(statement) if isinstance(n, ast.Name)} - names
            used += [functions[other] for other in sorted(called & functions.keys())]
            names |= called
        texts = [n.value for s in used for n in ast.walk(s) if isinstance(n, ast.Constant)]
        named = [
            folder / text for text in texts if _is_name(text) for folder in (path.parent, Path())
        ]
        return digest(list(map(ast.dump, used)), imported, stamp(filter(Path.is_file, named)))

    def is_own(name: str) -> bool:
        """Whether by ``def`` or by assignment, as from a factory; but not by an import."""
        inner = _written(defined[name])
        return name in functions or bool(inner and inner.__module__ == defined["__name__"])

    public = [name for name in defined if not name.startswith("_") and is_own(name)]
    if not public:
        say(f"{path.name} defines no public function, so there are no own features.")
    return [Feature(name, defined[name], path.parent, key(name)) for name in public]


def _is_name(text: object) -> TypeGuard[str]:
    return isinstance(text, str) and text.isprintable() and len(text.encode()) < 250
