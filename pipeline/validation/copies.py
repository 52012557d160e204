"""Test rows that copy a training row, whose ratings are known though no fold can show it."""

import numpy as np
import pandas as pd

from ratecraft.models.repeats import contents
from ratecraft.pipeline.validation.folds import FEWEST_SCORED
from ratecraft.pipeline.validation.problem import Problem


def copied_ratings(problem: Problem) -> np.ndarray:
    """For each test row, the rating of the training row that it copies, or NaN.

    Rows that are alike may also be further ratings. They are taken as such where the training file
    has nearly as large a share of them, or enough of them to validate on.
    """
    train, test = problem.train, problem.test
    found, asked = np.full(len(test), np.nan), test.repeats(train)
    if not asked.any():
        return found
    known = pd.Series(problem.ratings, contents(train))
    twins = known.index.duplicated(keep=False)
    copied = known[~twins].reindex(contents(test[asked])).to_numpy()
    if twins.sum() < FEWEST_SCORED and np.isfinite(copied).sum() / len(test) > 2 * twins.mean():
        found[asked] = copied
    return found
