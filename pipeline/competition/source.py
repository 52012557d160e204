"""What a competition is read from: its files, and the user's description of them."""

import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from ratecraft.pipeline.competition.layout import Layout
from ratecraft.pipeline.errors import UserError
from ratecraft.pipeline.reading.folder import Folder
from ratecraft.pipeline.reading.sources import files_in, single_file
from ratecraft.pipeline.reading.text import CODE_PAGES
from ratecraft.pipeline.settings.description import (
    DESCRIPTION_FILE,
    Description,
    OpenChoice,
    ignoring,
    parse_description,
    setting,
)

CONTAINERS = {"data", "dataset", "datasets", "input", "inputs", "raw", "files"}


@dataclass(frozen=True)
class Source:
    folder: Folder
    description: Description
    description_file: Path | None = None
    description_text: str = ""
    layout: Layout = field(default_factory=Layout)
    for_lists: bool = False  # whether pairs need no ratings, and lists may be asked for

    @property
    def name(self) -> str:
        """The folder's or file's, or the name above it where that is only ``data`` or the like."""
        path = Path(self.folder.name).resolve()
        names = [each.name.split(".")[0] for each in (path, *path.parents)]
        return next((name for name in names if name and name.lower() not in CONTAINERS), names[0])

    @property
    def text_model(self) -> str | None:
        """The full path of a folder beside the description or in the working one; or a name."""
        if not (name := self.description.text_model):
            return None
        places = [file.parent for file in (self.description_file,) if file] + [Path()]
        folders = (place / Path(name).expanduser() for place in places)
        return next((str(folder.resolve()) for folder in folders if folder.is_dir()), name)

    def described_by(self, description: Description, text: str) -> "Source":
        code_pages = description.code_pages() or CODE_PAGES
        folder = replace(self.folder, code_pages=code_pages, stated=description.files, _read={})
        return replace(self, folder=folder, description=description, description_text=text)

    def placed(self, choice: OpenChoice) -> OpenChoice:
        """With where its lines go. Beside an archive or a single file, they must also name it."""
        data = Path(self.folder.name)
        if self.description_file or self.folder.root:
            place = str(self.description_file or data / DESCRIPTION_FILE)
        elif self.description.model_fields_set:
            place = f"the {DESCRIPTION_FILE} in {data}"
        else:
            place = (
                f"{data.with_name(DESCRIPTION_FILE)}, with the line {setting('data', data.name)[0]}"
            )
        return choice.within(place, self.description_text)


@contextmanager
def optional(file: str) -> Iterator[None]:
    """A fault in a file that the run can do without comes with the line that leaves it out."""
    try:
        yield
    except OpenChoice:
        raise
    except UserError as error:
        raise OpenChoice(f"{error} The run can go on without {file}.", ignoring(file)) from error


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
    opened = Source(Folder(str(path), by_name, root), description, described)
    return opened.described_by(description, text)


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
