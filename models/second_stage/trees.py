"""LightGBM over context features."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import ClassVar

import lightgbm
import numpy as np

from ratecraft.features.rows import Rows
from ratecraft.models.base import Count, SearchSpace, Share
from ratecraft.models.second_stage.base import Lesson, SecondStage, Stage
from ratecraft.models.second_stage.table import Table

SLACK = 0.05  # of the gain. The judging rows are few: more trees are kept unless clearly worse.


@dataclass(frozen=True)
class Trees(Stage):
    booster: str  # in LightGBM's text form; empty if there was nothing to learn


@dataclass(eq=False, repr=False)
class ContextTrees(SecondStage):
    """Gradient-boosted trees that correct the Gaussian model. A few training rows stop them."""

    search_space: ClassVar[SearchSpace] = {
        "learning_rate": (0.02, 0.2, "log"),
        "leaves": (15, 255, "log"),
        "leaf_rows": (20, 500, "log"),
        "column_share": (0.1, 0.8, "linear"),
    }

    trees: Count = 100
    learning_rate: Share = 0.13
    leaves: Count = 63
    leaf_rows: Count = 100
    column_share: Share = 0.25
    blocks: Sequence[str] | None = None
    most_rows: Count = 1_000_000
    seed: int = 0
    state_: Trees = field(init=False)

    def _fit(self, rows: Rows, target: np.ndarray) -> None:
        rng = np.random.default_rng(self.seed)
        lesson = self._lesson(rows, target, rng)
        self.state_ = Trees(lesson.inputs, lesson.table.names, self._boost(lesson, rng))

    def _boost(self, lesson: Lesson, rng: np.random.Generator) -> str:
        rows, matrix, errors = lesson.rows, lesson.table.matrix, lesson.errors
        held = lesson.judging_rows(rng)
        if not held.any():
            return ""
        settings = {
            "objective": "l2",
            "metric": "rmse",
            "learning_rate": self.learning_rate,
            "num_leaves": max(self.leaves, 2),
            "min_data_in_leaf": min(self.leaf_rows, max(len(rows) // 50, 5)),
            "feature_fraction": self.column_share,
            "extra_trees": True,
            "lambda_l2": 50,
            "max_bin": 63,
            "bin_construct_sample_cnt": 20_000,
            "seed": self.seed,
            "deterministic": True,
            "force_col_wise": True,
            "num_threads": 1,
            "verbose": -1,
        }
        data = lightgbm.Dataset(matrix, errors, weight=~held, params=settings)
        stopping = data.create_valid(matrix[held], errors[held], params=settings)
        booster = lightgbm.Booster(settings, data).add_valid(stopping, "stopping")
        curve: list[float] = []
        while len(curve) < self.trees and not booster.update():
            curve.append(booster.eval_valid()[0][2])
            as_good = min(curve) + SLACK * (curve[0] - min(curve))
            if min(curve[-50:]) > as_good:
                break
        if not curve:
            return ""
        kept = int(np.flatnonzero(np.array(curve) <= as_good)[-1]) + 1
        self.curve_ = [self.spread_ * error for error in curve]
        return booster.model_to_string(num_iteration=kept)

    def _corrector(self) -> Callable[[Rows, Table], np.ndarray]:
        if not self.state_.booster:
            return lambda rows, _: np.zeros(len(rows))
        booster, names = lightgbm.Booster(model_str=self.state_.booster), self.state_.features
        return lambda _, table: np.asarray(booster.predict(table.select(names), num_threads=1))
