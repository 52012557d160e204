"""Screening every table of a competition, and saying what is left out."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from ratecraft.features.encoding.encoder import context
from ratecraft.features.tables import Ratings, SideTable
from ratecraft.pipeline.competition.competition import Competition
from ratecraft.pipeline.errors import UserError
from ratecraft.pipeline.settings.description import TypedFile, plain
from ratecraft.pipeline.validation.screening import leakage, shift
from ratecraft.pipeline.validation.screening.samples import Keys, Sample

Findings = Iterator[tuple[str, str]]  # a column, and why it will not hold
COMPARED = 2000  # rows or ids of each file, whose values are compared


def screen(competition: Competition) -> Competition:
    """Without such columns, and with the reasons among its notes."""
    data, schema = competition.data, competition.schema
    keys, sides = Keys(competition), []
    dropped, notes = _left_out(_in_rows(keys), [schema.train], "[train]")
    for side in data.sides:
        specs = [spec for spec in schema.sides if spec.name == side.name]
        names, lines = _left_out(_in_side(keys, side), specs, "its [[sides]] table")
        sides.append(replace(side, values=side.values.drop(columns=names)))
        notes += lines
    train, test = (
        replace(rows, values=rows.values.drop(columns=dropped)) for rows in (data.train, data.test)
    )
    filled = tuple(side for side in sides if side.values.size)
    data = replace(data, train=train, test=test, sides=filled)
    return replace(competition, data=data, notes=competition.notes + notes)


def _in_rows(keys: Keys) -> Findings:
    train, test = keys.data.train, keys.data.test
    if train.values.empty:
        return
    for name, column in train.values.items():
        if shift.is_counter(column, test.values[name]):
            yield str(name), "it only numbers the rows"
    yield from shift.in_rows(_some(train), _some(test))
    ours = leakage.candidates(train.values)
    if ours.empty:
        return
    for roles in keys.of_rows():
        if sample := Sample.draw(keys, " and ".join(roles), keys.codes(roles)):
            yield from leakage.in_rows(sample, ours, test.values[ours.columns])
    both = context(keys.data).values
    yield from _per_category(keys, both, np.arange(len(both)))


def _in_side(keys: Keys, side: SideTable) -> Findings:
    codes, places = keys.codes(side.keys), keys.places(side)
    if sample := Sample.draw(keys, " and ".join(side.keys), codes):
        values = side.values.reindex(places[sample.ids])
        yield from leakage.per_id(sample, leakage.candidates(values))
    yield from _per_category(keys, side.values, places[codes])
    trained, asked = np.split(codes, [len(keys.data.train)])
    # Ids that have training ratings, whose codes come first, have the same values in both files.
    if len(asked) and np.mean(asked <= trained.max()) < 0.5:
        ours, theirs = (
            side.values.reindex(places[ids[_spread(len(ids))]])
            for ids in (pd.unique(trained), pd.unique(asked))
        )
        for name in side.values:
            if reason := shift.differs(ours[name], theirs[name], len(theirs)):
                yield name, reason


def _per_category(keys: Keys, values: pd.DataFrame, places: np.ndarray) -> Findings:
    """Such as an author's mean rating, beside each book. ``places`` are the ratings' rows."""
    some = values.iloc[_spread(len(values))]
    for name, category in some.select_dtypes("category").items():
        if category.nunique() <= leakage.MOST_BINS:
            continue
        shared = some[category.duplicated(keep=False) & category.notna()]
        numbers = leakage.repeated(
            shared.select_dtypes("number"), shared[name].cat.codes.to_numpy()
        )
        if numbers.empty:
            continue
        levels = values[name].cat.codes.to_numpy(np.int64) + 1  # 0 stands for none
        if sample := Sample.draw(keys, str(name), np.append(levels, 0)[places]):
            firsts = values[numbers].groupby(levels).first().drop(index=0, errors="ignore")
            yield from leakage.per_id(sample, firsts.reindex(sample.ids))


def _some(rows: Ratings) -> Ratings:
    chosen = _spread(len(rows))
    return Ratings(rows.roles.iloc[chosen], rows.values.iloc[chosen])


def _spread(count: int) -> np.ndarray:
    return np.random.default_rng(0).choice(count, min(count, COMPARED), replace=False)


def _left_out(
    findings: Findings, specs: Sequence[TypedFile], section: str
) -> tuple[list[str], list[str]]:
    """The columns to drop from the table that is made of ``specs``, and the lines that say so."""
    file, columns = specs[0].file, [name for spec in specs for name in spec.types]
    kept = [name for spec in specs for name in spec.keep]
    for name in kept:
        if plain(name) not in map(plain, columns):
            raise UserError(
                f"competition.toml: keep names {name!r}, which is not among the columns that "
                f"{file} offers as features: {', '.join(columns[:30]) or 'none'}."
            )
    reasons: dict[str, str] = {}
    for name, reason in findings:
        if plain(name) not in map(plain, kept):
            reasons.setdefault(name, reason)
    by_reason = defaultdict(list)
    for name, reason in reasons.items():
        by_reason[reason].append(name)
    lines = [f"Left out of {file}: {', '.join(names)} ({why})" for why, names in by_reason.items()]
    if reasons:
        setting = json.dumps([*kept, *reasons], ensure_ascii=False)
        lines.append(
            f"  To keep, write keep = {setting} under {section} in competition.toml, which "
            "`ratecraft init` writes for you."
        )
    return list(reasons), lines
