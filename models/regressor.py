"""Any scikit-learn regressor as a rating model, over a table of numbers without gaps."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin, clone

from ratecraft.features.rows import Rows, distinct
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
    With ``categories``, each category is one column. With ``probabilities``, a classifier's
    prediction is the mean rating under them.
    """

    regressor: Any = None
    ids: bool = False
    seed: int = 0
    categories: bool = False
    probabilities: bool = True

    def _fit(self, rows: Rows, target: np.ndarray) -> None:
        rated = ~np.isnan(target)
        rows, target = rows[rated], target[rated]
        self.visits_ = distinct(_visit(rows))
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
        self._train(rows, learned | self._facts(rows), target)

    def _predict(self, rows: Rows) -> np.ndarray:
        codes = self._codes(rows)
        learned = {name: values[codes[role][0]] for name, (role, values) in self.lookups_.items()}
        return self._ask(rows, learned | self._facts(rows))

    def _train(self, rows: Rows, numbers: dict[str, np.ndarray], target: np.ndarray) -> None:
        from sklearn.linear_model import Ridge  # slow to load

        self.regressor_ = clone(Ridge() if self.regressor is None else self.regressor, safe=False)
        # Rounding undoes the standardising exactly, so that whole ratings stay whole.
        ratings = np.round(self.mean_ + self.spread_ * target, 9 - int(np.log10(self.spread_)))
        self.levels_ = None
        if self.probabilities and hasattr(self.regressor_, "predict_proba"):
            self.levels_, classes = np.unique(ratings, return_inverse=True)
            ratings = classes if (self.levels_ % 1).any() else ratings  # 3.5 is no class
        elif self.probabilities and isinstance(self.regressor_, ClassifierMixin):
            raise SettingError("a classifier is scored on predict_proba, which this one lacks")
        self.regressor_.fit(self._table(rows, numbers), ratings)

    def _ask(self, rows: Rows, numbers: dict[str, np.ndarray]) -> np.ndarray:
        table = self._table(rows, numbers)
        if self.levels_ is None:
            predictions = np.asarray(self.regressor_.predict(table), np.float64)
        else:
            predictions = np.asarray(self.regressor_.predict_proba(table)) @ self.levels_
        if predictions.size != len(rows):
            raise SettingError(f"predict gave {predictions.size:,} values for {len(rows):,} rows")
        return self._standardised(predictions.ravel())

    def _codes(self, rows: Rows) -> dict[str, tuple[np.ndarray, int]]:
        codes = {role: rows.ids(role) for role in ("item", "user")}
        if rows.n_groups > 1:
            found = pd.Index(self.visits_).get_indexer(_visit(rows))  # -1 is the spare last code
            codes["user_group"] = found, len(self.visits_) + 1
        return codes

    def _facts(self, rows: Rows) -> dict[str, np.ndarray]:
        """The time and the side columns."""
        facts = {}
        if self.clock_ and rows.time is not None:
            facts["time"] = np.nan_to_num((rows.time - self.clock_[0]) / self.clock_[1])
        for block, chosen, cells in zip(
            rows.blocks, self.columns_, dense(rows, self.columns_), strict=True
        ):
            for column, values in zip(chosen, cells.T, strict=True):
                if not (self.categories and block.kinds[column] == "level"):
                    facts[f"{block.name} {block.columns[column]}"] = values
        return facts

    def _table(self, rows: Rows, numbers: dict[str, np.ndarray]) -> pd.DataFrame:
        ids = {"user": rows.user, "item": rows.item, "group": rows.group}
        given = [(name, values.astype(np.float32, copy=False)) for name, values in numbers.items()]
        columns: dict[str, Any] = {}
        for label, values in (*given, *(_categories(rows) if self.categories else ())):
            name = re.sub(r"\W+", "_", label).strip("_")  # LightGBM, for one, refuses punctuation
            while name in columns or name in ids:
                name += "_"
            columns[name] = values
        return pd.DataFrame(columns | (ids if self.ids else {}))


def _categories(rows: Rows) -> Iterator[tuple[str, Any]]:
    """Each one-hot category as a single column again."""
    for block in rows.blocks:
        for source, columns in block.by_source().items():
            own = [column for column in columns if block.kinds[column] == "level"]
            if not own:
                continue
            codes = (block.matrix[:, own] @ np.arange(1, len(own) + 1)).astype(int) - 1
            names = [block.columns[column].removeprefix(f"{source}: ") for column in own]
            yield (f"{block.name} {source}", pd.Categorical.from_codes(codes[block.index], names))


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
