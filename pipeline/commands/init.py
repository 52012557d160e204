"""Writing a source's description as a competition.toml to edit."""

import os
import textwrap
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import tomli_w

from ratecraft.pipeline.competition.competition import read_competition
from ratecraft.pipeline.competition.source import open_path
from ratecraft.pipeline.competition.strengths import ONES
from ratecraft.pipeline.datasets.loading import recognised
from ratecraft.pipeline.errors import UserError
from ratecraft.pipeline.reading.folder import Folder
from ratecraft.pipeline.settings.description import DESCRIPTION_FILE, Description, OpenChoice
from ratecraft.pipeline.store import files
from ratecraft.pipeline.terminal import printable, say

PREAMBLE = """\
# What Ratecraft took each file and column for. Whatever you delete is worked out again.
# Column types: number, category, ordered, list, date, text, review, ignored.
# Validation schemes: auto, random, time, cold.
# To be scored by something other than RMSE, begin with a line such as: metric = "mae"
"""


def write_description(source: Path, split: str | None = None, to: Path | None = None) -> Path:
    """Write the description beside the data, or at ``to``. An existing file is never replaced."""
    to = to or (source if source.is_dir() else source.parent)
    to = to / DESCRIPTION_FILE if to.is_dir() else to
    if to.suffix != ".toml":
        raise UserError(f"{to}: the description's name must end in .toml.")
    if to.exists() or to.is_symlink():
        raise UserError(f"{to} already exists. Edit it, or move it away to start again.")
    opened = open_path(source)
    folder, found = opened.folder, dict(opened.description)
    stop: UserError | None = None
    try:
        opened = recognised(opened)
        found.update(opened.description)
        read_competition(opened, split, found.update)
    except UserError as error:
        stop = error  # a setting may be the remedy, so the file is needed all the more
        with suppress(UserError):
            heard = dict(opened.description)
            if not read_competition(replace(opened, for_lists=True), split, heard.update).rated:
                found, stop = heard | {"scale": None}, None
        if found["train"] is None and not isinstance(error, OpenChoice):
            raise
    data = os.path.relpath(Path(folder.name).resolve(), to.parent.resolve())
    description = opened.description.but(**found | {"data": Path(data).as_posix()})
    text, settings = PREAMBLE, tomli_w.dumps(_settings(description, folder))
    if stop:
        stop = stop.within(to.name, settings) if isinstance(stop, OpenChoice) else stop
        problem, *options = printable(f"OPEN CHOICE: {stop}").split("\n")
        text += "#\n" + "".join(f"# {line}\n" for line in [*textwrap.wrap(problem, 96), *options])
        say(f"Still to settle: {stop}")
    try:
        files.write(to, f"{text}\n{settings}")
    except OSError as error:
        raise UserError(
            f"{to} cannot be written: {error.strerror}. Choose another place."
        ) from error
    return to


def _settings(description: Description, folder: Folder) -> dict[str, Any]:
    """The settings worth editing, without what the files themselves will say again."""
    settings = description.model_dump(exclude_defaults=True)
    settings["validation"] = description.validation.model_dump(exclude_none=True)
    if settings.setdefault("roles", {}).get("rating") == ONES:
        del settings["roles"]["rating"]
        settings["train"]["columns"].remove(ONES)
    if settings.get("test") is False:
        del settings["test"]
    with suppress(UserError):  # the fault is already named at the top
        if description.train and folder.preview(description.train.file).has_header:
            settings["train"].pop("columns", None)
    settings.get("submission", {}).pop("like_test", None)
    if description.submission.sample:
        for taken_from_sample in ("header", "separator", "columns"):
            settings["submission"].pop(taken_from_sample, None)
    return settings
