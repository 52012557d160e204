"""The tables of one source, to be found by their names or columns."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path, PurePosixPath

from ratecraft.pipeline.errors import UserError
from ratecraft.pipeline.reading import limits, parts
from ratecraft.pipeline.reading.formats import read_table
from ratecraft.pipeline.reading.names import words
from ratecraft.pipeline.reading.sources import File, single_file
from ratecraft.pipeline.reading.table import Table
from ratecraft.pipeline.reading.text import CODE_PAGES
from ratecraft.pipeline.settings.description import (
    DESCRIPTION_FILE,
    FileSettings,
    FileSpec,
    OpenChoice,
    Spec,
    ignoring,
)

NOT_TABLES = {"readme", "license", "licence", "requirements", "changelog", "makefile", "success"}
OTHER_KINDS = (  # suffixes of prose, code, media and models; any other file is looked into
    "md rst pdf doc docx ppt pptx html htm tex log toml yaml yml ini cfg lock crc "
    "py pyc ipynb r rmd m jl sh bat pl c h cpp java class jar js css exe dll so "
    "jpg jpeg png gif bmp webp svg tif tiff mp3 wav flac ogg mp4 avi pt pth ckpt safetensors"
)
UNREAD = dict.fromkeys((".7z", ".rar", ".zst"), "unpack it to have it read")
UNREAD |= dict.fromkeys(
    (".pkl", ".pickle", ".npy", ".npz", ".mat", ".h5", ".rds", ".rdata", ".xlsb", ".feather"),
    "save it as CSV or Parquet to have it read",
)
HALVES = {"train", "test"}
VAGUE = {"part", "data", "sheet", "snappy", "parquet", "csv", "txt", "gz", "of"}


@dataclass(frozen=True)
class Folder:
    """A table's name is that of its file, or the pattern of its parts."""

    name: str
    files: dict[str, File]
    root: Path | None = None
    code_pages: tuple[str, ...] = CODE_PAGES
    stated: dict[str, FileSettings] = field(default_factory=dict)
    _read: dict[tuple[object, ...], Table | UserError] = field(default_factory=dict)  # saves time

    @cached_property
    def ignored(self) -> set[str]:
        named = (name for name, settings in self.stated.items() if settings.ignored)
        return {member for name in named for member in self.members(name)}

    @cached_property
    def _originals(self) -> dict[str, str]:
        """Each table file with its first copy: unpacking an archive beside itself leaves two."""
        alone, others = len(self.files) == 1, {f".{kind}" for kind in OTHER_KINDS.split()}
        namesakes, originals = defaultdict[str, list[File]](list), {}
        for file in sorted(self.files.values(), key=lambda file: file.name.count("/")):
            other = file.suffix in others | UNREAD.keys() or NOT_TABLES & set(words(file.base))
            if (alone or not other) and file.name not in self.ignored:
                (earlier := namesakes[file.base]).append(file)
                limits.check_count(self.name, len(earlier))
                originals[file.name] = next(each.name for each in earlier if each.is_copy(file))
        return originals

    @cached_property
    def tables(self) -> list[str]:
        names = [name for name, original in self._originals.items() if name == original]
        found = parts.tables_in_parts(
            names, lambda name, head: self._table(FileSpec(file=name), head)
        )
        whole = {member: pattern for pattern, family in found.items() for member in family}
        tables = list(dict.fromkeys(whole.get(name, name) for name in names))
        limits.check_count(self.name, len(tables))
        return tables

    def fault(self, name: str) -> str | None:
        """Why a file cannot serve as a table, where that is worth saying."""
        if name in self.ignored:
            return f"{DESCRIPTION_FILE} says to ignore it"
        if self._originals.get(name, name) != name:
            return f"a copy of {self._originals[name]}"
        try:
            if name in self.tables:
                self.preview(name)
        except UserError as error:
            return str(error)
        return UNREAD.get(self.file(name).suffix)

    def members(self, name: str) -> list[str]:
        return [name] if name in self.files else parts.members(name, self.files)

    def file(self, name: str) -> File:
        """The file of this name, or the first part."""
        name = self.members(name)[0]
        if name not in self.files and not (self.root and (self.root / name).is_file()):
            there = ", ".join(self.tables[:20]) or "none"
            raise UserError(f"{self.name} has no file {name!r}. Its tables are: {there}.")
        file = self.files.get(name) or single_file(Path(self.name, name))
        return replace(file, code_pages=self.code_pages)

    def read(self, spec: FileSpec) -> Table:
        return self._table(spec, False)

    def preview(self, name: str | FileSpec) -> Table:
        return self._table(FileSpec(file=name) if isinstance(name, str) else name, True)

    def _table(self, spec: FileSpec, preview: bool) -> Table:
        spec, members = self.completed(spec), self.members(spec.file)
        if members != [spec.file]:
            tables = [
                self._table(spec.but(file=each), preview)
                for each in members[: 3 if preview else None]
                if self.file(each).read(1)
            ] or [self._table(spec.but(file=members[0]), preview)]
            return replace(parts.joined_parts(spec.file, tables), spec=spec)
        form = spec.header, str(spec.columns), spec.separator, spec.encoding, spec.adjacency
        key = (spec.file, preview, *form)
        if key not in self._read:
            try:
                self._read[key] = read_table(self.file(spec.file), spec, preview)
            except UserError as error:
                self._read[key] = error
        if isinstance(found := self._read[key], UserError):
            raise found
        return found if found.spec == spec else replace(found, spec=spec)

    def completed(self, spec: Spec) -> Spec:
        """With what the description says of the file by its name."""
        return spec.completed(self.stated.get(spec.file, FileSettings()))

    def written_like(self, table: Table | None) -> "Folder":
        """With the code page guessed for ``table`` serving every file, so that their ids match."""
        if not (table and table.code_page) or self.code_pages == (table.code_page,):
            return self
        return replace(self, code_pages=(table.code_page,), _read={})

    def readable(self, names: list[str]) -> dict[str, Table]:
        """The first rows of those of these tables that can be read."""
        return {name: self.preview(name) for name in names if not self.fault(name)}

    def with_columns(self, *columns: str) -> str | None:
        tables = self.readable(self.tables).items()
        return next((name for name, table in tables if all(map(table.find, columns))), None)

    def called(self, wanted: str) -> str | None:
        """The table with this name, with or without its suffix, in any letter case."""
        found = [
            name
            for name in self.tables
            if wanted.lower() in (self.file(name).base, self.stem(name))
        ]
        if len(found) > 1:
            raise OpenChoice(f"{self.name} has several files called {wanted}.", ignoring(*found))
        return found[0] if found else None

    def stem(self, name: str) -> str:
        return PurePosixPath(self.file(name).base).stem

    @cached_property
    def _halved(self) -> bool:
        return {PurePosixPath(name).parent.name.lower() for name in self.tables} >= HALVES

    def name_words(self, name: str) -> set[str]:
        """The words of a name, and its folder's if it is vague or there are train/ and test/."""
        path = PurePosixPath(name)
        own, parent = set(words(path.name)), set(words(path.parent.name))
        vague = not {word for word in own if len(word) > 1} - VAGUE or "part" in own
        halved = self._halved and parent & HALVES
        return own | parent if (vague or halved) and not own & HALVES else own
