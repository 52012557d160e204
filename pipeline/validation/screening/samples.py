"""Some of the users, items, groups or pairs, each with all of its training ratings."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ratecraft.features.history.tallies import nearest_level
from ratecraft.features.tables import ID_ROLES, TEXT, SideTable
from ratecraft.pipeline.competition.competition import Competition
from ratecraft.pipeline.reading.numbers import parse_numbers

FEWEST_IDS, ENOUGH_IDS, MOST_IDS = 8, 30, 1000
MOST_ROWS = 30_000  # unless it takes more to have enough ids
MOST_SCORES = 30
USUAL_TEST_SHARE = 0.25  # of the training rows, where there is no test file to go by
MOST_LEVELS = 11  # of the scale, at which shares of ratings are taken
MOST_BINS = 12


def categories(values: pd.DataFrame) -> list[str]:
    """Those with so many values that one rating shows in the statistics of its own."""
    found = values.select_dtypes("category")
    return [name for name in found if found[name].nunique() > MOST_BINS]


class Keys:
    """Codes for the ids, or tuples of ids, of the training rows followed by the test rows."""

    def __init__(self, competition: Competition) -> None:
        self.competition, self.data = competition, competition.data
        self.found: dict[tuple[str, ...], tuple[np.ndarray, pd.Index]] = {}

    def owners(self, both: pd.DataFrame) -> Iterator[tuple[str, np.ndarray]]:
        """The name and codes of whatever a column of ``both`` files may be a statistic of."""
        roles = [role for role in ID_ROLES if role in self.data.train.roles]
        for each in [*((role,) for role in roles), *(("user", role) for role in roles[1:])]:
            yield " and ".join(each), self.codes(each)
        for name in categories(both):
            yield name, both[name].cat.codes.to_numpy(np.int64) + 1
        for side in self.data.sides:
            for name in categories(side.values):
                yield name, self.levels(side, name)

    def levels(self, side: SideTable, name: str) -> np.ndarray:
        """The code of a side table's category in each row. 0 stands for none."""
        levels = np.append(side.values[name].cat.codes.to_numpy(np.int64) + 1, 0)
        return levels[self.places(side)][self.codes(side.keys)]

    def codes(self, roles: tuple[str, ...]) -> np.ndarray:
        return self._factorised(roles)[0]

    def places(self, side: SideTable) -> np.ndarray:
        """For each code, its row of ``side``, or -1."""
        places = np.full(len(self._factorised(side.keys)[1]) + 1, -1)
        places[self._look_up(side.keys, side.ids)] = np.arange(len(side.ids))
        return places[:-1]

    def _factorised(self, roles: tuple[str, ...]) -> tuple[np.ndarray, pd.Index]:
        if roles not in self.found:
            if len(roles) == 1:
                ids = pd.concat(
                    [rows.roles[roles[0]] for rows in (self.data.train, self.data.test)]
                )
            else:
                ids = pd.Index(self.codes(roles[:-1]) << 32 | self.codes(roles[-1:]))
            self.found[roles] = ids.factorize()
        return self.found[roles]

    def _look_up(self, roles: tuple[str, ...], ids: pd.DataFrame) -> np.ndarray:
        known = self._factorised(roles)[1]
        if len(roles) > 1:
            first, last = self._look_up(roles[:-1], ids), self._look_up(roles[-1:], ids)
            return known.get_indexer(first << 32 | last)
        found = pc.index_in(pa.array(ids[roles[0]]), value_set=pa.array(known))
        return np.array(found.fill_null(-1), np.int64)


