"""Files given after a run, read by the run's schema alone."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from ratecraft.features.tables import Ratings, SideTable
from ratecraft.pipeline.competition import gathering, ratings
from ratecraft.pipeline.competition.alignment import align
from ratecraft.pipeline.competition.layout import Layout
from ratecraft.pipeline.competition.sample import digest
from ratecraft.pipeline.competition.schema import Schema
from ratecraft.pipeline.competition.sides import build_side, mended
from ratecraft.pipeline.competition.submission import SubmissionForm, fill_form
from ratecraft.pipeline.errors import UserError
from ratecraft.pipeline.reading.adjacency import as_pairs
from ratecraft.pipeline.reading.formats import read_table
from ratecraft.pipeline.reading.matrix import melted
from ratecraft.pipeline.reading.names import KNOWN
from ratecraft.pipeline.reading.numbers import read_numbers
from ratecraft.pipeline.reading.sources import single_file
from ratecraft.pipeline.reading.table import Table
from ratecraft.pipeline.reading.text import CODE_PAGES
from ratecraft.pipeline.settings.description import FileSpec, Side, plain


def read_rows(path: Path, schema: Schema) -> tuple[Ratings, SubmissionForm]:
    """Rows to predict, and the run's submission form for them."""
    spec, roles = schema.train, schema.roles
    like = schema.test or FileSpec(**spec.model_dump(include={"file", "decimal"}))
    table = _read_like(path, like, roles.columns().values(), schema)
    if like.matrix and len(table.columns) > len(spec.columns) + 1 and not table.find(roles.item):
        form_of = like.model_dump(include={"matrix", "empty", "first_id"})
        wide = replace(table, spec=table.spec.but(**form_of))
        table = melted(ratings.without_totals(wide), empty_cells=like.file == spec.file)
    table = align(ratings.require_rows(table, False), roles, spec.columns)
    table = ratings.with_ids(ratings.asked_rows(table, roles), roles)
    if roles.time and not schema.test and not table.find(roles.time):
        table = ratings.with_blank(table, roles.time)  # not yet known
    ids = ratings.id_columns(table, roles)
    _check_digits(table, ids, roles.columns(), schema)
    form = fill_form(table, schema.submission, roles)
    sample = schema.sample_order
    if sample and len(table) == len(sample.rows) and digest(form.ids) == sample.test_digest:
        order = np.array(sample.rows)
        form = replace(form, ids=form.ids.iloc[order].reset_index(drop=True), order=order)
    return ratings.build_rows(table, ids, roles, spec, schema.dated), form


def read_history(path: Path, schema: Schema, scale: tuple[float, float]) -> pd.DataFrame:
    """More rows like the training rows, by role. A rating or a time that they lack is NaN."""
    spec, roles = schema.train, schema.roles.but(group=None)
    table = _read_like(path, spec, roles.columns().values(), schema)
    table = align(as_pairs(ratings.require_rows(table)), roles, spec.columns)
    table = ratings.with_ids(table, roles)
    for column in (roles.time, roles.rating):
        table = ratings.with_blank(table, column) if column and not table.find(column) else table
    rating = read_numbers(table, roles.rating, allow_missing=True)
    kept = ~np.isin(rating, spec.unrated) & (spec.rated | (rating != 0))
    low, high = scale if spec.rated else (0, np.inf)
    problem = f"is outside the scale, {low:g} to {high:g}" if spec.rated else "is no count"
    table.reject(kept & ((rating < low) | (rating > high)), roles.rating, problem)
    ids = ratings.id_columns(table, roles)
    _check_digits(table, ids[["item"]], roles.columns(), schema)
    rows = ratings.build_rows(table, ids, roles, spec.but(types={}), schema.dated).roles
    return rows.assign(rating=rating)[kept]


def read_side(path: Path, schema: Schema, layout: Layout) -> list[SideTable]:
    """More rows for whichever of the run's side tables has this file's columns."""
    sides = {
        side.name: side for side in reversed(schema.sides) if _needed(side) or side.is_gathered
    }
    if not sides:
        raise UserError(f"{path.name}: the run had no side table, so it cannot use this one.")
    options, failures = [], []
    for side in sides.values():
        try:
            table = _named_like(_read_like(path, side, side.keys.values(), schema), side)
            options.append((_fit(side, table), side, table))
        except UserError as error:
            failures.append(error)
    if not options:
        raise failures[0]
    fit, side, table = max(options, key=lambda option: option[0])
    tied = [other.name for its_fit, other, _ in options if its_fit == fit]
    if len(tied) > 1 and fit[0] == 1:
        raise UserError(
            f"{table.name} could add to {' or '.join(sorted(tied))}. Put one of these in its name."
        )
    blank = pd.Series([""] * len(table))  # a title or a description may not be known yet
    texts = {name: blank for name in side.typed("text") if not table.find(name)}
    built, kept = build_side(mended(table).with_columns(texts), side, layout)
    _check_digits(kept, built.ids, {str(role): name for role, name in side.keys.items()}, schema)
    return gathering.by_each_id(built)


def _read_like(path: Path, like: FileSpec, keys: Iterable[str], schema: Schema) -> Table:
    """In the notation of the run's file ``like``; in its layout too, unless a header is clear."""
    file = replace(single_file(path, like.file), code_pages=schema.code_pages or CODE_PAGES)

    def read(*layout: str) -> Table:
        settings = like.model_dump(include={"columns", "decimal", "day_first", *layout})
        spec = FileSpec(file=path.name, **settings)
        return read_table(file, spec)

    with suppress(UserError):
        table = read()
        if table.has_header and {*KNOWN, *map(plain, keys)} & set(map(plain, table.columns)):
            return table
    return read("header", "separator", "adjacency")


def _needed(side: Side) -> list[str]:
    typed = [name for name, kind in side.types.items() if kind != "ignored"]
    return [side.link, *typed] if side.link else typed


def _named_like(table: Table, side: Side) -> Table:
    """Under the run's names. Names that differ only in case pair in order."""
    if not table.has_header and side.columns and len(side.columns) == len(table.columns):
        return table.renamed(side.columns)
    unmatched = defaultdict(list)
    for name in reversed([name for name in side.types if name not in table.cells]):
        unmatched[plain(name)].append(name)
    return table.renamed(
        name if name in side.types or not unmatched[plain(name)] else unmatched[plain(name)].pop()
        for name in table.columns
    )


def _fit(side: Side, table: Table) -> tuple[float, bool, int, bool]:
    found = [table.find(name) is not None for name in (*side.keys.values(), *_needed(side))]
    return (
        float(np.mean(found)),
        table.has_header,
        sum(found),
        plain(str(side.name)) in plain(table.name),
    )


def _check_digits(table: Table, ids: pd.DataFrame, columns: dict[str, str], schema: Schema) -> None:
    """Refuse ``7`` where the run knew ``007``, and the other way round."""
    for role, width in schema.id_digits.items():
        if role in ids and width:
            bare = ids[role].str.fullmatch("[0-9]+") & (ids[role].str.len() < width)
            problem = f"has lost its leading zeros: the run's ids have {width} digits"
            table.reject(bare.to_numpy(), columns[role], problem)
        elif role in ids:
            padded = ids[role].str.fullmatch("0[0-9]+").to_numpy()
            table.reject(padded, columns[role], "has leading zeros, unlike the run's ids")
