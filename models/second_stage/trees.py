"""LightGBM over context features."""

from collections.abc import Callable, Sequence
from typing import ClassVar

import lightgbm
import numpy as np

from ratecraft.features.rows import Rows
from ratecraft.models.base import Count, SearchSpace, Share, stopping_rows
from ratecraft.models.second_stage.base import SecondStage

STOPPING_ROWS = 3000
AS_GOOD = 1.001  # the stopping rows are few: more trees are kept unless clearly worse


class ContextTrees(SecondStage):
    """Gradient-boosted trees that correct the Gaussian model. A few training rows stop them."""

    search_space: ClassVar[SearchSpace] = {
        "learning_rate": (0.02, 0.2, "log"),
        "leaves": (15, 255, "log"),
        "leaf_rows": (20, 500, "log"),
        "column_share": (0.1, 0.8, "linear"),
    }

    def __init__(
        self,
        trees: Count = 300,
        learning_rate: Share = 0.08,
        leaves: Count = 63,
        leaf_rows: Count = 100,
        column_share: Share = 0.25,
        blocks: Sequence[str] | None = None,
        most_rows: Count = 1_000_000,
        seed: int = 0,
    ) -> None:
        self.trees = trees
        self.learning_rate = learning_rate
        self.leaves = leaves
        self.leaf_rows = leaf_rows
        self.column_share = column_share
        self.blocks = blocks
        self.most_rows = most_rows
        self.seed = seed

    def _learn(
        self,
        rows: Rows,
        names: list[str],
        matrix: np.ndarray,
        errors: np.ndarray,
        rng: np.random.Generator,
    ) -> None:
        held = stopping_rows(rows, min(0.2, STOPPING_ROWS / len(rows)), rng)
        self.booster_ = ""
        if not held.any():
            return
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
            if min(curve[-50:]) > AS_GOOD * min(curve):
                break
        if not curve:
            return
        kept = int(np.flatnonzero(np.array(curve) <= AS_GOOD * min(curve))[-1]) + 1
        self.booster_ = booster.model_to_string(num_iteration=kept)
        self.curve_ = [self.spread_ * error for error in curve]

    def _corrector(self) -> Callable[[Rows, np.ndarray], np.ndarray]:
        if not self.booster_:
            return lambda rows, _: np.zeros(len(rows))
        booster = lightgbm.Booster(model_str=self.booster_)
        return lambda _, matrix: np.asarray(booster.predict(matrix, num_threads=1))
