"""The features stage: a competition becomes encoded rows and stored folds."""

from dataclasses import dataclass

import numpy as np

from ratecraft.features.encoding.encoder import Encoder, context
from ratecraft.features.rows import Rows
from ratecraft.features.tables import Dataset
from ratecraft.pipeline.store import keys
from ratecraft.pipeline.store.cache import Cache
from ratecraft.pipeline.validation import folds as folding
from ratecraft.pipeline.validation.folds import Folds


@dataclass(frozen=True)
class Problem:
    """What every fit reads. ``rows`` is the training rows followed by the test rows."""

    rows: Rows
    ratings: np.ndarray
    scale: tuple[float, float]
    folds: Folds

    @property
    def train(self) -> Rows:
        return self.rows[: len(self.ratings)]

    @property
    def test(self) -> Rows:
        return self.rows[len(self.ratings) :]

    def visible(self, fold: int | None) -> np.ndarray:
        """A rating for each of ``rows``, NaN where the fold hides it. ``None`` hides none."""
        visible = np.full(len(self.rows), np.nan)
        visible[: len(self.ratings)] = self.ratings
        if fold is not None:
            visible[: len(self.ratings)][self.folds.hidden[fold]] = np.nan
        return visible


def prepare(
    data: Dataset,
    cache: Cache,
    *,
    count: int,
    seed: int,
    scheme: str = "auto",
    holdout: float | None = None,
    published: bool = False,
) -> tuple[Encoder, Problem]:
    """Encode the data, and divide it into ``count`` folds or else one ``holdout``."""

    def encode() -> tuple[Encoder, Rows]:
        encoder = Encoder.learn(data, published)
        return encoder, encoder.encode(context(data))

    def divide() -> Folds:
        train, test = rows[: len(data.train)], rows[len(data.train) :]
        if holdout:
            return folding.holdout(train, holdout, seed)
        return folding.make(train, test, scheme, count, seed)

    code = keys.code_key(
        "ratecraft.features.encoding.encoder",
        "ratecraft.pipeline.validation.problem",
        "ratecraft.pipeline.store.packing",
    )
    rows_key = keys.key(data, published, code)
    encoder, rows = cache.fetch(f"features/{rows_key}", encode)
    folds_key = keys.key(
        rows_key, scheme, count, holdout, seed, keys.code_key("ratecraft.pipeline.validation.folds")
    )
    folds = cache.fetch(f"folds/{folds_key}", divide)
    ratings = data.train.roles["rating"].to_numpy(np.float64, copy=True)
    return encoder, Problem(rows, ratings, data.scale, folds)
