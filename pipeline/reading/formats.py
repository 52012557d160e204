"""Which adapter reads which file. An adapter turns one layout into a plain ``Table``."""

from collections.abc import Callable
from pathlib import Path

from ratecraft.pipeline.reading import delimited, json_lines, parquet
from ratecraft.pipeline.reading.sources import File, single_file
from ratecraft.pipeline.reading.table import Table
from ratecraft.pipeline.settings.description import FileSpec

# By suffix. The last argument asks for a preview, for which the first rows are enough.
ADAPTERS: dict[str, Callable[[File, FileSpec, bool], Table]] = {
    **dict.fromkeys(delimited.SUFFIXES, delimited.read),
    **dict.fromkeys(json_lines.SUFFIXES, json_lines.read),
    **dict.fromkeys(parquet.SUFFIXES, parquet.read),
}


def read_table(source: Path | File, spec: FileSpec | None = None, preview: bool = False) -> Table:
    file = single_file(source) if isinstance(source, Path) else source
    read = ADAPTERS.get(file.suffix, delimited.read)
    return read(file, spec or FileSpec(file=file.name), preview)
