"""The mean baselines."""

from dataclasses import dataclass, field

import numpy as np

from ratecraft.features.rows import Rows
from ratecraft.models.base import RatingModel, SettingError


@dataclass(frozen=True)
class Offsets:
    by_code: np.ndarray


@dataclass(eq=False, repr=False)
class Mean(RatingModel):
    """The mean rating of the row's ``user``, ``item`` or ``group``, else the ``global`` mean."""

    by: str = "global"
    state_: Offsets = field(init=False)

    def _fit(self, rows: Rows, target: np.ndarray) -> None:
        rated = ~np.isnan(target)
        codes, size = self._ids(rows)
        counts = np.bincount(codes[rated], minlength=size)
        totals = np.bincount(codes[rated], target[rated], size)
        self.state_ = Offsets(totals / np.maximum(counts, 1))

    def _predict(self, rows: Rows) -> np.ndarray:
        return self.state_.by_code[self._ids(rows)[0]]

    def _ids(self, rows: Rows) -> tuple[np.ndarray, int]:
        if self.by not in ("global", "user", "item", "group"):
            raise SettingError(f"by must be global, user, item or group, not {self.by!r}")
        return (np.zeros(len(rows), np.int32), 1) if self.by == "global" else rows.ids(self.by)
