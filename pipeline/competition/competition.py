"""Loading a competition: from a folder, archive, file or description to a data set."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from ratecraft.features.tables import Dataset, Ratings, SideTable
from ratecraft.pipeline.competition import notes, ratings, sides
from ratecraft.pipeline.competition.alignment import align, check_test_ids, find_test_ids
from ratecraft.pipeline.competition.discovery import find_files
from ratecraft.pipeline.competition.roles import find_roles, name_columns
from ratecraft.pipeline.competition.sample import follow_sample, plain_form
from ratecraft.pipeline.competition.submission import SubmissionForm
from ratecraft.pipeline.datasets import demo, emi
from ratecraft.pipeline.datasets.layouts import apply_layout
from ratecraft.pipeline.errors import UserError
from ratecraft.pipeline.reading import ids
from ratecraft.pipeline.reading.folder import Folder
from ratecraft.pipeline.reading.numbers import read_numbers
from ratecraft.pipeline.reading.sources import (
    DESCRIPTION_FILE,
    description_path,
    files_in,
    single_file,
)
from ratecraft.pipeline.reading.table import Table
from ratecraft.pipeline.settings.description import Description, parse_description

FEWEST_RATINGS = 2


@dataclass(frozen=True)
class Competition:
    name: str
    synthetic: bool
    noise_floor: float | None  # the RMSE of perfect knowledge, where it is known
    data: Dataset
    description: Description
    test_ratings: np.ndarray | None  # NaN where unlabelled; only ever used to report a score
    form: SubmissionForm | None
    titles: dict[str, str]
    typed_ids: dict[str, dict[str, str]]  # by role, the ids that were typed in another form
    labels: dict[str, str]  # readable wordings of column names
    notes: list[str]
    files: list[Path]


def load(source: Path | None, split: str | None = None, published: bool = False) -> Competition:
    """Read a competition, or the demo. ``published`` keeps EMI's tables as its winner had them."""
    if source is None:
        files, noise_floor = demo.generate()
        folder, description = Folder("The demo", files), Description(name=demo.NAME)
        competition = read_competition(folder, description, split, published)
        return replace(competition, synthetic=True, noise_floor=noise_floor)
    competition = read_competition(*open_source(source), split, published)
    described = description_path(source)
    return replace(competition, files=[*filter(None, [described]), *competition.files])


def open_source(source: Path) -> tuple[Folder, Description]:
    """The source's files, and its own description if it has one."""
    if path := description_path(source):
        description = parse_description(str(path), single_file(path).text())
        source = path.parent / description.data
        files = [file for file in files_in(source) if file.on_disk != path]
    else:
        files, description = files_in(source), Description()
        packed = [file for file in files if file.base == DESCRIPTION_FILE]
        if len(packed) == 1 and not source.is_dir():
            description = parse_description(packed[0].name, packed[0].text())
            inside = packed[0].name[: -len(DESCRIPTION_FILE)]  # as in a zipped folder
            files = [
                replace(file, name=file.name.removeprefix(inside))
                for file in files
                if file.name.startswith(inside) and file is not packed[0]
            ]
    return Folder(str(source), files, source if source.is_dir() else None), description


