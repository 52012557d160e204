"""Digests of the installed code, taken without importing it."""

import hashlib
import sys
from functools import cache
from pathlib import Path

from ratecraft.pipeline.store.ledger import digest

ROOT = Path(__file__).resolve().parents[2]
PACKAGES = ("features", "models", "pipeline")


@cache
def product() -> str:
    """Ratecraft's own files: code, presets and templates."""
    total = hashlib.sha256()
    for package in PACKAGES:
        for path in sorted((ROOT / package).rglob("[!.]*")):
            if path.is_file() and "__pycache__" not in path.parts:
                total.update(f"{path.relative_to(ROOT).as_posix()} {digest(path)}\n".encode())
    return total.hexdigest()


def libraries() -> str:
    """Python, and the name and version of everything that is installed for it."""
    names = sorted(path.name for folder in sys.path for path in Path(folder).glob("*.dist-info"))
    return hashlib.sha256(repr((sys.version, names)).encode()).hexdigest()
