"""The stored form of values: a zip of one JSON manifest and the arrays that it refers to.

A record is written as its fields, and read back as whatever type the reader asks for, so an archive
names no class and opening it runs nothing. An array is named by its content, and so stored once.
"""

import dataclasses
import io
import json
import shutil
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import IO, Any, BinaryIO

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import feather
from pydantic import BaseModel, ConfigDict, TypeAdapter
from scipy import sparse

from ratecraft.features.digest import digest
from ratecraft.features.tables import TEXT

MANIFEST = "manifest.json"
_DAMAGE = (
    *(zipfile.BadZipFile, EOFError, OSError, RuntimeError),
    *(AttributeError, LookupError, OverflowError, TypeError, ValueError),
)


class DamagedError(Exception):
    """The bytes are not a whole archive of the type that was asked for."""


class Packed:
    """A value in its stored form. It passes from archive to archive without being read."""

    def __init__(self, source: Path | bytes, manifest: Any) -> None:
        self.source, self.manifest = source, manifest

    def open(self, kind: Any = Any) -> Any:
        with opened(self.source) as archive:
            return as_type(_Reader(archive, self.source).decode(self.manifest), kind)


def pack(value: Any) -> Packed:
    buffer = io.BytesIO()
    manifest = dump(value, buffer)
    return Packed(buffer.getvalue(), manifest)


def dump(value: Any, file: BinaryIO) -> Any:
    """Write the archive, and return its manifest."""
    with zipfile.ZipFile(file, "w") as archive:
        manifest = _Writer(archive).encode(value)
        archive.writestr(zipfile.ZipInfo(MANIFEST), json.dumps(manifest))
    return manifest


def load(source: Path | bytes, kind: Any = Any) -> Any:
    """The value in a file, once every byte of it has been checked."""
    with opened(source) as archive:
        if archive.testzip() is not None:
            raise DamagedError("a checksum does not match")
        return Packed(source, json.loads(archive.read(MANIFEST))).open(kind)


def as_type(plain: Any, kind: Any) -> Any:
    """Lists and dicts of fields, checked and turned into the records that ``kind`` describes."""
    try:
        return _adapter(kind).validate_python([plain])[0]
    except ValueError as error:
        raise DamagedError(str(error)) from error


@contextmanager
def opened(source: Path | bytes) -> Iterator[zipfile.ZipFile]:
    """Nothing is compressed, so a small file cannot take much memory."""
    try:
        with zipfile.ZipFile(io.BytesIO(source) if isinstance(source, bytes) else source) as found:
            if any(member.compress_type for member in found.infolist()):
                raise DamagedError("it is compressed")
            yield found
    except _DAMAGE as error:
        raise DamagedError(str(error)) from error


@cache
def _adapter(kind: Any) -> TypeAdapter:
    return TypeAdapter(list[kind], config=ConfigDict(arbitrary_types_allowed=True))


class _Writer:
    """What JSON has no form for is a dict with one key, which starts with a dollar sign."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self.archive = archive

    def encode(self, value: Any) -> Any:
        match value:
            case np.generic():
                return value.item()
            case None | bool() | int() | float() | str():
                return value
            case np.ndarray():
                return {"$array": self._array(value)}
            case pd.Index():
                text = json.dumps(value.tolist()).encode()
                return {"$texts": self._array(np.frombuffer(text, np.uint8))}
            case pd.DataFrame():
                return {"$frame": self.encode(pa.Table.from_pandas(value))}
            case pa.ChunkedArray():
                return {"$cells": self.encode(pa.table({"cells": value}))}
            case pa.Table():
                feather.write_feather(value, stream := io.BytesIO(), "uncompressed")
                return self.encode(np.frombuffer(stream.getbuffer(), np.uint8))
            case Path():
                return str(value)
            case sparse.csr_array():
                parts = value.data, value.indices, value.indptr
                return {"$sparse": self.encode([*parts, value.shape])}
            case Packed():
                self._copy(value)
                return {"$packed": value.manifest}
            case dict() if any(key.startswith("$") for key in value):
                return {"$pairs": self.encode(list(value.items()))}
            case dict():
                return {key: self.encode(part) for key, part in value.items()}
            case tuple(_fields=names):  # type: ignore[misc]
                return self.encode(dict(zip(names, value, strict=True)))
            case list() | tuple() | frozenset():
                return list(map(self.encode, value))
            case BaseModel():
                return self.encode(value.model_dump(mode="json"))
        return self.encode({f.name: getattr(value, f.name) for f in dataclasses.fields(value)})

    def _array(self, values: np.ndarray) -> str:
        name = f"{digest(values)}.npy"
        if name not in self.archive.NameToInfo:
            with self._member(name) as file:
                np.lib.format.write_array(file, values, allow_pickle=False)
        return name

    def _copy(self, packed: Packed) -> None:
        source = io.BytesIO(packed.source) if isinstance(packed.source, bytes) else packed.source
        with zipfile.ZipFile(source) as other:
            for name in _arrays_in(packed.manifest):
                if name not in self.archive.NameToInfo:
                    with other.open(name) as stored, self._member(name) as file:
                        shutil.copyfileobj(stored, file, 2**20)

    def _member(self, name: str) -> IO[bytes]:
        return self.archive.open(zipfile.ZipInfo(name), "w", force_zip64=True)


def _arrays_in(node: Any) -> Iterator[str]:
    match node:
        case {"$array": name} | {"$texts": name}:
            yield name
        case dict() | list():
            for part in node.values() if isinstance(node, dict) else node:
                yield from _arrays_in(part)


@dataclasses.dataclass(frozen=True)
class _Reader:
    archive: zipfile.ZipFile
    source: Path | bytes
    arrays: dict[str, np.ndarray] = dataclasses.field(default_factory=dict)

    def decode(self, node: Any) -> Any:
        match node:
            case {"$array": name}:
                if name not in self.arrays:
                    with self.archive.open(name) as file:
                        self.arrays[name] = np.lib.format.read_array(file, allow_pickle=False)
                return self.arrays[name]
            case {"$texts": name}:
                return pd.Index(json.loads(self.decode({"$array": name}).tobytes()), dtype=TEXT)
            case {"$frame": stored}:
                table = feather.read_table(pa.BufferReader(self.decode(stored)))
                frame = table.to_pandas(
                    types_mapper={pa.string(): TEXT, pa.large_string(): TEXT}.get
                )
                lists = frame.columns[frame.dtypes == np.dtype(object)]
                return frame.assign(**{name: frame[name].map(tuple) for name in lists})
            case {"$cells": stored}:
                return feather.read_table(pa.BufferReader(self.decode(stored)))["cells"]
            case {"$sparse": parts}:
                *arrays, shape = self.decode(parts)
                return sparse.csr_array(tuple(arrays), tuple(shape))
            case {"$packed": manifest}:
                return Packed(self.source, manifest)
            case {"$pairs": pairs}:
                return dict(self.decode(pairs))
            case dict():
                return {key: self.decode(part) for key, part in node.items()}
            case list():
                return list(map(self.decode, node))
        return node
