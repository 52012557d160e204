"""Reading format 1: saved runs, the history and tuning trials, turned into today's form.

It works on plain data, and knows the old names itself, so that nothing else has to keep them.
"""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ratecraft.pipeline.store import archive

TREE = "tree.json"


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
