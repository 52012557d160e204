"""Which tables hold the training ratings, the test rows, their answers and the sample submission.

Each choice is a list of rules over ``Facts``, the weightiest first. A rule keeps the tables that
meet it, unless none does. If several tables outlast the rules, the user is asked.
"""

from collections.abc import Callable

import numpy as np

from ratecraft.pipeline.competition.alignment import ids_by_content
from ratecraft.pipeline.competition.facts import NEARLY_ALL, Facts
from ratecraft.pipeline.competition.roles import could_be_rating
from ratecraft.pipeline.competition.side_keys import GIVES_AWAY, UNRATED_PAIRS
from ratecraft.pipeline.errors import UserError
from ratecraft.pipeline.reading import parts
from ratecraft.pipeline.reading.folder import UNREAD, Folder
from ratecraft.pipeline.reading.names import (
    FILE_WORDS,
    ROLE_NAMES,
    is_id_name,
    is_row_index,
    likeliest,
)
from ratecraft.pipeline.reading.table import FEW
from ratecraft.pipeline.settings.description import (
    OpenChoice,
    plain,
    setting,
)

Rule = Callable[[Facts], object]
USUAL_NAMES = {"train", "test", "ratings", "samplesubmission"}
UNASKED_CELLS = 1_000_000  # the empty cells of a larger matrix are predicted only if asked for


def _chosen(tables: list[Facts], rules: list[Rule], what: str, key: str) -> Facts | None:
    for rule in rules:
        if len(tables) > 1:
            tables = [table for table in tables if rule(table)] or tables
    if len(tables) > 1:
        names = [table.name for table in tables]
        joins = key == "test.file" or (key == "train.file" and tables[0].rated)
        together = _together(tables) if joins else []
        raise OpenChoice(f"More than one file could be {what}.", setting(key, *names, *together))
    return tables[0] if tables else None


def _together(tables: list[Facts]) -> list[str] | list[list[str]]:
    """The pattern or the list of these tables, if they are alike and so may be parts of one."""
    names = [table.name for table in tables]
    alike = len({table.head and tuple(table.head.columns) for table in tables}) == 1
    return list(parts.families(names)) or [names] if alike and tables[0].ids else []


def _usual_name(table: Facts) -> bool:
    return plain(table.folder.stem(table.name)) in USUAL_NAMES


def without_wholes(tables: list[Facts]) -> list[Facts]:
    """Less those that a training file of pairs alone was cut from, as they hold its test pairs."""
    cut = [each for each in tables if each.called("train") and each.has_pairs and not each.rated]

    def is_whole(table: Facts) -> bool:
        return table.has_pairs and any(
            part.share_in(table) >= NEARLY_ALL and len(table.whole) > len(part.whole)
            for part in cut
        )

    return [table for table in tables if table.called("train") or not is_whole(table)]


def training_file(folder: Folder, tables: list[Facts]) -> Facts:
    def held_out(table: Facts) -> bool:
        shown = table.called("sample") and table.called("submission")
        return not table.called("train") and (table.called("test", "answers") or shown)

    def clearly_rated(table: Facts) -> bool:
        if table.called("train"):
            return table.head is None or bool(table.ids and not table.matrix and table.rated)
        return table.has_pairs and not table.called("validation", "submission") and table.rated

    def answers_another(table: Facts) -> bool:
        return any(each.share_in(table) >= NEARLY_ALL for each in unrated())

    def like_another(table: Facts) -> bool:
        rest = table.head and set(table.head.columns) - set(table.values)
        return any(each.head and rest == set(each.head.columns) for each in unrated())

    def unrated() -> list[Facts]:
        return [each for each in tables if each.has_pairs and not each.rated]

    def far_the_largest(table: Facts) -> bool:
        others = [each for each in pool if each is not table and each.ids and each.rated]
        return bool(table.ids) and all(len(table.whole) > 2 * len(each.whole) for each in others)

    pool = [
        table
        for table in tables
        if not held_out(table) and (table.ids or table.called("train") or len(tables) == 1)
    ]
    rules: list[Rule] = [
        clearly_rated,
        # Where none is, the ratings may be in another file, under strange names or in a matrix.
        lambda table: table.called("train") and (table.has_pairs or not table.called_side),
        lambda table: table.has_pairs and not table.called("query", "submission", "sample"),
        lambda table: table.head and not table.called_side,
        lambda table: table.ids and table.rated,
        lambda table: table.matrix,
        # Of several tables of ratings:
        lambda table: not table.called("validation", "query", "submission", "sample"),
        lambda table: table.ids and all(map(is_id_name, table.ids)),
        _usual_name,
        lambda table: not answers_another(table),
        like_another,
        lambda table: not table.has_gaps,
        lambda table: table.called("ratings"),
        far_the_largest,
    ]
    found = _chosen(pool, rules, "the training file", "train.file")
    if found and (found.has_pairs or found.matrix or len(tables) == 1):
        return found
    if found and (found.called("ratings", "train") or not found.called_side):
        return found
    problem = f"{folder.name} has no training file: a table of users, items and ratings."
    rated = [table for table in tables if table.ids and table.rated]
    if options := [
        table.name
        for table in rated
        if not table.called("test") or likeliest(ROLE_NAMES["rating"], table.values)
    ]:
        raise OpenChoice(problem, setting("train.file", *options))
    faults = [
        why if why.startswith(name) else f"{name}: {why}"
        for name in folder.files
        if (why := folder.fault(name))
    ]
    raise UserError(" ".join([problem, *faults[:1]]))


