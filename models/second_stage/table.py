"""The features that the second-stage models read. A new one goes into ``ContextInputs.describe``.

A model stores the names of the features that it was trained on, and selects by them, so features
may be added or reordered. A name stands for its formula for good: a feature whose formula changes
gets a new name, or saved runs would change without a word.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from ratecraft.features.encoding import expansion
from ratecraft.features.history import context
from ratecraft.features.rows import Rows
from ratecraft.models.base import UnknownFeatureError
from ratecraft.models.gaussian.state import AXES, Explanation, Gaussian
from ratecraft.models.second_stage import kin
from ratecraft.models.second_stage.habits import Habits
from ratecraft.models.second_stage.reviews import Impressions

MOST_COLUMNS_PER_BLOCK = 100
EMBEDDING_COLUMNS = 8
Columns = dict[str, np.ndarray]


def named(columns: Mapping[str, np.ndarray], names: Sequence[str]) -> list[np.ndarray]:
    if unknown := [name for name in names if name not in columns]:
        raise UnknownFeatureError(
            f"it was trained on features that cannot be computed: {', '.join(map(repr, unknown))}"
        )
    return [columns[name] for name in names]


@dataclass(frozen=True)
class Table:
    """A float32 column per name, and the Gaussian prediction that a second stage corrects.

    ``favours`` is as :meth:`Habits.favours` has it.
    """

    names: tuple[str, ...]
    matrix: np.ndarray
    guess: np.ndarray
    favours: np.ndarray

    @classmethod
    def of(cls, columns: Columns, favours: np.ndarray) -> "Table":
        matrix = np.stack([*columns.values()], dtype=np.float32).T
        return cls(tuple(columns), matrix, columns["guess"], favours)

    @classmethod
    def stacked(cls, parts: Sequence["Table"]) -> "Table":
        """The parts' rows, one part below the other."""
        matrix = np.hstack([part.matrix.T for part in parts]).T
        guess = np.concatenate([part.guess for part in parts])
        return cls(parts[0].names, matrix, guess, np.concatenate([part.favours for part in parts]))

    def column(self, name: str) -> np.ndarray:
        return self.matrix[:, self.names.index(name)]

    def select(self, names: tuple[str, ...]) -> np.ndarray:
        if names == self.names:
            return self.matrix
        return np.stack(named(dict(zip(self.names, self.matrix.T, strict=True)), names)).T


