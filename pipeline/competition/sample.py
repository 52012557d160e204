"""Working out a submission's form, from the sample submission where there is one."""

import hashlib
from dataclasses import replace

import numpy as np
import pandas as pd

from ratecraft.pipeline.competition.roles import is_filled
from ratecraft.pipeline.competition.schema import SampleOrder, SettledRoles, SettledSubmission
from ratecraft.pipeline.competition.submission import SubmissionForm, fill_form
from ratecraft.pipeline.errors import UserError
from ratecraft.pipeline.reading.ids import (
    among,
    canonical,
    check_notation,
    join_pairs,
    pair_patterns,
    pair_up,
)
from ratecraft.pipeline.reading.names import ROLE_NAMES, is_row_index, likeliest
from ratecraft.pipeline.reading.numbers import parse_numbers
from ratecraft.pipeline.reading.table import Table
from ratecraft.pipeline.settings.description import OpenChoice, Roles, Submission, quoted, setting


def settle_plain(test: Table, given: Submission, roles: SettledRoles) -> SettledSubmission:
    """Without a sample: the identifying columns and then the prediction, unless described."""
    ids, patterns = [name for name in (roles.row, roles.user, roles.item) if name], given.patterns
    if roles.pair and roles.pattern and test.find(roles.pair):
        ids = [roles.pair]
        patterns = patterns if given.columns else {roles.pair: roles.pattern}
    named = [name for name in test.columns if likeliest(ROLE_NAMES["rating"], [name])]
    blank = next((name for name in named if not is_filled(test, name)), roles.rating)
    usual = [*ids, given.prediction or (roles.rating if test.find(roles.rating) else blank)]
    columns = given.columns or usual
    prediction = given.prediction or columns[-1]
    if prediction not in columns:
        raise UserError("competition.toml: submission.columns must include the prediction.")
    spec = SettledSubmission.of(given, columns=columns, prediction=prediction, patterns=patterns)
    return spec.but(like_test=columns == usual)


def settle_sample(sample: Table, test: Table, given: Submission, roles: Roles) -> SettledSubmission:
    """The sample's header and columns, and what fills each."""
    if given.prediction:
        sample.column(given.prediction)
    spec = SettledSubmission.of(
        given,
        header=sample.has_header,
        separator=sample.separator,
        columns=sample.columns,
        prediction=sample.find(given.prediction) or _prediction_column(sample, test, roles),
    )
    for name in sample.columns:
        if name not in (spec.prediction, *spec.copies, *spec.patterns, *spec.counters):
            spec = _traced(sample, name, test, spec, roles)
    return spec


def follow_sample(
    sample: Table, test: Table, spec: SettledSubmission, roles: SettledRoles
) -> tuple[SubmissionForm, SampleOrder | None]:
    """The form with the sample's ids and row order, and that order if it is not the test file's."""
    form = fill_form(test, spec, roles)
    names = list(form.ids)
    if _is_excerpt(sample, form.ids):
        return form, None
    if not names and len(sample) != len(test):
        raise UserError(
            f"{sample.name} has {len(sample):,} rows, but {test.name} has {len(test):,}."
        )
    order = _match_rows(sample, form.ids, test) if names else form.order
    reordered = None
    if (order != form.order).any():
        reordered = SampleOrder(test_digest=digest(form.ids), rows=order.tolist())
    ids = pd.DataFrame({name: sample.text(name) for name in names}, index=form.ids.index)
    return replace(form, ids=ids, order=order), reordered


def _is_excerpt(sample: Table, made: pd.DataFrame) -> bool:
    """Whether the sample shows only a few of the rows."""
    if 2 * len(sample) > len(made):
        return False
    if made.columns.empty:
        return True
    shown = pair_up(pd.DataFrame({name: canonical(sample.text(name)) for name in made}), made)[0]
    return bool((shown >= 0).all())


def digest(ids: pd.DataFrame) -> str:
    return hashlib.sha256(ids.to_csv(index=False, lineterminator="\n").encode()).hexdigest()


def _prediction_column(sample: Table, test: Table, roles: Roles) -> str:
    if named := sample.find(roles.rating):
        return named
    own = [name for name in sample.columns if not test.find(name)] or sample.columns
    found = likeliest(ROLE_NAMES["rating"], own)
    if len(found) > 1:
        problem = f"{sample.name}: more than one column could be the prediction."
        raise OpenChoice(problem, setting("submission.prediction", *found))
    if not found and len(own) == 1 and likeliest(ROLE_NAMES["row"], own):
        raise UserError(f"{sample.name} has no column for the prediction.")
    return (found or own)[-1]


