"""The DataFrames that own features read: rows with every side table joined to them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from ratecraft.features.tables import TEXT, Ratings, SideTable


@dataclass(frozen=True)
class Frames:
    """``train_only`` names the training columns that are not known of a row before its rating."""

    train: Ratings
    test: Ratings
    sides: tuple[SideTable, ...]
    train_only: tuple[str, ...]

    @cached_property
    def known(self) -> pd.DataFrame:
        """The training rows, with their ratings and all of their columns."""
        return self._joined(self.train)

    @cached_property
    def rows(self) -> pd.DataFrame:
        """The training rows and then the test rows, without anything that gives a rating away."""
        columns = [name for name in self.known if name not in ("rating", *self.train_only)]
        parts = [self.known, self._joined(self.test)] if len(self.test) else [self.known]
        return pd.concat(parts, ignore_index=True)[columns]

    def among_rows(self, asked: Ratings) -> tuple[pd.DataFrame, np.ndarray]:
        """``rows`` with the asked ones, and their places. A test row takes its own place again."""

        def numbered(roles: pd.DataFrame) -> pd.DataFrame:
            return roles.assign(turn=roles.groupby(list(roles), dropna=False).cumcount())

        test = numbered(self.test.roles).assign(place=range(len(self.train), len(self.rows)))
        found = numbered(asked.roles).merge(test, "left")["place"]
        places = found.fillna(len(self.rows) - 1 + found.isna().cumsum()).to_numpy(int)
        parts = self.rows.drop(places, errors="ignore"), self._joined(asked).set_axis(places)
        return pd.concat(parts)[self.rows.columns].sort_index(), places

    def extended(self, sides: Sequence[SideTable]) -> "Frames":
        """With further rows of side tables, which take the place of those with the same key."""
        return replace(self, sides=(*self.sides, *sides))

    def _joined(self, ratings: Ratings) -> pd.DataFrame:
        own = _columns(ratings)
        parts = [ratings.roles, own.drop(columns=own.columns.intersection(ratings.roles.columns))]
        for name in dict.fromkeys(side.name for side in self.sides):
            pieces = [side for side in self.sides if side.name == name]
            table = pd.concat(map(_indexed, pieces)).add_prefix(f"{name}.")
            wanted = pd.MultiIndex.from_frame(ratings.roles[list(pieces[0].keys)])
            found = table[~table.index.duplicated(keep="last")].reindex(wanted)
            parts.append(found.reset_index(drop=True))
        return pd.concat(parts, axis=1)


def _indexed(side: SideTable) -> pd.DataFrame:
    return _columns(side).set_axis(pd.MultiIndex.from_frame(side.ids[list(side.keys)]))


def _columns(table: Ratings | SideTable) -> pd.DataFrame:
    """Categories become text: pandas cannot compare two of them, and maps one to another."""
    columns = pd.concat([table.values, table.ignored], axis=1)
    return columns.astype(dict.fromkeys(columns.select_dtypes("category"), TEXT))
