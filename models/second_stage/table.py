"""The table of features that the second-stage models read."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ratecraft.features.encoding import expansion
from ratecraft.features.history import context
from ratecraft.features.history.histories import distinct_ratings
from ratecraft.features.rows import Rows
from ratecraft.models.gaussian.model import Explanation, GaussianResiduals

MOST_COLUMNS_PER_BLOCK = 100
EMBEDDING_COLUMNS = 8


@dataclass(frozen=True)
class Table:
    """Features by name, and the Gaussian prediction that a second stage corrects."""

    columns: dict[str, np.ndarray]
    guess: np.ndarray


@dataclass
class ContextInputs:
    """A fitted Gaussian model, and what the whole context says about each user and item."""

    gaussian: GaussianResiduals
    per_user: dict[str, np.ndarray]
    item_rows: np.ndarray
    item_ratings: np.ndarray
    side_columns: dict[str, np.ndarray]

    @classmethod
    def fit(cls, gaussian: GaussianResiduals, rows: Rows, target: np.ndarray) -> "ContextInputs":
        gaussian.learn(rows, *distinct_ratings(rows, target))
        counts = np.bincount(rows.user, minlength=rows.n_users)
        per_user = {"user rows": np.log1p(counts)}
        item_rows = np.bincount(rows.item, minlength=rows.n_items)
        item_ratings = np.bincount(gaussian.rated_.item, minlength=rows.n_items)
        terms = gaussian.ridge_.terms(rows)
        side_columns = {}
        for block in rows.select(gaussian.blocks):
            uses = block.uses()
            common = np.argsort(-uses, kind="stable")[:MOST_COLUMNS_PER_BLOCK]
            side_columns[block.name] = np.sort(common[uses[common] >= 0.005 * len(rows)])
            if block.role == "pair":
                own = {f"{block.name}: term": terms[block.name]}
                own |= {name: v[block.index] for name, v in expansion.summaries(block).items()}
                for name, values in own.items():
                    per_user |= _across_rows(name, values, rows.user, counts)
        return cls(gaussian, per_user, item_rows, item_ratings, side_columns)

    def of_rated(self) -> Table:
        """For ``gaussian.rated_``, each row from the others."""
        return self._table(self.gaussian.rated_, self.gaussian.explain_rated(), leave_out=True)

    def of(self, rows: Rows) -> Table:
        part = replace(self, gaussian=self.gaussian.only(rows.user))
        return part._table(rows, part.gaussian.explain(rows), leave_out=False)

    def raw_columns(self, rows: Rows, roles: Sequence[str] | None = None) -> dict[str, np.ndarray]:
        """The commoner columns of the side tables."""
        columns = {}
        for block in rows.select(roles):
            if block.name in self.side_columns:
                chosen = self.side_columns[block.name]
                dense = block.matrix[:, chosen][block.index].toarray(order="F")
                for column, values in zip(chosen, dense.T, strict=True):
                    columns[f"{block.name}/{block.columns[column]}"] = values
        return columns

    def _table(self, rows: Rows, steps: Explanation, leave_out: bool) -> Table:
        gaussian = self.gaussian
        columns = {"guess": steps.mean, "guess variance": steps.variance, "content": steps.content}
        columns["user term"] = steps.mean - steps.content
        columns |= {f"{name}: term": values for name, values in steps.terms.items()}
        columns |= self._context(rows, steps, leave_out)
        columns |= {name: values[rows.user] for name, values in self.per_user.items()}
        columns["item rows"] = np.log1p(self.item_rows)[rows.item]
        columns["item is rated"] = self.item_ratings[rows.item] > leave_out
        if rows.time is not None:
            columns["time"] = steps.points[2]
        for role, vectors in gaussian.embeddings_.sets.items():
            for axis, values in enumerate(vectors.T[:EMBEDDING_COLUMNS]):
                columns[f"{role} axis {axis + 1}"] = values[rows.ids(role)[0]]
        for block in rows.select(gaussian.blocks):
            columns |= {name: v[block.index] for name, v in expansion.summaries(block).items()}
        columns |= self.raw_columns(rows)
        for name in [name for name in columns if f"{name}, user mean" in columns]:
            columns[f"{name}, against user"] = columns[name] - columns[f"{name}, user mean"]
        return Table(columns, steps.mean)

    def _context(self, rows: Rows, steps: Explanation, leave_out: bool) -> dict[str, np.ndarray]:
        gaussian = self.gaussian
        own = steps.points if leave_out else gaussian.points(gaussian.rated_, gaussian.content_)
        metric = gaussian.metric_
        described = context.describe(
            gaussian.histories_.starts,
            (gaussian.target_, gaussian.content_, own[0][:, 2:] * metric, *own[1:3]),
            (
                steps.mean,
                steps.content,
                steps.points[0][:, 2:] * metric,
                *steps.points[1:3],
                steps.spans,
            ),
            leave_out,
        )
        idle = context.GROUP_NAMES * (rows.n_groups == 1) + context.TIME_NAMES * (rows.time is None)
        idle += context.NEIGHBOUR_NAMES * (not len(metric))
        return {n: c for n, c in zip(context.NAMES, described.T, strict=True) if n not in idle}


def _across_rows(
    name: str, values: np.ndarray, user: np.ndarray, counts: np.ndarray
) -> dict[str, np.ndarray]:
    low, high = np.full((2, len(counts)), np.nan, np.float32)
    np.fmin.at(low, user, values)
    np.fmax.at(high, user, values)
    mean = np.bincount(user, values, len(counts)) / np.where(counts, counts, np.nan)
    return {f"{name}, user mean": mean, f"{name}, user low": low, f"{name}, user high": high}
