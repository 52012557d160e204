"""What can be said of a table before its part is known. Each fact is found when it is asked for."""

from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from ratecraft.pipeline.competition import roles as columns
from ratecraft.pipeline.competition.source import optional
from ratecraft.pipeline.errors import UserError
from ratecraft.pipeline.reading import matrix
from ratecraft.pipeline.reading.folder import Folder
from ratecraft.pipeline.reading.ids import among, canonical, rated_before, split_pairs
from ratecraft.pipeline.reading.names import (
    FILE_WORDS,
    ROLE_NAMES,
    is_id_name,
    is_row_index,
    likeliest,
)
from ratecraft.pipeline.reading.numbers import is_missing, parse_numbers
from ratecraft.pipeline.reading.table import FEW, HEAD, Table
from ratecraft.pipeline.settings.description import FileSpec, Matrix, Roles

NEARLY_ALL = 0.95


@dataclass(frozen=True, eq=False)
class Facts:
    folder: Folder
    spec: FileSpec
    given: Roles
    train: "Facts | None" = None  # once it is known

    @property
    def name(self) -> str:
        return self.spec.file

    @cached_property
    def words(self) -> set[str]:
        return self.folder.name_words(self.name)

    def called(self, *kinds: str) -> bool:
        """Whether its name has a word for one of these kinds of file."""
        return any(self.words & FILE_WORDS[kind] for kind in kinds)

    @property
    def called_side(self) -> bool:
        return self.called("user") != self.called("item") or self.called("side", "links")

    @cached_property
    def head(self) -> Table | None:
        """Its first rows, if it can be read and has any."""
        with suppress(UserError):
            return self.folder.preview(self.spec) or None
        return None

    def as_adjacency(self) -> "Facts":
        """Beside such a training file, a headerless table is one too, however even its lines."""
        bare = self.head and not self.head.has_header and self.head.spec.adjacency is None
        return replace(self, spec=self.spec.but(adjacency=True)) if bare else self

    @cached_property
    def whole(self) -> Table:
        with optional(self.name) if self.train and not self.called("test") else nullcontext():
            table = self.folder.read(
                self.spec.but(matrix=self.matrix) if self.matrix else self.spec
            )
            return matrix.melted(table) if self.matrix else table

    @cached_property
    def matrix(self) -> Matrix | None:
        """Beside the training file, a table of small numbers is more likely a side table."""
        if self.head is None or self.head.spec.matrix is not None or self.named_ids:
            return (self.head and self.head.spec.matrix) or None
        if self.train and not self.called("test", "query"):
            ours = self.train.matrix and self.train.head
            if not (ours and ours.columns == self.head.columns):
                return None
        return matrix.orientation(self.head)

    @cached_property
    def named_ids(self) -> tuple[str, ...]:
        """The user and item columns, where their names or those in the training file show them."""
        if self.head is None or columns.is_positional(self.head):
            return ()
        head, ours = self.head, self.train.ids if self.train else ()
        if len(ours) == 2 and all(map(head.find, ours)):
            return tuple(str(head.find(name)) for name in ours)
        found = [
            head.find(getattr(self.given, role)) or next(iter(columns.named(head, role)), None)
            for role in ("user", "item")
        ]
        return tuple(map(str, found)) if all(found) else ()

    @cached_property
    def ids(self) -> tuple[str, ...]:
        """The user and item columns, or the one that holds both; none if it has no pairs."""
        if self.matrix or self.named_ids or self.head is None:
            return ("user", "item") if self.matrix else self.named_ids
        head = self.head
        if composite := head.find(self.given.pair) or columns.composite_column(head, head.columns):
            return (composite,)
        if columns.is_positional(head):
            return tuple(columns.after_row_numbers(head)[:2]) if len(head.columns) > 1 else ()
        repeating = [name for name in head.columns if not columns.is_unique(head, name)]
        repeating.sort(key=lambda name: not is_id_name(name))
        return tuple(repeating[:2]) if len(repeating) > 1 and not self.train else ()

    @cached_property
    def pairs(self) -> pd.DataFrame:
        return self._pairs(self.whole)

    @cached_property
    def first_pairs(self) -> pd.DataFrame:
        return self._pairs(self.head) if self.head and not self.matrix else self.pairs[:HEAD]

    def _pairs(self, table: Table) -> pd.DataFrame:
        if len(self.ids) == 2:
            found = dict(zip(("user", "item"), map(table.distinct, self.ids), strict=True))
            return pd.DataFrame(
                {role: canonical(cells).array.take(codes) for role, (codes, cells) in found.items()}
            )
        cells = table.text(self.ids[0])
        patterns = columns.patterns_of(table, self.ids[0]) or ["{user}_{item}"]
        best = max(patterns, key=lambda each: self._known(split_pairs(cells[:200], each)).sum())
        return split_pairs(cells, best).fillna("")

    def _known(self, pairs: pd.DataFrame) -> np.ndarray:
        """The shares of the users and of the items that are in the training file."""
        if not (self.train and self.train.ids):
            return np.zeros(2)
        seen = self.train.pairs
        return np.array([among(pairs[role], seen[role]).mean() for role in ("user", "item")])

    @cached_property
    def has_pairs(self) -> bool:
        """Whether it clearly has users and items: by name, or as each recurs but no pair does."""
        if self.named_ids or not self.ids or self.matrix or self.head is None:
            return bool(self.named_ids)
        if len(self.ids) == 2 and (self.head.has_header or self.called_side):
            return False
        pairs = self.first_pairs
        return pairs.duplicated().mean() < 0.2 and not any(pairs[role].is_unique for role in pairs)

    @cached_property
    def known(self) -> bool:
        """Whether its pairs are of the training file's users and items."""
        if not self.ids or self.head is None:
            return False
        if self.called_side and not self.matrix and (self.is_keyed or not self.head.has_header):
            return False
        usual = self._known(self.first_pairs)
        if (usual.max() if self.named_ids else usual.min()) > 0.5 or self.swapped:
            return True
        newcomers = usual[1] >= NEARLY_ALL and self.has_pairs  # new users, of known items
        return bool(newcomers and (self.has_gaps if self.rated else len(self.head.columns) == 2))

    @cached_property
    def swapped(self) -> bool:
        """Whether its users are the training file's items, and its items the users."""
        pairs = self.first_pairs
        other = self._known(pairs.set_axis(["item", "user"], axis=1)).min()
        return bool(other >= NEARLY_ALL and other > self._known(pairs).min() + 0.1)

    @property
    def is_keyed(self) -> bool:
        """Whether it has one row for each user, or for each item."""
        return any(self.first_pairs[role].is_unique for role in ("user", "item"))

    @cached_property
    def values(self) -> list[str]:
        """The columns that may hold its ratings."""
        if self.head is None or self.matrix:
            return ["rating"] if self.matrix else []
        head, train = self.head, self.train
        free = [name for name in head.columns if name not in self.ids]
        if not columns.is_positional(head):
            if stated := head.find(self.given.rating):
                return [stated]
            if train and train.head and train.head.has_header:
                if train.values and all(map(head.find, train.values)):
                    return [str(head.find(name)) for name in train.values]
                return likeliest(ROLE_NAMES["rating"], [n for n in free if not train.head.find(n)])
            if found := likeliest(ROLE_NAMES["rating"], free):
                return found
        else:
            free = columns.after_row_numbers(head)[len(self.ids) :]
        found = [name for name in free[:50] if columns.could_be_rating(head, name)]
        return found if head.has_header else found[:1]

    @cached_property
    def rated(self) -> bool:
        """Whether it has ratings, and not one placeholder for all."""

        def varies(table: Table) -> bool:
            cells = (table.distinct(name)[1] for name in self.values)
            found = [(~is_missing(each)).sum() > 1 for each in cells]
            return all(found) if self.train else any(found)

        if self.matrix or not (self.head and self.values):
            return bool(self.matrix)
        return varies(self.head) or varies(self.whole)

    @cached_property
    def has_gaps(self) -> bool:
        """Whether more than a few of its ratings are blank, or a mark such as 0 for blank."""
        if len(self.values) != 1:
            return False
        train = self.train if self.train and self.train.values else None
        return bool(gaps(self.numbers, train.numbers if train else None).any())

    @cached_property
    def numbers(self) -> np.ndarray:
        codes, cells = self.whole.distinct(self.values[0])
        return parse_numbers(cells, self.whole.spec.decimal)[0][codes]

    @cached_property
    def own_columns(self) -> list[str]:
        """Those that the training file lacks and that are no row ids, such as a tag."""
        head, theirs = self.head, self.train and self.train.head
        if not (head and theirs and head.has_header) or self.matrix:
            return []
        others = [name for name in head.columns if name not in (*self.ids, *self.values)]
        others = [name for name in others if not (theirs.find(name) or is_row_index(name))]
        return [
            name
            for name in others
            if columns.is_filled(head, name)
            and not (is_id_name(name) and head.head(name).is_unique)
        ]

    def share_in(self, other: "Facts") -> float:
        """The share of its first pairs that are in the other table too."""
        if not (self.ids and other.ids):
            return 0.0
        return float(rated_before(self.first_pairs, other.pairs).mean())


def gaps(ratings: np.ndarray, trained: np.ndarray | None) -> np.ndarray:
    """Which are blank, or the one value off the training scale; none, if they are only a few."""
    found = np.isnan(ratings)
    if trained is not None and not np.isnan(trained).all():
        outside = (ratings < np.nanmin(trained)) | (ratings > np.nanmax(trained))
        found |= outside & (len(np.unique(ratings[outside])) == 1)
    return found & (found.sum() > max(FEW * len(ratings), 2))