def _traced(
    sample: Table, name: str, test: Table, spec: SettledSubmission, roles: Roles
) -> SettledSubmission:
    """``spec`` with where the test rows get this column of the sample from."""
    cells = canonical(sample.text(name))
    first = _first_row_number(cells)
    pool = {
        each: canonical(test.text(each)) for each in test.columns if each != test.find(roles.rating)
    }
    user, item = str(test.find(roles.user)), str(test.find(roles.item))
    namesakes = [test.find(name)]
    namesakes += [
        own for role, own in (("user", user), ("item", item)) if likeliest(ROLE_NAMES[role], [name])
    ]
    namesakes = [each for each in namesakes if each in pool]
    for source in filter(None, namesakes):
        if source == test.find(roles.pair) and roles.pattern:
            return spec.but(patterns=spec.patterns | {name: roles.pattern})
        check_notation(name, (sample.name, cells), (test.name, pool[source]))
        shared, ours = among(cells, pool[source]), pool[source][: len(cells)]
        counts = first is not None and source not in (user, item) and not cells.equals(ours)
        if not counts or (shared.all() and 2 * len(cells) > len(test)):
            if shared.any():
                return spec.but(copies=spec.copies | {name: source})
        elif shared.mean() > 0.5 and not (np.diff(parse_numbers(pool[source])[0]) > 0).all():
            raise _number_or_copy(sample, name, first, source if shared.all() else None)
        else:
            return spec.but(counters=spec.counters | {name: first})

    joined = {each: join_pairs(each, pool[user], pool[item]) for each in pair_patterns(cells)}
    pattern, pattern_fit = _best_fit(cells, joined)
    source, source_fit = _best_fit(
        cells, {each: pool[each] for each in pool if each not in spec.copies.values()}
    )
    if pattern_fit > 0:
        return spec.but(patterns=spec.patterns | {name: pattern})
    if first is not None and source_fit == 1 and source in (user, item):
        raise _number_or_copy(sample, name, first, source)
    if source_fit >= (0.5 if first is None else 1):
        return spec.but(copies=spec.copies | {name: source})
    if first is None:
        raise UserError(
            f"{sample.name}, line {sample.lines[0]}: {name} {cells.iloc[0]!r} matches nothing in "
            f"{test.name}: no column, no user and item joined, and no row number."
        )
    if roles.row in pool and among(cells, pool[roles.row]).all() and not is_row_index(name):
        return spec.but(copies=spec.copies | {name: roles.row})
    return spec.but(counters=spec.counters | {name: first})


def _number_or_copy(sample: Table, name: str, first: int | None, source: str | None) -> OpenChoice:
    options = setting(f"submission.counters.{quoted(name)}", first)
    options += setting(f"submission.copies.{quoted(name)}", source) if source else []
    other = source or "an id that the test file has only in part"
    return OpenChoice(f"{sample.name}: {name} could be the row number or {other}.", options)


def _best_fit(cells: pd.Series, options: dict[str, pd.Series]) -> tuple[str, float]:
    """The option with the largest share of ids in common, plus one for the very same order."""
    fits = {
        name: min(among(cells, made).mean(), among(made, cells).mean()) + cells.equals(made)
        for name, made in options.items()
    }
    return max(fits.items(), key=lambda fit: fit[1], default=("", 0.0))


def _first_row_number(cells: pd.Series) -> int | None:
    """Where the count starts, if the cells count rows: from 0 or 1, or in order from anywhere."""
    if not cells.str.fullmatch("[0-9]{1,15}").all():
        return None
    numbers = parse_numbers(cells)[0]
    counted = np.sort(numbers) if numbers.min() <= 1 else numbers
    return int(counted[0]) if (np.diff(counted) == 1).all() else None


def _match_rows(sample: Table, made: pd.DataFrame, test: Table) -> np.ndarray:
    """For each row of the sample, its row in the test file. Repeated ids pair up in order."""
    wanted = pd.DataFrame({name: canonical(sample.text(name)) for name in made})
    if wanted.equals(made):
        return np.arange(len(test))
    for name in made:
        check_notation(name, (sample.name, wanted[name]), (test.name, made[name]))
    in_test, in_sample = pair_up(wanted, made)
    for table, ids, other, lost in (
        (sample, wanted, test, in_test < 0),
        (test, made, sample, in_sample < 0),
    ):
        if lost.any():
            row = int(lost.argmax())
            raise UserError(
                f"{table.name}, line {table.lines[row]}: the id {', '.join(ids.iloc[row])!r} is "
                f"missing from {other.name} (rows without a match: {lost.sum():,})."
            )
    return in_test
