"""What the models that correct the Gaussian one share."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple

import numpy as np

from ratecraft.features.history.histories import BATCH, batches
from ratecraft.features.rows import Rows
from ratecraft.models.base import RatingModel
from ratecraft.models.gaussian.model import SPAN, fit_gaussian
from ratecraft.models.gaussian.state import CrossFit
from ratecraft.models.second_stage.kin import HINT
from ratecraft.models.second_stage.reviews import impressions
from ratecraft.models.second_stage.table import ContextInputs, Table
from ratecraft.models.sharing import shared

FEWEST_NEW_USERS = 0.05
BARE_ROWS_PER_USER = 5
SLOPE_SPREAD = 0.5
JUDGING_ROWS = 8000
MOST_SHARED_ROWS = 1_000_000  # to predict; keeping more would outweigh the training table


@dataclass(frozen=True)
class Stage:
    """What each second stage keeps: the source of its features, and their names in its order."""

    inputs: ContextInputs
    features: tuple[str, ...]


class Lesson(NamedTuple):
    """The rows to train on, their features, and the Gaussian model's errors on them."""

    inputs: ContextInputs
    left_out: CrossFit
    rows: Rows
    table: Table
    errors: np.ndarray

    def judging_rows(self, rng: np.random.Generator) -> np.ndarray:
        """Mark a few rows to judge training by. They are whole spans of users' histories.

        A model that can tell a user's rows apart can read each one's rating from what its features
        leave out, and other rows of that user would not expose it.
        """
        spans = self.left_out.histories.find(self.rows)
        sizes = np.bincount(spans)
        order = rng.permutation(len(sizes))
        return np.isin(spans, order[np.cumsum(sizes[order]) <= min(JUDGING_ROWS, len(spans) // 6)])


class SecondStage(RatingModel):
    """A model that learns the Gaussian model's errors from :class:`ContextInputs`.

    It trains on the ratings of as many users as make up ``most_rows``. Where many unrated rows
    are by new users, it also trains on rows stripped of their user's history.
    """

    uses_gaussian: ClassVar[bool] = True
    recalls_pairs: ClassVar[bool] = True
    admits_sides: ClassVar[bool] = True
    blocks: Sequence[str] | None
    most_rows: int
    seed: int
    state_: Stage

    def _lesson(self, rows: Rows, target: np.ndarray, rng: np.random.Generator) -> Lesson:
        fit, inputs = fit_inputs(rows, target, self.blocks)
        unrated = rows.user[np.isnan(target)]
        return _teach(fit, inputs, *self._taught(fit.rated.rows.user, unrated, rows.n_users, rng))

    def _taught(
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
        correct, out = self._corrector(), np.empty(len(rows))
        tables = shared(_tables) if len(rows) <= MOST_SHARED_ROWS else _tables
        for batch, table in tables(self.state_.inputs, rows):
            out[batch] = table.guess + correct(rows[batch], table)
        return out

    def _corrector(self) -> Callable[[Rows, Table], np.ndarray]:
        raise NotImplementedError


@shared
def fit_inputs(
    rows: Rows, target: np.ndarray, blocks: Sequence[str] | None
) -> tuple[CrossFit, ContextInputs]:
    gaussian, left_out = fit_gaussian(rows, target, blocks, True, SPAN)
    of_pairs = replace(rows, blocks=rows.select(["pair"]), traits=())
    inputs = ContextInputs.learn(gaussian, rows, blocks, left_out.terms(of_pairs))
    return left_out, replace(inputs, impressions=tuple(impressions(rows, target)))


@shared
def _teach(fit: CrossFit, inputs: ContextInputs, whole: np.ndarray, bare: np.ndarray) -> Lesson:
    def tables(kept: np.ndarray, span: int) -> Iterator[Table]:
        """A few users at a time, to bound memory."""
        users = fit.rated.rows.user[kept]
        for some in np.split(kept, np.unique(np.searchsorted(users, users[::BATCH])))[1:]:
            steps = fit.explain(some, span)
            yield Table.of(*inputs.describe(steps.rated.rows, steps, leave_out=True))

    table = Table.stacked([*tables(whole, SPAN), *tables(bare, 1)])
    taught = np.concatenate([whole, bare])
    slopes = _slopes(table, fit.rated.target[taught] - table.guess)
    table.guess[:] += sum(table.column(name) * slope for name, slope in slopes.items())
    table.column("guess")[:] = table.guess
    errors = (fit.rated.target[taught] - table.guess).astype(np.float32)
    return Lesson(replace(inputs, slopes=slopes), fit, fit.rated.rows[taught], table, errors)


def _slopes(table: Table, errors: np.ndarray) -> dict[str, float]:
    """A ridge on the hints. Trees and networks need far more rows to find so faint a line."""
    names = [name for name in table.names if name.endswith(f" {HINT}")]
    hints = np.array([table.column(name) for name in names], float).reshape(len(names), len(errors))
    gram = hints @ hints.T + np.eye(len(names)) * errors.var() / SLOPE_SPREAD**2
    return dict(zip(names, np.linalg.solve(gram, hints @ errors).tolist(), strict=True))


def _tables(inputs: ContextInputs, rows: Rows) -> Iterator[tuple[np.ndarray, Table]]:
    """The places of each batch of rows, and its table."""
    for batch in batches(rows):
        own = rows[batch].compact()
        yield batch, Table.of(*inputs.describe(own, inputs.gaussian.explain(own), leave_out=False))
