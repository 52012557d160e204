"""From a source to a competition, one step after another."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ratecraft.features.tables import TEXT, Dataset, Ratings
from ratecraft.pipeline.competition import gathering, notes, ratings, sample, sides, wanted
from ratecraft.pipeline.competition.alignment import check_test_ids
from ratecraft.pipeline.competition.discovery import Listener, find_files
from ratecraft.pipeline.competition.rating_files import RatingFiles, read_ratings
from ratecraft.pipeline.competition.scale import remarks
from ratecraft.pipeline.competition.schema import (
    Schema,
    without_folders,
)
from ratecraft.pipeline.competition.side_keys import Found, find_sides
from ratecraft.pipeline.competition.source import Source, optional
from ratecraft.pipeline.competition.submission import SubmissionForm, fill_form
from ratecraft.pipeline.competition.wanted import Wanted
from ratecraft.pipeline.reading import ids
from ratecraft.pipeline.reading.table import Table
from ratecraft.pipeline.settings.description import Validation, setting


@dataclass(frozen=True)
class Competition:
    name: str
    data: Dataset
    train_only: Table  # the training file's columns that no prediction can count on
    schema: Schema
    validation: Validation
    keep: list[str]  # the columns that screening must spare
    metric: str | None
    test_ratings: np.ndarray | None  # NaN where unlabelled; only ever used to report a score
    form: SubmissionForm | None
    titles: dict[str, str]
    typed_ids: dict[str, dict[str, str]]  # by role, the ids that were typed in another form
    labels: dict[str, str]  # readable wordings of column names
    notes: list[str]
    files: list[Path]  # the data files that were read
    description_file: Path | None
    description_text: str
    published_scores: dict[str, float]
    unreported: frozenset[str]  # columns that the report's effects leave out
    synthetic: bool = False
    noise_floor: float | None = None  # the RMSE of perfect knowledge, where it is known
    wanted: Wanted | None = None  # the users who need lists, where a file names them

    @property
    def rated(self) -> bool:
        """Otherwise the numbers in the rating's role are counts, and the test pairs are answers."""
        return self.schema.train.rated

    def as_typed(self, role: str, ids: pd.Index | pd.Series) -> pd.Index:
        """The ids as the user's files have them."""
        if typed := self.typed_ids.get(role):
            return pd.Index([typed.get(each, each) for each in ids.tolist()], dtype=TEXT)
        return pd.Index(ids, dtype=TEXT)

    def without_rows(self) -> "Competition":
        """For after encoding: the tables' columns and types, and the start of ``train_only``."""

        def emptied(table: Any) -> Any:
            frames = {k: v for k, v in vars(table).items() if isinstance(v, pd.DataFrame)}
            return replace(table, **{name: frame.take([]) for name, frame in frames.items()})

        train, test, *sides = map(emptied, (self.data.train, self.data.test, *self.data.sides))
        data = replace(self.data, train=train, test=test, sides=tuple(sides))
        start = self.train_only.take(np.arange(min(len(self.train_only), 200)))
        return replace(self, data=data, train_only=start)


