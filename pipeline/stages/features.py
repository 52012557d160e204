"""The features stage: a competition becomes encoded rows and folds."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv

from ratecraft.features.digest import digest
from ratecraft.features.encoding.columns import Encoding
from ratecraft.features.encoding.encoder import Encoder, context
from ratecraft.features.rows import Rows
from ratecraft.features.tables import Dataset
from ratecraft.pipeline.competition.competition import Competition
from ratecraft.pipeline.datasets import loading
from ratecraft.pipeline.members.prediction_files import FOLDS
from ratecraft.pipeline.settings import preset as presets
from ratecraft.pipeline.settings.options import Options
from ratecraft.pipeline.store import code, files
from ratecraft.pipeline.store.cache import Cache
from ratecraft.pipeline.terminal import say
from ratecraft.pipeline.validation import folds as folding
from ratecraft.pipeline.validation.known_ratings import KnownRatings
from ratecraft.pipeline.validation.problem import Problem
from ratecraft.pipeline.validation.screening.columns import screen
from ratecraft.pipeline.wording import as_text

PUBLISHED = Encoding(
    fewest_rows_per_level=1,
    standardises=False,
    marks_missing=False,
    ordered_as_numbers=False,
    reads_rating_columns=False,
)
ENCODINGS = {"extended": Encoding(), "published": PUBLISHED}


@dataclass(frozen=True)
class Features:
    """``known`` is per id, from all ratings; ``known_in_fold`` is per training row."""

    preset: presets.Preset
    competition: Competition
    encoder: Encoder
    problem: Problem
    known: KnownRatings
    known_in_fold: KnownRatings


def prepare(options: Options) -> Features:
    preset = presets.load(options.preset)
    competition = screen(loading.load(options.data, options.split, preset.encoding == "published"))
    say(*competition.notes)
    data, validation = competition.data, competition.validation
    encoder, rows = encode(data, ENCODINGS[preset.encoding], Cache(options.out))
    train, test = rows[: len(data.train)], rows[len(data.train) :]
    if preset.holdout:
        folds = folding.holdout(train, preset.holdout, options.seed)
    else:
        count = validation.folds or preset.folds
        folds = folding.make(train, test, validation.scheme, count, options.seed)
    ratings = data.train.roles["rating"].to_numpy(np.float64, copy=True)
    problem = Problem(rows, ratings, data.scale, folds)
    width = sum(block.matrix.shape[1] for block in rows.blocks)
    say(f"Features: {width} columns from side data. Validation: {folds.summary}.")
    known = KnownRatings.counted(problem), KnownRatings.out_of_fold(problem)
    return Features(preset, competition, encoder, problem, *known)


def encode(data: Dataset, encoding: Encoding, cache: Cache) -> tuple[Encoder, Rows]:
    """The encoder, and the training rows followed by the test rows."""

    def compute() -> tuple[Encoder, Rows]:
        encoder = Encoder.learn(data, encoding)
        return encoder, encoder.encode(context(data))

    key = digest(data, encoding, code.of(__name__))
    return cache.fetch(f"features/{key}", tuple[Encoder, Rows], compute)


def export_folds(features: Features, out: Path) -> None:
    """For other tools: a line per training rating, with the fold that predicts it, or -1."""
    train, folds = features.problem.train, features.problem.folds
    columns = {"row": np.arange(len(train))}
    for role in ("user", "item"):
        ids = as_text(features.encoder.ids[role].to_series())
        columns[role] = pa.array(ids).take(train.ids(role)[0])
    columns["fold"] = folds.scored
    if folds.hidden.sum() > (folds.scored >= 0).sum():  # a new user's rows are hidden together
        columns |= {f"hidden_{k}": hidden.astype(np.int8) for k, hidden in enumerate(folds.hidden)}
    with files.replacing(out / FOLDS) as file:
        file.write(",".join(columns).encode() + b"\n")
        csv.write_csv(pa.table(columns), file, csv.WriteOptions(include_header=False))
