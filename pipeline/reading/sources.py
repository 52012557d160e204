"""The files in a folder or archive. Archives are read in memory and never unpacked to disk."""

import bz2
import gzip
import io
import lzma
import posixpath
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path, PurePosixPath
from typing import IO, Any

from ratecraft.pipeline.errors import UserError
from ratecraft.pipeline.reading import limits, workbook
from ratecraft.pipeline.reading.text import CODE_PAGES, to_utf8

OUTPUT_FOLDERS = {"build", "history", "reports", "submissions"}
FOLDER_DEPTH = 4
PREVIEW_BYTES = 2**17
PREVIEW_LINES = 25  # of a wide table, even if they are longer
COMPRESSED: dict[str, Callable[..., Any]] = {
    ".gz": gzip.open,
    ".tgz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
}
PACKED_SUFFIXES = {".zip", ".tar", *COMPRESSED}
_DAMAGED = (OSError, EOFError, RuntimeError, ValueError, zlib.error, lzma.LZMAError)


@dataclass(frozen=True)
class File:
    """A file on disk or inside an archive. ``name`` is its path within the source."""

    name: str
    open: Callable[[], IO[bytes]]
    on_disk: Path | None = None
    code_pages: tuple[str, ...] = CODE_PAGES  # what it may be in, if not Unicode

    @classmethod
    def of(cls, name: str, content: bytes) -> "File":
        return cls(name, partial(io.BytesIO, content))

    def text(self) -> str:
        return self.utf8()[0].decode()

    def utf8(self, encoding: str | None = None, preview: bool = False) -> tuple[bytes, str | None]:
        """The text, or with ``preview`` its first lines, and the code page if it was guessed."""
        size = PREVIEW_BYTES if preview else -1
        content = self.read(size)
        while len(content) == size <= limits.LINE_BYTES and _lines(content) < PREVIEW_LINES:
            content = self.read(size := 4 * size)
        if len(content) == size and (end := content.rfind(b"\n")) > 0 and b"\0" not in content:
            content = content[: end + 1]  # and not inside a letter
        text, code_page = to_utf8(self.name, content, encoding, self.code_pages)
        if len(content) == size:
            text = text[: text.rfind(b"\n") + 1] or text
        return text, code_page

    def is_copy(self, other: "File") -> bool:
        """A namesake that cannot be read counts as one: its archive has been unpacked."""
        with suppress(UserError):
            return self is other or all(self.read(size) == other.read(size) for size in (999, -1))
        return self.on_disk != other.on_disk and other.name.endswith(f"/{self.name}")

    @cached_property
    def base(self) -> str:
        """The last part of the name, in lower case, less any ``.gz`` or the like."""
        return re.sub(r"(\.gz|\.bz2|\.xz)+$", "", PurePosixPath(self.name).name.lower())

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.base).suffix

    def read(self, size: int = -1) -> bytes:
        with _reading(self.name), self.open() as stream:
            return stream.read(size)


def _lines(content: bytes) -> int:
    return max(content.count(b"\n"), content.count(b"\r"))


def files_in(source: Path) -> list[File]:
    """The files of a folder or archive, or a single file, with inner archives opened."""
    if not source.exists():
        raise UserError(f"{source}: no such file or folder.")
    found: list[File] = []
    for path in _walk(source):
        name = path.name if path == source else path.relative_to(source).as_posix()
        allowance = _Allowance(name, limits.expanded(path.stat().st_size))
        file = File(name, partial(_open, path), path)
        found += _unpack(file, allowance, prefix="" if path == source else f"{name}/")
    return found


def single_file(path: Path, called: str = "") -> File:
    """The one table at ``path``, which may be packed; of several, the one ``called`` so."""
    if path.is_dir():
        raise UserError(f"{path} is a folder; a file is needed here.")
    files = files_in(path)
    files = [file for file in files if file.read(1)] if len(files) > 1 else files  # blank sheets
    files = [file for file in files if file.base == called.lower()] or files
    if len(files) != 1:
        raise UserError(f"{path} holds {len(files)} files; one table is needed here.")
    return files[0]


@dataclass
class _Allowance:
    """The bytes that one file on disk may expand to, over all its layers."""

    name: str
    limit: int
    spent: int = 0

    def spend(self, size: int) -> None:
        self.spent += size
        if self.spent > self.limit:
            raise UserError(
                f"{self.name} expands to more than {self.limit // 2**20:,} MB, the limit for a "
                "packed file of its size. If you trust it, unpack it and give the folder."
            )


