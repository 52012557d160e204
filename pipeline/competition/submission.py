"""The form of a submission, and checked predictions written into it."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ratecraft.features.tables import TEXT
from ratecraft.pipeline.competition.schema import SettledRoles, SettledSubmission
from ratecraft.pipeline.errors import UserError
from ratecraft.pipeline.reading.ids import canonical, join_pairs
from ratecraft.pipeline.reading.table import Table

DIGITS = 7  # significant digits, counted on the width of the scale


@dataclass(frozen=True)
class SubmissionForm:
    """``ids`` has the identifying columns, as text, in the submission's row order.

    Line ``n`` of the submission answers test row ``order[n]``.
    """

    columns: tuple[str, ...]
    prediction: str
    ids: pd.DataFrame
    order: np.ndarray
    header: bool = True
    separator: str = ","
    around: pa.ChunkedArray | None = None  # the text between predictions, in another layout

    def render(
        self,
        predictions: np.ndarray,
        scale: tuple[float, float],
        extra: dict[str, np.ndarray] | None = None,
    ) -> bytes:
        """The file's bytes, from predictions in test-row order. ``extra`` columns follow them."""
        self._check("prediction", predictions, scale)
        if self.around is not None and not extra:
            values = pa.chunked_array(
                [_decimals(predictions, scale), pa.array([""], pa.large_string())]
            )
            return _whole(pc.binary_join_element_wise(self.around, values, _text("")), "")
        cells = {
            name: self._quoted(pa.array(self.ids[name], pa.large_string())) for name in self.ids
        }
        cells[self.prediction] = _decimals(predictions[self.order], scale)
        named = [(name, cells[name]) for name in self.columns]
        after = self.columns.index(self.prediction) + 1
        for position, (name, values) in enumerate((extra or {}).items(), after):
            self._check(name, values, (-math.inf, math.inf))
            named.insert(position, (name, _decimals(values[self.order], scale)))
        names = ["" if name == "Unnamed: 0" else name for name, _ in named]
        title = self.separator.join(self._quoted(pa.array(names, pa.large_string())).to_pylist())
        lines = pc.binary_join_element_wise(*(text for _, text in named), _text(self.separator))
        start = f"{title}\n".encode() if self.header or extra else b""
        return start + _whole(lines, "\n") + b"\n"

    def _check(self, name: str, values: np.ndarray, scale: tuple[float, float]) -> None:
        if values.shape != self.order.shape:
            problem = f"there are {values.size:,} of them for {len(self.order):,} test rows"
        elif not np.isfinite(values).all():
            problem = f"that of test row {np.isfinite(values).argmin() + 1:,} is not finite"
        else:
            slack = 1e-6 * max(map(abs, scale))  # a bound may have passed through float32
            outside = (values < scale[0] - slack) | (values > scale[1] + slack)
            if not outside.any():
                return
            problem = f"{values[outside][0]:g} is outside the scale, {scale[0]:g} to {scale[1]:g}"
        raise UserError(f"No submission was written, because of its {name} values: {problem}.")

    def _quoted(self, cells: pa.Array) -> pa.Array:
        awkward = pc.or_(
            pc.match_substring(cells, self.separator), pc.match_substring_regex(cells, '["\n]')
        )
        if not pc.any(awkward).as_py():
            return cells
        doubled = pc.replace_substring(cells, '"', '""')
        wrapped = pc.binary_join_element_wise(_text('"'), doubled, _text('"'), _text(""))
        return pc.if_else(awkward, wrapped, cells)


def _whole(parts: pa.Array | pa.ChunkedArray, between: str) -> bytes:
    parts = parts.combine_chunks() if isinstance(parts, pa.ChunkedArray) else parts
    listed = pa.LargeListArray.from_arrays([0, len(parts)], parts)
    return pc.binary_join(listed, _text(between))[0].as_buffer().to_pybytes()


def _text(value: str) -> pa.Scalar:
    return pa.scalar(value, pa.large_string())


def _decimals(values: np.ndarray, scale: tuple[float, float]) -> pa.Array:
    """Rounded text. Rounding never carries a value past the scale's ends."""
    low, high = scale
    width = (high - low) or abs(high) or 1.0
    rounded = np.round(values.astype(float), max(DIGITS - math.ceil(math.log10(width)), 4))
    near = np.abs(rounded - rounded.clip(low, high)) <= 1e-5 * max(width, abs(low), abs(high))
    return pa.array(np.where(near, rounded.clip(low, high), rounded) + 0.0).cast(pa.large_string())


def fill_form(test: Table, spec: SettledSubmission, roles: SettledRoles) -> SubmissionForm:
    """The described submission for these rows, in their own order."""

    def cells(column: str) -> pd.Series:
        return canonical(test.text(column)) if spec.sample else test.text(column)

    columns, ids = [], {}
    for name in spec.columns:
        source = spec.copies.get(name, name)
        if name in spec.patterns:
            ids[name] = join_pairs(spec.patterns[name], cells(roles.user), cells(roles.item))
        elif name in spec.counters:
            ids[name] = pd.Series(np.arange(len(test)) + spec.counters[name]).astype(TEXT)
        elif name != spec.prediction:
            if source == roles.row and not test.find(source) and not spec.sample:
                continue
            ids[name] = cells(source)
        columns.append(name)
    frame = pd.DataFrame(ids, index=pd.RangeIndex(len(test)))
    order = np.arange(len(test))
    around = None
    if test.around and spec.like_test:
        around = pa.chunked_array([test.around()], pa.large_string())
    return SubmissionForm(
        tuple(columns), spec.prediction, frame, order, spec.header, spec.separator, around
    )
