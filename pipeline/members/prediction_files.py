"""Predictions that another tool made on the exported folds."""

from pathlib import Path

import numpy as np
import pandas as pd

from ratecraft.features.digest import digest
from ratecraft.features.rows import Rows
from ratecraft.pipeline.competition.answers import answers
from ratecraft.pipeline.competition.submission import SubmissionForm
from ratecraft.pipeline.errors import UserError
from ratecraft.pipeline.members.base import Fit, Member, SavedMember, Setup, Training
from ratecraft.pipeline.reading.formats import read_table
from ratecraft.pipeline.reading.numbers import read_numbers
from ratecraft.pipeline.reading.table import Table
from ratecraft.pipeline.settings.preset import ModelSpec, Preset
from ratecraft.pipeline.store.archive import Packed
from ratecraft.pipeline.validation.problem import Problem

FOLDS = Path("build", "folds.csv")


class PredictionFiles(Member):
    cost = 0

    def __init__(self, name: str, spec: ModelSpec, setup: Setup) -> None:
        super().__init__(name, spec, setup)
        paths = {key: Path(spec.found_in, str(file)) for key, file in spec.settings.items()}
        count = len(setup.problem.test)
        if "out_of_fold" not in paths or paths.keys() - {"out_of_fold", "test"}:
            raise UserError(f"Model {name} takes two settings, the files out_of_fold and test.")
        if count and "test" not in paths:
            raise UserError(
                f"Model {name} needs test, the file of its predictions for the test rows."
            )
        self.out_of_fold = _out_of_fold(paths["out_of_fold"], setup.problem)
        self.test = _for_test(paths["test"], count, setup.form) if count else np.zeros(0)
        self.files, self.key = tuple(paths.values()), digest(self.out_of_fold, self.test)
        self.settings = spec.settings | {"checksum": self.key[:8]}

    def fit(self, problem: Problem, fold: int | None, final: bool) -> Fit:
        return Fit(self.out_of_fold[problem.folds.scored == fold], self.test if final else None)

    def save(self, fits: tuple[Packed, ...]) -> SavedMember:
        return SavedMember(self.spec.origin)

    @staticmethod
    def predict(
        name: str, saved: SavedMember, rows: Rows, training: Training | None, preset: Preset | None
    ) -> np.ndarray:
        raise UserError(
            f"The blend uses {name}, whose predictions came from files, so it cannot score other "
            "rows. Run a preset without it, or leave it out of blend.members."
        )


def _out_of_fold(path: Path, problem: Problem) -> np.ndarray:
    """A prediction per training rating, NaN where no fold scores it."""
    table, folds = read_table(path), problem.folds.scored
    table.require_full_rows()
    if not (table.find("fold") and table.find("prediction")):
        raise UserError(
            f"{table.name}, line 1: the columns fold and prediction are needed. Add your "
            f"predictions to a copy of {FOLDS}, so that the folds can be checked."
        )
    scored = np.flatnonzero(folds >= 0)
    if len(table) not in (len(folds), len(scored)):
        raise UserError(f"{table.name} has {len(table):,} rows, but {FOLDS} has {len(folds):,}.")
    rows = _rows(table, np.arange(len(folds)) if len(table) == len(folds) else scored)
    table.reject(
        read_numbers(table, "fold") != folds[rows],
        "fold",
        f"differs from this run's {FOLDS}: the data, the seed or the number of folds has changed, "
        "or the rows were reordered",
    )
    predictions = np.full(len(folds), np.nan)
    wanted = np.flatnonzero(folds[rows] >= 0)
    predictions[rows[wanted]] = read_numbers(table.take(wanted), "prediction")
    return predictions


def _for_test(path: Path, count: int, form: SubmissionForm | None) -> np.ndarray:
    """A prediction per test row, from a submission or from one column in the test file's order."""
    table = read_table(path)
    predictions = np.empty(count)
    if form is not None and len(table.columns) > 1:
        predictions[form.order] = answers(table, form.ids, "the test file", form.prediction)
    else:
        predictions[:] = answers(table, pd.DataFrame(index=range(count)), "the test file")
    return predictions


def _rows(table: Table, expected: np.ndarray) -> np.ndarray:
    if not table.find("row"):
        return expected
    rows = read_numbers(table, "row")
    table.reject(~np.isin(rows, expected), "row", f"is not a row to predict in {FOLDS}")
    table.reject(pd.Index(rows).duplicated(), "row", "is repeated")
    return rows.astype(int)
