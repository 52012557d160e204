"""The files of a competition: those that its description names, and those that ``rules`` find."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from ratecraft.pipeline.competition import rules, splits, wanted
from ratecraft.pipeline.competition.facts import Facts
from ratecraft.pipeline.competition.id_order import item_first
from ratecraft.pipeline.competition.source import Source
from ratecraft.pipeline.errors import UserError
from ratecraft.pipeline.reading import adjacency
from ratecraft.pipeline.settings.description import (
    FILE_JOIN,
    Asked,
    FileSpec,
    Train,
)

Listener = Callable[..., object]


@dataclass(frozen=True)
class Files:
    train: Train
    test: Asked | None
    sample: FileSpec | None
    item_first: bool  # in a training file without a header
    names: set[str]  # of these, and of the side tables that were described
    others: list[str]  # the remaining tables
    reasons: dict[str, str]  # why tables of pairs are not used
    lists: wanted.ListFiles


def find_files(source: Source, split: str | None, tell: Listener) -> Files:
    """The files that the description names, and those that it leaves to be found."""
    folder, given = source.folder, source.description
    train, test, sample = given.train or Train(), given.test, given.submission.sample
    if split:
        ours, theirs = splits.files(folder, split)
        if train.file:
            raise UserError(f"competition.toml names the files, so --split {split} does not apply.")
        train, test = train.but(file=ours), (test or Asked()).but(file=theirs)
    sample = None if sample and sample.file in folder.ignored else sample
    reasons = splits.passed_over(source)

    def taken() -> list[str]:
        specs = (train, test, sample, *(given.sides or ()))
        names = [spec.file for spec in specs if spec]
        return list(filter(None, [*names, train.ratings, test.answers if test else None]))

    def free(tables: Iterable[Facts]) -> list[Facts]:
        used = {member for name in taken() for member in folder.members(name)}
        return [each for each in tables if not used.intersection(folder.members(each.name))]

    for name in (*taken(), *given.files):
        for member in folder.members(name):
            folder.file(member)
    names = [name for name in folder.tables if name not in reasons]
    tables = [Facts(folder, FileSpec(file=name), given.roles) for name in names]
    if not train.file:
        pool = rules.without_wholes(free(tables)) if source.for_lists else free(tables)
        train = train.but(file=rules.training_file(folder, pool).name)
    train = folder.completed(train)
    tell(train=train)
    trained = Facts(folder, train, given.roles)
    folder = folder.written_like(trained.head and trained.whole)
    tables = [replace(each, folder=folder, train=trained) for each in tables]
    train = train.but(
        matrix=trained.matrix or train.matrix,
        ratings=train.ratings or rules.own_ratings(trained, free(tables)),
    )

    lists = wanted.ListFiles()
    if source.for_lists:
        lists = wanted.find(trained, tables, train, test, sample)
        tables = [each for each in tables if each.name not in lists.names]
        test = None if test and test.file in lists.names else test
        sample = None if lists.sample else sample
    if trained.head and adjacency.REMARK in trained.head.remarks:
        train = train.but(adjacency=True)
        tables = [t.as_adjacency() if t.called("test", "validation") else t for t in tables]

    wants_sample = given.submission.columns is None or source.layout.follows_sample
    shown = Facts(folder, sample, given.roles, trained) if sample and sample.file else None
    if wants_sample and not shown and (shown := rules.named_sample(free(tables))):
        sample = (sample or FileSpec()).but(file=shown.name)
    tell(train=train, submission=given.submission.but(sample=sample if shown else None))

    asked = Facts(folder, test, given.roles, trained) if test and test.file else None
    pool = [each for each in free(tables) if not (lists.names and each.called("validation"))]
    if test is not False and not asked and (asked := rules.asked_file(trained, shown, pool)):
        test = (test or Asked()).but(file=asked.name)
    if test and asked and asked.name != train.file:
        answers = test.answers or rules.answers_file(
            trained, asked, free(tables), bool(train.ratings)
        )
        test = test.but(answers=answers, matrix=asked.matrix or test.matrix)
        if train.adjacency and test.adjacency is None:
            test = test.but(adjacency=asked.as_adjacency().spec.adjacency)
        if train.matrix and train.first_id is None and asked.ids and not asked.matrix:
            train = train.but(first_id=0 if (asked.pairs == "0").any(axis=None) else None)
    if (
        wants_sample
        and asked
        and not shown
        and (shown := rules.unnamed_sample(asked, free(tables)))
    ):
        sample = FileSpec(file=shown.name)

    settled = (given.train and given.train.file) or split or train.ratings
    if (asked or lists.names) and not settled:
        more = [each.name for each in free(tables) if rules.is_more_ratings(each, trained, asked)]
        train = train.but(file=FILE_JOIN.join([train.file, *more]))
    if shown and not asked:
        reasons[shown.name], sample, shown = "a sample submission, but of no test file", None, None
    rest = [each for each in free(tables) if each.name not in reasons]
    reasons |= {each.name: why for each in rest if (why := rules.passed_over(each, trained, asked))}
    return Files(
        train,
        test if test and asked else None,
        sample if shown else None,
        item_first(trained, asked, rest),
        {*taken(), *lists.names},
        [each.name for each in rest],
        reasons,
        lists,
    )
