"""``ratecraft recommend``: lists from the saved ranker."""

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from ratecraft.pipeline.competition.new_rows import read_history
from ratecraft.pipeline.errors import UserError
from ratecraft.pipeline.ranking import saved, tables
from ratecraft.pipeline.terminal import printable


def recommend(users: Sequence[str], history: Path | None, top: int | None, out: Path) -> None:
    """The lists go to standard output as CSV, and anything else to standard error."""
    found = served(saved.load(out), users, history, top)
    for line in remarks(found):
        print(printable(line), file=sys.stderr)
    text = tables.to_csv(found.lists).decode()
    print(printable(text) if sys.stdout.isatty() else text, end="")


def served(
    ranker: saved.SavedRanker, users: Sequence[str], history: Path | None, top: int | None
) -> saved.Served:
    """Without ``users``, those of the history."""
    if not users and history is None:
        raise UserError("Name a user, or give a file of new users' rows as --history.")
    if history is None:
        return ranker.recommend(users, None, top)
    rows = read_history(history, ranker.schema, ranker.units.scale, ranker.catalogue.items)
    if (ranker.catalogue.items.get_indexer(rows["item"]) < 0).all():
        raise UserError(
            f"{history.name}: no item id matches any of the ranker's. It has ids like "
            f"{rows['item'].iloc[0]!r}, against {ranker.catalogue.items[0]!r}."
        )
    return ranker.recommend(users or rows["user"].unique().tolist(), rows, top)


def remarks(found: saved.Served) -> Iterator[str]:
    if found.unknown_items:
        yield f"Rows of the history with an unknown item, left out: {found.unknown_items:,}."
    if strangers := found.strangers:
        more = f" and {len(strangers) - 1:,} more" * (len(strangers) > 1)
        yield f"Nothing is known of user {strangers[0]!r}{more}, so the new user's list is given."
