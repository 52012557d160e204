"""Users' own subclasses, with ordinary constructors and attributes."""

import numpy as np
from sklearn.base import clone

from ratecraft.models.base import RatingModel
from ratecraft.models.sgd.factorisation import MF
from tests import planted

ROWS, RATINGS, TEST = planted.encoded(planted.dataset("user", users=30)[0])


class Quantile(RatingModel):
    def __init__(self, share=0.5):
        self.share = share

    def _fit(self, rows, target):
        self.value = np.nanquantile(target, self.share)

    def _predict(self, rows):
        return np.full(len(rows), self.value)


class Narrow(MF):
    def __init__(self, size=2):
        super().__init__(rank=size)
        self.size = size


def test_a_model_needs_only_two_methods():
    model = clone(Quantile(0.9)).fit(ROWS, RATINGS)
    np.testing.assert_allclose(model.predict(TEST), np.nanquantile(RATINGS, 0.9))
    assert not (
        model.search_space or model.curve_ or model.reads_new_ratings or model.uses_gaussian
    )


def test_a_built_in_model_can_be_given_another_constructor():
    own, usual = (model.fit(ROWS, RATINGS) for model in (clone(Narrow(3)), MF(rank=3)))
    assert own.get_params() == {"size": 3}
    assert np.array_equal(own.predict(TEST), usual.predict(TEST))