@dataclass(frozen=True)
class ContextInputs:
    """A fitted Gaussian model, and what the whole context says about each user and item.

    The guess is the Gaussian prediction plus the features that have ``slopes``, times these.
    """

    gaussian: Gaussian
    per_user: Columns
    item_rows: np.ndarray
    item_ratings: np.ndarray
    side_columns: Columns
    habits: Habits
    impressions: tuple[Impressions, ...] = ()
    slopes: dict[str, float] = field(default_factory=dict)

    @classmethod
    def learn(
        cls, gaussian: Gaussian, rows: Rows, blocks: Sequence[str] | None, terms: Columns
    ) -> "ContextInputs":
        """``terms`` are the ridge's for ``rows``, from fits that did not see their ratings."""
        counts = np.bincount(rows.user, minlength=rows.n_users)
        per_user = {"user rows": np.log1p(counts)}
        item_rows = np.bincount(rows.item, minlength=rows.n_items)
        item_ratings = np.bincount(gaussian.rated.rows.item, minlength=rows.n_items)
        side_columns = {}
        for block in rows.select(blocks):
            uses = block.uses()
            common = np.argsort(-uses, kind="stable")[:MOST_COLUMNS_PER_BLOCK]
            side_columns[block.name] = np.sort(common[uses[common] >= 0.005 * len(rows)])
            if block.role == "pair":
                own = {f"{block.name}: term": terms[block.name]}
                own |= {name: v[block.index] for name, v in expansion.summaries(block).items()}
                for name, values in own.items():
                    per_user |= _across_rows(name, values, rows.user, counts)
        habits = Habits.learn(gaussian.rated.rows, gaussian.rated.target)
        return cls(gaussian, per_user, item_rows, item_ratings, side_columns, habits)

    def describe(
        self, rows: Rows, steps: Explanation, leave_out: bool
    ) -> tuple[Columns, np.ndarray]:
        """Every feature, and the favours. With ``leave_out``, the rows are the rated ones."""
        columns = {"guess": steps.mean, "guess variance": steps.variance, "content": steps.content}
        columns["user term"] = steps.mean - steps.content
        columns |= {f"{name}: term": values for name, values in steps.terms.items()}
        of_context, favours = self._context(rows, steps, leave_out)
        columns |= of_context
        columns |= {name: values[rows.user] for name, values in self.per_user.items()}
        columns["item rows"] = np.log1p(self.item_rows)[rows.item]
        columns["item is rated"] = self.item_ratings[rows.item] > leave_out
        if rows.time is not None:
            columns["time"] = steps.points.days
        for role, vectors in self.gaussian.space.embeddings.sets.items():
            for axis, values in enumerate(vectors.T[:EMBEDDING_COLUMNS]):
                columns[f"{role} axis {axis + 1}"] = values[rows.ids(role)[0]]
        for block in rows.blocks:
            if block.name in self.side_columns:
                columns |= {name: v[block.index] for name, v in expansion.summaries(block).items()}
        columns |= self.raw_columns(rows) | kin.columns(rows, steps, leave_out)
        for impressions in self.impressions:
            columns |= impressions.columns(rows)
        columns["guess"] = steps.mean + sum(columns[name] * by for name, by in self.slopes.items())
        for name in [name for name in columns if f"{name}, user mean" in columns]:
            columns[f"{name}, against user"] = columns[name] - columns[f"{name}, user mean"]
        return columns, favours

    def raw_columns(self, rows: Rows, roles: Sequence[str] | None = None) -> Columns:
        """The commoner columns of the side tables."""
        columns = {}
        for block in rows.select(roles):
            if block.name in self.side_columns:
                chosen = self.side_columns[block.name]
                dense = block.matrix[:, chosen][block.index].toarray(order="F")
                for column, values in zip(chosen, dense.T, strict=True):
                    columns[f"{block.name}/{block.columns[column]}"] = values
        return columns

    def _context(
        self, rows: Rows, steps: Explanation, leave_out: bool
    ) -> tuple[Columns, np.ndarray]:
        metric, habits = self.gaussian.metric, self.habits
        rated, asked = (
            context.Facts(ratings, content, at.features[:, AXES] * metric, at.groups, at.days)
            for ratings, content, at in (
                (steps.rated.target, steps.rated.content, steps.known.points),
                (steps.mean, steps.content, steps.points),
            )
        )
        levels = habits.nearest(steps.rated.target)
        tallies = np.zeros((len(rows), len(context.TALLIES), len(habits.levels)), np.float32)
        starts = steps.known.starts
        described = context.describe(starts, rated, levels, asked, steps.spans, leave_out, tallies)
        idle = context.GROUP_NAMES * (rows.n_groups == 1) + context.TIME_NAMES * (rows.time is None)
        idle += context.NEIGHBOUR_NAMES * (not len(metric))
        columns = {n: c for n, c in zip(context.NAMES, described.T, strict=True) if n not in idle}
        return columns, habits.favours(rows, tallies, levels if leave_out else None)


def _across_rows(name: str, values: np.ndarray, user: np.ndarray, counts: np.ndarray) -> Columns:
    low, high = np.full((2, len(counts)), np.nan, np.float32)
    np.fmin.at(low, user, values)
    np.fmax.at(high, user, values)
    mean = np.bincount(user, values, len(counts)) / np.where(counts, counts, np.nan)
    return {f"{name}, user mean": mean, f"{name}, user low": low, f"{name}, user high": high}
