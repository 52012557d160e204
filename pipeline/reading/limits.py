"""How much input is accepted. docs/competition-file.md states the same figures."""

NESTING = 4  # archives and compression layers inside one another
EXPANSION = 100  # times its size on disk that a packed file may grow to,
SMALL_BYTES = 128 * 2**20  # unless it stays below this
EXPANDED_BYTES = 16 * 2**30
FILES = 2_000  # tables in one folder or archive
COLUMNS = 5_000
CATEGORIES = 1_000_000  # distinct values in one category or list column
LINE_BYTES = 16 * 2**20


def expanded(size: int) -> int:
    """The most that something packed into ``size`` may grow to."""
    return min(max(size * EXPANSION, SMALL_BYTES), EXPANDED_BYTES)
