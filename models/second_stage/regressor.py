"""Any scikit-learn regressor over the context features that the trees and networks read."""

from collections.abc import Callable

import numpy as np

from ratecraft.features.history.tallies import nearest_level
from ratecraft.features.rows import Rows
from ratecraft.models.regressor import Regressor
from ratecraft.models.second_stage.base import SecondStage, Stage
from ratecraft.models.second_stage.table import Table


class ContextRegressor(Regressor, SecondStage):
    """It is given the ratings, and NaN where a feature has nothing to go by."""

    blocks, most_rows = None, 1_000_000
    _predict = SecondStage._predict

    def _fit(self, rows: Rows, target: np.ndarray) -> None:
        lesson = self._lesson(rows, target, np.random.default_rng(self.seed))
        self.state_ = Stage(lesson.inputs, lesson.table.names)
        levels, taught = (np.unique(target[~np.isnan(target)]), lesson.table.guess + lesson.errors)
        nearest = levels[nearest_level(levels, taught)]
        self._train(lesson.rows, _columns(lesson.table), nearest)

    def _corrector(self) -> Callable[[Rows, Table], np.ndarray]:
        return lambda rows, table: self._ask(rows, _columns(table)) - table.guess


def _columns(table: Table) -> dict[str, np.ndarray]:
    return dict(zip(table.names, table.matrix.T, strict=True))
