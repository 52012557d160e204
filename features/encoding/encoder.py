"""From a data set's text ids and typed tables to :class:`Rows`. No rating is involved."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import sparse

from ratecraft.features.encoding import columns
from ratecraft.features.encoding.columns import DEFAULT, ColumnCode, Encoding
from ratecraft.features.rows import Block, Rows
from ratecraft.features.tables import ID_ROLES, TEXT, Dataset, Ratings, SideTable

ROW_BLOCK = "rows"


@dataclass(frozen=True)
class TableCode:
    """The codes of one table's columns. ``marks_absent`` adds a column for "not in the table"."""

    name: str
    codes: tuple[ColumnCode, ...]
    marks_absent: bool

    @classmethod
    def learn(cls, name: str, values: pd.DataFrame, encoding: Encoding = DEFAULT) -> "TableCode":
        codes = [code for c in values for code in columns.learn(str(c), values[c], encoding)]
        return cls(name, tuple(codes), encoding.marks_missing and name != ROW_BLOCK)

    def encode(self, values: pd.DataFrame) -> sparse.csr_array:
        """A row per row of ``values``, and a last one for "not in the table"."""
        parts = [code.encode(values[code.source]) for code in self.codes]
        matrix = sparse.hstack(parts, format="csc")
        last = sparse.csc_array(np.ones((1, int(self.marks_absent)), np.float32))
        return sparse.csr_array(sparse.block_diag([matrix, last], "csr", np.float32))

    def block(self, role: str, matrix: sparse.csr_array, index: np.ndarray) -> Block:
        described = [(*output, code.source) for code in self.codes for output in code.outputs()]
        if self.marks_absent:
            described.append((f"{self.name} (no row)", "missing", f"{self.name} (no row)"))
        names, kinds, sources = zip(*described, strict=True)
        return Block(self.name, role, matrix, index.astype(np.int32), names, kinds, sources)


@dataclass(frozen=True)
class EncodedTable:
    code: TableCode
    ids: dict[str, pd.Index]
    matrix: sparse.csr_array

    def block(self, roles: pd.DataFrame) -> Block:
        keys = tuple(self.ids)
        table = pd.MultiIndex.from_arrays(list(self.ids.values()))
        index = table.get_indexer(pd.MultiIndex.from_frame(roles[list(keys)]))
        role = keys[0] if len(keys) == 1 else "pair" if "user" in keys else "item"
        return self.code.block(role, self.matrix, np.where(index < 0, len(table), index))

    def extended(self, side: SideTable) -> "EncodedTable":
        """With the rows of ``side`` added; they take the place of rows with the same key."""
        ids = {key: known.append(_text(side.ids[key])) for key, known in self.ids.items()}
        kept = ~pd.MultiIndex.from_arrays(list(ids.values())).duplicated(keep="last")
        matrix = sparse.vstack([self.matrix[:-1], self.code.encode(side.values)], format="csr")
        ids = {key: values[kept] for key, values in ids.items()}
        return replace(self, ids=ids, matrix=matrix[np.append(kept, True)])


@dataclass(frozen=True)
class Encoder:
    """Everything needed to encode rows, now or long after the run."""

    ids: dict[str, pd.Index]
    tables: tuple[EncodedTable, ...]
    row_code: TableCode

    @classmethod
    def learn(cls, data: Dataset, encoding: Encoding = DEFAULT) -> "Encoder":
        both = context(data)
        ids = {role: _text(both.roles[role].unique()) for role in ID_ROLES if role in both.roles}
        tables = []
        for side in data.sides:
            code = TableCode.learn(side.name, side.values, encoding)
            if code.codes:
                keys = {key: _text(side.ids[key]) for key in side.keys}
                tables.append(EncodedTable(code, keys, code.encode(side.values)))
        values = both.values if encoding.reads_rating_columns else both.values.iloc[:, :0]
        return cls(ids, tuple(tables), TableCode.learn(ROW_BLOCK, values, encoding))

    def extended(self, sides: Sequence[SideTable]) -> "Encoder":
        tables = list(self.tables)
        for side in sides:
            tables = [t.extended(side) if t.code.name == side.name else t for t in tables]
        return replace(self, tables=tuple(tables))

    def encode(self, ratings: Ratings) -> Rows:
        roles = ratings.roles
        codes = {"group": np.zeros(len(roles), np.int32)}
        for role, known in self.ids.items():
            distinct = pd.Categorical(roles[role])
            found = known.get_indexer(distinct.categories)
            codes[role] = np.where(found < 0, len(known), found).astype(np.int32)[distinct.codes]
        blocks = [table.block(roles) for table in self.tables]
        if self.row_code.codes:
            matrix = self.row_code.encode(ratings.values)
            blocks.append(self.row_code.block("row", matrix, np.arange(len(roles))))
        time = roles["time"].to_numpy(np.float64, copy=True) if "time" in roles else None
        sizes = [len(self.ids.get(role, ())) + 1 for role in ID_ROLES]
        user, item, group = (codes[role] for role in ID_ROLES)
        return Rows(user, item, group, time, sizes[0], sizes[1], sizes[2], tuple(blocks))


def context(data: Dataset) -> Ratings:
    """The training rows followed by the test rows, without ratings."""
    train = Ratings(data.train.roles.drop(columns="rating"), data.train.values)
    if not len(data.test):
        return train
    return Ratings(_stack(train.roles, data.test.roles), _stack(train.values, data.test.values))


def _stack(top: pd.DataFrame, bottom: pd.DataFrame) -> pd.DataFrame:
    stacked = {}
    for name, column in top.items():
        if isinstance(column.dtype, pd.CategoricalDtype) and not column.dtype.ordered:
            stacked[name] = pd.Series(pd.api.types.union_categoricals([column, bottom[name]]))
        else:
            stacked[name] = pd.concat([column, bottom[name]], ignore_index=True)
    return pd.DataFrame(stacked)


def _text(values: pd.Series | pd.Categorical | np.ndarray) -> pd.Index:
    return pd.Index(values).astype(TEXT)
