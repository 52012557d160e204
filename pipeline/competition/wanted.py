"""The users whose lists the host wants, and the form of a list submission."""

from dataclasses import dataclass, replace

import pandas as pd

from ratecraft.features.tables import TEXT
from ratecraft.pipeline.competition.facts import Facts
from ratecraft.pipeline.competition.roles import named, patterns_of
from ratecraft.pipeline.errors import UserError
from ratecraft.pipeline.reading.adjacency import has_lists
from ratecraft.pipeline.reading.folder import Folder
from ratecraft.pipeline.reading.ids import among, canonical, check_notation, read_ids
from ratecraft.pipeline.reading.table import Table
from ratecraft.pipeline.settings.description import Asked, FileSpec, OpenChoice, Train, ignoring

SHORTEST_SHOWN = 3  # a sample's shorter lists are placeholders, and say nothing of the length


@dataclass(frozen=True)
class Wanted:
    """A row for each of ``users``, which starts with its label. ``length`` is the sample's."""

    users: pd.Index
    labels: pd.Index
    columns: tuple[str, str]
    header: bool = True
    separator: str = ","
    length: int | None = None

    def table(self, lists: list[str]) -> pd.DataFrame:
        return pd.DataFrame(dict(zip(self.columns, (self.labels, lists), strict=True)))

    def render(self, table: pd.DataFrame) -> bytes:
        header = self.header and ["" if name == "Unnamed: 0" else name for name in self.columns]
        text = table.to_csv(sep=self.separator, header=header, index=False, lineterminator="\n")
        return text.encode()


@dataclass(frozen=True)
class ListFiles:
    """A sample submission of lists, and a table of target users with the column that has them."""

    sample: FileSpec | None = None
    targets: FileSpec | None = None
    column: str = ""

    @property
    def names(self) -> list[str]:
        return [spec.file for spec in (self.sample, self.targets) if spec]


def find(
    train: Facts,
    tables: list[Facts],
    spec: Train,
    asked: Asked | bool | None,
    form: FileSpec | None,
) -> ListFiles:
    """``asked`` and ``form`` are what the description says of the test file and the sample."""
    tables = [table for table in tables if table.name not in (spec.file, spec.ratings)]
    test = asked.file or None if isinstance(asked, Asked) else asked
    sample = form and form.file
    samples = [
        table
        for table in tables
        if (table.name == sample if sample else table.called("sample", "submission"))
        and _shows_lists(table, train)
    ]
    shown = _one(samples, "the sample submission", "sample")
    columns = {
        table: column
        for table in tables
        if table is not shown and test in (None, table.name)
        if (column := _user_column(table, train, stated=bool(test)))
    }
    if any(table.called("test") and table.named_ids and table not in columns for table in tables):
        for table in list(columns):  # beside test pairs, facts about their users are a side table
            if table.head and len(table.head.columns) > 1 and not table.named_ids:
                del columns[table]
    targets = _one(list(columns), "the users who need lists", "test", "query", "target")
    found = ListFiles(shown.spec if shown else None)
    return replace(found, targets=targets.spec, column=columns[targets]) if targets else found


def read(
    folder: Folder, files: ListFiles, train: Table, trained: pd.Series
) -> tuple[Wanted | None, list[str]]:
    """With notes on the files. ``trained`` has the training file's users."""
    sample, targets = (
        folder.read(spec) if spec else None for spec in (files.sample, files.targets)
    )
    if (rows := targets or sample) is None:
        return None, []
    column = label = files.column or rows.columns[0]
    if sample and targets:
        label = targets.find(sample.columns[0]) or column
        if label == column and len(sample) >= len(targets):  # its order is the one to follow
            rows, column, label = sample, sample.columns[0], sample.columns[0]
    first = ~rows.text(label).duplicated().to_numpy()
    users = read_ids(rows, column)[first]
    check_notation("user", (train.name, trained), (rows.name, users))
    new = ~among(users, trained)
    if new.all():
        problem = (
            f"{rows.name}: no user id matches any in {train.name}. It has ids like "
            f"{users.iloc[0]!r}, against {trained.iloc[0]!r}."
        )
        raise OpenChoice(problem, ignoring(rows.spec.file))
    ids, labels = (pd.Index(each, dtype=TEXT) for each in (users, rows.text(label)[first]))
    lines = [f"{rows.name}: {len(users):,} users who need lists, {new.mean():.1%} of them new"]
    if sample is None:
        listed = next((name for name in rows.columns if _is_blank(rows, name)), "items")
        return Wanted(ids, labels, (column if rows.has_header else "user", listed)), lines
    key, listed = sample.columns
    lengths = sample.head(listed).str.count(r"\S+").unique()
    length = int(lengths[0]) if len(lengths) == 1 and lengths[0] >= SHORTEST_SHOWN else None
    lines.append(f"{sample.name}: sample submission, {listed} = {length or 'the'} items")
    return Wanted(ids, labels, (key, listed), sample.has_header, sample.separator[0], length), lines


def check_items(items: pd.Index) -> None:
    if len(spaced := items[items.str.contains(r"\s")]):
        raise UserError(
            f"The item {spaced[0]!r} has a space in its id, so it cannot stand in a list of ids "
            "that spaces separate. Name a column of ids without spaces as roles.item."
        )


def _one(tables: list[Facts], what: str, *kinds: str) -> Facts | None:
    tables = [table for table in tables if table.called(*kinds)] or tables
    if len(tables) > 1:
        names = (table.name for table in tables)
        raise OpenChoice(f"More than one file could be {what}.", ignoring(*names))
    return tables[0] if tables else None


def _is_blank(table: Table, column: str) -> bool:
    return bool((table.head(column) == "").all())


def _known(head: Table, column: str, train: Facts) -> bool:
    return bool(train.ids) and among(canonical(head.head(column)), train.pairs["user"]).mean() > 0.5


def _shows_lists(table: Facts, train: Facts) -> bool:
    head = table.head
    if head is None or len(head.columns) != 2 or not head.head(head.columns[0]).is_unique:
        return False
    key, listed = head.columns
    of_users = key in named(head, "user") or (not train.rated and _known(head, key, train))
    return has_lists(head, listed) or of_users


def _user_column(table: Facts, train: Facts, stated: bool) -> str | None:
    """The users' column, in a test file that has no items or in a table of nothing else.

    A sample submission's items are placeholders, so without ratings they must not pass for answers.
    """
    head, asks = table.head, stated or table.called("test", "query", "target")
    if head is None or table.called("item", "train"):
        return None
    if table.named_ids:
        user, item = table.named_ids
        shown = table.called("sample") and table.called("submission") and not train.rated
        return user if shown or (asks and _is_blank(head, item)) else None
    ours = head.find(train.ids[0]) if train.ids and head.has_header else None
    column = ours or next(iter(named(head, "user")), None)
    if len(head.columns) > 1:
        others = [name for name in head.columns if name != column]
        spare = all(head.head(name).is_unique or name == table.given.time for name in others)
        return column if asks and column and (spare or head.head(column).is_unique) else None
    only = head.columns[0]
    if column or _known(head, only, train):
        return only if asks or table.called("user") else None
    return only if asks and table.called("user") and not patterns_of(head, only) else None
