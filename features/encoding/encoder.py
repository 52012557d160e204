"""From a data set's text ids and typed tables to :class:`Rows`. No rating is involved."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
import pandas as pd
from scipy import sparse

from ratecraft.features.encoding import columns, traits
from ratecraft.features.encoding.columns import DEFAULT, ColumnCode, Encoding
from ratecraft.features.encoding.traits import Embed, TraitCode
from ratecraft.features.rows import Block, Rows, Trait
from ratecraft.features.tables import ID_ROLES, TEXT, Dataset, Ratings, SideTable, keys_of

ROW_BLOCK, OWN_BLOCK = "rows", "own features"


def absence(table: str) -> str:
    """The name of the column for "not in the table"."""
    return f"{table} (no row)"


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
        matrix = sparse.hstack(parts, format="csc").tocsr()
        width, marks = matrix.shape[1], int(self.marks_absent)
        matrix.resize(len(values), width + marks)
        last = sparse.eye_array(1, width + marks, k=width, dtype=np.float32, format="csr")
        return sparse.vstack([matrix, last], "csr", np.float32)

    def block(self, role: str, matrix: sparse.csr_array, index: np.ndarray) -> Block:
        described = [(*output, code.source) for code in self.codes for output in code.outputs()]
        if self.marks_absent:
            described.append((absence(self.name), "missing", absence(self.name)))
        names, kinds, sources = zip(*described, strict=True)
        return Block(
            self.name, role, matrix, index.astype(np.int32, copy=False), names, kinds, sources
        )


@dataclass(frozen=True)
class EncodedTable:
    code: TableCode
    ids: dict[str, pd.Index]
    matrix: sparse.csr_array

    def block(self, roles: pd.DataFrame) -> Block:
        role, index = _places(self.ids, roles)
        return self.code.block(role, self.matrix, index)

    def extended(self, side: SideTable) -> "EncodedTable":
        """With the rows of ``side`` added; they take the place of rows with the same key."""
        ids, choice = _merged(self.ids, side, adds=False)
        matrix = sparse.vstack([self.matrix[:-1], self.code.encode(side.values)], format="csr")
        return replace(self, ids=ids, matrix=choice @ matrix)


@dataclass(frozen=True)
class CountedTable:
    """The traits of a side table: each one's code, and its counts."""

    name: str
    ids: dict[str, pd.Index]
    counted: tuple[tuple[TraitCode, sparse.csr_array], ...]

    def traits(self, roles: pd.DataFrame) -> Iterator[Trait]:
        role, index = _places(self.ids, roles)
        for code, counts in self.counted:
            yield from code.traits(self.name, role, counts, index)

    def extended(self, side: SideTable, embed: Embed | None) -> "CountedTable":
        """Like :meth:`EncodedTable.extended`, but links and pairs are added to an id's own."""
        ids, choice = _merged(self.ids, side, adds=side.linked)
        counted = []
        for code, counts in self.counted:
            more = code.count(side.values[code.source], embed)
            counts = choice @ sparse.vstack([counts[:-1], more], format="csr")
            counted.append((code, counts.sign() if side.linked else counts))
        return replace(self, ids=ids, counted=tuple(counted))


def _places(ids: dict[str, pd.Index], roles: pd.DataFrame) -> tuple[str, np.ndarray]:
    """A table's role, and its row for each of ``roles``: one past the last, where it has none."""
    keys, (table, asked) = list(ids), keys_of(ids, roles)
    index = pd.Index(table).get_indexer(asked).astype(np.int32)
    role = keys[0] if len(keys) == 1 else "pair" if "user" in keys else "item"
    return role, np.where(index < 0, np.int32(len(table)), index)


def _merged(
    ids: dict[str, pd.Index], side: SideTable, adds: bool
) -> tuple[dict[str, pd.Index], sparse.csr_array]:
    """The keys of both tables, and the matrix that makes their rows from the stacked ones."""
    ids = {key: known.append(_text(side.ids[key])) for key, known in ids.items()}
    stacked = pd.MultiIndex.from_arrays(list(ids.values()))
    last = ~stacked.duplicated(keep="last")
    places = np.append(stacked[last].get_indexer(stacked), last.sum())
    read = np.flatnonzero(np.append(last | adds, True))
    choice = sparse.csr_array((np.ones(len(read), np.float32), (places[read], read)))
    return {key: values[last] for key, values in ids.items()}, choice