def read_competition(
    folder: Folder, description: Description, split: str | None, published: bool = False
) -> Competition:
    """Read the files, completing ``description`` with whatever it leaves to them."""
    apply_layout(folder, description)
    find_files(folder, description, split)
    description.remembered.published = published and description.layout == "emi"
    description.name = description.name or Path(folder.name).resolve().name.split(".")[0]
    description.name += f", split {split}" if split else ""
    train, test = _read_ratings_files(folder, description)
    spec, roles = description.train, description.roles
    assert spec and spec.columns and roles.rating

    train_ids = ratings.id_columns(train, roles)
    rating = ratings.training_ratings(train, roles.rating, description.scale)
    description.scale = description.scale or (float(rating.min()), float(rating.max()))
    if test:
        test = align(test, roles, spec.columns)
        find_test_ids(test, roles, train_ids)
        test = ratings.with_ids(test, roles)
    test_ids = ratings.id_columns(test, roles) if test else train_ids.iloc[:0]
    lacking = ratings.settle_columns(train, test, roles, spec)
    train_rows = ratings.build_rows(train, train_ids, description)
    lines = notes.training(train, train_rows.values, description, lacking)

    trained = {role: train_ids[role].drop_duplicates() for role in train_ids}
    known = {role: pd.concat([trained[role], test_ids[role]]).drop_duplicates() for role in trained}
    widths = {role: ids.digits(seen) for role, seen in known.items()}
    description.remembered.id_digits = {role: n for role, n in widths.items() if n is not None}
    side_tables, titles, side_lines = _read_sides(folder, description, known, [train_ids, test_ids])

    test_ratings = None
    if test:
        test_rows = ratings.build_rows(test, test_ids, description)
        if test.spec.file != getattr(description.submission.sample, "file", None):
            test_ratings = ratings.held_out_ratings(test, roles.rating, spec, rating)
        cold = description.validation.scheme == "cold"
        check_test_ids(train, test, trained, test_ids, side_tables, cold)
        unknown = {role: 1 - ids.among(test_ids[role], trained[role]).mean() for role in trained}
        lines += notes.testing(test, test_ratings is not None, unknown)
        if test_ratings is not None:
            lines += notes.overlap(ids.rated_before(test_ids, train_ids))
    else:
        test_rows = Ratings(train_rows.roles.iloc[:0], train_rows.values.iloc[:0])
        lines.append("No test file: the run validates and saves its models.")
    form = _form(folder, train, test, description)

    key = folder.called("UserKey") if description.layout == "emi" else None
    labels = emi.question_wordings(folder.use(key)) if key else {}
    typed_ids = {role: ids.spellings(train, getattr(roles, role)) for role in trained}
    if test:
        for role in trained:
            typed_ids[role] |= ids.spellings(test, getattr(roles, role))
    train_rows = replace(train_rows, roles=train_rows.roles.assign(rating=rating))
    description.remembered.code_page = folder.code_page
    lines += side_lines + notes.submission(description) + notes.code_pages(folder, description)
    return Competition(
        name=description.name,
        synthetic=False,
        noise_floor=None,
        data=Dataset(train_rows, test_rows, side_tables, description.scale),
        description=description,
        test_ratings=test_ratings,
        form=form,
        titles=titles,
        typed_ids=typed_ids,
        labels=labels,
        notes=lines + notes.unused(folder),
        files=sorted({file.on_disk for file in folder.used.values() if file.on_disk}),
    )


def _read_ratings_files(folder: Folder, description: Description) -> tuple[Table, Table | None]:
    """The training file, with the roles of its columns settled, and the test file as it is."""
    spec, roles = description.train, description.roles
    assert spec is not None
    train = name_columns(ratings.require_rows(folder.read(spec)), roles)
    test = ratings.require_rows(folder.read(description.test)) if description.test else None
    spec.columns = train.columns
    if description.layout == "emi" and train.find("Time") and not roles.time:
        spec.types.setdefault("Time", "category")  # a survey wave, in no order
    find_roles(train, test, roles, ignored=list(spec.types))
    if spec.unrated:
        rated = ~np.isin(read_numbers(train, str(roles.rating)), spec.unrated)
        train = train.take(np.flatnonzero(rated))
    if len(train) < FEWEST_RATINGS:
        raise UserError(f"{train.name} has too few ratings to learn from: {len(train)}.")
    return ratings.with_ids(train, roles), test


def _form(
    folder: Folder, train: Table, test: Table | None, description: Description
) -> SubmissionForm | None:
    sample = description.submission.sample
    if test is None:
        description.submission.sample = None
        plain_form(train.take(np.arange(1)), description)  # settles the form of later predictions
        return None
    if sample is None:
        return plain_form(test, description)
    return follow_sample(ratings.require_rows(folder.read(sample)), test, description)


def _read_sides(
    folder: Folder, description: Description, known: dict[str, pd.Series], rows: list[pd.DataFrame]
) -> tuple[tuple[SideTable, ...], dict[str, str], list[str]]:
    """The side tables, the items' titles, and notes on them."""
    assert description.train is not None
    if description.sides is None:
        description.sides = sides.find_sides(folder, description.roles, known)
    built: dict[str, SideTable] = {}
    titles: dict[str, str] = {}
    lines = []
    for table, (spec, *parts) in sides.read_joined(folder, description.sides):
        if "group" in spec.keys and "group" not in known:
            raise UserError(f"{table.name} is keyed by group, but no column has that role.")
        spec.name = spec.name or folder.stem(spec.file)
        spec.name = spec.file if spec.name in built else spec.name
        sides.settle_side(table, spec, description)
        for part in parts:
            part.name, part.types, part.levels = spec.name, spec.types, spec.levels
        side, kept = sides.build_side(table, spec, description)
        sides.check_side_ids(table.name, side, known, description.train.file)
        if spec.title and side.keys == ("item",):
            pairs = zip(side.ids["item"].tolist(), kept.text(spec.title).tolist(), strict=True)
            titles = {item: title for item, title in pairs if title} | titles
        if side.values.size:
            built[spec.name] = side
        lines += notes.side(table, kept, spec, side, rows)
    return tuple(built.values()), titles, lines
