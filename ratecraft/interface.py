"""``run``, ``rank`` and ``load``: the commands of those names, with DataFrames in and out."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from ratecraft import inputs
from ratecraft.inputs import PathLike, TableLike
from ratecraft.pipeline.commands import predict, recommend
from ratecraft.pipeline.commands import run as running
from ratecraft.pipeline.errors import UserError, explained
from ratecraft.pipeline.ranking import saved as saved_ranker
from ratecraft.pipeline.ranking import track
from ratecraft.pipeline.saved import run as saved
from ratecraft.pipeline.settings import preset as presets
from ratecraft.pipeline.settings.options import Options
from ratecraft.pipeline.stages import out_of_fold
from ratecraft.pipeline.store.outputs import RANKER, REPORT
from ratecraft.pipeline.terminal import say

Features = PathLike | Sequence[Callable[..., Any]]


@dataclass(frozen=True, repr=False, eq=False)
class Saved:
    """A run's models, a ranker, or both. They stay as they are, whatever is run later."""

    _run: saved.SavedRun | None
    _ranker: saved_ranker.SavedRanker | None
    _options: Options

    def predict(
        self,
        rows: pd.DataFrame | PathLike,
        sides: Mapping[str, pd.DataFrame | PathLike] | None = None,
    ) -> pd.Series:
        """A prediction for each row, under its index. ``sides`` has further rows of side tables."""
        if self._run is None:
            raise UserError("There is only a ranker here. To predict ratings, use run first.")
        with _mistakes(), inputs.as_files({"rows to predict": rows, **(sides or {})}) as (_, paths):
            asked, *more = paths.values()
            found = predict.scored(self._run, asked, more, self._options)
        index = rows.index if isinstance(rows, pd.DataFrame) else None
        return pd.Series(found.final, index, name=self._run.schema.roles.rating)

    def recommend(
        self,
        users: object = (),
        history: pd.DataFrame | PathLike | None = None,
        top: int | None = None,
    ) -> pd.DataFrame:
        """Lists for one user id or several; by default for those of ``history``, their new rows."""
        if self._ranker is None:
            raise UserError("There is no ranker here. To recommend items, use rank first.")
        several = users if isinstance(users, Iterable) and not isinstance(users, str) else [users]
        ids = list(map(str, several))
        tables = {} if history is None else {"history": history}
        with _mistakes(), inputs.as_files(tables) as (_, paths):
            found = recommend.served(self._ranker, ids, paths.get("history"), _length(top))
        say(*recommend.remarks(found))
        return _with_numbers(found.lists)


@dataclass(frozen=True, repr=False, eq=False)
class Run(Saved):
    """The files of a run as DataFrames. ``submission`` is ``None`` without test rows."""

    leaderboard: pd.DataFrame
    out_of_fold: pd.DataFrame
    submission: pd.DataFrame | None
    report: Path

    def __repr__(self) -> str:
        return self._summary().to_string(index=False, na_rep="")

    def _repr_html_(self) -> str:
        return self._summary().to_html(index=False, na_rep="")

    def _summary(self) -> pd.DataFrame:
        return self.leaderboard.loc[:, :"verdict"].dropna(axis=1, how="all").round(4)


@dataclass(frozen=True, repr=False, eq=False)
class Ranking(Saved):
    """The files of the ranking track as DataFrames, or ``None`` for one that was not written."""

    scores: pd.DataFrame
    recommendations: pd.DataFrame
    submission: pd.DataFrame | None
    ordering: pd.DataFrame | None
    report: Path

    def __repr__(self) -> str:
        return self.scores.filter(regex="^model$|tau|@").round(4).to_string(index=False)


def run(
    data: PathLike | None = None,
    *,
    train: TableLike | None = None,
    test: TableLike | bool | None = None,
    sides: Mapping[str, TableLike] | None = None,
    **options: Any,
) -> Run:
    """Train, blend and predict: on a path, on ``train``, ``test`` and ``sides``, or on the demo.

    The further keywords are the command's options (``out``, ``preset``, ``features``, ``metric``,
    ``split``, ``jobs``, ``seed``, ``scheduler``) and the settings of competition.toml.
    """
    with _asked(data, train, test, sides, options) as asked:
        results = running.run(asked)
        assert results is not None
        out, form = asked.out, results.features.competition.form
        submission = None
        if form is not None:
            path = out / "submissions" / "submission.csv"
            submission = _read(path, sep=form.separator, header=0 if form.header else None)
            submission.columns = pd.Index(form.columns)
        board = pd.read_csv(out / "reports" / "leaderboard.csv")
        folds = _with_numbers(out_of_fold.table(results))
        return Run(saved.load(out), None, asked, board, folds, submission, out / REPORT)


