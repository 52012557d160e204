"""Text and lists that were collected from an id's training rows, such as its reviews or its fans.

Two things must both hold. The cell grows with the id's training rows, and not with its test rows.
And it knows the luck of those very ratings: once its words are allowed for, a high rating goes with
low ones of the same id, which no fact about the id can bring about.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import sparse

from ratecraft.features.encoding.traits import counted
from ratecraft.features.tables import SideTable, is_text
from ratecraft.pipeline.validation.screening.samples import ENOUGH_IDS, Keys, Sample

CLEAR_FROM = 3.0  # standard errors
LEAST_GROWN = 0.5  # of the cells' size, that the training rows account for
TEST_GROWTH = 0.3  # of a cell per test row, over that per training row
PENALTY = 0.3  # of the ridge on the words, over their mean square


def in_side(keys: Keys, side: SideTable, sample: Sample) -> Iterator[tuple[str, str]]:
    places = keys.places(side)
    rows = np.split(keys.codes(side.keys), [len(keys.data.train)])
    counts = np.transpose([np.bincount(codes, minlength=len(places)) for codes in rows])
    for name, column in side.values.items():
        if is_text(column) or column.dtype == object:
            sizes = column.str.len().fillna(0).to_numpy(float)
            if _grows_with_training(np.append(sizes, 0)[places], counts) and _knows_luck(
                sample, column, places[sample.ids]
            ):
                yield str(name), f"it is collected from each {sample.name}'s training rows"


def _grows_with_training(sizes: np.ndarray, counts: np.ndarray) -> bool:
    """``counts`` has each id's training rows and test rows. Large ids count for no more."""
    weights = counts.sum(axis=1) ** -0.5
    design = np.column_stack([np.ones(len(sizes)), counts]) * weights[:, None]
    _, per_trained, per_asked = np.linalg.lstsq(design, sizes * weights)[0]
    grown = per_trained * counts[:, 0].sum() > LEAST_GROWN * sizes.sum() > 0
    return bool(grown and per_asked < TEST_GROWTH * per_trained)


def _knows_luck(sample: Sample, column: pd.Series, places: np.ndarray) -> bool:
    counts, several = sample.counts, sample.counts > 1
    if several.sum() < ENOUGH_IDS or (places < 0).all():
        return False
    ratings = sample.scores.iloc[:, 0].groupby(sample.owners)
    means, noise = ratings.mean().to_numpy(), ratings.var().to_numpy() / counts
    means = means - means.mean()
    words = counted(column.iloc[places])[1].astype(float)
    scale = (places >= 0) / counts
    terms = [np.ones(len(means)), scale * words.sum(axis=1), _guessed(words, scale, means)]
    design = np.transpose(terms)
    left = means - design @ np.linalg.lstsq(design, means)[0]
    # The mean product of two of an id's ratings. Ranks have a negative one from the start.
    before, after = ((each**2 - noise)[several] for each in (means, left))
    error = after.std() / len(after) ** 0.5
    return bool(after.mean() + CLEAR_FROM * error < min(before.mean(), 0))


def _guessed(words: sparse.csr_array, scale: np.ndarray, means: np.ndarray) -> np.ndarray:
    """Each id's mean, by a ridge on the scaled words that is fitted on the other ids."""
    kernel = (words @ words.T).toarray() * np.outer(scale, scale)
    usual = kernel.diagonal().mean() or 1.0
    inverse = np.linalg.inv(kernel / usual + 1 + PENALTY * np.eye(len(means)))
    return means - inverse @ means / inverse.diagonal()
