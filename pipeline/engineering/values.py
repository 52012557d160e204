"""Own features as a block of columns: for each fold, and later for new rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd

from ratecraft.features.digest import digest
from ratecraft.features.encoding.columns import Encoding
from ratecraft.features.encoding.encoder import OWN_BLOCK, ROW_BLOCK, TableCode
from ratecraft.features.rows import Block, distinct
from ratecraft.features.tables import Ratings
from ratecraft.pipeline.engineering.frames import Frames
from ratecraft.pipeline.engineering.functions import Feature, typed
from ratecraft.pipeline.errors import UserError
from ratecraft.pipeline.store import code
from ratecraft.pipeline.store.cache import Cache
from ratecraft.pipeline.terminal import say
from ratecraft.pipeline.validation import folds
from ratecraft.pipeline.validation.problem import Problem

INNER_FOLDS = 5
PROBED_ROWS = 2000


@dataclass(frozen=True)
class Engineered:
    """What it takes to compute the features for new rows, apart from their functions.

    ``probes`` has each feature's values on a few training rows, which tell if it is still the same.
    """

    frames: Frames
    code: TableCode
    probes: dict[str, pd.DataFrame]

    def block(self, features: Sequence[Feature], frames: Frames, asked: Ratings) -> Block:
        """``frames`` may have more side rows than the run's."""
        given, columns = {feature.name: feature for feature in features}, []
        known, (rows, places) = frames.known, frames.among_rows(asked)
        for name, probe in self.probes.items():
            if name not in given:
                raise UserError(f"The run used your feature {name}. Give its file as --features.")
            if not _are_close(_probe(given[name], self.frames), probe):
                raise UserError(f"Feature {name} has changed since the run. Run again first.")
            first = len(known) if given[name].learns else 0
            found = given[name](rows[first:], known)
            columns.append(found.iloc[places - first].reset_index(drop=True))
        values = pd.concat(columns, axis=1).reindex(columns=[c.source for c in self.code.codes])
        return _block(self.code, values.loc[:, ~values.columns.duplicated()])


def engineer(
    features: Sequence[Feature], frames: Frames, problem: Problem, store: Cache
) -> tuple[Engineered, dict[int | None, Block]]:
    """With each fold's block."""
    rows = frames.rows
    read = digest(frames.train, frames.test, frames.sides, code.of(__name__, Feature.__module__))
    probes = {feature.name: _probe(feature, frames) for feature in features}

    @cache
    def values(number: int, fold: int | None) -> pd.DataFrame:
        feature, ratings = features[number], problem.visible(fold)

        def compute() -> pd.DataFrame:
            if feature.learns:
                return _out_of_fold(feature, rows, frames.known, problem, ~np.isnan(ratings))
            return feature(rows, frames.known)

        # The probe tells of changes that the code does not show, as in a file that it finds.
        key = digest(feature.key, probes[feature.name], read, ratings)
        return store.fetch(f"own/{key}", pd.DataFrame, compute) if feature.key else compute()

    def encoded(fold: int | None) -> tuple[TableCode, Block | None]:
        parts = [values(n, fold if each.learns else None) for n, each in enumerate(features)]
        table = pd.concat(parts, axis=1)
        learned = TableCode(OWN_BLOCK, TableCode.learn(OWN_BLOCK, table, Encoding()).codes, False)
        return learned, _block(learned, table) if learned.codes else None

    final_code, final = encoded(None)
    for number, feature in enumerate(features):
        if (values(number, None).nunique(dropna=False) < 2).all():
            say(f"Feature {feature.name} has one value or none for all rows. Mind: ids are text.")
    varies = any(feature.learns for feature in features)
    blocks = {k: encoded(k)[1] if varies else final for k in range(len(problem.folds))}
    found = {fold: block for fold, block in (*blocks.items(), (None, final)) if block}
    return Engineered(frames, final_code, probes), found


def label(block: Block, source: str) -> str:
    """A column or own feature, under the name that users' features know it by."""
    if block.name == OWN_BLOCK:
        return f"feature {source}"
    plain = block.name == ROW_BLOCK or source.startswith(f"{block.name} (")
    return f"column {source}" if plain else f"column {block.name}.{source}"


def _out_of_fold(
    feature: Feature, rows: pd.DataFrame, known: pd.DataFrame, problem: Problem, rated: np.ndarray
) -> pd.DataFrame:
    """Unrated rows learn from every rated row, and rated ones from those of other inner folds."""
    shown, unrated = np.flatnonzero(rated), np.flatnonzero(~rated)
    count = min(INNER_FOLDS, len(distinct(problem.rows.pair[shown])))
    inner = folds.make(problem.rows[shown], problem.rows[unrated], "random", count, seed=0)
    calls = [(shown[hidden], shown[~hidden]) for hidden in inner.hidden]
    parts = [
        feature(rows.iloc[asked], known.iloc[source]).set_axis(asked)
        for asked, source in (*calls, (unrated, shown))
        if len(asked)
    ]
    return pd.concat(parts).sort_index().apply(typed)


def _block(code: TableCode, values: pd.DataFrame) -> Block:
    return code.block("row", code.encode(values), np.arange(len(values)))


def _probe(feature: Feature, frames: Frames) -> pd.DataFrame:
    asked = np.zeros(len(frames.known), bool)
    asked[:: max(len(asked) // PROBED_ROWS, INNER_FOLDS)] = True
    return feature(frames.known.loc[asked, frames.rows.columns], frames.known[~asked])


def _are_close(now: pd.DataFrame, then: pd.DataFrame) -> bool:
    return list(now) == list(then) and all(
        np.allclose(column, then[name], rtol=1e-6, equal_nan=True)
        if column.dtype == then[name].dtype == float
        else column.astype(object).fillna("").equals(then[name].astype(object).fillna(""))
        for name, column in now.items()
    )
