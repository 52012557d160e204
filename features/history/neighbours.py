"""The rows of the same user that lie nearest to a row, by time or else by group and item."""

import numpy as np

from ratecraft.features.history.histories import position
from ratecraft.features.rows import Rows


def in_order(rows: Rows) -> np.ndarray:
    """One row of each pair, sorted by user and position."""
    first = np.unique(rows.pair, return_index=True)[1]
    return first[np.lexsort((position(rows)[first], rows.user[first]))]


def nearby(context: Rows, rows: Rows, reach: int) -> np.ndarray:
    """Per row, ``2 * reach + 1`` places in the ordered ``context``, or -1. Never its own pair."""
    starts = np.searchsorted(context.user, np.arange(context.n_users + 1))
    low, high = starts[rows.user], starts[rows.user + 1]
    # Complex numbers sort by their real part, then by their imaginary part.
    keys, wanted = (part.user + 1j * position(part) for part in (context, rows))
    middle = (np.searchsorted(keys, wanted) + np.searchsorted(keys, wanted, side="right")) // 2
    first = np.maximum(np.minimum(middle - reach, high - 2 * reach - 1), low)
    places = first[:, None] + np.arange(2 * reach + 1)
    places[places >= high[:, None]] = -1
    places[context.item[places] == rows.item[:, None]] = -1
    return places
