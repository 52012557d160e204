"""Screening every table of a competition, and saying what is left out."""

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

import numpy as np
import pandas as pd

from ratecraft.features.encoding.encoder import context
from ratecraft.features.tables import Ratings, SideTable
from ratecraft.pipeline.competition.competition import Competition
from ratecraft.pipeline.errors import UserError
from ratecraft.pipeline.settings.description import plain
from ratecraft.pipeline.validation.screening import collected, leakage, shift
from ratecraft.pipeline.validation.screening.samples import Keys, Sample, categories

Findings = Iterator[tuple[str, str]]  # a column, and why it will not hold
COMPARED = 2000  # rows or ids of each file, whose values are compared


def screen(competition: Competition) -> Competition:
    """Without such columns, and with the reasons among its notes."""
    data, schema = competition.data, competition.schema
    keys, kept = Keys(competition), _kept(competition)
    in_rows = _reasons(_in_rows(keys), kept)
    found, sides = {schema.train.file: in_rows}, []
    for side in data.sides:
        if side.linked:
            sides.append(side)
            continue
        file = next(spec.file for spec in schema.sides if spec.name == side.name)
        found[file] = _reasons(_in_side(keys, side), kept)
        sides.append(replace(side, values=side.values.drop(columns=list(found[file]))))
    train, test = (
        replace(rows, values=rows.values.drop(columns=list(in_rows)))
        for rows in (data.train, data.test)
    )
    filled = tuple(side for side in sides if side.values.size or side.ignored.size)
    data = replace(data, train=train, test=test, sides=filled)
    return replace(
        competition, data=data, notes=competition.notes + _notes(found, competition.keep)
    )


def _in_rows(keys: Keys) -> Findings:
    train, test = keys.data.train, keys.data.test
    if train.values.empty:
        return
    for name, column in train.values.items():
        if shift.is_counter(column, test.values[name]):
            yield str(name), "it only numbers the rows"
    yield from shift.in_rows(_some(train), _some(test))
    both = context(keys.data).values
    candidates = leakage.candidates(both)
    if candidates.empty:
        return
    for owner, codes in keys.owners(both):
        if sample := Sample.draw(keys, owner, codes):
            yield from leakage.in_rows(sample, candidates)
    yield from leakage.of_both_means(keys, candidates.iloc[_spread(len(train))])


def _in_side(keys: Keys, side: SideTable) -> Findings:
    codes, places = keys.codes(side.keys), keys.places(side)
    if sample := Sample.draw(keys, " and ".join(side.keys), codes):
        values = side.values.reindex(places[sample.ids])
        yield from leakage.per_id(sample, leakage.candidates(values))
        yield from collected.in_side(keys, side, sample)
    yield from _per_category(keys, side)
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


def _per_category(keys: Keys, side: SideTable) -> Findings:
    """Such as an author's mean rating, beside each book."""
    some = side.values.iloc[_spread(len(side.values))]
    for name in categories(some):
        shared = some[some[name].duplicated(keep=False) & some[name].notna()]
        owners = shared[name].cat.codes.to_numpy()
        numbers = leakage.repeated(shared.select_dtypes("number"), owners)
        if len(numbers) and (sample := Sample.draw(keys, name, keys.levels(side, name))):
            firsts = (
                side.values[numbers].groupby(side.values[name].cat.codes.astype(int) + 1).first()
            )
            yield from leakage.per_id(
                sample, firsts.drop(index=0, errors="ignore").reindex(sample.ids)
            )


def _some(rows: Ratings) -> Ratings:
    chosen = _spread(len(rows))
    return Ratings(rows.roles.iloc[chosen], rows.values.iloc[chosen])


def _spread(count: int) -> np.ndarray:
    return np.random.default_rng(0).choice(count, min(count, COMPARED), replace=False)


def _kept(competition: Competition) -> set[str]:
    schema = competition.schema
    columns = [name for spec in (schema.train, *schema.sides) for name in spec.types]
    for name in competition.keep:
        if plain(name) not in map(plain, columns):
            raise UserError(
                f"competition.toml: keep names {name!r}, which is not among the columns that the "
                f"files offer as features: {', '.join(columns[:30]) or 'none'}."
            )
    return set(map(plain, competition.keep))


def _reasons(findings: Findings, kept: set[str]) -> dict[str, str]:
    """The first reason against each column."""
    reasons: dict[str, str] = {}
    for name, reason in findings:
        if plain(name) not in kept:
            reasons.setdefault(name, reason)
    return reasons


def _notes(found: dict[str, dict[str, str]], keep: list[str]) -> list[str]:
    alike = defaultdict(list)
    for file, reasons in found.items():
        for name, reason in reasons.items():
            alike[file, reason].append(name)
    if not alike:
        return []
    setting = json.dumps(list(dict.fromkeys(chain(keep, *alike.values()))), ensure_ascii=False)
    return [
        *(
            f"Left out of {file}: {', '.join(names)} ({why})"
            for (file, why), names in alike.items()
        ),
        f"  To use such columns anyway, put keep = {setting} at the top of competition.toml.",
    ]
