"""Reading side tables: one typed row for each key."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ratecraft.features.tables import ID_ROLES, SideTable
from ratecraft.pipeline.competition import gathering
from ratecraft.pipeline.competition.layout import Layout
from ratecraft.pipeline.competition.ratings import without_totals
from ratecraft.pipeline.competition.schema import SettledSide
from ratecraft.pipeline.competition.source import Source, optional
from ratecraft.pipeline.errors import UserError
from ratecraft.pipeline.reading.columns import ignored_columns, resolve_types, typed_columns
from ratecraft.pipeline.reading.folder import Folder
from ratecraft.pipeline.reading.ids import (
    NO_ID,
    among,
    canonical,
    check_notation,
    read_ids,
    spaced_like,
)
from ratecraft.pipeline.reading.names import TITLE_NAMES, likeliest
from ratecraft.pipeline.reading.numbers import is_missing, parse_numbers
from ratecraft.pipeline.reading.table import FEW, Table, joined
from ratecraft.pipeline.settings.description import OpenChoice, Side, file_setting


@dataclass(frozen=True)
class ReadSide:
    files: list[Table]
    parts: list[SettledSide]  # one for each file
    text: Table  # all their rows
    kept: Table  # the rows that ``built`` is made of
    built: SideTable

    @property
    def titles(self) -> dict[str, str]:
        column = self.parts[0].title
        if not column or self.parts[0].is_gathered or self.built.keys != ("item",):
            return {}
        pairs = zip(self.built.ids["item"].tolist(), self.kept.text(column).tolist(), strict=True)
        return {item: title for item, title in pairs if title}


def read_sides(
    source: Source, sides: list[Side], known: dict[str, pd.Series], train_file: str
) -> list[ReadSide]:
    done: list[ReadSide] = []
    for group in _joined(source.folder, sides):
        files, (first, *others) = ([table for table, _ in group], [side for _, side in group])
        table = _as_one(files)
        if "group" in first.keys and "group" not in known:
            raise UserError(f"{table.name} is keyed by group, but no column has that role.")
        name = first.name or source.folder.stem(first.file)
        if any(side.built.name == name and side.built.values.size for side in done):
            name = first.file
        for other in others:
            first = first.but(types=other.types | first.types, levels=other.levels | first.levels)
        spec = _settle(table, SettledSide.of(first, name=name), source.layout)
        parts = [
            SettledSide.of(each, name=name, types=spec.types, levels=spec.levels) for each in others
        ]
        with optional(group[-1][1].file):
            built, kept = build_side(table, spec, source.layout)
            for role in built.keys:
                built.ids[role] = spaced_like(built.ids[role], known[role])
            _check_ids(table.name, built, known, train_file)
        done.append(ReadSide(files, [spec, *parts], table, kept, built))
    return done


def mended(table: Table) -> Table:
    """The rest of a long row belongs to its last column, unless that is one of numbers.

    Without a header, many long rows mean that the rows end in a list, such as one of genre ids.
    """
    table = without_totals(table)
    long = table.surplus > 0
    many = long.sum() > max(FEW * len(table), 1)
    if long.any() and (table.has_header or not many):
        cells = table.text(table.columns[-1])[table.surplus == 0]
        if np.isfinite(parse_numbers(cells[~is_missing(cells)])[0]).sum() * 2 > len(
            cells
        ) or not len(cells):
            if many:
                table.take(np.flatnonzero(long)).require_full_rows()
            return table.without(long, "rows with too many values")
    return table


def _as_one(files: list[Table]) -> Table:
    widest = sorted(files, key=lambda table: -len(table.columns))
    return joined(" and ".join(each.name for each in files), widest) if files[1:] else files[0]


def _joined(folder: Folder, sides: list[Side]) -> list[list[tuple[Table, Side]]]:
    """The files of each side table. Those such as train_users.csv and test_users.csv are one.

    Kept apart, what is learned from the columns of one would never reach the ids of the other.
    """
    groups: list[list[tuple[Table, Side]]] = []
    for side in map(folder.completed, sides):
        with optional(side.file):
            table = mended(folder.read(side))
        for group in groups:
            earlier = _as_one([each for each, _ in group])
            if _continues(earlier, group[0][1], table, side):
                group.append((table, side))
                break
        else:
            groups.append([(table, side)])
    return groups


def _continues(first: Table, ours: Side, second: Table, theirs: Side) -> bool:
    """Whether two tables have the same keys and columns, and do not mostly differ on shared ids.

    One may lack some columns, if they share no id.
    """
    keys = {role: first.find(name) for role, name in ours.keys.items()}
    if (
        ours.is_gathered
        or theirs.is_gathered
        or keys != {role: first.find(name) for role, name in theirs.keys.items()}
    ):
        return False
    shared = [name for name in first.columns if second.find(name)]
    widths = sorted(len(table.columns) for table in (first, second))
    if None in keys.values() or len(shared) < max(widths[0], len(keys) + 1):
        return False
    compared = shared if widths[0] == widths[1] else list(map(str, keys.values()))
    top, bottom = (
        pd.DataFrame({name: canonical(table.text(name)) for name in compared}).drop_duplicates()
        for table in (first, second)
    )
    rows = pd.concat([top, bottom])
    if widths[0] < widths[1]:
        return first.has_header and not rows.duplicated().any()
    clashes = rows.drop_duplicates().duplicated(list(keys.values())).sum()
    return bool(clashes <= min(len(top), len(bottom)) / 2)


def _settle(table: Table, side: SettledSide, layout: Layout) -> SettledSide:
    """With its title column and the type of every column."""
    if cleaning := layout.cleaning.get(side.name):
        return side.but(types=cleaning.types(table, side))
    keys = [table.find(column) for column in (*side.keys.values(), side.link)]
    others = [name for name in table.columns if name not in keys]
    if side.is_gathered:
        suggested = resolve_types(table, side, others)
        return suggested.but(types=gathering.settled_types(table, suggested, side))
    if side.title is None and list(side.keys) == ["item"]:
        side = side.but(title=next(iter(likeliest(TITLE_NAMES, others)), None))
    if side.title and not any(table.find(name) == table.find(side.title) for name in side.types):
        side = side.but(types=side.types | {side.title: "text"})
    return resolve_types(table, side, others)


def build_side(table: Table, side: SettledSide, layout: Layout) -> tuple[SideTable, Table]:
    """The typed table with one row per key, and the text rows that it kept."""
    keys = {role: side.keys[role] for role in ID_ROLES if role in side.keys}
    needed = filter(None, (*keys.values(), side.link))
    keyed = np.all([~table.text(column).isin(NO_ID) for column in needed], axis=0)
    if not keyed.all():
        table = table.take(np.flatnonzero(keyed))
    ids = pd.DataFrame({role: read_ids(table, column) for role, column in keys.items()})
    if cleaning := layout.cleaning.get(side.name):
        values = cleaning.values(table, side)
    else:
        values = typed_columns(table, side, side.day_first)
    built = SideTable(side.name, tuple(keys), ids, values, ignored_columns(table, side))
    if side.is_gathered:
        return gathering.gathered(built, read_ids(table, side.link) if side.link else None), table
    if not ids.duplicated().any():
        return built, table
    if not side.repeated:
        _check_repeats(table, built, side)
    kept = np.flatnonzero(~ids.duplicated(keep=side.repeated or "first"))
    frames = (frame.iloc[kept].reset_index(drop=True) for frame in (ids, values, built.ignored))
    return SideTable(side.name, built.keys, *frames), table.take(kept)


def _check_repeats(table: Table, built: SideTable, side: Side) -> None:
    repeated = built.ids.duplicated(keep=False)
    compared = [built.ids, built.values, *([table.text(side.title)] if side.title else [])]
    rows = pd.concat([part[repeated] for part in compared], axis=1, ignore_index=True)
    ids = built.ids.loc[rows.drop_duplicates().index]
    clashing = ids[ids.duplicated(keep=False)]
    if len(clashing):
        first = clashing.iloc[0]
        one, other = map(table.where, clashing.index[(clashing == first).all(axis=1)][:2])
        both = (
            f"{one} and {other}"
            if table.parts
            else f"{one.replace(', line', ', lines')} and {other.split()[-1]}"
        )
        key = ", ".join(f"{role} {value!r}" for role, value in first.items())
        raise OpenChoice(
            f"{both}: {key} is repeated with different values. Which rows of an id count?",
            file_setting(side.file, "repeated", "first", "last", "all"),
        )


def _check_ids(name: str, side: SideTable, known: dict[str, pd.Series], source: str) -> None:
    for role in side.keys:
        ids = side.ids[role].drop_duplicates()
        check_notation(role, (name, ids), (source, known[role]))
        if len(ids) and not among(ids, known[role]).any():
            raise UserError(
                f"{name}: no {role} id matches any in {source}. It has ids like "
                f"{ids.iloc[0]!r}, against {known[role].iloc[0]!r}."
            )
