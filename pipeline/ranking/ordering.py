"""The final ordering: the rating models, weighted by how well they order each user's items."""

import numpy as np
import pandas as pd

from ratecraft.pipeline.stages.blend import fit_weights, worth
from ratecraft.pipeline.stages.train import Trained
from ratecraft.pipeline.validation.known_ratings import KnownRatings
from ratecraft.pipeline.validation.problem import Problem


def combine(problem: Problem, models: tuple[Trained, ...]) -> tuple[np.ndarray, np.ndarray]:
    """Cross-validated scores for the training rows, and scores for the test rows.

    A user's own level says nothing about order, so the weights are fitted on each rating's and
    each out-of-fold prediction's distance from the user's mean in that fold.
    """
    learners = [model for model in models if not model.member.is_baseline] or list(models)

    def centred(values: np.ndarray) -> np.ndarray:
        lists = pd.Series(values).groupby([problem.train.user, problem.folds.scored])
        return values - lists.transform("mean").to_numpy()

    members = {model.name: centred(model.out_of_fold) for model in learners}
    ratings, segment = centred(problem.ratings), KnownRatings.out_of_fold(problem).segment
    blend, validated = fit_weights(
        members,
        ratings,
        np.zeros(len(problem.ratings), np.int8),
        problem.folds.parts,
        counted=worth(ratings - np.mean([*members.values()], axis=0), problem.train, segment),
    )
    test = {model.name: model.test for model in learners}
    return validated, blend.apply(test, np.zeros(len(problem.test), np.int8))