def own_ratings(train: Facts, tables: list[Facts]) -> str | None:
    """Where the training file has no ratings: a table of little else, with as many rows."""
    if train.head is None or train.matrix or train.head.find(train.given.rating):
        return None
    if train.rated and (not train.head.has_header or likeliest(ROLE_NAMES["rating"], train.values)):
        return None
    tables = [table for table in tables if not table.called("test", "sample", "submission")]
    found = [table for table in tables if _is_column_for(train, table)]
    rules: list[Rule] = [lambda table: table.called("train"), lambda table: table.called("ratings")]
    chosen = _chosen(found, rules, f"the ratings of {train.name}", "train.ratings")
    return chosen.name if chosen else None


def _is_column_for(rows: Facts, table: Facts) -> bool:
    """Whether ``table`` is a number for each of the rows, with at most a row id beside it."""
    head = table.head
    if head is None or len(head.columns) > 2 or (table.called_side and not table.called("ratings")):
        return False
    numeric = could_be_rating(head, head.columns[-1])
    return numeric and not table.named_ids and len(table.whole) == len(rows.whole)


def named_sample(tables: list[Facts]) -> Facts | None:
    def is_shown(table: Facts) -> bool:
        if table.called("train") or (table.head and table.head.around):
            return False
        other = table.called("ratings", "user", "item", "test") or table.head is None
        return table.called("submission") or (table.called("sample") and not other)

    rules: list[Rule] = [
        lambda table: table.called("sample") and table.called("submission"),
        lambda table: table.called("sample"),
        _usual_name,
    ]
    found = list(filter(is_shown, tables))
    return _chosen(found, rules, "the sample submission", "submission.sample")


def unnamed_sample(test: Facts, tables: list[Facts]) -> Facts | None:
    """A placeholder for each test row, with at most the ids beside it."""

    def is_shown(table: Facts) -> bool:
        head = table.head
        if not (head and test.head) or len(head.columns) > 3 or table.called_side:
            return False
        constant = head.head(head.columns[-1]).nunique() == 1 and not table.called("answers")
        if not (constant or table.called("format")) or head.around or table.known:
            return False
        gaps = test.train is None and not test.matrix  # the training file's own
        return len(table.whole) == (np.isnan(test.numbers).sum() if gaps else len(test.whole)) > 1

    found = list(filter(is_shown, tables))
    return found[0] if len(found) == 1 else None


def asked_file(train: Facts, sample: Facts | None, tables: list[Facts]) -> Facts | None:
    def asks(table: Facts) -> bool:
        """Pairs of known ids without ratings, unless they are a log, such as one of tags."""
        if not table.known or table.called("train", "wishes"):
            return False
        if table.rated and not table.has_gaps:
            return False
        return not table.own_columns or (
            table.share_in(train) < 0.1 and table.first_pairs.duplicated().mean() < FEW
        )

    def fits_sample(table: Facts) -> bool:
        if sample is None or sample.head is None or table is sample:
            return False
        return len(table.whole) == len(sample.whole) or sample.share_in(table) >= NEARLY_ALL

    def is_twin(table: Facts) -> bool:
        """As u1.test is of u1.base."""
        return _without_kind(table.name) == _without_kind(train.name)

    def named(table: Facts) -> bool:
        hinted = table.called("query", "validation") and (table.has_pairs or table.known)
        return table.called("test") or hinted

    pool = [each for each in tables if each.ids and (named(each) or asks(each))]
    pool += [sample] if sample and sample.ids else []
    rules: list[Rule] = [
        lambda table: not (table.called_side and not table.has_pairs),
        fits_sample,
        # Rows that need predicting come before rows that have their answers.
        lambda table: table.called("test", "query") and not table.rated,
        lambda table: table.called("test") and not _answers_any(table, pool, sample),
        lambda table: table is sample,
        lambda table: not table.rated,
        named,
        lambda table: table.known,
        lambda table: not table.own_columns,
        is_twin,
        _usual_name,
    ]
    if found := _chosen(pool, rules, "the test file", "test.file"):
        return found
    return _last_resort(train, tables)


