"""Every run's scores, kept under ``history/`` for comparing runs.

``run-0001.toml`` is the run's whole preset, with a ``[record]`` table of what it scored, and on
what. ``errors/`` holds each user's sum of losses, once for all the runs that share an entry.
"""

import math
import re
import tomllib
from pathlib import Path
from typing import Annotated

import numpy as np
import tomli_w
from pydantic import AfterValidator, BaseModel

from ratecraft.features.digest import digest
from ratecraft.pipeline.evaluation import metrics
from ratecraft.pipeline.settings import preset as presets
from ratecraft.pipeline.store import archive, files, migration
from ratecraft.pipeline.terminal import say

FORMAT = 2
FOLDER = "history"


class Score(BaseModel, frozen=True):
    """``settings`` is JSON, and ``errors`` names the stored losses.

    ``value``, ``fold_sd``, ``test_value`` and ``expected`` are in the run's metric. Only a final
    has an ``expected`` score, and not in every record.
    """

    model: str
    stage: str
    value: float
    rmse: float
    fold_sd: float
    test_value: float
    test_rmse: float
    expected: float = math.nan
    expected_low: float = math.nan
    expected_high: float = math.nan
    weight: float
    seconds: float
    tuned: bool
    settings: str
    errors: str

    @property
    def identity(self) -> tuple[str, str, str, bool]:
        return self.model, self.settings, self.errors, self.tuned


class Run(BaseModel, frozen=True):
    """Runs with the same ``board`` scored the same ratings on the same folds, by one metric.

    ``inputs`` has a digest for each column and own feature, and ``settings`` the preset's own.
    """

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
    published_scores: dict[str, float]  # by others, on another test set
    validation: str
    metric: Annotated[str, AfterValidator(lambda name: metrics.METRICS[name].name)] = "rmse"
    has_test: bool = True
    copies: int = 0  # test rows that the expected score takes to have a training row's rating
    board: str
    files_board: str = ""  # also covers the files, as the board did in format 1
    counts: str
    inputs: dict[str, str] | None = None
    settings: dict[str, object] = {}
    submission: str = ""
    public: float = math.nan
    note: str = ""
    scores: list[Score]

    @property
    def scored_by(self) -> metrics.Metric:
        return metrics.METRICS[self.metric]

    def score(self, model: str) -> Score:
        return next(score for score in self.scores if score.model == model)

    def repeats(self, earlier: "Run") -> bool:
        """Whether it adds nothing: no entry, no change of inputs, and no other submission."""
        contents = {run.submission.rpartition("-")[2] for run in (self, earlier) if run.submission}
        return (
            earlier.board in (self.board, self.files_board)
            and {s.identity for s in self.scores} <= {s.identity for s in earlier.scores}
            and earlier.inputs in (self.inputs, None)
            and len(contents) < 2
        )

    @property
    def final(self) -> Score | None:
        """``None`` for a run that stopped before it had one."""
        return next((score for score in self.scores if score.stage == "final"), None)


class History:
    def __init__(self, out: Path) -> None:
        self.folder = out / FOLDER
        self._arrays: dict[str, np.ndarray | None] = {}
        found = (re.fullmatch(r"run-(\d+)\.toml", path.name) for path in self.folder.glob("*"))
        self._numbers = sorted(int(match[1]) for match in found if match)
        self._runs = {n: run for n in self._numbers if (run := self._read(n))}

    @property
    def runs(self) -> list[Run]:
        """A run of format 1 joins the board of any later run on the same files and folds."""
        boards = {run.files_board: run.board for run in self._runs.values()}
        return [
            run.model_copy(update={"board": boards[run.board]}) if run.board in boards else run
            for run in self._runs.values()
        ]

    def path(self, number: int) -> Path:
        return self.folder / f"run-{number:04}.toml"

    def array(self, name: str) -> np.ndarray | None:
        """Stored losses or row counts, per user; ``None`` if lost or damaged."""
        if name not in self._arrays:
            try:
                self._arrays[name] = migration.load(self._array_path(name), np.ndarray)
            except archive.DamagedError:
                self._arrays[name] = None
        return self._arrays[name]

    def store(self, values: np.ndarray) -> str:
        """Keep an array, and return its name."""
        name = digest(values)
        if self.array(name) is None:
            with files.replacing(self._array_path(name)) as file:
                archive.dump(values, file)
            self._arrays[name] = values
        return name

    def add(self, run: Run, preset: presets.Preset) -> Run:
        """The run with its number. One that only repeats an earlier run gets that run's."""
        for earlier in self._runs.values():
            if run.repeats(earlier):
                if run.submission and not earlier.submission:
                    earlier = self.amend(earlier.number, submission=run.submission)
                kept = ("number", "date", "public", "note")
                return run.model_copy(update={name: getattr(earlier, name) for name in kept})
        run = run.model_copy(update={"number": max(self._numbers, default=0) + 1})
        record = tomli_w.dumps({presets.RECORD: run.model_dump(exclude={"number"})})
        files.write(self.path(run.number), f"{presets.dumps(preset, self.folder)}\n{record}")
        self._numbers.append(run.number)
        self._runs[run.number] = run
        return run

    def amend(self, number: int, **changes: object) -> Run:
        """Change a run's record, and nothing else in its file."""
        text = self.path(number).read_text("utf-8-sig")
        record = {presets.RECORD: tomllib.loads(text)[presets.RECORD] | changes}
        preset = text.partition(f"\n[{presets.RECORD}]\n")[0]
        files.write(self.path(number), f"{preset}\n{tomli_w.dumps(record)}")
        self._runs[number] = self._runs[number].model_copy(update=changes)
        return self._runs[number]

    def _array_path(self, name: str) -> Path:
        return self.folder / "errors" / f"{name}.pack"

    def _read(self, number: int) -> Run | None:
        path = self.path(number)
        try:
            record = tomllib.loads(path.read_text("utf-8-sig"))[presets.RECORD]
            if record["format"] <= FORMAT:
                return Run.model_validate(migration.history_record(record) | {"number": number})
            say(f"{path} was written by a later Ratecraft, and is left out.")
        except (ValueError, KeyError, TypeError):
            say(f"{path} is damaged, and is left out.")
        return None
