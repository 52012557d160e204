"""Rating data in terms of roles: user, item, rating, and optionally a group and a time.

Ids are text. Every other column says what it is through its dtype:

======== =====================================================
number   float64, finite or NaN for missing
category unordered ``Categorical`` of text
ordered  ordered ``Categorical`` of text
list     object, each cell a tuple of text (empty for missing)
date     ``datetime64``
text     ``TEXT``, NaN for missing
======== =====================================================

Columns that no model is given are kept as ``ignored``, as numbers or text, for users' own features.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

ID_ROLES = ("user", "item", "group")
# What pandas 3 calls "str". Before that, "str" meant Python objects, and turned NaN into "nan".
TEXT = pd.StringDtype("pyarrow_numpy") if pd.__version__ < "3" else pd.StringDtype(na_value=np.nan)


def is_text(column: pd.Series) -> bool:
    return isinstance(column.dtype, pd.StringDtype)


def keys_of(table: Mapping[str, pd.Index | pd.Series], rows: pd.DataFrame) -> list[np.ndarray]:
    """For the table and for ``rows``, a number per row that is equal where their ids are.

    Only the table's ids are hashed. Those of ``rows`` may be categorical, which is quicker.
    """
    keys = [np.zeros(1, np.int64)] * 2
    for role, own in table.items():
        pool = pc.unique(pa.array(own, pa.large_string()))
        for side, ids in enumerate((own, rows[role])):
            coded = ids.dtype == "category"
            cells = pa.array(ids.cat.categories if coded else ids, pa.large_string())
            found = np.array(pc.index_in(cells, value_set=pool).fill_null(len(pool)))
            keys[side] = keys[side] * (len(pool) + 1) + found[ids.cat.codes if coded else ...]
    return keys


@dataclass(frozen=True)
class SideTable:
    """Facts about whatever ``keys`` names, such as ``("user",)`` or ``("user", "group")``.

    ``ids`` has one text column per key, named by role, and no repeated row. ``values`` has the
    typed columns for the same rows, under the file's own names. A ``linked`` table was gathered
    from links or from pairs without ratings: what its lists hold is ids.
    """

    name: str
    keys: tuple[str, ...]
    ids: pd.DataFrame
    values: pd.DataFrame
    ignored: pd.DataFrame = field(default_factory=pd.DataFrame)
    linked: bool = False


@dataclass(frozen=True)
class Ratings:
    """Rows that are rated, or whose rating is asked for.

    ``roles`` has the text columns ``user``, ``item`` and perhaps ``group``; perhaps ``time``, as
    float64 (seconds where the file has dates or timestamps; NaN for missing); and, in training
    rows only, a finite float64 ``rating``. ``values`` has the rows' other typed columns, if any.
    """

    roles: pd.DataFrame
    values: pd.DataFrame
    ignored: pd.DataFrame = field(default_factory=pd.DataFrame)

    def __len__(self) -> int:
        return len(self.roles)


@dataclass(frozen=True)
class Dataset:
    """Everything that models may learn from. Test ratings are never part of it.

    ``test`` has the columns of ``train``, less the rating, and is empty without a test file.
    ``scale`` is the smallest and largest possible rating. ``reviews`` names the text among the
    training rows' ignored columns that may describe a row's user and item, for other rows.
    """

    train: Ratings
    test: Ratings
    sides: tuple[SideTable, ...]
    scale: tuple[float, float]
    reviews: tuple[str, ...] = ()