def _without_kind(name: str) -> str:
    for word in sorted(FILE_WORDS["train"] | FILE_WORDS["test"], key=len, reverse=True):
        name = name.lower().replace(word, "")
    return name


def _answers_any(table: Facts, pool: list[Facts], sample: Facts | None) -> bool:
    unrated = (each for each in pool if each is not sample and not each.rated)
    return table.rated and any(each.share_in(table) >= NEARLY_ALL for each in unrated)


def _last_resort(train: Facts, tables: list[Facts]) -> Facts | None:
    """No run goes without a submission while something could be the test file."""
    folder, none = train.folder, setting("test", False)
    for table in tables:
        if table.called("test") and not table.called_side:
            if table.head and train.has_gaps and len(table.whole) == np.isnan(train.numbers).sum():
                return train  # it only lists the row ids of the gaps
            return table  # reading it will name what is wrong
    for name, file in folder.files.items():
        if file.suffix in UNREAD and folder.name_words(name) & FILE_WORDS["test"]:
            raise OpenChoice(f"{name} may be the test file: {UNREAD[file.suffix]}.", none)
    if train.head is None or not train.ids:
        return None
    if train.has_gaps:
        return train
    rated = [each for each in tables if each.known and each.rated and not each.called("train")]
    if train.matrix and (fuller := [each for each in rated if each.matrix]):
        if len(fuller) == 1 and len(fuller[0].whole) > len(train.whole):
            return fuller[0]
    elif new := [
        each.name for each in rated if each.share_in(train) < 0.5 and not each.own_columns
    ]:
        problem = f"{new[0]} has ratings that {train.name} lacks, and could be the test file."
        raise OpenChoice(problem, setting("test.file", *new) + none)
    others = ("side", "links", "wishes", "answers", "train")
    for table in tables:
        unclear = not (table.named_ids or table.known or table.called(*others))
        if unclear and table.head and ids_by_content(table.head, train.pairs):
            problem = f"{table.name} has known users and items, and could be the test file."
            raise OpenChoice(problem, setting("test.file", table.name) + none)
    if train.matrix:
        cells = np.prod(train.pairs.nunique()) - len(train.pairs)
        return train if 0 < cells <= UNASKED_CELLS else None
    return None


def answers_file(train: Facts, test: Facts, tables: list[Facts], in_own_file: bool) -> str | None:
    """The test pairs with ratings like the training file's, or a column of them, row for row."""
    if test.head is None or test.rated:
        return None

    def answers(table: Facts) -> bool:
        if not (table.ids and table.rated and train.values):
            return in_own_file and table.called("test", "answers") and _is_column_for(test, table)
        if test.share_in(table) < NEARLY_ALL or table.called("submission", "train"):
            return False
        steps = np.unique(train.numbers)  # somebody's predictions would fall between them
        return len(steps) > 20 or np.isin(table.numbers, steps).mean() > 0.5

    found = list(filter(answers, tables))
    return min(found, key=lambda table: len(table.whole)).name if found else None


def is_more_ratings(table: Facts, train: Facts, test: Facts | None) -> bool:
    """A validation file that has all that any test file shares with the training file."""
    head, ours, theirs = table.head, train.head, (test or train).head
    within = test and test.name == train.name
    if within or not (head and ours and theirs and table.called("validation")):
        return False
    if head.has_header and ours.has_header:
        shared = [name for name in ours.columns if theirs.find(name) and not is_row_index(name)]
        alike = all(map(head.find, [*shared, *train.ids, *train.values]))
    else:
        alike = head.columns == ours.columns
    alike = alike and not train.matrix and table.known and table.rated == train.rated
    new = alike and not table.has_gaps and table.share_in(train) < 0.5
    return new and (test is None or test.share_in(table) <= test.share_in(train))


def passed_over(table: Facts, train: Facts, test: Facts | None) -> str | None:
    if not (table.known and (table.has_pairs or table.matrix)):
        return None
    if not table.rated:
        return UNRATED_PAIRS
    alike = table.head and train.head and table.head.columns == train.head.columns
    answers = test is not None and table.share_in(test) > FEW
    if alike and not (table.matrix or answers) and table.share_in(train) < 0.5:
        (line,) = setting("train.file", [train.name, table.name])
        return f"more ratings; to train on them too, set {line}"
    return GIVES_AWAY
