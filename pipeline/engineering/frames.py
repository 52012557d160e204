"""The DataFrames that own features read: rows with every side table joined to them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import pandas as pd

from ratecraft.features.tables import Ratings, SideTable


@dataclass(frozen=True)
class Frames:
    """``train_only`` names the training columns that are not known of a row before its rating."""

    train: Ratings
    sides: tuple[SideTable, ...]
    train_only: tuple[str, ...]

    @cached_property
    def known(self) -> pd.DataFrame:
        """The training rows, with their ratings and all of their columns."""
        return self._joined(self.train)

    def rows(self, ratings: Ratings) -> pd.DataFrame:
        """Without anything that gives a rating away, and with the same columns for any file."""
        return self._joined(ratings).reindex(columns=self.columns)

    @property
    def columns(self) -> list[str]:
        return [name for name in self.known if name not in ("rating", *self.train_only)]

    def extended(self, sides: Sequence[SideTable]) -> "Frames":
        """With further rows of side tables, which take the place of those with the same key."""
        return replace(self, sides=(*self.sides, *sides))

    def _joined(self, ratings: Ratings) -> pd.DataFrame:
        own = pd.concat([ratings.values, ratings.ignored], axis=1)
        parts = [ratings.roles, own.drop(columns=own.columns.intersection(ratings.roles.columns))]
        for name in dict.fromkeys(side.name for side in self.sides):
            pieces = [side for side in self.sides if side.name == name]
            table = pd.concat(map(_indexed, pieces)).add_prefix(f"{name}.")
            wanted = pd.MultiIndex.from_frame(ratings.roles[list(pieces[0].keys)])
            found = table[~table.index.duplicated(keep="last")].reindex(wanted)
            parts.append(found.reset_index(drop=True))
        return pd.concat(parts, axis=1)


def _indexed(side: SideTable) -> pd.DataFrame:
    columns = pd.concat([side.values, side.ignored], axis=1)
    return columns.set_axis(pd.MultiIndex.from_frame(side.ids[list(side.keys)]))
