"""Reading format 1: saved runs, the history and tuning trials, turned into today's form.

It works on plain data, and knows the old names itself, so that nothing else has to keep them.
"""

import json
import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ratecraft.features.digest import digest
from ratecraft.pipeline.store import archive

TREE = "tree.json"
EMI_SCORES = {
    "The winner (Shanda Innovations)": 13.196,
    "The runner-up's rank-8 libFM model": 13.311,
}


def load(path: Path, kind: Any = Any) -> Any:
    """``archive.load``, for a file that users keep, and so may be of format 1."""
    with archive.opened(path) as found:
        is_old = TREE in found.namelist()
    return archive.as_type(plain(path), kind) if is_old else archive.load(path, kind)


def history_record(record: dict[str, Any]) -> dict[str, Any]:
    if record["format"] > 1:
        return record
    return record | {"published_scores": EMI_SCORES if record["is_emi"] else {}}


def code_checksum(sources: list[bytes]) -> str:
    """What format 1 noted of a user's files, whose imports of Ratecraft have had to change."""
    return digest([re.sub(rb"\bratecraft\.(?=features|models)", b"", text) for text in sources])


def saved_run(run: Any, number: int) -> Any:
    if number > 1:
        return run
    members = {name: {"origin": "predictions"} for name in run["outside"]}
    members |= {name: _own_model(refit) for name, refit in run["refits"].items()}
    members |= {name: _built_in(fits) for name, fits in run["models"].items()}
    refits = [{key: r[key] for key in ("rows", "ratings", "seed")} for r in run["refits"].values()]
    return run | {
        "schema": _schema(json.loads(run["description"])),
        "known": run["experience"],
        "members": members,
        "training": refits[0] if refits else None,
    }


def _own_model(refit: dict[str, Any]) -> dict[str, Any]:
    spec = json.loads(refit["spec"])
    settings = {key: spec[key] for key in spec.keys() - {"kind", "found_in", "ids", "tuned", "search"}}
    checksums = {"settings": digest(spec["kind"], spec["ids"], settings), "code": refit["code"]}
    return {"origin": "class", "checksums": checksums}


def _built_in(fits: list[bytes]) -> dict[str, Any]:
    models = [_model(plain(fit)) for fit in fits]
    learned = [archive.pack(model.pop("learned")) for model in models]
    return models[0] | {"origin": "built-in", "fits": learned}


def plain(source: Path | bytes) -> Any:
    """What a file of format 1 holds. An object is the dict of its attributes, and its ``class``."""
    with archive.opened(source) as found:
        arrays: dict[str, np.ndarray] = {}

        def decode(node: Any) -> Any:
            match node:
                case list(parts) | {"tuple": parts}:
                    return list(map(decode, parts))
                case {"dict": pairs}:
                    return dict(decode(pairs))
                case {"bytes": name} | {"packed": name}:
                    return found.read(name)
                case {"array": name}:
                    if name not in arrays:
                        with found.open(name) as file:
                            arrays[name] = np.lib.format.read_array(file, allow_pickle=False)
                    return arrays[name]
                case {"index": values}:
                    return pd.Index(values, dtype="str")
                case {"csr": parts}:
                    return sparse.csr_array(*map(tuple, decode(parts)))
                case {"object": [_, name, attributes]}:
                    return decode(attributes) | {"class": name}
            return node

        if found.testzip() is not None:
            raise archive.DamagedError("a checksum does not match")
        return decode(json.loads(found.read(TREE)))
