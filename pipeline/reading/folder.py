"""The files of one source, to be found by their names or columns."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path, PurePosixPath

from ratecraft.pipeline.errors import UserError
from ratecraft.pipeline.reading import limits
from ratecraft.pipeline.reading.formats import ADAPTERS, read_table
from ratecraft.pipeline.reading.names import words
from ratecraft.pipeline.reading.sources import File, single_file
from ratecraft.pipeline.reading.table import Table
from ratecraft.pipeline.reading.text import CODE_PAGES
from ratecraft.pipeline.settings.description import (
    FileSettings,
    FileSpec,
    OpenChoice,
    Spec,
    setting,
)

NOT_TABLES = {"readme", "license", "licence", "requirements", "changelog"}
HALVES = {"train", "test"}
WORKBOOK_SUFFIXES = {".xlsx", ".xlsm", ".xls", ".ods"}


@dataclass(frozen=True)
class Folder:
    name: str
    files: dict[str, File]
    root: Path | None = None
    code_pages: tuple[str, ...] = CODE_PAGES
    stated: dict[str, FileSettings] = field(default_factory=dict)
    _previews: dict[str, Table | UserError] = field(default_factory=dict)  # only saves time

    @cached_property
    def _originals(self) -> dict[str, str]:
        """Each table with its first copy: unpacking an archive beside itself leaves two."""
        alone = len(self.files) == 1 and self.root is None
        tables = [
            file
            for file in sorted(self.files.values(), key=lambda file: file.name.count("/"))
            if alone or (file.suffix in ADAPTERS and not NOT_TABLES & set(words(file.base)))
        ]
        limits.check_count(self.name, len(tables))
        return {
            file.name: next(each.name for each in tables if each.is_copy(file)) for file in tables
        }

    @cached_property
    def tables(self) -> list[str]:
        return [name for name, original in self._originals.items() if name == original]

    @property
    def workbooks(self) -> list[str]:
        return [name for name, file in self.files.items() if file.suffix in WORKBOOK_SUFFIXES]

    def fault(self, name: str) -> str | None:
        """Why a file cannot serve as a table, where that is worth saying."""
        if name in self.tables:
            return None if self.readable([name]) else str(self._previews[name])
        if name in self._originals:
            return f"a copy of {self._originals[name]}"
        return "save a workbook as CSV to have it read" if name in self.workbooks else None

    def file(self, name: str) -> File:
        if name not in self.files and not (self.root and (self.root / name).is_file()):
            there = ", ".join(self.tables[:20]) or "none"
            raise UserError(f"{self.name} has no file {name!r}. Its tables are: {there}.")
        file = self.files.get(name) or single_file(Path(self.name, name))
        return replace(file, code_pages=self.code_pages)

    def read(self, spec: FileSpec) -> Table:
        return read_table(self.file(spec.file), self.completed(spec))

    def completed(self, spec: Spec) -> Spec:
        """With what the description says of the file by its name."""
        return spec.completed(self.stated.get(spec.file, FileSettings()))

    def written_like(self, table: Table | None) -> "Folder":
        """With the code page guessed for ``table`` serving every file, so that their ids match."""
        if not (table and table.code_page):
            return self
        return replace(self, code_pages=(table.code_page,), _previews={})

    def preview(self, name: str) -> Table:
        self.readable([name])
        if isinstance(found := self._previews[name], UserError):
            raise found
        return found

    def readable(self, names: list[str]) -> dict[str, Table]:
        """The first rows of those of these files that can be read."""
        for name in set(names) - set(self._previews):
            try:
                self._previews[name] = read_table(
                    self.file(name), self.completed(FileSpec(file=name)), preview=True
                )
            except UserError as error:
                self._previews[name] = error
        return {name: each for name in names if isinstance(each := self._previews[name], Table)}

    def with_columns(self, *columns: str) -> str | None:
        tables = self.readable(self.tables).items()
        return next((name for name, table in tables if all(map(table.find, columns))), None)

    def called(self, wanted: str) -> str | None:
        """The table with this name, with or without its suffix, in any letter case."""
        found = [
            name
            for name in self.tables
            if wanted.lower() in (self.files[name].base, self.stem(name))
        ]
        if len(found) > 1:
            raise OpenChoice(
                f"{self.name} has several files called {wanted}.", setting("train.file", *found)
            )
        return found[0] if found else None

    def stem(self, name: str) -> str:
        return PurePosixPath(self.file(name).base).stem

    @cached_property
    def _halved(self) -> bool:
        return {PurePosixPath(name).parent.name.lower() for name in self.tables} >= HALVES

    def name_words(self, name: str) -> set[str]:
        """The words of a file's name, and of its folder where there are train/ and test/."""
        path = PurePosixPath(name)
        own, parent = set(words(path.name)), path.parent.name.lower()
        return own | {parent} if self._halved and parent in HALVES and not own & HALVES else own
