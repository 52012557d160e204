"""Splitting texts into words and pairs of words, without a Python string for each."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ratecraft.features.tables import TEXT

LONGEST_TEXT = 2000  # in characters
UNSPACED = r"([\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}])"  # each of these counts as a word


def split(texts: pd.Series) -> tuple[np.ndarray, pa.Array]:
    """Each word in lower case, with the row that it stands in."""
    cells = pa.table({"text": texts.fillna("")})["text"].cast(pa.large_string()).combine_chunks()
    cells = pc.utf8_lower(pc.utf8_slice_codeunits(cells, 0, LONGEST_TEXT))
    cells = pc.replace_substring_regex(cells, r"[^\pL\pN\pM ]+", " ")
    lists = pc.utf8_split_whitespace(pc.replace_substring_regex(cells, UNSPACED, r" \1 "))
    filled = pc.not_equal(lists.flatten(), "")
    return pc.list_parent_indices(lists).filter(filled).to_numpy(), lists.flatten().filter(filled)


def terms(texts: pd.Series) -> tuple[np.ndarray, np.ndarray, pd.Index]:
    """The row and code of each word and each pair of neighbours, and the codes' names."""
    rows, words = split(texts)
    encoded = words.dictionary_encode()
    codes, distinct = encoded.indices.to_numpy().astype(np.int64), encoded.dictionary
    first = np.flatnonzero(rows[1:] == rows[:-1])
    pair_codes, pairs = pd.factorize(codes[first] << 32 | codes[first + 1])
    halves = distinct.take(pairs >> 32), distinct.take(pairs & 0xFFFFFFFF)
    joined = pc.binary_join_element_wise(*halves, pa.scalar(" ", pa.large_string()))
    names = pd.Index(pd.array(pa.concat_arrays([distinct, joined]), dtype=TEXT))
    return np.append(rows, rows[first]), np.append(codes, pair_codes + len(distinct)), names
