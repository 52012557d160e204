"""Plain lines that say what each file and column was taken for."""

from collections import defaultdict

import numpy as np
import pandas as pd

from ratecraft.features.tables import SideTable
from ratecraft.pipeline.reading.folder import Folder
from ratecraft.pipeline.reading.table import Table
from ratecraft.pipeline.reading.text import WESTERN
from ratecraft.pipeline.settings.description import Columns, Description, Side

SHOWN = 6


def _few(names: list[str]) -> str:
    more = f" and {len(names) - SHOWN} more" if len(names) > SHOWN else ""
    return ", ".join(names[:SHOWN]) + more


def _types(spec: Columns, values: pd.DataFrame) -> list[str]:
    by_type = defaultdict(list)
    for name, dtype in values.dtypes.items():
        kind = {"f": "number", "M": "date"}.get(dtype.kind, "list")
        if isinstance(dtype, pd.CategoricalDtype):
            kind = "ordered" if dtype.ordered else "category"
        by_type[kind].append(str(name))
    by_type["ignored"] = [name for name, kind in spec.types.items() if kind == "ignored"]
    return [f"  {kind}: {_few(names)}" for kind, names in by_type.items() if names]


def _unreadable(table: Table, values: pd.DataFrame) -> list[str]:
    """Cells of number and date columns that hold something else."""
    counts = []
    for name in values.columns.intersection(table.columns):
        if values[name].dtype.kind not in "fM" or not values[name].hasnans:
            continue
        lost = values[name].isna() & (table.text(name) != "")
        if lost.any():
            counts.append(f"{name} {lost.sum():,} (as {table.text(name)[lost].iloc[0][:20]!r})")
    return [f"  cells taken as missing: {_few(counts)}"] if counts else []


def training(
    table: Table, values: pd.DataFrame, description: Description, lacking: list[str]
) -> list[str]:
    assert description.train and description.scale
    roles = ", ".join(f"{role} = {name}" for role, name in description.roles.columns().items())
    low, high = description.scale
    lines = [f"{table.name}: {len(table):,} training ratings, on a scale of {low:g} to {high:g}"]
    lines.append(f"  {roles}" + ("" if table.has_header else " (no header, so by position)"))
    if description.roles.pattern:
        lines.append(f"  {description.roles.pair} is read as {description.roles.pattern}")
    lines += _types(description.train, values) + _unreadable(table, values)
    if lacking:
        why = "not in the test file" if description.test else "given no type in competition.toml"
        lines.append(f"  {why}, so never a feature: {_few(lacking)}")
    return lines


def testing(table: Table, labelled: bool, unknown: dict[str, float]) -> list[str]:
    shares = ", ".join(f"{share:.1%} {role}" for role, share in unknown.items())
    labels = ", whose ratings are used only for test_rmse" if labelled else ""
    return [
        f"{table.name}: {len(table):,} test rows{labels}",
        f"  rows with an id unknown to the training file: {shares}",
    ]


def overlap(rated: np.ndarray) -> list[str]:
    share = f"{rated.sum():,} ({rated.mean():.1%})"
    line = f"  rows whose pair is in the training file too, which flatters test_rmse: {share}"
    return [line] if rated.any() else []


def side(
    table: Table, kept: Table, spec: Side, built: SideTable, rows: list[pd.DataFrame]
) -> list[str]:
    keys = " and ".join(f"{role} = {name}" for role, name in spec.keys.items())
    lines = [
        f"{table.name}: side table of {len(built.ids):,} rows, {keys}",
        *_types(spec, built.values),
    ]
    lines += _unreadable(kept, built.values)
    found = sum(len(each[list(built.keys)].merge(built.ids)) for each in rows)
    lines.append(f"  rows with an id unknown to it: {1 - found / sum(map(len, rows)):.1%}")
    if spec.title:
        lines.append(f"  titles: {spec.title}")
    if table.short.any():
        lines.append(f"  short rows, padded with empty cells: {table.short.sum():,}")
    if dropped := len(table) - len(built.ids):
        lines.append(f"  repeated rows and rows without an id, left out: {dropped:,}")
    return lines


def submission(description: Description) -> list[str]:
    spec = description.submission
    if spec.sample is None:
        return []
    sources = spec.copies | spec.patterns | dict.fromkeys(spec.counters, "the row number")
    columns = [f"{name} = {sources.get(name, 'the prediction')}" for name in spec.columns or ()]
    return [f"{spec.sample.file}: sample submission, {', '.join(columns)}"]


def code_pages(folder: Folder, description: Description) -> list[str]:
    return [
        f"{name} is not UTF-8, and was read as {found}. If its letters come out wrong, set its "
        "encoding in competition.toml."
        for name, found in folder.guessed.items()
        if not (description.layout and found == WESTERN)  # as those data sets are known to be
    ]


def unused(folder: Folder) -> list[str]:
    names = [name for name in folder.files if name not in folder.used]
    lines = [f"Not used: {name} ({folder.unused[name]})" for name in names if name in folder.unused]
    if others := [name for name in names if name not in folder.unused]:
        lines.append(f"Not used: {_few(others)}")
    return lines
