"""Python's arguments as the command would have them: files in a folder, and a competition.toml."""

import atexit
import json
import os
import shutil
import tempfile
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd
import pyarrow as pa
import tomli_w

from ratecraft.pipeline.competition.source import open_path
from ratecraft.pipeline.errors import UserError
from ratecraft.pipeline.reading.matrix import FEWEST_COLUMNS
from ratecraft.pipeline.reading.names import KNOWN
from ratecraft.pipeline.settings.description import plain

SAMPLE = "sample_submission"
PathLike = str | os.PathLike[str]
# A table, or the settings of competition.toml for one, with the table as ``file``.
TableLike: TypeAlias = pd.DataFrame | PathLike | Mapping[str, Any]


@cache
def scratch() -> Path:
    """Lasts as long as Python does, so that runs without ``out`` reuse fits and are compared."""
    folder = Path(tempfile.mkdtemp(prefix="ratecraft-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


@contextmanager
def as_files(
    tables: Mapping[str, pd.DataFrame | PathLike],
) -> Iterator[tuple[Path, dict[str, Path]]]:
    """A folder with a file for each table, named after it."""
    with tempfile.TemporaryDirectory(dir=scratch()) as folder:
        yield (
            Path(folder),
            {name: _write(table, Path(folder), name) for name, table in tables.items()},
        )


@contextmanager
def competition(
    data: PathLike | None,
    train: TableLike | None,
    test: TableLike | bool | None,
    sides: Mapping[str, TableLike] | None,
    settings: Mapping[str, Any],
) -> Iterator[tuple[Path | None, str | None]]:
    """The data's path, and the text of a competition.toml where the arguments change that."""
    given = {
        name: _table(table)
        for name, table in (("train", train), ("test", test))
        if _is_given(table)
    }
    named = {name: _table(table) for name, table in by_name(sides).items()}
    settings = dict(settings) | ({"test": False} if test is False else {})
    if data is not None or "train" not in given:
        if named or any(isinstance(each.get("file"), pd.DataFrame) for each in given.values()):
            raise UserError("Give either a path to the data, or train with test and sides.")
        path = None if data is None else Path(data).expanduser()
        changes = settings | given
        own = tomllib.loads(open_path(path).description_text) if path and changes else {}
        yield path, _toml(_merged(own, changes)) if changes else None
        return
    if clash := named.keys() & {"train", "test"}:
        raise UserError(f"A side table cannot be called {min(clash)!r}.")
    tables, form = given | named, settings.get("submission")
    if isinstance(form, dict) and form.get("sample") is not None:
        tables[SAMPLE] = _table(form["sample"])
    with as_files({name: each.get("file", "") for name, each in tables.items()}) as (folder, paths):
        specs = {name: each | {"file": paths[name].name} for name, each in tables.items()}
        settings = {"name": "DataFrames", "test": False} | settings
        if any(len(each) > 1 for each in named.values()):  # the others' keys must be given too
            settings["sides"] = [{"name": name} | specs[name] for name in named]
        if SAMPLE in specs:
            settings = _merged(settings, {"submission": {"sample": specs[SAMPLE]}})
        yield folder, _toml(settings | {name: specs[name] for name in given})


def by_name(sides: object) -> dict[str, Any]:
    if not isinstance(sides, Mapping | None):
        raise UserError('sides takes a name for each table, as in sides={"movies": movies}.')
    return {str(name): table for name, table in (sides or {}).items()}


def _merged(own: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """A keyword such as ``roles`` adds to the file's table of that name."""
    both = (name for name in changes if all(isinstance(d.get(name), dict) for d in (own, changes)))
    return own | changes | {name: _merged(own[name], changes[name]) for name in both}


def _is_given(table: object) -> bool:
    return not (table is None or isinstance(table, bool))


def _table(table: Any) -> dict[str, Any]:
    return dict(table) if isinstance(table, Mapping) else {"file": table}


def _toml(settings: dict[str, Any]) -> str:
    stated = {name: value for name, value in settings.items() if value is not None}
    try:
        return tomli_w.dumps(json.loads(json.dumps(stated, default=_plain)))
    except TypeError as error:
        raise UserError(f"A setting is not one that competition.toml could hold: {error}") from None


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else os.fspath(value)


def _is_wide(table: pd.DataFrame) -> bool:
    named = KNOWN & {plain(str(column)) for column in table.columns}
    return not named and table.select_dtypes("number").shape[1] >= FEWEST_COLUMNS[True]


def _write(table: object, folder: Path, name: str) -> Path:
    if not name or Path(name).name != name or name.startswith("."):
        raise UserError(f"{name!r} cannot be the name of a table.")
    if isinstance(table, str | os.PathLike) and Path(table).expanduser().is_file():
        suffixes = "".join(Path(table).suffixes[-2:])
        return shutil.copyfile(Path(table).expanduser(), folder / f"{name}{suffixes}")
    table = table.to_frame() if isinstance(table, pd.Series) else table
    if not isinstance(table, pd.DataFrame):
        raise UserError(f"{name} must be a DataFrame or the path of a file, and is {table!r:.80}.")
    wide = name in ("train", "test") and table.index.names == [None] and _is_wide(table)
    flat = table.rename_axis("Unnamed: 0") if wide else table  # as to_csv would keep the ids
    ids = [level for level in flat.index.names if level is not None and level not in flat.columns]
    flat = flat.set_axis(list(map(_label, flat.columns)), axis=1)
    flat = flat.reset_index(ids, allow_duplicates=True).rename(columns=str) if ids else flat
    if flat.columns.has_duplicates:
        raise UserError(
            f"{name} has more than one column {flat.columns[flat.columns.duplicated()][0]!r}."
        )
    cells = {column: _storable(flat[column].reset_index(drop=True)) for column in flat}
    try:
        pd.DataFrame(cells).to_parquet(folder / f"{name}.parquet", index=False)
    except (pa.ArrowException, UnicodeError) as error:
        raise UserError(f"{name} has cells that no file could hold: {error}") from None
    return folder / f"{name}.parquet"


def _label(column: object) -> str:
    """``("age", "max")``, as aggregating leaves it, is ``age_max``."""
    return "_".join(map(str, column)).strip("_") if isinstance(column, tuple) else str(column)


def _storable(cells: pd.Series) -> pd.Series:
    if isinstance(cells.dtype, pd.SparseDtype):
        cells = cells.sparse.to_dense()
    if cells.dtype.kind != "O" or cells.dropna().head(1000).map(pd.api.types.is_list_like).any():
        return cells
    return cells.map(str, na_action="ignore")
