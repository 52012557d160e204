"""Wide columns as sparse traits: a category's values, a list's parts, a text's words.

A trait keeps every term that recurs. Models shrink it as a whole, by what the ratings show of it.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils.extmath import randomized_svd

from ratecraft.features.encoding import columns, words
from ratecraft.features.encoding.derived import balancing, unit_rows
from ratecraft.features.rows import Trait
from ratecraft.features.tables import TEXT, is_text

FEW_TERMS = 16  # so few are served by their ordinary columns
AXES, MEANING_AXES = 32, 96
MOST_WORDS = 100_000  # and pairs of words
MOST_ROWS = 100_000  # read at once, and sampled for a vocabulary
MOST_AXIS_ENTRIES = 5_000_000
Embed = Callable[[Sequence[str]], np.ndarray]  # a sentence model: a vector for each text


@dataclass(frozen=True)
class TraitCode:
    """``weights`` are the terms' inverse frequencies. ``axes`` has a row per term, if it is used.

    The ``kind`` is ``terms`` or ``meaning``. The latter has none: its axes, with their centre last,
    are those of a sentence model's vectors.
    """

    source: str
    kind: str
    terms: pd.Index
    weights: np.ndarray
    axes: np.ndarray

    def count(self, column: pd.Series, embed: Embed | None) -> sparse.csr_array:
        """A row per cell, and an empty last one for "not in the table"."""
        if self.kind == "meaning":
            assert embed is not None
            return _placed(_embedded(column, embed), self.axes)
        parts = [
            counted(column.iloc[first : first + MOST_ROWS], self.terms)[1]
            for first in range(0, len(column) or 1, MOST_ROWS)
        ]
        return _closed(sparse.vstack(parts, format="csr"))

    def traits(
        self, table: str, role: str, counts: sparse.csr_array, index: np.ndarray
    ) -> Iterator[Trait]:
        """The weighted terms, and their axes. Each row of either has length 1."""

        def trait(suffix: str, matrix: sparse.csr_array, kinds: tuple[str, ...]) -> Trait:
            name = f"{table}/{self.source}{suffix}"
            return Trait(
                name,
                role,
                matrix,
                index.astype(np.int32, copy=False),
                (),
                kinds,
                (),
                table,
                self.source,
            )

        if self.kind == "meaning":
            yield trait(" (meaning)", counts, ("meaning",) * counts.shape[1])
            return
        weighted = counts.copy()
        weighted.data = (1 + np.log(counts.data)) * self.weights[counts.indices]
        yield trait("", unit_rows(weighted), ())
        if self.axes.size:
            places = unit_rows(sparse.csr_array(counts.sign() @ self.axes))
            yield trait(" (axes)", places, ("axis",) * places.shape[1])


def learn(
    name: str, column: pd.Series, embed: Embed | None, linked: bool = False
) -> Iterator[tuple[TraitCode, sparse.csr_array]]:
    """The column's codes, each with its counts. Numbers, dates and few terms have none."""
    nothing = np.zeros((0, 0), np.float32)
    code = TraitCode(name, "terms", pd.Index([], dtype=TEXT), nothing, nothing)
    if column.dtype.kind != "O":
        return
    if is_text(column) and embed is not None and column.notna().any():
        vectors = _embedded(column, embed)
        principal = _principal(vectors)
        yield replace(code, kind="meaning", axes=principal), _placed(vectors, principal)
    sample = column.iloc[:: -(-len(column) // MOST_ROWS) or 1] if is_text(column) else column
    terms, counts = counted(sample)
    holders = np.bincount(counts.indices, minlength=len(terms))
    common = np.argsort(-holders, kind="stable")[: MOST_WORDS if is_text(column) else None]
    kept = np.sort(common[holders[common] > 1])
    if len(kept) > (0 if linked or is_text(column) else FEW_TERMS):
        weights = (1 + np.log(len(sample) / holders[kept])).astype(np.float32)
        code = replace(code, terms=terms[kept], weights=weights)
        counts = (
            _closed(counts[:, kept]) if sample.size == column.size else code.count(column, None)
        )
        if column.dtype == object and (linked or min(counts.shape) > 2 * AXES):
            code = replace(code, axes=_spectral(counts.sign()))
        yield code, counts


def counted(column: pd.Series, known: pd.Index | None = None) -> tuple[pd.Index, sparse.csr_array]:
    """The ``known`` terms, or the column's own in lower case, and their counts in each cell."""
    if is_text(column):
        rows, codes, names = words.terms(column)
    else:
        rows, cells = columns.cells_of(column)
        codes, names = cells.codes, cells.categories.astype(TEXT).str.lower()
    places, terms = names.factorize() if known is None else (known.get_indexer(names), known)
    found = np.append(places, -1)[codes]
    at = rows[found >= 0].astype(np.int32), found[found >= 0].astype(np.int32)
    return terms, sparse.csr_array((np.ones(len(at[0]), np.float32), at), (len(column), len(terms)))


def _closed(counts: sparse.csr_array) -> sparse.csr_array:
    counts = sparse.csr_array(counts, dtype=np.float32)
    counts.resize(counts.shape[0] + 1, counts.shape[1])
    return counts


def _spectral(present: sparse.csr_array) -> np.ndarray:
    """Axes by correspondence analysis, which for links is the graph's spectral embedding."""
    present = present[:: -(-present.nnz // MOST_AXIS_ENTRIES)]
    by_row, by_term = balancing(present)
    width = min(AXES, -(-min(present.shape) // 4))
    axes = randomized_svd(by_row @ present @ by_term, width, n_iter=8, random_state=0)[2]
    return np.ascontiguousarray(by_term @ axes.T, np.float32)


def _embedded(column: pd.Series, embed: Embed) -> np.ndarray:
    """A vector per cell, each distinct text read once. A missing one has NaN."""
    codes, texts = pd.factorize(column)
    vectors = embed([*texts.str.slice(0, words.LONGEST_TEXT), ""]).astype(np.float32)
    vectors[-1] = np.nan
    return vectors[codes]


def _principal(vectors: np.ndarray) -> np.ndarray:
    sample = vectors[~np.isnan(vectors[:, 0])][:MOST_ROWS]
    centre = sample.mean(axis=0)
    axes = randomized_svd(sample - centre, min(MEANING_AXES, *sample.shape), random_state=0)[2].T
    return np.vstack([axes, centre @ axes]).astype(np.float32)


def _placed(vectors: np.ndarray, axes: np.ndarray) -> sparse.csr_array:
    return _closed(unit_rows(sparse.csr_array(np.nan_to_num(vectors @ axes[:-1] - axes[-1]))))
