"""How much input is accepted. docs/competition-file.md states the same figures."""

from ratecraft.pipeline.errors import UserError

NESTING = 4  # archives and compression layers inside one another
EXPANSION = 100  # times its size on disk that a packed file may grow to,
SMALL_BYTES = 128 * 2**20  # unless it stays below this
EXPANDED_BYTES = 16 * 2**30
FILES = 2_000  # tables in one folder or archive
COLUMNS = 5_000
CATEGORIES = 1_000_000  # distinct values in one category or list column
LINE_BYTES = 16 * 2**20
WORKBOOK_BYTES = 512 * 2**20  # unpacked
SHEET_CELLS = 20_000_000  # up to the furthest cell
EMPTY_CELLS = 20_000_000  # of a matrix, if they are all to be predicted


def expanded(size: int) -> int:
    """The most that something packed into ``size`` may grow to."""
    return min(max(size * EXPANSION, SMALL_BYTES), EXPANDED_BYTES)


def check_size(name: str, columns: int, rows: int = 0, given: int = 0) -> None:
    """Padding and Parquet's encodings can blow a small file up, as an archive can."""
    if columns > COLUMNS:
        raise UserError(f"{name} has {columns:,} columns; the limit is {COLUMNS:,}.")
    if columns * rows > expanded(given):
        raise UserError(f"{name} expands to {columns * rows:,} cells, over the limit for its size.")


def check_lines(name: str, text: bytes) -> None:
    start = 0
    while len(text) - start > LINE_BYTES:
        if not (start := text.rfind(b"\n", start, start + LINE_BYTES + 1) + 1):
            raise UserError(f"{name} has a line over {LINE_BYTES // 2**20} MB, the limit.")


def check_count(source: str, tables: int) -> None:
    if tables > FILES:
        raise UserError(f"{source} holds more than {FILES:,} tables, the limit.")
