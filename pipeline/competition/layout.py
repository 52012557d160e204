"""The rules that a well-known data set may bring, beyond what a description can say."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import pandas as pd

from ratecraft.pipeline.reading.sources import File
from ratecraft.pipeline.reading.table import Table
from ratecraft.pipeline.settings.description import ColumnType, Side


@dataclass(frozen=True)
class Cleaning:
    """A side table's own way from text to typed columns."""

    types: Callable[[Table, Side], dict[str, ColumnType]]
    values: Callable[[Table, Side], pd.DataFrame]


@dataclass(frozen=True)
class Layout:
    published: bool = False  # whether ``cleaning`` is that of the published method
    cleaning: Mapping[str, Cleaning] = field(default_factory=dict)  # by side table
    not_times: tuple[
        str, ...
    ] = ()  # training columns that are named like times, but are categories
    whole_sets: tuple[str, ...] = ()  # files of all the ratings, shipped beside splits of them
    follows_sample: bool = False  # even where the submission's columns are described
    code_page: str | None = None  # what the files are known to be in
    labels: tuple[str, Callable[[File], dict[str, str]]] | None = None  # a file and its reader
    published_scores: Mapping[str, float] = field(default_factory=dict)
    unreported: frozenset[str] = frozenset()
