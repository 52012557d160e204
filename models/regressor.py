"""Any scikit-learn regressor as a rating model, over a table of numbers without gaps."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.linear_model import Ridge

from ratecraft.features.rows import Rows
from ratecraft.models.base import RatingModel, SettingError

INNER_FOLDS = 10
SHRINKAGE = {"item": 5.0, "user": 2.0, "user_group": 2.0}  # in ratings
MOST_SIDE_COLUMNS = 300
MOST_CELLS = 200_000_000


@dataclass(eq=False, repr=False)
class Regressor(RatingModel):
    """Fits a copy of ``regressor`` (by default a ridge) to a ``DataFrame`` and the ratings.

    The table has a shrunken offset and a log count for the item, the user, and the user within
    the group, then the time and the side columns, and with ``ids`` the id codes. A training row's
    offsets come from other rows, so the regressor never sees a rating inside its own inputs.
    """

    regressor: Any = None
    ids: bool = False
    seed: int = 0

    def _fit(self, rows: Rows, target: np.ndarray) -> None:
        rated = ~np.isnan(target)
        rows, target = rows[rated], target[rated]
        self.visits_ = np.unique(_visit(rows))
        self.columns_ = fullest_columns(rows, min(MOST_SIDE_COLUMNS, MOST_CELLS // len(rows)))
        self.clock_ = None
        if rows.time is not None and np.isfinite(rows.time).any():
            self.clock_ = float(np.nanmean(rows.time)), float(np.nanstd(rows.time)) or 1.0
        codes = self._codes(rows)
        self.lookups_ = _lookups(codes, target, np.ones(len(rows), bool))
        pair, pairs = pd.factorize(rows.pair)
        inner = (np.random.default_rng(self.seed).permutation(len(pairs)) % INNER_FOLDS)[pair]
        learned = {name: np.zeros(len(rows), np.float32) for name in self.lookups_}
        for fold in range(INNER_FOLDS):
            own = inner == fold
            for name, (role, values) in _lookups(codes, target, ~own).items():
                learned[name][own] = values[codes[role][0][own]]
        self.regressor_ = clone(Ridge() if self.regressor is None else self.regressor, safe=False)
        # Rounding undoes the standardising exactly, so that whole ratings stay whole.
        ratings = np.round(self.mean_ + self.spread_ * target, 9 - int(np.log10(self.spread_)))
        self.regressor_.fit(self._table(rows, learned), ratings)

    def _predict(self, rows: Rows) -> np.ndarray:
        codes = self._codes(rows)
        learned = {name: values[codes[role][0]] for name, (role, values) in self.lookups_.items()}
        predictions = np.asarray(self.regressor_.predict(self._table(rows, learned)), np.float64)
        if predictions.size != len(rows):
            raise SettingError(f"predict gave {predictions.size:,} values for {len(rows):,} rows")
        return self._standardised(predictions.ravel())

    def _codes(self, rows: Rows) -> dict[str, tuple[np.ndarray, int]]:
        codes = {role: rows.ids(role) for role in ("item", "user")}
        if rows.n_groups > 1:
            found = pd.Index(self.visits_).get_indexer(_visit(rows))  # -1 is the spare last code
            codes["user_group"] = found, len(self.visits_) + 1
        return codes

    def _table(self, rows: Rows, learned: dict[str, np.ndarray]) -> pd.DataFrame:
        front = dict(learned)
        if self.clock_ and rows.time is not None:
            front["time"] = np.nan_to_num((rows.time - self.clock_[0]) / self.clock_[1])
        names = [*front]
        for block, chosen in zip(rows.blocks, self.columns_, strict=True):
            for column in chosen:  # LightGBM, for one, refuses punctuation in names
                name = re.sub(r"\W+", "_", f"{block.name} {block.columns[column]}").strip("_")
                while name in (*names, "user", "item", "group"):
                    name += "_"
                names.append(name)
        cells = [values[:, None] for values in front.values()] + dense(rows, self.columns_)
        table = pd.DataFrame(np.hstack(cells, dtype=np.float32), columns=names, copy=False)
        if self.ids:
            table = table.assign(user=rows.user, item=rows.item, group=rows.group)
        return table


def fullest_columns(rows: Rows, most: int) -> list[np.ndarray]:
    """For each block, its columns among the ``most`` that are filled in the most rows."""
    filled = [block.uses() for block in rows.blocks]
    counts = np.concatenate([np.zeros(0), *filled])
    chosen = np.zeros(len(counts), bool)
    chosen[np.argsort(-counts, kind="stable")[:most]] = True
    parts = np.split(chosen & (counts > 0), np.cumsum([len(each) for each in filled], dtype=int))
    return [np.flatnonzero(part) for part in parts[:-1]]


def dense(rows: Rows, columns: list[np.ndarray]) -> list[np.ndarray]:
    """The chosen columns of each block, with a row per rating."""
    pairs = zip(rows.blocks, columns, strict=True)
    return [block.matrix[:, chosen][block.index].toarray() for block, chosen in pairs]


def _visit(rows: Rows) -> np.ndarray:
    return rows.user.astype(np.int64) * rows.n_groups + rows.group


def _lookups(
    codes: dict[str, tuple[np.ndarray, int]], target: np.ndarray, used: np.ndarray
) -> dict[str, tuple[str, np.ndarray]]:
    """For each column, its role and a value per code. Each offset explains what the last left."""
    left, lookups = target[used], {}
    for role, (code, size) in codes.items():
        counts = np.bincount(code[used], minlength=size)
        offsets = np.bincount(code[used], left, size) / (counts + SHRINKAGE[role])
        left = left - offsets[code[used]]
        lookups[f"{role}_offset"] = role, offsets
        lookups[f"{role}_log_count"] = role, np.log1p(counts)
    return lookups
