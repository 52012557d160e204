"""``run``, ``rank`` and ``load``: the commands of those names, with DataFrames in and out."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, TypeVar

import pandas as pd
from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, ValidationError

from ratecraft import inputs
from ratecraft.features.tables import TEXT
from ratecraft.inputs import PathLike, TableLike
from ratecraft.pipeline.commands import predict, recommend
from ratecraft.pipeline.commands import run as running
from ratecraft.pipeline.errors import UserError, explained
from ratecraft.pipeline.ranking import saved as saved_ranker
from ratecraft.pipeline.ranking import track
from ratecraft.pipeline.saved import run as saved
from ratecraft.pipeline.settings import preset as presets
from ratecraft.pipeline.settings.options import Options, Stage
from ratecraft.pipeline.stages import out_of_fold
from ratecraft.pipeline.store.outputs import RANKER, REPORT
from ratecraft.pipeline.terminal import say

Features = PathLike | Sequence[Callable[..., Any]]


class _Keywords(BaseModel):
    """What the command line checks of its options. Every other keyword is a setting."""

    model_config = ConfigDict(extra="allow", coerce_numbers_to_str=True)

    data: Path | None = None
    out: Path | None = None
    preset: str | Path = "default"
    features: Any = None
    metric: str | None = None
    split: str | None = None
    jobs: int | None = Field(None, ge=1)
    seed: int | None = Field(None, ge=0, lt=2**31)
    scheduler: str | None = None
    until: Literal["submission", "report"] = "report"


class _RankKeywords(_Keywords):
    preset: str | Path = presets.FOR_RANKING
    top: int | None = Field(None, ge=1)
    relevant: FiniteFloat | None = None


_Given = TypeVar("_Given", bound=_Keywords)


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
        tables = {"rows to predict": rows, **inputs.by_name(sides)}
        with _mistakes(), inputs.as_files(tables) as (_, paths):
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
        if isinstance(users, pd.DataFrame):
            raise UserError("The first argument is user ids. Give a DataFrame of rows as history=.")
        several = users if isinstance(users, Iterable) and not isinstance(users, str) else [users]
        ids, top = list(map(str, several)), _checked(_RankKeywords, top=top).top
        tables = {} if history is None else {"history": history}
        with _mistakes(), inputs.as_files(tables) as (_, paths):
            found = recommend.served(self._ranker, ids, paths.get("history"), top)
        say(*recommend.remarks(found))
        return _with_numbers(found.lists)


@dataclass(frozen=True, repr=False, eq=False)
class Run(Saved):
    """The files of a run as DataFrames. ``submission`` is ``None`` without test rows."""

    leaderboard: pd.DataFrame
    out_of_fold: pd.DataFrame
    submission: pd.DataFrame | None
    report: Path | None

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
    ``split``, ``jobs``, ``seed``, ``scheduler``, ``until``) and the settings of competition.toml.
    """
    with _asked(_checked(_Keywords, data=data, **options), train, test, sides) as asked:
        results = running.run(asked)
        assert results is not None
        out, form = asked.out, results.features.competition.form
        submission = None
        if form is not None:
            path = out / "submissions" / "submission.csv"
            layout = {"sep": form.separator, "header": 0 if form.header else None}
            submission = _read(path, [form.prediction], names=form.columns, **layout)
        board = pd.read_csv(out / "reports" / "leaderboard.csv")
        folds = out_of_fold.table(results).to_pandas().astype({"user": TEXT, "item": TEXT})
        report = out / REPORT if asked.until is Stage.REPORT else None
        return Run(saved.load(out), None, asked, board, _with_numbers(folds), submission, report)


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
    given = _checked(_RankKeywords, data=data, top=top, relevant=relevant, **options)
    with _asked(given, train, test, sides) as asked:
        scores, lists, submission = track.run(asked, given.top, given.relevant)
        ranker, folder = saved_ranker.load(asked.out), asked.out / "submissions"
        if submission is not None:
            submission = _with_numbers(submission.iloc[:, :1].copy()).join(submission.iloc[:, 1])
        lists, report = _with_numbers(lists), asked.out / REPORT
        ordering = _read(folder / "ordering.csv") if ranker.schema.train.rated else None
        scores = scores.reset_index()
        return Ranking(None, ranker, asked, scores, lists, submission, ordering, report)


def load(
    out: PathLike, *, preset: PathLike | None = None, features: Features | None = None
) -> Saved:
    """The run and ranker saved under ``out``. Name any ``preset`` and ``features`` of your own."""
    with _mistakes():
        options = _options(_checked(_Keywords, out=out, preset=preset or "", features=features))
        ranker = saved_ranker.load(options.out) if (options.out / RANKER).exists() else None
        ranks_only = ranker and not (options.out / saved.PATH).exists()
        return Saved(None if ranks_only else saved.load(options.out), ranker, options)


def _checked(kind: type[_Given], /, **keywords: Any) -> _Given:
    if isinstance(keywords.get("data"), pd.DataFrame):
        raise UserError("The first argument is a path. Give a DataFrame of ratings as train=.")
    try:
        return kind(**{name: value for name, value in keywords.items() if value is not None})
    except ValidationError as error:
        first = error.errors()[0]
        raise UserError(f"{first['loc'][0]}={first['input']!r:.80}: {first['msg']}.") from None


@contextmanager
def _asked(given: _Keywords, train: Any, test: Any, sides: Any) -> Iterator[Options]:
    settings = given.model_extra or {}
    with _mistakes(), inputs.competition(given.data, train, test, sides, settings) as (path, text):
        options = _options(given)
        seed = presets.load(options.preset).record.seed if given.seed is None else given.seed
        yield replace(options, data=path, settings=text, seed=seed)


def _options(given: _Keywords) -> Options:
    """Files are named in full, so that ``predict`` finds them from any later working folder."""
    preset, features = str(given.preset), given.features
    if preset and (path := Path(preset).expanduser()).is_file():
        preset = str(presets.locate(str(path), Path.cwd()))
    if isinstance(features, str | os.PathLike):
        features = Path(features).expanduser().absolute()
    elif not isinstance(features, list | tuple | None):
        features = [features]
    return Options(
        out=(given.out or inputs.scratch() / "out").expanduser(),
        preset=preset,
        features=features,
        until=Stage(given.until),
        **given.model_dump(include={"metric", "split", "jobs", "scheduler"}),
    )


@contextmanager
def _mistakes() -> Iterator[None]:
    """Whatever the command would give one message for is a ``UserError`` with that message."""
    try:
        yield
    except OSError as error:
        raise UserError(explained(error)) from error


def _read(path: Path, decimals: Collection[str] = ("score",), **layout: Any) -> pd.DataFrame:
    return _with_numbers(pd.read_csv(path, dtype=str, keep_default_na=False, **layout), decimals)


def _with_numbers(table: pd.DataFrame, decimals: Collection[str] = ()) -> pd.DataFrame:
    """Ids become whole numbers only where that loses nothing, so that ``007`` stays."""
    for name, cells in table.select_dtypes(exclude="number").items():
        if name in decimals:
            table[name] = pd.to_numeric(cells)
        elif cells.str.fullmatch(r"(?:0|-?[1-9][0-9]{0,17})").all():  # pandas 2 needs the group
            table[name] = cells.astype("int64")
    return table
