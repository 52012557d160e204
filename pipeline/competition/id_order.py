"""Which of a headerless file's first two columns is the user."""

from ratecraft.pipeline.competition.facts import NEARLY_ALL, Facts
from ratecraft.pipeline.competition.roles import is_positional
from ratecraft.pipeline.reading.ids import among, canonical


def item_first(train: Facts, test: Facts | None, tables: list[Facts]) -> bool:
    """Whether the ids of other tables show that the item comes first, and none says otherwise."""
    if not (train.head and is_positional(train.head)) or len(train.ids) < 2 or train.matrix:
        return False
    votes = [test.swapped] if test and test.named_ids else []
    for table in tables:
        if table.head and table.called("user") != table.called("item") and not table.has_pairs:
            votes += _vote(train, table)
    return bool(votes) and all(votes)


def _vote(train: Facts, side: Facts) -> list[bool]:
    """Ids that count from 1 fit either column in part, so only a clear fit counts."""
    roles = ("user", "item") if side.called("user") else ("item", "user")
    listed = canonical(side.whole.distinct(side.whole.columns[0])[1])
    (covers, within), (covers_other, within_other) = (
        (among(ids, listed).mean(), among(listed, ids).mean())
        for ids in (train.pairs[role].drop_duplicates() for role in roles)
    )
    if covers < 0.9 and covers_other >= NEARLY_ALL and within_other > within - 0.1:
        return [True]
    usual, other = min(covers, within), min(covers_other, within_other)
    return [usual < 0.9] if max(usual, other) > 0.98 else []
