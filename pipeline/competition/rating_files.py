"""The training and test files under the same column names, with their ids, roles and ratings."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa

from ratecraft.pipeline.competition import ratings, strengths
from ratecraft.pipeline.competition.alignment import align, find_test_ids, with_known_ids
from ratecraft.pipeline.competition.answers import answers
from ratecraft.pipeline.competition.discovery import Files, Listener
from ratecraft.pipeline.competition.facts import NEARLY_ALL, gaps
from ratecraft.pipeline.competition.roles import (
    find_roles,
    is_positional,
    name_columns,
    named_roles,
)
from ratecraft.pipeline.competition.scale import settle_scale
from ratecraft.pipeline.competition.schema import SettledRoles, SettledTrain
from ratecraft.pipeline.competition.source import Source, optional
from ratecraft.pipeline.errors import UserError
from ratecraft.pipeline.reading.adjacency import as_pairs, listed_like
from ratecraft.pipeline.reading.folder import Folder
from ratecraft.pipeline.reading.ids import distinct, pair_up, rated_before, read_ids, spaced_like
from ratecraft.pipeline.reading.matrix import melted
from ratecraft.pipeline.reading.names import FILE_WORDS, ROLE_NAMES, likeliest
from ratecraft.pipeline.reading.numbers import read_numbers
from ratecraft.pipeline.reading.table import HEAD, PART, Table, joined
from ratecraft.pipeline.settings.description import FileSpec, Train


@dataclass(frozen=True)
class RatingFiles:
    train: Table
    test: Table | None
    train_ids: pd.DataFrame
    test_ids: pd.DataFrame
    rating: np.ndarray
    test_ratings: np.ndarray | None
    scale: tuple[float, float]
    roles: SettledRoles
    spec: SettledTrain


def read_ratings(source: Source, files: Files, tell: Listener = dict) -> RatingFiles:
    given, asked = source.description, files.test
    whole = _training_rows(source.folder, files.train)
    if source.for_lists:
        whole = strengths.name_pairs(as_pairs(whole), given.roles, files.item_first)
    whole = name_columns(whole, given.roles, files.item_first)
    folder = source.folder.written_like(whole)
    within = bool(asked and asked.file == files.train.file)
    test = _long(folder.read(asked)) if asked and not within else None
    spec = SettledTrain.of(files.train, columns=whole.columns)
    for name in source.layout.not_times:
        if whole.find(name) and not given.roles.time and name not in spec.types:
            spec = spec.but(types=spec.types | {name: "category"})
    tell(train=spec)
    named = named_roles(whole, given.roles, list(spec.types))
    tell(roles=named)
    if source.for_lists:
        whole, named, values = strengths.settle(whole, test, named, spec)
        spec = spec.but(values=values, columns=whole.columns)
    elif spec.values not in (None, "ratings"):
        raise UserError(f"{spec.file} has no ratings, by train.values. Use `ratecraft rank`.")
    if not spec.rated:  # its gaps are no answers
        within = False
    roles = find_roles(whole, test, named, list(spec.types))
    tell(roles=roles)

    whole = ratings.without_totals(whole)
    unrated = ratings.is_unrated(whole, roles.rating, spec.unrated)
    train = ratings.with_ids(ratings.rated_rows(whole, unrated), roles)
    train = ratings.without_nameless(train, roles)
    if within:
        test = (
            melted(folder.read(spec), True) if spec.matrix else whole.take(np.flatnonzero(unrated))
        )
        if not len(test):
            raise UserError(
                f"{spec.file} is both the training file and the test file, and has no gap."
            )
    train_ids, rating = ratings.id_columns(train, roles), read_numbers(train, roles.rating)
    test_ids, truth = train_ids.iloc[:0], None
    if asked and test is not None:
        test = align(test, roles, spec.columns)
        if source.for_lists and test.find(roles.item):
            test = listed_like(test, roles.item, train.distinct(roles.item)[1])
        test = with_known_ids(test, roles, train_ids)
        roles = find_test_ids(test, roles, train_ids)
        test = ratings.with_ids(ratings.asked_rows(ratings.without_totals(test), roles), roles)
        if asked.matrix and not within:
            test = test.without(
                rated_before(ratings.id_columns(test, roles), train_ids), "training ratings"
            )
        if not spec.rated:
            truth = strengths.answers(test, (roles.user, roles.item), roles.rating)
        elif not (within or (files.sample and files.sample.file == asked.file)):
            known = _given(folder, files, test, roles.rating, rating)
            if known.any():
                train = joined(
                    f"{train.name} and {test.name}", [train, test.take(np.flatnonzero(known))]
                )
                remark = f"rows with a rating, which are trained on: {known.sum():,}"
                test = replace(test.take(np.flatnonzero(~known)), remarks=(remark,))
                train_ids, rating = (
                    ratings.id_columns(train, roles),
                    read_numbers(train, roles.rating),
                )
            else:
                truth = ratings.held_out_ratings(test, roles.rating, spec, rating)
        test_ids = ratings.id_columns(ratings.require_rows(test, False), roles)
        for role in ("user", "item"):
            seen = distinct(train, getattr(roles, role))[1]
            test_ids[role] = spaced_like(test_ids[role], seen)
        if spec.rated and asked.answers and asked.answers not in folder.ignored:
            with optional(asked.answers):
                truth = _answers(
                    folder.read(FileSpec(file=asked.answers)), test, test_ids, roles, spec
                )
        probe = folder.name_words(asked.file) & FILE_WORDS["validation"] and not files.sample
        if (
            spec.rated
            and (truth is not None or probe or train.parts)
            and (own := _own_answers(train, train_ids, test_ids, rating, truth, bool(probe)))
        ):
            held, truth = own
            train = train.without(held, "the test rows' own ratings")
            train_ids, rating = train_ids[~held].reset_index(drop=True), rating[~held]
    scale = float(rating.min()), float(rating.max())
    if spec.rated:
        scale = settle_scale(train, roles.rating, rating, given.scale, spec.unrated)
    tell(scale=scale)
    return RatingFiles(train, test, train_ids, test_ids, rating, truth, scale, roles, spec)


def _long(table: Table) -> Table:
    ratings.require_rows(table, False)
    return melted(ratings.without_totals(table)) if table.spec.matrix else table


def _training_rows(folder: Folder, spec: Train) -> Table:
    """With the ratings of another file, if it has them: by a row id, or else row for row."""
    table = ratings.require_rows(_long(folder.read(spec)))
    if not spec.ratings:
        return table
    other = ratings.require_rows(folder.read(FileSpec(file=spec.ratings)))
    if len(other) != len(table):
        raise UserError(
            f"{other.name} has {len(other):,} rows, but {table.name} has {len(table):,}."
        )
    *keys, column = other.columns
    if keys := [name for name in keys if other.has_header and table.find(name)]:
        ours, theirs = (
            pd.DataFrame({n: read_ids(each, n) for n in keys}) for each in (table, other)
        )
        order = pair_up(ours, theirs)[0]
        table.reject(order < 0, keys[0], f"is not in {other.name}")
        other = other.take(order)
    read_numbers(other, column, allow_missing=True)  # so that a fault is named in its own file
    cells: list[tuple[str, pa.ChunkedArray]] = list(table.cells.items())
    cells.append(
        (column if other.has_header and not table.find(column) else "rating", other.column(column))
    )
    table = replace(
        table, cells=dict(cells), remarks=(*table.remarks, f"ratings from {other.name}")
    )
    return (
        table.renamed(f"column_{n + 1}" for n in range(len(cells)))
        if is_positional(table)
        else table
    )


def _given(
    folder: Folder, files: Files, test: Table, column: str, trained: np.ndarray
) -> np.ndarray:
    """Which test rows are known ratings, given beside the gaps that are asked for."""
    stated = files.test and files.test.given
    if stated is False or not test.find(column):
        return np.zeros(len(test), bool)
    values = read_numbers(test, column, allow_missing=True)
    marked = np.isin(values, files.train.unrated)
    found = gaps(values, trained)
    if stated:
        return ~(found | marked | np.isnan(values))
    asks_all = files.sample and len(folder.read(files.sample)) == len(test)
    return ~found & (found.any() and not (marked.any() or asks_all))


def _own_answers(
    train: Table,
    trained: pd.DataFrame,
    asked: pd.DataFrame,
    rating: np.ndarray,
    truth: np.ndarray | None,
    probe: bool,
) -> tuple[np.ndarray, np.ndarray] | None:
    """Where the test rows were copied from the training file: its rows, and their ratings.

    The same ratings show that, or a name such as Netflix's ``probe``, or a part with just these.
    """
    if 2 * len(asked) > len(train) or rated_before(asked[:HEAD], trained).mean() < NEARLY_ALL:
        return None
    held, part = rated_before(trained, asked), train.lines // PART
    rows = pair_up(asked[["user", "item"]], trained.loc[held, ["user", "item"]])[0]
    found = np.append(rating[held], np.nan)[rows]
    if held.sum() > len(asked):  # pairs are rated again and again
        return None
    if truth is not None:
        return (held, truth) if (found == truth).mean() >= NEARLY_ALL else None
    return (held, found) if probe or not np.isin(part[~held], part[held]).any() else None


def _answers(
    table: Table, test: Table, asked: pd.DataFrame, roles: SettledRoles, spec: SettledTrain
) -> np.ndarray:
    """The true rating of each test row, or NaN."""
    table = ratings.require_rows(_long(table))
    if len(table.columns) > 2 or (roles.pair and table.find(roles.pair)):
        table = ratings.with_ids(align(table, roles, spec.columns), roles)
        theirs = pd.DataFrame(
            {role: read_ids(table, getattr(roles, role)) for role in ("user", "item")}
        )
        column = table.find(roles.rating) or likeliest(ROLE_NAMES["rating"], table.columns)[0]
        values = read_numbers(table, column, allow_missing=True)
        return np.append(values, np.nan)[pair_up(asked[["user", "item"]], theirs)[0]]
    keys = [name for name in table.columns[:-1] if table.has_header and test.find(name)]
    ids = pd.DataFrame({name: test.text(name) for name in keys}, index=asked.index)
    return answers(table, ids, test.name)