@dataclass(frozen=True)
class Encoder:
    """Everything needed to encode rows, now or long after the run."""

    ids: dict[str, pd.Index]
    tables: tuple[EncodedTable, ...]
    row_code: TableCode
    counted: tuple[CountedTable, ...] = ()
    row_traits: tuple[TraitCode, ...] = ()

    @classmethod
    def learn(
        cls, data: Dataset, encoding: Encoding = DEFAULT, embed: Embed | None = None
    ) -> "Encoder":
        both = context(data)
        ids = {role: _text(both.roles[role].unique()) for role in ID_ROLES if role in both.roles}

        def traits_of(values: pd.DataFrame, linked: bool) -> tuple:
            found = (traits.learn(str(name), values[name], embed, linked) for name in values)
            return tuple(chain.from_iterable(found)) if encoding.has_traits else ()

        tables, counted = [], []
        for side in data.sides:
            keys = {key: _text(side.ids[key]) for key in side.keys}
            plain = side.values.select_dtypes("number") if side.linked else side.values
            if (code := TableCode.learn(side.name, plain, encoding)).codes:
                tables.append(EncodedTable(code, keys, code.encode(side.values)))
            if found := traits_of(side.values, side.linked):
                counted.append(CountedTable(side.name, keys, found))
        values = both.values if encoding.reads_rating_columns else both.values.iloc[:, :0]
        row_code = TableCode.learn(ROW_BLOCK, values, encoding)
        row_traits = tuple(code for code, _ in traits_of(values, linked=False))
        return cls(ids, tuple(tables), row_code, tuple(counted), row_traits)

    def extended(self, sides: Sequence[SideTable], embed: Embed | None = None) -> "Encoder":
        tables, counted = self.tables, self.counted
        for side in sides:
            tables = tuple(t.extended(side) if t.code.name == side.name else t for t in tables)
            counted = tuple(t.extended(side, embed) if t.name == side.name else t for t in counted)
        return replace(self, tables=tables, counted=counted)

    def encode(self, ratings: Ratings, embed: Embed | None = None) -> Rows:
        coded = {
            role: pd.Categorical.from_codes(*ratings.roles[role].factorize()) for role in self.ids
        }
        roles = ratings.roles.assign(**coded)
        codes = {"group": np.zeros(len(roles), np.int32)}
        for role, known in self.ids.items():
            codes[role] = _places({role: known}, roles)[1]
        blocks = [table.block(roles) for table in self.tables]
        if self.row_code.codes:
            matrix = self.row_code.encode(ratings.values)
            blocks.append(self.row_code.block("row", matrix, np.arange(len(roles))))
        wide = [trait for table in self.counted for trait in table.traits(roles)]
        for code in self.row_traits:
            counts = code.count(ratings.values[code.source], embed)
            wide += code.traits(ROW_BLOCK, "row", counts, np.arange(len(roles)))
        time = roles["time"].to_numpy(np.float64, copy=True) if "time" in roles else None
        sizes = [len(self.ids.get(role, ())) + 1 for role in ID_ROLES]
        user, item, group = (codes[role] for role in ID_ROLES)
        return Rows(
            user, item, group, time, sizes[0], sizes[1], sizes[2], tuple(blocks), tuple(wide)
        )


def encode_context(
    data: Dataset, encoding: Encoding = DEFAULT, embed: Embed | None = None
) -> tuple[Encoder, Rows]:
    """The encoder, and the training rows with their reviews, followed by the test rows."""
    encoder = Encoder.learn(data, encoding, embed)
    rows = encoder.encode(context(data), embed)
    index = np.minimum(np.arange(len(rows)), len(data.train))
    reviews = (
        trait
        for name in data.reviews * encoding.has_traits
        for code, counts in traits.learn(name, data.train.ignored[name], embed)
        for trait in code.traits(ROW_BLOCK, "review", counts, index)
    )
    return encoder, replace(rows, traits=(*rows.traits, *reviews))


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
