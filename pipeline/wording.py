"""Figures and text as the terminal, the CSV files and the report show them."""

import math

import pandas as pd

from ratecraft.features.tables import TEXT
from ratecraft.pipeline.terminal import console, printable, say


def score(value: float) -> str:
    return "" if math.isnan(value) else f"{value:.4f}"


def signed(value: float, decimals: int = 4) -> str:
    return "" if math.isnan(value) else f"{value:+z.{decimals}f}"


def duration(seconds: float) -> str:
    if not seconds:
        return ""
    if seconds < 0.05:
        return "<0.1 s"
    return f"{seconds:.1f} s" if seconds < 100 else f"{seconds / 60:.1f} min"


def share(value: float) -> str:
    return "<0.1%" if 0 < value < 0.001 else f"{value:.1%}"


def as_text(cells: pd.Series) -> pd.Series:
    """Cells that a spreadsheet would run as formulas get a leading apostrophe."""
    number = cells.str.fullmatch(r"[-+]?[0-9.]+", na=False)
    risky = cells.str.match(r"\s*[=+\-@]", na=False) & ~number
    return cells.mask(risky, "'" + cells) if risky.any() else cells


def guarded(table: pd.DataFrame) -> pd.DataFrame:
    """For a file that is meant for reading. Ids in files meant for joining stay as typed."""
    texts = [name for name in table if pd.api.types.infer_dtype(table[name]) == "string"]
    return table.assign(**{name: as_text(table[name].astype(TEXT)) for name in texts})


def to_csv(table: pd.DataFrame) -> str:
    return guarded(table).round(6).to_csv(index=False, lineterminator="\n")


def show(columns: dict[str, list[str]], left: tuple[str, ...]) -> None:
    """Print the columns that hold anything. No cell is cut, however narrow the terminal."""
    padded = []
    for title, cells in columns.items():
        if any(cells):
            texts = [title, *map(printable, cells)]
            align = str.ljust if title in left else str.rjust
            padded.append([align(text, max(map(len, texts))) for text in texts])
    heading, *rows = ("  ".join(row).rstrip() for row in zip(*padded, strict=True))
    console.print(heading, style="bold", soft_wrap=True)
    say(*rows)