def _unpack(file: File, allowance: _Allowance, prefix: str, depth: int = 0) -> Iterator[File]:
    name = file.name.lower().replace(".tgz", ".tar.gz")
    opener = file.open
    while (suffix := PurePosixPath(name).suffix) in PACKED_SUFFIXES:
        depth += 1
        if depth > limits.NESTING:
            raise UserError(
                f"{file.name}: archives are nested more than {limits.NESTING} deep, the limit."
            )
        if suffix not in COMPRESSED:
            with _reading(file.name):
                members = _members(file.name, opener, suffix, allowance)
            for inner, open_member in members:
                member = File(prefix + inner, open_member, file.on_disk)
                yield from _unpack(member, allowance, f"{member.name}/", depth)
            return
        opener = partial(_decompressing, opener, suffix)
        with _reading(file.name), opener() as stream:
            while block := stream.read(2**20):  # measured first, so that a bomb takes no memory
                allowance.spend(len(block))
        name = name.removesuffix(suffix)
    file = File(file.name, opener, file.on_disk)
    yield from _sheets(file) if suffix in workbook.SUFFIXES else [file]


def _sheets(file: File) -> list[File]:
    """A workbook's only sheet goes by its name. A fault counts only if the workbook is needed."""
    try:
        with _reading(file.name):
            texts = workbook.sheets(file.name, file.read())
    except UserError as error:
        return [replace(file, open=partial(_fail, error))]
    return [
        File(name, partial(lambda text: io.BytesIO(text()), text), file.on_disk)
        for sheet, text in texts.items()
        for name in [f"{file.name}/{sheet}" if len(texts) > 1 else file.name]
    ]


def _fail(error: UserError) -> IO[bytes]:
    raise error


def _open(path: Path) -> IO[bytes]:
    return path.open("rb")


def _decompressing(opener: Callable[[], IO[bytes]], suffix: str) -> IO[bytes]:
    with opener() as stream:
        return COMPRESSED[suffix](io.BytesIO(stream.read()))


def _members(
    name: str, opener: Callable[[], IO[bytes]], suffix: str, allowance: _Allowance
) -> list[tuple[str, Callable[..., Any]]]:
    with opener() as stream:
        content = io.BytesIO(stream.read())
    entries: list[tuple[str, int, Callable[..., Any]]]
    if suffix == ".zip":
        zipped = zipfile.ZipFile(content)
        plain = [info for info in zipped.infolist() if not info.is_dir()]
        entries = [(info.filename, info.file_size, partial(zipped.open, info)) for info in plain]
    else:
        tar = tarfile.TarFile(fileobj=content)
        held = {posixpath.normpath(member.name): member for member in tar if member.isfile()}
        held |= {link.name: held[to] for link in tar if (to := _target(link)) in held}
        entries = [(path, m.size, partial(tar.extractfile, m)) for path, m in held.items()]
    packed = [entry for entry in entries if PurePosixPath(entry[0]).suffix in PACKED_SUFFIXES]
    limits.check_count(name, len(packed))
    members = []
    for inner, size, open_member in sorted(entries, key=lambda entry: entry[0]):
        path = PurePosixPath(inner.replace("\\", "/"))
        if path.is_absolute() or ".." in path.parts:
            raise UserError(f"{name}: the path {inner!r} points outside the archive.")
        if not any(map(_is_hidden, path.parts)):
            allowance.spend(size)
            members.append((path.as_posix(), open_member))
    return members


def _target(link: tarfile.TarInfo) -> str:
    if link.issym():
        return posixpath.normpath(posixpath.join(posixpath.dirname(link.name), link.linkname))
    return posixpath.normpath(link.linkname)


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except NotImplementedError as error:
        raise UserError(
            f"{name} is packed by a method that is not read here, such as Windows' Deflate64. "
            "Unpack the archive with 7-Zip, unzip or the file manager, and give the folder."
        ) from error
    except (*_DAMAGED, zipfile.BadZipFile, tarfile.TarError) as error:
        raise UserError(f"{name} cannot be read: {error}") from error


def _walk(path: Path, depth: int = 0) -> Iterator[Path]:
    if path.is_file():
        yield path
    elif path.is_dir() and depth < FOLDER_DEPTH and not (path / "pyvenv.cfg").exists():
        with _reading(str(path)):
            children = sorted(path.iterdir())
        for child in children:
            if not _is_hidden(child.name) and child.name not in OUTPUT_FOLDERS:
                yield from _walk(child, depth + 1)


def _is_hidden(name: str) -> bool:
    return name.startswith((".", "~$")) or name in {"__MACOSX", "__pycache__"}
