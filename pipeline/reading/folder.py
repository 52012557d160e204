"""The files of one source: finding them by name or columns, and reading each once."""

from pathlib import Path, PurePosixPath

from ratecraft.pipeline.errors import UserError
from ratecraft.pipeline.reading.names import words
from ratecraft.pipeline.reading.sources import TABLE_SUFFIXES, File, single_file
from ratecraft.pipeline.reading.table import Table, read_table
from ratecraft.pipeline.settings.description import FileSpec, OpenChoice

NOT_TABLES = {"readme", "license", "licence", "requirements", "changelog"}
HALVES = {"train", "test"}
WORKBOOK_SUFFIXES = {".xlsx", ".xlsm", ".xls", ".ods"}


class Folder:
    def __init__(self, name: str, files: list[File], root: Path | None = None) -> None:
        self.name, self.root = name, root
        self.files = {file.name: file for file in files}
        self.used: dict[str, File] = {}
        self.unused: dict[str, str] = {}  # why, for files that were looked at
        self.code_page: str | None = None  # that of the first file read that had one
        self.guessed: dict[str, str] = {}  # by file, the code pages that were not stated
        self._previews: dict[str, Table | UserError] = {}
        self.tables = self._distinct_tables()
        self._halved = {PurePosixPath(name).parent.name.lower() for name in self.tables} >= HALVES
        self.workbooks = [file.name for file in files if file.suffix in WORKBOOK_SUFFIXES]
        self.unused |= dict.fromkeys(self.workbooks, "save a workbook as CSV to have it read")

    def _distinct_tables(self) -> list[str]:
        """Table files, less the copies that unpacking an archive beside itself leaves."""
        tables: list[File] = []
        for file in sorted(self.files.values(), key=lambda file: file.name.count("/")):
            is_table = file.suffix in TABLE_SUFFIXES and not NOT_TABLES & set(words(file.base))
            if is_table or (len(self.files) == 1 and self.root is None):
                twins = (other for other in tables if other.base == file.base)
                if twin := next((other for other in twins if other.read() == file.read()), None):
                    self.unused[file.name] = f"a copy of {twin.name}"
                else:
                    tables.append(file)
        return [file.name for file in tables]

    def use(self, name: str) -> File:
        if name not in self.files:
            if not (self.root and (self.root / name).is_file()):
                there = ", ".join(self.tables[:20]) or "none"
                raise UserError(f"{self.name} has no file {name!r}. Its tables are: {there}.")
            self.files[name] = single_file(self.root / name)
        self.used[name] = self.files[name]
        return self.files[name]

    def read(self, spec: FileSpec) -> Table:
        table = read_table(self.use(spec.file), spec, code_page=self.code_page)
        if table.code_page and not spec.encoding:
            self.guessed[spec.file] = table.code_page
        if table.code_page and not self.code_page:
            self.code_page, self._previews = table.code_page, {}
        return table

    def preview(self, name: str) -> Table:
        found = self._try_preview(name)
        if isinstance(found, UserError):
            raise found
        return found

    def _try_preview(self, name: str) -> Table | UserError:
        if name not in self._previews:
            try:
                self._previews[name] = read_table(self.files[name], None, True, self.code_page)
            except UserError as error:
                self._previews[name] = error
                self.unused[name] = str(error)
        return self._previews[name]

    def readable(self) -> dict[str, Table]:
        """The first rows of each table that is not yet in use."""
        found = {name: self._try_preview(name) for name in self.tables if name not in self.used}
        return {name: table for name, table in found.items() if isinstance(table, Table)}

    def with_columns(self, *columns: str) -> str | None:
        tables = self.readable().items()
        return next((name for name, table in tables if all(map(table.find, columns))), None)

    def called(self, wanted: str) -> str | None:
        """The table with this name, with or without its suffix, in any letter case."""
        found = [
            name
            for name in self.tables
            if wanted.lower() in (self.files[name].base, self.stem(name))
        ]
        if len(found) > 1:
            raise OpenChoice(f"{self.name} has several files called {wanted}.", "train.file", found)
        return found[0] if found else None

    def stem(self, name: str) -> str:
        return PurePosixPath(self.files[name].base).stem

    def name_words(self, name: str) -> set[str]:
        """The words of a file's name, and of its folder where there are train/ and test/."""
        path = PurePosixPath(name)
        own, parent = set(words(path.name)), path.parent.name.lower()
        return own | {parent} if self._halved and parent in HALVES and not own & HALVES else own

    def published_split(self, split: str) -> tuple[str, str]:
        """The training and test files of a split such as ``u1``."""
        train = self.called(f"{split}.base") or self.called(f"{split}.train")
        test = self.called(f"{split}.test")
        if not (train and test):
            splits = sorted(self.stem(name) for name in self.tables if name.endswith(".test"))
            there = f"Its splits are: {', '.join(splits)}." if splits else "It has no splits."
            raise UserError(f"{self.name} has no split {split!r}. {there}")
        return train, test