def read_competition(source: Source, split: str | None, tell: Listener = dict) -> Competition:
    """``tell`` hears each setting as a keyword once it is settled, even if a later step fails."""
    folder, given, layout = source.folder, source.description, source.layout
    files = find_files(source, split, tell)
    name = given.name or source.name
    name += f", split {split}" if split else ""
    submission = given.submission.but(sample=files.sample)
    tell(name=name, test=files.test, text_model=source.text_model)

    rated = read_ratings(source, files, tell)
    train, test, train_ids, test_ids = (rated.train, rated.test, rated.train_ids, rated.test_ids)
    folder = folder.written_like(train).written_like(test)
    source = replace(source, folder=folder)
    has_ratings = rated.spec.rated
    roles = ratings.without_unknown_time(rated.roles, test) if has_ratings else rated.roles
    if test and roles.time and not test.find(roles.time):
        test = ratings.with_blank(test, roles.time)
    spec, lacking = ratings.settle_columns(train, test, roles, rated.spec)
    tell(roles=roles, train=spec)
    train_rows = ratings.build_rows(train, train_ids, roles, spec, None)
    dated = ratings.is_dated(train_rows)
    lines = notes.training(train, train_rows.values, roles, spec, rated.scale)
    lines += [f"  {remark}" for remark in remarks(rated.rating) if has_ratings]
    lines += notes.lacking(lacking, spec, test is not None) * has_ratings

    trained = {
        role: ids.distinct(train, getattr(roles, role))[1].drop_duplicates() for role in train_ids
    }
    coded = pd.DataFrame({role: ids.coded(train, getattr(roles, role)) for role in trained})
    known = {role: pd.concat([trained[role], test_ids[role]]).drop_duplicates() for role in trained}
    found = Found(
        [each for each in given.sides or () if each.file not in folder.ignored], files.reasons
    )
    if given.sides is None:
        found = find_sides(folder, files.others, files.reasons, spec.columns, roles, known)
    side_specs = found.sides
    tell(sides=side_specs)
    joined = sides.read_sides(source, side_specs, known, spec.file)
    settled_sides = [part for side in joined for part in side.parts]
    settled_sides.sort(key=lambda part: [each.file for each in side_specs].index(part.file))
    tell(sides=settled_sides)
    fair = [gathering.without_giveaways(side.built, train_ids, test_ids) for side in joined]
    side_tables = tuple(t for side in fair if len(side.ids) for t in gathering.by_each_id(side))

    if test:
        test_rows = ratings.build_rows(test, test_ids, roles, spec, dated, train_rows.values)
        dated = ratings.is_dated(test_rows) if dated is None else dated
        cold = given.validation.scheme == "cold"
        check_test_ids(train, test, trained, test_ids, side_tables, roles, cold)
        answers = (files.test and files.test.answers) or test.name
        lines += notes.testing(
            test,
            None if rated.test_ratings is None else answers,
            test_ids,
            coded,
            trained,
            has_ratings,
        )
    else:
        test_rows = Ratings(train_rows.roles.iloc[:0], train_rows.values.iloc[:0])
        lines += ["No test file: the run validates and saves its models."] * (not files.lists.names)
        if spec.matrix:
            lines.append(f"  To predict the empty cells, set {setting('test.file', spec.file)[0]}")

    lists, said = wanted.read(folder, files.lists, train, trained["user"])
    lines += said
    sample_table = form = sample_order = None
    if test and files.sample and has_ratings:
        with optional(files.sample.file):
            sample_table = ratings.asked_rows(folder.read(files.sample), roles)
            shape = sample.settle_sample(sample_table, test, submission, roles)
            form, sample_order = sample.follow_sample(sample_table, test, shape, roles)
    else:
        asked = test or train.take(np.arange(1))  # later predictions need a form too
        shape = sample.settle_plain(asked, submission.but(sample=None), roles)
        filled = fill_form(asked, shape, roles)
        form = filled if test else None
    tell(submission=shape)

    names = (*files.names, *(each.file for each in side_specs))
    used, labels = {each for name in names for each in folder.members(name)} - folder.ignored, {}
    if layout.labels and (key := folder.called(layout.labels[0])):
        used, labels = used | {key}, layout.labels[1](folder.file(key))
    for side, built in zip(joined, fair, strict=True):
        lines += notes.side(side, built, [coded, test_ids])
    read = [train, test, *(table for side in joined for table in side.files), sample_table]
    lines += notes.submission(shape, sample_table, len(test_ids), given.metric)
    lines += notes.code_pages(filter(None, read), layout.code_page)

    widths = {role: ids.digits(seen) for role, seen in known.items()}
    schema = Schema(
        name=name,
        layout=given.layout,
        published=layout.published,
        roles=roles,
        train=without_folders(spec),
        test=without_folders(test.only([]).spec) if test else None,
        sides=list(map(without_folders, settled_sides)),
        submission=shape.but(sample=shape.sample and without_folders(shape.sample)),
        sample_order=sample_order,
        code_pages=folder.code_pages,
        id_digits={role: width for role, width in widths.items() if width is not None},
        dated=dated,
        text_model=source.text_model,
    )
    train_rows = replace(train_rows, roles=train_rows.roles.assign(rating=rated.rating))
    return Competition(
        name=name,
        data=Dataset(train_rows, test_rows, side_tables, rated.scale, tuple(spec.typed("review"))),
        train_only=train.only(lacking),
        schema=schema,
        validation=given.validation,
        keep=given.keep,
        metric=given.metric,
        test_ratings=rated.test_ratings,
        form=form,
        titles={item: title for side in reversed(joined) for item, title in side.titles.items()},
        typed_ids={role: _spellings(rated, getattr(roles, role)) for role in trained},
        labels=labels,
        notes=lines + notes.unused(folder, used, found.reasons),
        files=sorted({path for each in used if (path := folder.file(each).on_disk)}),
        description_file=source.description_file,
        description_text=source.description_text,
        published_scores=dict(layout.published_scores),
        unreported=layout.unreported,
        wanted=lists,
    )


def _spellings(rated: RatingFiles, column: str) -> dict[str, str]:
    in_test = ids.spellings(rated.test, column) if rated.test else {}
    return ids.spellings(rated.train, column) | in_test