def rank(
    data: PathLike | None = None,
    *,
    train: TableLike | None = None,
    test: TableLike | bool | None = None,
    sides: Mapping[str, TableLike] | None = None,
    top: int | None = None,
    relevant: float | None = None,
    **options: Any,
) -> Ranking:
    """Recommend ``top`` items to every user, and order the test pairs. The rest is as in run."""
    with _asked(data, train, test, sides, {"preset": presets.FOR_RANKING} | options) as asked:
        scores, submission = track.run(asked, _length(top), relevant)
        ranker, folder = saved_ranker.load(asked.out), asked.out / "submissions"
        if submission is not None:
            submission = _with_numbers(submission.iloc[:, :1].copy()).join(submission.iloc[:, 1])
        lists, report = _read(folder / "recommendations.csv"), asked.out / REPORT
        ordering = _read(folder / "ordering.csv") if ranker.schema.train.rated else None
        scores = scores.reset_index()
        return Ranking(None, ranker, asked, scores, lists, submission, ordering, report)


def load(
    out: PathLike, *, preset: PathLike | None = None, features: Features | None = None
) -> Saved:
    """The run and ranker saved under ``out``. Name any ``preset`` and ``features`` of your own."""
    with _mistakes():
        options = _options({"out": out, "preset": preset or "", "features": features})
        ranker = saved_ranker.load(options.out) if (options.out / RANKER).exists() else None
        ranks_only = ranker and not (options.out / saved.PATH).exists()
        return Saved(None if ranks_only else saved.load(options.out), ranker, options)


def _length(top: int | None) -> int | None:
    if top is not None and not (isinstance(top, int) and top >= 1):
        raise UserError(f"top must be a whole number from 1 up, not {top!r}.")
    return top


@contextmanager
def _asked(
    data: Any, train: Any, test: Any, sides: Any, keywords: dict[str, Any]
) -> Iterator[Options]:
    names = ("out", "preset", "features", "metric", "split", "jobs", "seed", "scheduler")
    settings = {name: value for name, value in keywords.items() if name not in names}
    with _mistakes(), inputs.competition(data, train, test, sides, settings) as (path, text):
        options = _options({name: keywords[name] for name in names if name in keywords})
        seed = options.seed if "seed" in keywords else presets.load(options.preset).record.seed
        yield replace(options, data=path, settings=text, seed=seed)


def _options(given: dict[str, Any]) -> Options:
    given = {name: value for name, value in given.items() if value is not None}
    for name, low in (("jobs", 1), ("seed", 0)):
        if not (isinstance(value := given.get(name, low), int) and low <= value < 2**31):
            raise UserError(f"{name} must be a whole number from {low} up, not {value!r}.")
    features = given.get("features")
    if callable(features):
        given["features"] = [features]
    elif isinstance(features, str | Path):
        given["features"] = Path(features).expanduser()
    given["out"] = Path(given.get("out") or inputs.scratch() / "out").expanduser()
    given["preset"] = str(given.get("preset", "default"))
    return Options(**given)


@contextmanager
def _mistakes() -> Iterator[None]:
    """Whatever the command would give one message for is a ``UserError`` with that message."""
    try:
        yield
    except OSError as error:
        raise UserError(explained(error)) from error


def _read(path: Path, **layout: Any) -> pd.DataFrame:
    table = pd.read_csv(path, dtype=str, keep_default_na=False, **layout)
    return _with_numbers(table, decimals=[table.columns[-1], "score"])


def _with_numbers(table: pd.DataFrame, decimals: Sequence[object] = ()) -> pd.DataFrame:
    """Ids become whole numbers only where that loses nothing, so that ``007`` stays."""
    for name, cells in table.select_dtypes(exclude="number").items():
        if name in decimals and name != "title":
            table[name] = cells.astype(float)
        elif cells.str.fullmatch(r"0|-?[1-9][0-9]{0,17}").all():
            table[name] = cells.astype("int64")
    return table
