"""What a competition is read from: its files, and the user's description of them."""

import tomllib
from dataclasses import dataclass, field, replace
from pathlib import Path

from ratecraft.pipeline.competition.layout import Layout
from ratecraft.pipeline.errors import UserError
from ratecraft.pipeline.reading.folder import Folder
from ratecraft.pipeline.reading.sources import files_in, single_file
from ratecraft.pipeline.reading.text import CODE_PAGES
from ratecraft.pipeline.settings.description import DESCRIPTION_FILE, Description, parse_description


@dataclass(frozen=True)
class Source:
    folder: Folder
    description: Description
    description_file: Path | None = None
    description_text: str = ""
    layout: Layout = field(default_factory=Layout)


def open_path(path: Path) -> Source:
    """A folder, archive, file or description."""
    described, text = _description_path(path), ""
    if described:
        text = single_file(described).text()
        description = parse_description(str(described), text)
        path = described.parent / description.data
        files = [file for file in files_in(path) if file.on_disk != described]
    else:
        files, description = files_in(path), Description()
        packed = [file for file in files if file.base == DESCRIPTION_FILE]
        if len(packed) == 1 and not path.is_dir():
            description = parse_description(packed[0].name, packed[0].text())
            inside = packed[0].name[: -len(DESCRIPTION_FILE)]  # as in a zipped folder
            files = [
                replace(file, name=file.name.removeprefix(inside))
                for file in files
                if file.name.startswith(inside) and file is not packed[0]
            ]
    by_name, root = {file.name: file for file in files}, path if path.is_dir() else None
    folder = Folder(
        str(path), by_name, root, description.code_pages() or CODE_PAGES, description.files
    )
    return Source(folder, description, described, text)


def _description_path(source: Path) -> Path | None:
    """The competition.toml that ``source`` is or holds, or the one beside it that names it."""
    path = source / DESCRIPTION_FILE if source.is_dir() else source
    if path.suffix.lower() == ".toml":
        return path if path.is_file() else None
    beside = source.with_name(DESCRIPTION_FILE)
    if not beside.is_file():
        return None
    try:
        data = tomllib.loads(single_file(beside).text()).get("data", ".")
        return beside if source.parent / data == source else None
    except (ValueError, TypeError, UserError):
        return beside  # parsing it names the fault