@dataclass(frozen=True)
class Sample:
    """``ids`` are codes. ``owners`` gives each of ``rows`` its position among them."""

    name: str
    ids: np.ndarray
    rows: np.ndarray
    owners: np.ndarray
    test_rows: np.ndarray  # counted on from the training rows
    test_owners: np.ndarray
    scores: pd.DataFrame  # the rating first

    @classmethod
    def draw(cls, keys: Keys, name: str, codes: np.ndarray) -> "Sample | None":
        """Ids with test rows are preferred: only they show whether test ratings are covered."""
        trained, asked = np.split(codes, [len(keys.data.train)])
        counts = np.bincount(trained, minlength=codes.max() + 1)
        known = counts[asked] > 0
        ids = np.flatnonzero(np.bincount(asked[known]))
        if len(ids) < ENOUGH_IDS and known.sum() >= len(asked) / 2:
            ids = np.flatnonzero(counts)
        if len(ids) < FEWEST_IDS:
            return None
        ids = np.random.default_rng(0).choice(ids, min(len(ids), MOST_IDS), replace=False)
        ids = ids[np.argsort(counts[ids], kind="stable")]  # few ratings give the most away
        ids = ids[: max(ENOUGH_IDS, int(np.searchsorted(counts[ids].cumsum(), MOST_ROWS)))]
        position = np.full(len(counts), -1, np.int16)
        position[ids] = np.arange(len(ids))
        rows, test_rows = (np.flatnonzero(position[each] >= 0) for each in (trained, asked))
        owners, test_owners = position[trained[rows]], position[asked[test_rows]]
        test_rows += len(trained)
        return cls(name, ids, rows, owners, test_rows, test_owners, _scores(keys, name, rows))

    @cached_property
    def counts(self) -> np.ndarray:
        return np.bincount(self.owners)

    @cached_property
    def statistics(self) -> pd.DataFrame:
        """A row per id, and a column per statistic and score."""
        return self._summarise(self.scores, self.owners)

    @cached_property
    def covering(self) -> pd.DataFrame:
        """The same, had they covered a simulated score for each test row too, or one at least."""
        asked = np.bincount(self.test_owners, minlength=len(self.ids))
        asked = asked if asked.any() else (USUAL_TEST_SHARE * self.counts).astype(int)
        owners = np.repeat(np.arange(len(self.ids)), np.maximum(asked, 1))
        further = self.scores.apply(self._simulate, owners=owners)
        return self._summarise(pd.concat([self.scores, further]), np.append(self.owners, owners))

    def _simulate(self, score: pd.Series, owners: np.ndarray) -> pd.Series:
        """Each owner's mean plus some row's residual, at the nearest value that occurs."""
        means = score.groupby(self.owners).mean().to_numpy()
        residuals = (score - means[self.owners])[self.counts[self.owners] > 1].dropna()
        if residuals.empty:
            residuals = (score - score.mean()).dropna()
        drawn = means[owners] + np.random.default_rng(0).choice(residuals, len(owners))
        levels = np.unique(score.dropna())
        return pd.Series(levels[nearest_level(levels, drawn)])

    def _summarise(self, scores: pd.DataFrame, owners: np.ndarray) -> pd.DataFrame:
        grouped, rating = scores.groupby(owners), scores.iloc[:, 0]
        mean, lowest, highest = grouped.mean(), grouped.min(), grouped.max()
        lower, upper = grouped.quantile(0.25), grouped.quantile(0.75)
        found = {
            "mean": mean,
            "sum": mean.mul(self.counts, axis=0),
            "spread": grouped.std(),
            "root mean square spread": grouped.std(ddof=0),
            "median": grouped.median(),
            "minimum": lowest,
            "maximum": highest,
            "range": highest - lowest,
            "lower quartile": lower,
            "upper quartile": upper,
            "interquartile range": upper - lower,
            "skew": grouped.skew(),
        }
        levels = np.unique(self.scores.iloc[:, 0])
        if len(levels) > MOST_LEVELS:
            levels = np.linspace(np.floor(levels[0]), np.ceil(levels[-1]), MOST_LEVELS)
        shares = {
            (f"share {word} {level:g}", rating.name): np.bincount(
                owners, compare(rating.array, level)
            )
            for word, compare in (("at", np.equal), ("from", np.greater_equal))
            for level in levels
        }
        counted = pd.DataFrame(shares).div(np.bincount(owners), axis=0)
        counted["mode", rating.name] = levels[counted.to_numpy()[:, : len(levels)].argmax(axis=1)]
        return pd.concat([pd.concat(found, axis=1), counted], axis=1).round(9)


def _scores(keys: Keys, owner: str, rows: np.ndarray) -> pd.DataFrame:
    """The rating, as it is and as a bias sees it, and the training-only columns; text by length."""
    competition, ratings = keys.competition, keys.data.train.roles["rating"].to_numpy()
    rating = competition.schema.roles.rating
    scores = {rating: ratings[rows]}
    if other := {"user": "item", "item": "user"}.get(owner):
        codes = keys.codes((other,))[: len(ratings)]
        means = np.bincount(codes, ratings) / np.bincount(codes)
        scores[f"{rating} less the {other}'s mean"] = ratings[rows] - means[codes[rows]]
    for name in competition.train_only.columns[:MOST_SCORES]:
        cells = pd.Series(competition.train_only.column(name).take(rows), dtype=TEXT)
        numbers = parse_numbers(cells.head(200))[0]
        values = parse_numbers(cells)[0] if np.isfinite(numbers).any() else cells.str.len()
        scores[name] = np.where(np.isfinite(values), values, np.nan)
    return pd.DataFrame(scores, dtype=float)
