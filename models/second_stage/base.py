"""What the models that correct the Gaussian one share."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from ratecraft.features.history.histories import in_batches
from ratecraft.features.rows import Rows
from ratecraft.models.base import RatingModel
from ratecraft.models.gaussian.model import GaussianResiduals
from ratecraft.models.second_stage.table import ContextInputs, Table

FEWEST_NEW_USERS = 0.05
BARE_ROWS_PER_USER = 5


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


def _matrix(tables: list[Table]) -> np.ndarray:
    """The tables' rows, one table below the other."""
    names = tables[0].columns
    transposed = np.empty((len(names), sum(len(table.guess) for table in tables)), np.float32)
    for name, column in zip(names, transposed, strict=True):
        np.concatenate([table.columns[name] for table in tables], out=column)
    return transposed.T
