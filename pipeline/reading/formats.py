"""Which adapter reads which file. An adapter turns one layout into a plain ``Table``."""

from pathlib import Path

from ratecraft.pipeline.reading import adjacency, blocks, delimited, parquet, records, typed_header
from ratecraft.pipeline.reading.sources import File, single_file
from ratecraft.pipeline.reading.table import Table
from ratecraft.pipeline.settings.description import FileSpec

TEXT_ADAPTERS = (records, blocks)  # each recognises its layout by the first lines


def read_table(source: Path | File, spec: FileSpec | None = None, preview: bool = False) -> Table:
    """By what the file holds, whatever it is called. A preview may stop after the first rows."""
    file = single_file(source) if isinstance(source, Path) else source
    spec = spec or FileSpec(file=file.name)
    if file.suffix in parquet.SUFFIXES or file.read(4) == parquet.MAGIC:
        return parquet.read(file, spec, preview)
    start = file.utf8(spec.encoding, True)[0]
    for adapter in TEXT_ADAPTERS:
        if adapter.recognises(start):
            return adapter.read(file, spec, preview)
    if adjacency.recognises(file, spec, start):
        return adjacency.read(file, spec, preview)
    return typed_header.without_types(delimited.read(file, spec, preview))
