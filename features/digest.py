"""A digest of values by their content. Stored runs hold such digests, so it must never change."""

import dataclasses
import hashlib
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api.types import infer_dtype
from scipy import sparse


def digest(*values: Any) -> str:
    """Of plain values, arrays, tables and dataclasses of them."""
    total = hashlib.sha256()
    _feed(total, values)
    return total.hexdigest()[:20]


def _text_buffers(texts: pd.Series | pd.Index) -> tuple[np.ndarray, np.ndarray]:
    """The texts' lengths and bytes, without a Python string being made for each."""
    whole = pa.table({"text": texts})["text"].cast(pa.large_string()).combine_chunks()
    _, offsets, content = whole.buffers()
    ends = np.frombuffer(offsets, np.int64, len(whole) + 1, 8 * whole.offset)
    return np.diff(ends), np.frombuffer(content, np.uint8)[ends[0] : ends[-1]]


def _feed(total: Any, value: Any) -> None:
    match value:
        case np.ndarray():
            total.update(f"{value.dtype}{value.shape}".encode())
            total.update(np.ascontiguousarray(value).reshape(-1).view(np.uint8))
        case bytes():
            total.update(hashlib.sha256(value).digest())
        case list() | tuple():
            total.update(f"[{len(value)}".encode())
            for part in value:
                _feed(total, part)
        case dict():
            _feed(total, sorted(value.items(), key=lambda pair: str(pair[0])))
        case sparse.csr_array():
            _feed(total, (value.shape, value.data, value.indices, value.indptr))
        case pd.DataFrame():
            _feed(total, list(value.items()))
        case pd.Series(dtype=pd.CategoricalDtype()):
            _feed(total, (value.cat.ordered, value.cat.categories, value.cat.codes.to_numpy()))
        case pd.Series() | pd.Index() if len(value) and infer_dtype(value) == "string":
            _feed(total, (np.asarray(value.isna()), _text_buffers(value.fillna(""))))
        case pd.Series() | pd.Index():
            plain = isinstance(value.dtype, np.dtype) and value.dtype.kind in "fiubM"
            _feed(total, value.to_numpy() if plain else repr(value.tolist()).encode())
        case _ if dataclasses.is_dataclass(value):
            _feed(total, vars(value))
        case _:
            total.update(f"{value!r},".encode())
