"""Every run's scores, kept under ``history/`` for comparing runs.

``run-0001.toml`` is the run's whole preset, with a ``[record]`` table of what it scored, and on
what. ``errors/`` holds each user's squared errors, once for all the runs that share an entry.
"""

import json
import math
import re
import tomllib
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import tomli_w
from pydantic import BaseModel

from ratecraft.pipeline.datasets import demo
from ratecraft.pipeline.reading.sources import single_file
from ratecraft.pipeline.settings import preset as presets
from ratecraft.pipeline.store import files, fingerprint, keys, packing
from ratecraft.pipeline.store.ledger import digest
from ratecraft.pipeline.terminal import note

if TYPE_CHECKING:
    from ratecraft.pipeline.stages.results import Entry, Results

FORMAT = 1
FOLDER = "history"


class Score(BaseModel):
    """``settings`` is JSON, and ``errors`` names the stored squared errors."""

    model: str
    stage: str
    rmse: float
    fold_sd: float
    test_rmse: float
    weight: float
    seconds: float
    tuned: bool
    settings: str
    errors: str

    @property
    def identity(self) -> tuple[str, str, str, bool]:
        return self.model, self.settings, self.errors, self.tuned


class Run(BaseModel):
    """Runs with the same ``board`` scored the same ratings on the same folds."""

    format: int = FORMAT
    number: int = 0
    date: str
    version: str
    preset: str
    seed: int
    data: str
    source: str
    split: str
    description: str = ""  # the text of the user's competition.toml, if there is one
    checksum: str
    synthetic: bool
    noise_floor: float
    is_emi: bool
    validation: str
    board: str
    counts: str
    scores: list[Score]

    def score(self, model: str) -> Score | None:
        return next((score for score in self.scores if score.model == model), None)


class History:
    def __init__(self, out: Path) -> None:
        self.folder = out / FOLDER
        self._arrays: dict[str, np.ndarray | None] = {}
        found = (re.fullmatch(r"run-(\d+)\.toml", path.name) for path in self.folder.glob("*"))
        self._numbers = sorted(int(match[1]) for match in found if match)
        self.runs = [run for run in map(self._read, self._numbers) if run]

    def path(self, number: int) -> Path:
        return self.folder / f"run-{number:04}.toml"

    def array(self, name: str) -> np.ndarray | None:
        """Stored squared errors or row counts, per user; ``None`` if lost or damaged."""
        if name not in self._arrays:
            try:
                with (self.folder / "errors" / f"{name}.pack").open("rb") as file:
                    self._arrays[name] = packing.load(file)
            except (FileNotFoundError, packing.DamagedError):
                self._arrays[name] = None
        return self._arrays[name]

    def add(self, results: "Results") -> Run:
        """Score a run. One that only repeats an earlier run gets its number, and adds nothing."""
        run = self._scored(results)
        entries = {score.identity for score in run.scores}
        for earlier in self.runs:
            if earlier.board == run.board and entries <= {s.identity for s in earlier.scores}:
                return run.model_copy(update={"number": earlier.number, "date": earlier.date})
        run.number = max(self._numbers, default=0) + 1
        record = tomli_w.dumps({presets.RECORD: run.model_dump(exclude={"number"})})
        files.write(
            self.path(run.number), f"{presets.dumps(results.preset, self.folder)}\n{record}"
        )
        self._numbers.append(run.number)
        self.runs.append(run)
        return run

    def _read(self, number: int) -> Run | None:
        path = self.path(number)
        try:
            record = tomllib.loads(path.read_text("utf-8-sig"))[presets.RECORD]
            if record["format"] <= FORMAT:
                return Run.model_validate(record | {"number": number})
            note(f"{path} was written by a later Ratecraft, and is left out.")
        except (ValueError, KeyError, TypeError):
            note(f"{path} is damaged, and is left out.")
        return None

    def _store(self, values: np.ndarray) -> str:
        name = keys.key(values)
        if self.array(name) is None:
            files.write(self.folder / "errors" / f"{name}.pack", packing.pack(values))
            self._arrays[name] = values
        return name

    def _scored(self, results: "Results") -> Run:
        competition, problem, options = results.competition, results.problem, results.options
        train, folds, weights = problem.train, problem.folds, results.weights()
        rows = folds.scored >= 0
        users, fold = (codes[rows].astype(np.intp) for codes in (train.user, folds.scored))
        ratings = problem.ratings[rows]
        counts, fold_sizes = np.bincount(users), np.bincount(fold)
        labels = competition.test_ratings

        def score(entry: "Entry") -> Score:
            squares = np.square(entry.out_of_fold[rows] - ratings)
            by_fold = np.sqrt(np.bincount(fold, squares) / fold_sizes)
            test_squares = math.nan if labels is None else np.nanmean((entry.test - labels) ** 2)
            return Score(
                model=entry.name,
                stage=entry.stage,
                rmse=math.sqrt(squares.mean()),
                fold_sd=by_fold.std(ddof=1) if len(by_fold) > 1 else math.nan,
                test_rmse=math.sqrt(test_squares),
                weight=weights.get(entry.name, math.nan),
                seconds=entry.seconds,
                tuned=results.is_tuned(entry),
                settings=json.dumps(entry.settings, default=str, ensure_ascii=False),
                errors=self._store(np.bincount(users, squares)[counts > 0].astype(np.float32)),
            )

        # The description is a setting: runs that read the same files differently can be compared.
        described = [path for path in competition.files if path.suffix.lower() == ".toml"]
        tables = sorted(digest(path) for path in competition.files if path not in described)
        checksum = keys.key(tables, train.user, train.item, problem.ratings)
        synthetic = competition.synthetic or competition.name.startswith(demo.NAME)  # or its split
        return Run(
            date=f"{datetime.now():%Y-%m-%d %H:%M}",
            version=f"{keys.version('ratecraft')}+{fingerprint.product()[:8]}",
            preset=results.preset.name,
            seed=options.seed,
            data=competition.name,
            source=str(options.data or ""),
            split=options.split or "",
            description="".join(single_file(path).text() for path in described),
            checksum=checksum,
            synthetic=synthetic,
            noise_floor=competition.noise_floor or math.nan,
            is_emi=competition.description.layout == "emi" and not synthetic,
            validation=folds.summary,
            board=keys.key(checksum, folds.hidden, folds.scored),
            counts=self._store(counts[counts > 0]),
            scores=list(map(score, results.entries)),
        )
