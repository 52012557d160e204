"""The table of features that the second-stage models read."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from features import context, expansion
from features.histories import distinct_ratings, in_batches
from features.rows import Rows
from models.base import RatingModel
from models.gaussian import Explanation, GaussianResiduals

MOST_COLUMNS_PER_BLOCK = 100
EMBEDDING_COLUMNS = 8
FEWEST_NEW_USERS = 0.05
BARE_ROWS_PER_USER = 5


@dataclass(frozen=True)
class Table:
    """Features by name, and the Gaussian prediction that a second stage corrects."""

    columns: dict[str, np.ndarray]
    guess: np.ndarray


def _matrix(tables: list[Table]) -> np.ndarray:
    """The tables' rows, one table below the other."""
    names = tables[0].columns
    transposed = np.empty((len(names), sum(len(table.guess) for table in tables)), np.float32)
    for name, column in zip(names, transposed, strict=True):
        np.concatenate([table.columns[name] for table in tables], out=column)
    return transposed.T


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


class SecondStage(RatingModel):
    """A model that learns the Gaussian model's errors from :class:`ContextInputs`.

    It trains on the ratings of as many users as make up ``most_rows``. Where many unrated rows
    are by new users, it also trains on rows stripped of their user's history.
    """

    blocks: Sequence[str] | None
    most_rows: int
    seed: int

    def _fit(self, rows: Rows, target: np.ndarray) -> None:
        rng = np.random.default_rng(self.seed)
        self.inputs_ = ContextInputs.fit(GaussianResiduals(self.blocks), rows, target)
        gaussian = self.inputs_.gaussian
        parts = self._lessons(gaussian.rated_.user, rows.user[np.isnan(target)], rows.n_users, rng)
        tables = [
            replace(self.inputs_, gaussian=gaussian.part(kept, span)).of_rated()
            for kept, span in zip(parts, (gaussian.span, 1), strict=True)
            if len(kept)
        ]
        names, guess = list(tables[0].columns), np.concatenate([table.guess for table in tables])
        matrix, taught = _matrix(tables), np.concatenate(parts)
        del tables
        errors = (gaussian.target_[taught] - guess).astype(np.float32)
        self._learn(gaussian.rated_[taught], names, matrix, errors, rng)

    def _lessons(
        self, rated: np.ndarray, unrated: np.ndarray, n_users: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """The rated rows to train on with their user's history, and those to train on without."""
        counts = np.bincount(rated, minlength=n_users)
        users = rng.permutation(np.flatnonzero(counts))
        chosen = users[np.cumsum(counts[users]) - counts[users] < self.most_rows]
        whole = np.flatnonzero(np.isin(rated, chosen, kind="table"))
        lacking = np.sum(counts[unrated] == 0) / max(len(unrated), 1) - np.mean(counts[rated] == 1)
        # Many bare rows of one user would teach a model to recognise that user.
        chance = np.minimum(lacking, BARE_ROWS_PER_USER / counts[rated[whole]])
        return whole, whole[rng.random(len(whole)) < chance * (lacking > FEWEST_NEW_USERS)]

    def _predict(self, rows: Rows) -> np.ndarray:
        correct = self._corrector()

        def predict(batch: Rows) -> np.ndarray:
            table = self.inputs_.of(batch)
            return table.guess + correct(batch, _matrix([table]))

        return in_batches(rows, predict)

    def _learn(
        self,
        rows: Rows,
        names: list[str],
        matrix: np.ndarray,
        errors: np.ndarray,
        rng: np.random.Generator,
    ) -> None:
        raise NotImplementedError

    def _corrector(self) -> Callable[[Rows, np.ndarray], np.ndarray]:
        raise NotImplementedError
