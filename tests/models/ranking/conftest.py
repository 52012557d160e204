from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from threadpoolctl import threadpool_limits

from ratecraft.features.history.feedback import Catalogue, Units, gather
from ratecraft.features.tables import Dataset, Ratings


@pytest.fixture(scope="module", autouse=True)
def one_thread():
    with threadpool_limits(1):
        yield


@pytest.fixture(scope="session")
def feedback_of():
    """Builds feedback with five folds. Ids are whole numbers from 0, and equal their codes."""

    def build(rows, scale=(1, 5), threshold=4):
        roles = pd.DataFrame(rows)
        ids = [
            pd.Index(np.arange(roles[role].max() + 1)).astype("str") for role in ("user", "item")
        ]
        train = Ratings(roles.astype({"user": "str", "item": "str"}), roles[[]])
        data = Dataset(train, train, (), scale)
        feedback = gather(data, Catalogue(*ids), Units.learn(data, threshold))
        fold = np.random.default_rng(0).permutation(len(feedback)) % 5
        return replace(feedback, hidden=fold == np.arange(5)[:, None])

    return build


@pytest.fixture(scope="session")
def planted(feedback_of):
    """Synthetic users who mostly rate, and prefer, the items of one of four genres."""
    rng = np.random.default_rng(0)
    user, item = np.divmod(np.arange(200 * 80), 80)
    own = user % 4 == item % 4
    rating = rng.normal(np.where(own, 4.3, 2.3), 0.6).round().clip(1, 5)
    rated = rng.random(len(user)) < np.where(own, 0.6, 0.15)
    return feedback_of({"user": user[rated], "item": item[rated], "rating": rating[rated]})
