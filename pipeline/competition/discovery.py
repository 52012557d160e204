"""Which files hold the training ratings, the test rows and the sample submission."""

from ratecraft.pipeline.errors import UserError
from ratecraft.pipeline.reading.folder import Folder
from ratecraft.pipeline.reading.names import ITEM_NOUNS, ROLE_NAMES, USER_NOUNS, likeliest, plain
from ratecraft.pipeline.reading.table import Table
from ratecraft.pipeline.settings.description import Description, FileSpec, OpenChoice, Train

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
SPLIT_SUFFIXES = {".base", ".train", ".test"}


def find_files(folder: Folder, description: Description, split: str | None) -> None:
    """Fill in the files that ``description`` does not name."""
    if split:
        train, test = folder.published_split(split)
        if description.train:
            raise UserError(f"competition.toml names the files, so --split {split} does not apply.")
        description.train, description.test = Train(file=train), FileSpec(file=test)
    form = description.submission
    for spec in (description.train, description.test, form.sample, *(description.sides or ())):
        if spec:
            folder.use(spec.file)
    if form.sample is None and (form.columns is None or description.layout == "emi"):
        form.sample = _sample(folder)
    if description.train is None:
        description.train = Train(file=_train(folder))
        folder.use(description.train.file)
    if description.test is None:
        description.test = _test(folder) or form.sample or False
        for name in [] if description.test else folder.workbooks:
            if folder.name_words(name) & TEST_WORDS:
                raise UserError(f"{name} is a workbook. Save it as CSV to have its rows predicted.")


def _named(folder: Folder, wanted: set[str], but: set[str] = ANSWER_WORDS) -> list[str]:
    free = (name for name in folder.tables if name not in folder.used)
    return [name for name in free if (own := folder.name_words(name)) & wanted and not own & but]


def _sample(folder: Folder) -> FileSpec | None:
    but = TRAIN_WORDS | RATING_WORDS | ROLE_WORDS["user"] | ROLE_WORDS["item"]
    submissions = _named(folder, SUBMISSION_WORDS, set())
    samples = _named(folder, SAMPLE_WORDS, but) if len(folder.tables) > 1 else []
    found = (
        _named(folder, {"samplesubmission"})
        or [name for name in submissions if folder.name_words(name) & SAMPLE_WORDS]
        or [name for name in samples if not folder.name_words(name) & TEST_WORDS]
        or submissions
    )
    return _only(folder, found, "the sample submission", "submission.sample")


def _train(folder: Folder) -> str:
    if not folder.tables:
        raise UserError(
            f"{folder.name} holds no table. CSV, TSV, JSON lines and Parquet files are read, "
            "zipped or not; save a workbook as CSV first."
        )
    if len(folder.tables) == 1 and not _named(folder, TEST_WORDS) and not folder.used:
        return folder.tables[0]
    found = _holding_pairs(folder, _named(folder, TRAIN_WORDS, TEST_WORDS))
    if whole := _whole_sets(folder):
        found = [name for name in found if folder.files[name].suffix not in SPLIT_SUFFIXES] or whole
    if not found:
        held_out = _named(folder, TEST_WORDS | ANSWER_WORDS, set())
        tables = {name: each for name, each in folder.readable().items() if name not in held_out}
        rated = [name for name, table in tables.items() if _has(table, "user", "item", "rating")]
        by_name = _named(folder, RATING_WORDS, ANSWER_WORDS | TEST_WORDS)
        found = [name for name in rated if name in by_name] or rated or by_name
        if not found and held_out and len(tables) == 1 and not _named(folder, _SIDE_WORDS):
            found = list(tables)
    spec = _only(folder, found, "the training file", "train.file")
    if spec is None:
        problem = f"{folder.name} has no training file, such as train.csv or ratings.csv."
        raise OpenChoice(problem, "train.file", folder.tables)
    return spec.file


def _test(folder: Folder) -> FileSpec | None:
    found = _holding_pairs(folder, _named(folder, TEST_WORDS))
    if _whole_sets(folder):
        found = [name for name in found if folder.files[name].suffix not in SPLIT_SUFFIXES]
    elif not found:
        asked = _named(folder, TEST_WORDS, set()) or _named(folder, QUERY_WORDS)
        tables = folder.readable().items()
        found = [name for name, table in tables if name in asked and _has(table, "user", "item")]
    return _only(folder, found, "the test file", "test.file")


def _whole_sets(folder: Folder) -> list[str]:
    """MovieLens ships all its ratings beside splits of them, which only --split picks."""
    return [name for name in folder.tables if folder.files[name].base in ("u.data", "ratings.dat")]


def _holding_pairs(folder: Folder, names: list[str]) -> list[str]:
    """Tell train.csv from train_users.csv, where there are both."""
    tables = folder.readable()
    paired = [name for name in names if name in tables and _has(tables[name], "user", "item")]
    others = [name for name in names if not folder.name_words(name) & _SIDE_WORDS]
    return [name for name in names if name in paired or name in others] or names


def _has(table: Table, *roles: str) -> bool:
    return all(likeliest(ROLE_NAMES[role], table.columns) for role in roles)


def _only(folder: Folder, found: list[str], what: str, setting: str) -> FileSpec | None:
    usual = {"train", "test", "ratings", "samplesubmission"}
    if len(found) > 1:
        exact = [name for name in found if plain(folder.stem(name)) in usual]
        if len(exact) != 1:
            raise OpenChoice(f"More than one file could be {what}.", setting, found)
        found = exact
    if not found:
        return None
    folder.use(found[0])
    return FileSpec(file=found[0])
