"""The stored form of results and fitted models: a zip of JSON and NumPy arrays, with no pickle.

Unpacking runs no stored code. It builds plain values, and fills in the attributes of this
project's own dataclasses and estimators. The zip's checksums reveal any damage.
"""

import dataclasses
import importlib
import io
import json
import shutil
import zipfile
from pathlib import Path
from typing import IO, Any, BinaryIO

import numpy as np
import pandas as pd
from scipy import sparse

OWN_PACKAGES = ("ratecraft.",)
TREE = "tree.json"
SIGNATURE = b"PK\x03\x04"  # how every packed value begins
_UNREADABLE = (
    zipfile.BadZipFile,
    EOFError,
    ImportError,
    KeyError,
    OSError,
    OverflowError,
    RuntimeError,
    TypeError,
    ValueError,
)


class DamagedError(Exception):
    """The bytes are not a whole packed value."""


@dataclasses.dataclass(frozen=True)
class OnDisk:
    """A packed value inside a packed file. ``unpack`` and ``dump`` take it in place of bytes."""

    path: Path
    member: str
    size: int

    def __len__(self) -> int:
        return self.size

    def __bytes__(self) -> bytes:
        with zipfile.ZipFile(self.path) as archive:
            return archive.read(self.member)

    def copy_to(self, file: IO[bytes]) -> None:
        with zipfile.ZipFile(self.path) as archive, archive.open(self.member) as member:
            shutil.copyfileobj(member, file, 2**20)


def pack(value: Any) -> bytes:
    buffer = io.BytesIO()
    dump(value, buffer)
    return buffer.getvalue()


def unpack(content: bytes | OnDisk) -> Any:
    return load(io.BytesIO(bytes(content)))


def dump(value: Any, file: BinaryIO) -> None:
    with zipfile.ZipFile(file, "w") as archive:
        tree = _Writer(archive).encode(value)
        archive.writestr(zipfile.ZipInfo(TREE), json.dumps(tree))


def load(file: BinaryIO, home: Path | None = None, key: str | None = None) -> Any:
    """The value; or with ``key``, that entry of a dict, leaving its other entries unread.

    Given ``home``, the file's path, packed values within this one come back as ``OnDisk``.
    """
    try:
        with zipfile.ZipFile(file) as archive:
            stored = all(part.compress_type == zipfile.ZIP_STORED for part in archive.infolist())
            if not stored or archive.testzip() is not None:
                raise DamagedError("a checksum does not match")
            tree = json.loads(archive.read(TREE))
            return _Reader(archive, home).decode(dict(tree["dict"])[key] if key else tree)
    except _UNREADABLE as error:
        raise DamagedError(str(error)) from error


def can_pack(kind: type) -> bool:
    """Whether instances of a class can be stored."""
    return kind.__module__.startswith(OWN_PACKAGES) and (
        dataclasses.is_dataclass(kind) or hasattr(kind, "get_params")
    )


class _Writer:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self.archive = archive
        self.members: dict[int, tuple[str, Any]] = {}

    def encode(self, value: Any) -> Any:
        match value:
            case np.generic():
                return value.item()
            case None | bool() | int() | float() | str():
                return value
            case list():
                return [self.encode(part) for part in value]
            case tuple():
                return {"tuple": self.encode(list(value))}
            case dict():
                return {"dict": [self.encode(list(pair)) for pair in value.items()]}
            case bytes() if not value.startswith(SIGNATURE):
                return {"bytes": self.member(value)}
            case bytes() | OnDisk():
                return {"packed": self.member(value)}
            case np.ndarray():
                return {"array": self.member(value)}
            case pd.Index():
                return {"index": value.tolist()}
            case sparse.csr_array():
                return {
                    "csr": self.encode([(value.data, value.indices, value.indptr), value.shape])
                }
        kind = type(value)
        if not can_pack(kind):
            raise TypeError(f"a {kind.__name__} cannot be stored")
        return {"object": [kind.__module__, kind.__name__, self.encode(vars(value))]}

    def member(self, value: np.ndarray | bytes | OnDisk) -> str:
        """Write an array once, however many objects share it."""
        if id(value) not in self.members:
            name = str(len(self.members))
            self.members[id(value)] = name, value  # holding the value keeps its id unique
            with self.archive.open(zipfile.ZipInfo(name), "w", force_zip64=True) as file:
                if isinstance(value, bytes):
                    file.write(value)
                elif isinstance(value, OnDisk):
                    value.copy_to(file)
                else:
                    np.lib.format.write_array(file, value, allow_pickle=False)
        return self.members[id(value)][0]


class _Reader:
    def __init__(self, archive: zipfile.ZipFile, home: Path | None) -> None:
        self.archive = archive
        self.home = home
        self.arrays: dict[str, np.ndarray] = {}

    def decode(self, node: Any) -> Any:
        match node:
            case list():
                return [self.decode(part) for part in node]
            case {"tuple": parts}:
                return tuple(self.decode(parts))
            case {"dict": pairs}:
                return dict(self.decode(pairs))
            case {"packed": name} if self.home:
                return OnDisk(self.home, name, self.archive.getinfo(name).file_size)
            case {"bytes": name} | {"packed": name}:
                return self.archive.read(name)
            case {"array": name}:
                if name not in self.arrays:
                    with self.archive.open(name) as file:
                        self.arrays[name] = np.lib.format.read_array(file, allow_pickle=False)
                return self.arrays[name]
            case {"index": values}:
                return pd.Index(values, dtype="str")
            case {"csr": parts}:
                return sparse.csr_array(*self.decode(parts))
            case {"object": [module, name, attributes]}:
                own = module.startswith(OWN_PACKAGES)
                kind = getattr(importlib.import_module(module), name, None) if own else None
                if not isinstance(kind, type) or not can_pack(kind):
                    raise ValueError(f"unknown class {module}.{name}")
                instance: object = object.__new__(kind)
                vars(instance).update(self.decode(attributes))
                return instance
        return node
