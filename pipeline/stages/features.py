"""The features stage: a competition becomes encoded rows and folds."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

from ratecraft.features.digest import digest
from ratecraft.features.encoding.columns import Encoding
from ratecraft.features.encoding.encoder import Encoder, encode_context
from ratecraft.features.rows import Rows
from ratecraft.features.tables import Dataset
from ratecraft.pipeline.competition.competition import Competition
from ratecraft.pipeline.competition.source import open_path
from ratecraft.pipeline.datasets import loading
from ratecraft.pipeline.engineering import functions
from ratecraft.pipeline.engineering.frames import Frames
from ratecraft.pipeline.engineering.values import Engineered, engineer
from ratecraft.pipeline.errors import UserError
from ratecraft.pipeline.evaluation import metrics
from ratecraft.pipeline.evaluation.objective import Objective
from ratecraft.pipeline.execution import memory
from ratecraft.pipeline.members.prediction_files import FOLDS
from ratecraft.pipeline.settings import preset as presets
from ratecraft.pipeline.settings.options import Options
from ratecraft.pipeline.stages import admitted
from ratecraft.pipeline.stages.sentences import Sentences
from ratecraft.pipeline.store import code, files
from ratecraft.pipeline.store.aside import Aside
from ratecraft.pipeline.store.cache import Cache, stamp
from ratecraft.pipeline.store.ledger import file_digest
from ratecraft.pipeline.terminal import say
from ratecraft.pipeline.validation import folds as folding
from ratecraft.pipeline.validation.known_ratings import KnownRatings
from ratecraft.pipeline.validation.problem import Problem
from ratecraft.pipeline.validation.screening.columns import screen

PUBLISHED = Encoding(
    fewest_rows_per_level=1,
    standardises=False,
    marks_missing=False,
    ordered_as_numbers=False,
    reads_rating_columns=False,
    has_traits=False,
)
ENCODINGS = {"extended": Encoding(), "published": PUBLISHED}


@dataclass(frozen=True)
class Features:
    """``competition`` has no rows left, which ``problem`` holds. ``known`` is per id."""

    preset: presets.Preset
    competition: Competition
    objective: Objective
    encoder: Encoder
    problem: Problem
    known: KnownRatings
    engineered: Engineered | None
    checksum: str

    @cached_property
    def known_in_fold(self) -> KnownRatings:
        """Per training row."""
        return KnownRatings.out_of_fold(self.problem)

    def fold_of_rows(self) -> dict[str, Any]:
        """For each training rating: its position, its ids as typed, and the fold that scores it."""
        train = self.problem.train
        columns: dict[str, Any] = {"row": np.arange(len(train))}
        for role in ("user", "item"):
            ids = self.competition.as_typed(role, self.encoder.ids[role])
            columns[role] = pa.DictionaryArray.from_arrays(train.ids(role)[0], pa.array(ids))
        return columns | {"fold": self.problem.folds.scored}

    @property
    def task(self) -> str:
        """A digest of who rated what and how, and of the pairs that are asked for."""
        ids, rows = self.encoder.ids, self.problem.rows
        return digest(ids["user"], ids["item"], rows.user, rows.item, self.problem.ratings)


def prepare(options: Options, read_before: Competition | None = None) -> Features:
    with Aside(options.threads) as aside:
        features = _prepare(options, read_before, Cache(options.out, aside))
    memory.release()
    return features


def _prepare(options: Options, read_before: Competition | None, cache: Cache) -> Features:
    preset = presets.load(options.preset)
    given = preset.features if options.features is None else options.features
    preset = preset.model_copy(update={"features": given if isinstance(given, Path) else None})
    own = functions.load(given or [])
    competition = read_before or competition_of(options, preset, cache)
    summed = checksum(competition)
    is_recorded = summed == preset.record.checksum and options.settings is None
    metric = options.metric or (is_recorded and preset.record.metric) or competition.metric
    say(*competition.notes)
    data, validation = competition.data, competition.validation
    ratings = data.train.roles["rating"].to_numpy(np.float64, copy=True)
    encoding, text_model = ENCODINGS[preset.encoding], competition.schema.text_model
    encoder, rows, remarks = encode(data, encoding, text_model, cache)
    train, test = rows[: len(data.train)], rows[len(data.train) :]
    if preset.holdout:
        folds = folding.holdout(train, preset.holdout, options.seed)
    else:
        count = validation.folds or preset.folds
        folds = folding.make(train, test, validation.scheme, count, options.seed)
        folds = folding.first(folds, train, preset.enough_scored or len(train))
    objective = Objective.of(metrics.named(metric or "rmse"), ratings, folds.scored >= 0)
    problem = Problem(rows, ratings, data.scale, folds)
    engineered = None
    if own:
        frames = Frames(data.train, data.test, data.sides, tuple(competition.train_only.columns))
        engineered, blocks = engineer(own, frames, problem, cache)
        problem = replace(problem, own=blocks)
        say(f"Own features: {', '.join(feature.name for feature in own)}.")
    width = sum(block.matrix.shape[1] for block in (*rows.blocks, *rows.traits))
    say(f"Features: {width} columns from side data. Validation: {folds.summary}.", *remarks)
    known, rest = KnownRatings.counted(problem), competition.without_rows()
    return Features(preset, rest, objective, encoder, problem, known, engineered, summed)


def competition_of(options: Options, preset: presets.Preset, cache: Cache) -> Competition:
    """The screened competition, read again only if its folder or the code has changed."""
    published = preset.encoding == "published"
    if options.data is None:
        return screen(loading.load(None, options.split, published, options.settings))
    if recorded := _as_recorded(options, preset.record, published):
        return recorded
    source = open_path(options.data)
    paths = sorted({file.on_disk for file in source.folder.files.values() if file.on_disk})
    asked = options.split, published, options.settings, options.for_lists
    known = options.data.resolve(), source.description_text, code.product(), code.of("pandas")
    key = digest(asked, known, stamp(paths))
    last, competition = cache.get("competition", tuple[str, Competition]) or ("", None)
    if not competition or last != digest(key, stamp(competition.files)):
        competition = loading.load(options.data, *asked)
        competition = screen(competition) if competition.rated else competition
        cache.put("competition", (digest(key, stamp(competition.files)), competition))
    return competition


def checksum(competition: Competition) -> str:
    """Of the files and their ratings, but not of the settings that they were read by."""
    roles = competition.data.train.roles
    user, item = (pd.factorize(roles[role])[0].astype(np.int32) for role in ("user", "item"))
    tables = sorted(map(file_digest, competition.files))
    return digest(tables, user, item, roles["rating"].to_numpy())


def _as_recorded(options: Options, record: presets.Recorded, published: bool) -> Competition | None:
    """Read by the settings of a run of the history, if this is the data that it ran on."""
    if record.checksum and options.settings is None:
        with suppress(UserError):
            split = options.split or record.split or None
            competition = loading.load(options.data, split, published, record.description)
            if checksum(competition) == record.checksum:
                return screen(competition)
        say("This is not the data of that run, so only its models are used.")
    return None


def encode(
    data: Dataset, encoding: Encoding, text_model: str | None, cache: Cache
) -> tuple[Encoder, Rows, list[str]]:
    """The encoder, the training rows followed by the test rows, and what is admitted of them."""

    weights = sorted(filter(Path.is_file, Path(text_model).rglob("*"))) if text_model else []
    key = digest(data, encoding, text_model, stamp(weights), code.of(__name__))
    encoder, rows = cache.fetch(
        f"features/{key}",
        tuple[Encoder, Rows],
        lambda: encode_context(data, encoding, Sentences.named(text_model)),
    )
    ratings = data.train.roles["rating"].to_numpy()
    notes = partial(admitted.notes, rows, ratings) if encoding.has_traits else list
    return encoder, rows, cache.fetch(f"features/notes-{key}", list[str], notes)


def export_folds(features: Features, out: Path) -> None:
    """For other tools: a line per training rating, with the fold that predicts it, or -1."""
    columns, folds = features.fold_of_rows(), features.problem.folds
    if folds.hidden.sum() > (folds.scored >= 0).sum():  # a new user's rows are hidden together
        columns |= {f"hidden_{k}": hidden.astype(np.int8) for k, hidden in enumerate(folds.hidden)}
    write_table(out / FOLDS, pa.table(columns))


def write_table(path: Path, table: pa.Table, short: int | None = None) -> None:
    """As CSV, with a header that is not quoted. The columns from ``short`` on have fewer digits."""
    types = table.schema.types[:short] + [pa.float32()] * table.num_columns
    schema = pa.schema(zip(table.column_names, types, strict=False))
    with files.replacing(path) as file:
        file.write(",".join(table.column_names).encode() + b"\n")
        for some in table.to_batches(2**16):
            options = csv.WriteOptions(include_header=False, batch_size=len(some))
            csv.write_csv(some.cast(schema), file, options)
