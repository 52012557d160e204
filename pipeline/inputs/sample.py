"""Working out a submission's form, from the sample submission where there is one."""

import hashlib
from dataclasses import replace

import numpy as np
import pandas as pd

from pipeline.errors import UserError
from pipeline.inputs.description import Description, OpenChoice, Roles
from pipeline.inputs.ids import among, canonical, check_zeros, join_pairs, pair_patterns
from pipeline.inputs.names import ROLE_NAMES, is_row_index, likeliest
from pipeline.inputs.numbers import parse_numbers
from pipeline.inputs.submission import SubmissionForm, fill_form
from pipeline.inputs.table import Table


def plain_form(test: Table, description: Description) -> SubmissionForm:
    """Without a sample: the identifying columns and then the prediction, unless described."""
    spec, roles = description.submission, description.roles
    if spec.columns is None:
        if roles.pair and roles.pattern and test.find(roles.pair):
            ids = [roles.pair]
            spec.patterns = {roles.pair: roles.pattern}
        else:
            ids = [name for name in (roles.row, roles.user, roles.item) if name]
        spec.columns = [*ids, spec.prediction or str(roles.rating)]
    spec.prediction = spec.prediction or next(reversed(spec.columns), None)
    if spec.prediction not in spec.columns:
        raise UserError("competition.toml: submission.columns must include the prediction.")
    return fill_form(test, description)


def follow_sample(sample: Table, test: Table, description: Description) -> SubmissionForm:
    """The sample's header, columns, ids and row order."""
    spec, roles = description.submission, description.roles
    spec.header, spec.separator, spec.columns = sample.has_header, sample.separator, sample.columns
    if spec.prediction:
        sample.column(spec.prediction)
    spec.prediction = sample.find(spec.prediction) or _prediction_column(sample, test, roles)
    names = [name for name in sample.columns if name != spec.prediction]
    for name in names:
        if name not in spec.copies | spec.patterns | spec.counters:
            _trace(sample, name, test, description)
    form = fill_form(test, description)
    if names:
        order = _match_rows(sample, form.ids, test)
    elif len(sample) == len(test):
        order = form.order
    else:
        raise UserError(
            f"{sample.name} has {len(sample):,} rows, but {test.name} has {len(test):,}."
        )
    if (order != form.order).any():
        description.remembered.sample_order = order.tolist()
        description.remembered.test_digest = digest(form.ids)
    ids = pd.DataFrame({name: sample.text(name) for name in names}, index=form.ids.index)
    return replace(form, ids=ids, order=order)


def digest(ids: pd.DataFrame) -> str:
    return hashlib.sha256(ids.to_csv(index=False, lineterminator="\n").encode()).hexdigest()


def _prediction_column(sample: Table, test: Table, roles: Roles) -> str:
    if named := sample.find(roles.rating):
        return named
    own = [name for name in sample.columns if not test.find(name)] or sample.columns
    found = likeliest(ROLE_NAMES["rating"], own)
    if len(found) > 1:
        problem = f"{sample.name}: more than one column could be the prediction."
        raise OpenChoice(problem, "submission.prediction", found)
    if not found and len(own) == 1 and likeliest(ROLE_NAMES["row"], own):
        raise UserError(f"{sample.name} has no column for the prediction.")
    return (found or own)[-1]


def _trace(sample: Table, name: str, test: Table, description: Description) -> None:
    """Find where the test rows get this column of the sample from."""
    spec, roles = description.submission, description.roles
    cells = canonical(sample.text(name))
    if same := test.find(name):
        if same == test.find(roles.pair) and roles.pattern:
            spec.patterns[name] = roles.pattern
        else:
            spec.copies[name] = same
        return
    for role in ("user", "item"):
        if likeliest(ROLE_NAMES[role], [name]):
            spec.copies[name] = getattr(roles, role)
            if among(cells, canonical(test.text(spec.copies[name]))).any():
                return
            del spec.copies[name]

    def fit(made: pd.Series) -> float:
        """The share of ids in common, with a bonus for the same order."""
        in_step = len(made) == len(cells) and bool((made == cells).all())
        return min(among(cells, made).mean(), among(made, cells).mean()) + in_step

    user, item = (canonical(test.text(str(column))) for column in (roles.user, roles.item))
    patterns = {each: fit(join_pairs(each, user, item)) for each in pair_patterns(cells)}
    free = [
        each
        for each in test.columns
        if each not in (test.find(roles.rating), *spec.copies.values())
    ]
    copies = {each: fit(canonical(test.text(each))) for each in free}
    numbers = parse_numbers(cells)[0]
    counts_rows = bool((np.diff(np.sort(numbers)) == 1).all() and np.isfinite(numbers).all())
    if patterns and max(patterns.values()) > 0:
        spec.patterns[name] = max(patterns, key=patterns.__getitem__)
    elif max(copies.values(), default=0) >= (1 if counts_rows else 0.5):
        spec.copies[name] = max(copies, key=copies.__getitem__)
    elif counts_rows and (numbers.min() <= 1 or (np.diff(numbers) == 1).all()):
        if roles.row and not is_row_index(name):
            spec.copies[name] = roles.row
        else:
            spec.counters[name] = int(numbers.min())
    else:
        raise UserError(
            f"{sample.name}, line {sample.lines[0]}: {name} {cells.iloc[0]!r} matches nothing in "
            f"{test.name}: no column, no user and item joined, and no row number."
        )


def _match_rows(sample: Table, made: pd.DataFrame, test: Table) -> np.ndarray:
    """For each row of the sample, its row in the test file. Repeated ids pair up in order."""
    wanted = pd.DataFrame({name: canonical(sample.text(name)) for name in made})
    if wanted.equals(made):
        return np.arange(len(test))
    for name in made:
        check_zeros(name, (sample.name, wanted[name]), (test.name, made[name]))
    both = pd.concat([wanted, made], ignore_index=True)
    codes = both.groupby(list(both.columns), sort=False).ngroup().to_numpy()
    keys = [
        part * len(both) + pd.Series(part).groupby(part).cumcount().to_numpy()
        for part in (codes[: len(sample)], codes[len(sample) :])
    ]
    for table, ids, other, lost in (
        (sample, wanted, test, ~np.isin(keys[0], keys[1])),
        (test, made, sample, ~np.isin(keys[1], keys[0])),
    ):
        if lost.any():
            row = int(lost.argmax())
            raise UserError(
                f"{table.name}, line {table.lines[row]}: the id {', '.join(ids.iloc[row])!r} is "
                f"missing from {other.name} (rows without a match: {lost.sum():,})."
            )
    return pd.Index(keys[1]).get_indexer(keys[0])
