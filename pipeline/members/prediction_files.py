"""Predictions made by other tools: the folds go out as a CSV file, and the predictions come in."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

from ratecraft.pipeline.commands.score import answers
from ratecraft.pipeline.competition.submission import SubmissionForm
from ratecraft.pipeline.errors import UserError
from ratecraft.pipeline.reading.numbers import read_numbers
from ratecraft.pipeline.reading.table import Table, read_table
from ratecraft.pipeline.store import files
from ratecraft.pipeline.validation.problem import Problem
from ratecraft.pipeline.wording import as_text

FOLDS = Path("build", "folds.csv")


def export_folds(problem: Problem, ids: dict[str, pd.Index], out: Path) -> None:
    """A line per training rating, with the fold that predicts it, or -1."""
    train, folds = problem.train, problem.folds
    columns = {"row": np.arange(len(train))}
    for role in ("user", "item"):
        columns[role] = pa.array(as_text(ids[role].to_series())).take(train.ids(role)[0])
    columns["fold"] = folds.scored
    if folds.hidden.sum() > (folds.scored >= 0).sum():  # a new user's rows are hidden together
        columns |= {f"hidden_{k}": hidden.astype(np.int8) for k, hidden in enumerate(folds.hidden)}
    with files.replacing(out / FOLDS) as file:
        file.write(",".join(columns).encode() + b"\n")
        csv.write_csv(pa.table(columns), file, csv.WriteOptions(include_header=False))


def out_of_fold(path: Path, problem: Problem) -> np.ndarray:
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


def for_test(path: Path, count: int, form: SubmissionForm | None) -> np.ndarray:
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
