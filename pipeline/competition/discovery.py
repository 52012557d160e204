"""Which files hold the training ratings, the test rows and the sample submission."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from ratecraft.pipeline.competition.source import Source
from ratecraft.pipeline.errors import UserError
from ratecraft.pipeline.reading.folder import Folder
from ratecraft.pipeline.reading.names import ITEM_NOUNS, ROLE_NAMES, USER_NOUNS, likeliest
from ratecraft.pipeline.reading.table import Table
from ratecraft.pipeline.settings.description import FileSpec, OpenChoice, Train, plain, setting

TRAIN_WORDS = {"train", "training", "trainset", "traindata", "base"}
TEST_WORDS = {"test", "testing", "testset", "testdata"}
QUERY_WORDS = {"predict", "queries", "query", "qualifying", "targets", "pairs", "eval", "unlabeled"}
RATING_WORDS = {"rating", "ratings", "reviews", "interactions", "scores"}
SAMPLE_WORDS = {"sample", "example", "template"}
SUBMISSION_WORDS = {"submission", "submissions", "submit", "sub", "samplesubmission"}
ANSWER_WORDS = {"solution", "solutions", "answer", "answers", "truth", "labels", "benchmark"}
ROLE_WORDS = {
    role: {form for noun in nouns.split() for form in (noun, f"{noun}s")}
    for role, nouns in (("user", USER_NOUNS), ("item", ITEM_NOUNS))
}
_SIDE_WORDS = ROLE_WORDS["user"] | ROLE_WORDS["item"] | {"words", "features", "meta", "metadata"}
Listener = Callable[..., object]
SPLIT_SUFFIXES = {".base", ".train", ".test"}


@dataclass(frozen=True)
class Files:
    train: Train
    test: FileSpec | None
    sample: FileSpec | None
    names: set[str]  # of these, and of the side tables that were described
    others: list[str]  # the remaining tables


def find_files(source: Source, split: str | None, tell: Listener) -> Files:
    """The files that the description names, and those that it leaves to be found."""
    folder, given = source.folder, source.description
    train, test, sample = given.train, given.test, given.submission.sample
    if split:
        train, test = _published_split(folder, split)
        if given.train:
            raise UserError(f"competition.toml names the files, so --split {split} does not apply.")

    def taken() -> list[str]:
        return [
            spec.file for spec in (train, test, sample, *(given.sides or ())) if spec and spec.file
        ]

    def free() -> list[str]:
        return [name for name in folder.tables if name not in taken()]

    for name in taken():
        folder.file(name)
    whole = [name for name in folder.tables if folder.files[name].base in source.layout.whole_sets]
    if sample is None and (given.submission.columns is None or source.layout.follows_sample):
        sample = _sample(folder, free())
    tell(submission=given.submission.but(sample=sample))
    if not (train and train.file):
        train = (train or Train()).but(file=_train(folder, free(), whole))
    train = folder.completed(train)
    tell(train=train)
    if test is None:
        test = _test(folder, free(), whole) or sample
        for name in [] if test else folder.workbooks:
            if folder.name_words(name) & TEST_WORDS:
                raise UserError(f"{name} is a workbook. Save it as CSV to have its rows predicted.")
    return Files(train, test or None, sample, set(taken()), free())


def _published_split(folder: Folder, split: str) -> tuple[Train, FileSpec]:
    """The training and test files of a split such as ``u1``."""
    train = folder.called(f"{split}.base") or folder.called(f"{split}.train")
    test = folder.called(f"{split}.test")
    if not (train and test):
        splits = sorted(folder.stem(name) for name in folder.tables if name.endswith(".test"))
        there = f"Its splits are: {', '.join(splits)}." if splits else "It has no splits."
        raise UserError(f"{folder.name} has no split {split!r}. {there}")
    return Train(file=train), FileSpec(file=test)


def _named(
    folder: Folder, free: list[str], wanted: set[str], but: set[str] = ANSWER_WORDS
) -> list[str]:
    return [name for name in free if (own := folder.name_words(name)) & wanted and not own & but]


def _sample(folder: Folder, free: list[str]) -> FileSpec | None:
    named = partial(_named, folder, free)
    but = TRAIN_WORDS | RATING_WORDS | ROLE_WORDS["user"] | ROLE_WORDS["item"]
    submissions = named(SUBMISSION_WORDS, set())
    samples = named(SAMPLE_WORDS, but) if len(folder.tables) > 1 else []
    found = (
        named({"samplesubmission"})
        or [name for name in submissions if folder.name_words(name) & SAMPLE_WORDS]
        or [name for name in samples if not folder.name_words(name) & TEST_WORDS]
        or submissions
    )
    return _only(folder, found, "the sample submission", "submission.sample")


def _train(folder: Folder, free: list[str], whole: list[str]) -> str:
    """A ``whole`` set of ratings is preferred to the splits beside it, which only --split picks."""
    named = partial(_named, folder, free)
    if not folder.tables:
        raise UserError(
            f"{folder.name} holds no table. CSV, TSV, JSON lines and Parquet files are read, "
            "zipped or not; save a workbook as CSV first."
        )
    if len(folder.tables) == 1 and free and not named(TEST_WORDS):
        return free[0]
    found = _holding_pairs(folder, named(TRAIN_WORDS, TEST_WORDS))
    if whole:
        found = [name for name in found if folder.files[name].suffix not in SPLIT_SUFFIXES] or whole
    if not found:
        held_out = named(TEST_WORDS | ANSWER_WORDS, set())
        tables = folder.readable([name for name in free if name not in held_out])
        rated = [name for name, table in tables.items() if _has(table, "user", "item", "rating")]
        by_name = named(RATING_WORDS, ANSWER_WORDS | TEST_WORDS)
        found = [name for name in rated if name in by_name] or rated or by_name
        if not found and held_out and len(tables) == 1 and not named(_SIDE_WORDS):
            found = list(tables)
    spec = _only(folder, found, "the training file", "train.file")
    if spec is None:
        problem = f"{folder.name} has no training file, such as train.csv or ratings.csv."
        raise OpenChoice(problem, setting("train.file", *folder.tables))
    return spec.file


def _test(folder: Folder, free: list[str], whole: list[str]) -> FileSpec | None:
    named = partial(_named, folder, free)
    found = _holding_pairs(folder, named(TEST_WORDS))
    if whole:
        found = [name for name in found if folder.files[name].suffix not in SPLIT_SUFFIXES]
    elif not found:
        asked = folder.readable(named(TEST_WORDS, set()) or named(QUERY_WORDS))
        found = [name for name, table in asked.items() if _has(table, "user", "item")]
    return _only(folder, found, "the test file", "test.file")


def _holding_pairs(folder: Folder, names: list[str]) -> list[str]:
    """Tell train.csv from train_users.csv, where there are both."""
    tables = folder.readable(names)
    paired = [name for name in names if name in tables and _has(tables[name], "user", "item")]
    others = [name for name in names if not folder.name_words(name) & _SIDE_WORDS]
    return [name for name in names if name in paired or name in others] or names


def _has(table: Table, *roles: str) -> bool:
    return all(likeliest(ROLE_NAMES[role], table.columns) for role in roles)


def _only(folder: Folder, found: list[str], what: str, key: str) -> FileSpec | None:
    usual = {"train", "test", "ratings", "samplesubmission"}
    if len(found) > 1:
        exact = [name for name in found if plain(folder.stem(name)) in usual]
        if len(exact) != 1:
            raise OpenChoice(f"More than one file could be {what}.", setting(key, *found))
        found = exact
    return FileSpec(file=found[0]) if found else None
