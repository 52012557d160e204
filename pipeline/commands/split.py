"""``ratecraft split``: labelled data becomes a competition, with its solution kept apart."""

from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import pandas as pd
import tomli_w

from ratecraft.pipeline.commands.score import PARTS, USAGE
from ratecraft.pipeline.competition.competition import read_competition
from ratecraft.pipeline.competition.discovery import find_files
from ratecraft.pipeline.competition.rating_files import read_ratings
from ratecraft.pipeline.competition.sides import mended
from ratecraft.pipeline.competition.source import open_path
from ratecraft.pipeline.datasets import demo
from ratecraft.pipeline.datasets.loading import recognised
from ratecraft.pipeline.errors import UserError
from ratecraft.pipeline.reading.table import Table
from ratecraft.pipeline.reading.workbook import SUFFIXES as SHEETS
from ratecraft.pipeline.settings.description import (
    DESCRIPTION_FILE,
    Description,
    FileSpec,
    OpenChoice,
    plain,
)
from ratecraft.pipeline.store import files
from ratecraft.pipeline.terminal import say

UNASKED = ("ignored", "review")
WAYS = ("random", "time", "user")
TRAIN, TEST, SAMPLE = "train.csv", "test.csv", "sample_submission.csv"


def split(
    source: Path | None, to: Path, by: str, test_share: float, public_share: float, seed: int
) -> None:
    """Write the competitors' files to ``to/data``, and ``to/solution.csv`` outside it."""
    if by not in WAYS:
        raise UserError(f"--by takes one of {', '.join(WAYS)}, not {by!r}.")
    if to.exists() and (not to.is_dir() or any(to.iterdir())):
        raise UserError(f"{to} is in use. Give --to a new or empty folder.")
    opened = open_path(source) if source else demo.source()[0]
    folder = opened.folder
    if folder.root and to.resolve().is_relative_to(folder.root.resolve()):
        raise UserError(f"{to} is inside the data, where later runs would find the solution.")
    opened, found = recognised(opened), dict[str, Any]()
    try:
        competition = read_competition(opened, None, found.update)
    except OpenChoice as choice:
        raise opened.placed(choice) from None
    description, roles = opened.description.but(**found), competition.data.train.roles
    rng = np.random.default_rng(seed)
    pair = roles.groupby(["user", "item"], sort=False).ngroup().to_numpy()
    hidden = _hidden(roles, pair, by, test_share, rng)
    public = _drawn(pair[hidden], public_share, rng)
    if hidden.all() or public.all() or not public.any():
        raise UserError(f"{len(roles):,} ratings are too few for these shares, split by {by}.")

    spec, rating = competition.schema.train, competition.schema.roles.rating
    cells = _cells(read_ratings(opened, find_files(opened, None, dict)).train.only(spec.columns))
    row = "id"
    while row.replace("_", "") in map(plain, cells):
        row = f"row_{row}"
    asked = cells[hidden].drop(columns=rating)
    # What is ignored may give the rating away, as the text of a review does.
    asked = asked.drop(columns=[name for name in asked if spec.types.get(str(name)) in UNASKED])
    asked.insert(0, row, np.arange(1, len(asked) + 1))
    truth = roles["rating"].to_numpy()
    contents = {
        TRAIN: _csv(cells[~hidden]),
        TEST: _csv(asked),
        SAMPLE: _csv(asked[[row]].assign(**{rating: f"{truth[~hidden].mean():.6g}"})),
    }
    sides, alike = [], replace(folder, code_pages=competition.schema.code_pages)
    for side in found["sides"]:
        file, table = folder.file(side.file), alike.read(side)
        whole = not (table.parts or {file.suffix, PurePosixPath(file.name).parent.suffix} & SHEETS)
        name = file.base if whole else f"{Path(side.name).stem}.csv"
        while name in contents:
            name = f"side_{name}"
        contents[name] = file.read() if whole else _csv(_cells(mended(table)))
        encoding = side.encoding or table.code_page
        form = (
            {"encoding": encoding}
            if whole
            else {"encoding": None, "header": True, "separator": ","}
        )
        sides.append(side.but(file=name, **form))
    contents[DESCRIPTION_FILE] = _described(description.but(sides=sides), spec, row, by)
    for name, content in contents.items():
        files.write(to / "data" / name, content)
    solution = {row: asked[row], rating: truth[hidden], USAGE: np.where(public, *PARTS)}
    files.write(to / "solution.csv", _csv(pd.DataFrame(solution)))
    say(
        f"{description.name}: {np.sum(~hidden):,} training ratings and {hidden.sum():,} test rows "
        f"in {to / 'data'}",
        f"Solution: {to / 'solution.csv'}, with {public.sum():,} public and "
        f"{np.sum(~public):,} private rows",
    )


def _hidden(
    roles: pd.DataFrame, pair: np.ndarray, by: str, share: float, rng: np.random.Generator
) -> np.ndarray:
    """The rows to hide. All ratings of one user and item stay on one side."""
    if by != "time":
        return _drawn(pd.factorize(roles["user"])[0] if by == "user" else pair, share, rng)
    if "time" not in roles:
        raise UserError(
            "--by time needs a column with the time role, which any test file must have too."
        )
    first = roles["time"].groupby(pair).transform("min")
    return (first > first.quantile(1 - share)).to_numpy()


def _drawn(codes: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
    """Mark the rows of a random share of the codes."""
    codes, distinct = pd.factorize(codes)
    return (rng.permutation(len(distinct)) < round(share * len(distinct)))[codes]


def _cells(table: Table) -> pd.DataFrame:
    return pd.DataFrame({name: table.text(name) for name in table.columns})


def _csv(table: pd.DataFrame) -> bytes:
    return table.to_csv(index=False, lineterminator="\n").encode()


def _described(description: Description, train: FileSpec, row: str, by: str) -> bytes:
    """The source's description, so that the new files are read as the old ones were."""
    notation = train.model_dump(include={"decimal", "day_first"}, exclude_none=True)
    kept = {
        "layout": True,
        "scale": True,
        "metric": True,
        "text_model": True,
        "roles": True,
        "sides": True,
        "train": {"types", "levels"},
    }
    settings = description.model_dump(include=kept, exclude_defaults=True)  # type: ignore[arg-type]
    settings["name"] = f"{description.name}, split at home"
    settings["roles"]["row"] = row
    settings["train"] |= FileSpec(file=TRAIN, header=True, **notation).model_dump(exclude_none=True)
    settings["test"] = {"file": TEST, "header": True, **notation}
    settings["submission"] = {"sample": SAMPLE}
    if by != "random":
        settings["validation"] = {"scheme": "cold" if by == "user" else "auto"}
    return tomli_w.dumps(settings).encode()
