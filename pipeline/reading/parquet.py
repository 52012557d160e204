"""Parquet files."""

import io

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ratecraft.pipeline.errors import UserError
from ratecraft.pipeline.reading import limits
from ratecraft.pipeline.reading.sources import File
from ratecraft.pipeline.reading.table import Table, from_arrow
from ratecraft.pipeline.settings.description import FileSpec

SUFFIXES = (".parquet", ".pq")
MAGIC = b"PAR1"
PREVIEW_ROWS = 5_000


def read(file: File, spec: FileSpec, preview: bool) -> Table:
    content = file.read()
    try:
        parquet = pq.ParquetFile(io.BytesIO(content))
        rows = parquet.metadata.num_rows
        limits.check_size(file.name, parquet.metadata.num_columns, rows, len(content))
        if preview and rows:
            table = pa.Table.from_batches([next(parquet.iter_batches(PREVIEW_ROWS))])
        else:
            table = parquet.read()
    except (pa.ArrowException, OSError) as error:
        raise UserError(f"{file.name} cannot be read as Parquet: {error}") from error
    # pandas saves an index of consecutive ids as a range in the metadata, and not as a column.
    for index in (table.schema.pandas_metadata or {}).get("index_columns", ()):
        if isinstance(index, dict) and index["name"] and index["name"] not in table.column_names:
            ids = index["start"] + index["step"] * np.arange(len(table))
            table = table.add_column(0, str(index["name"]), pa.array(ids))
    while any(map(pa.types.is_struct, table.schema.types)):
        table = table.flatten()
    names = ["" if name == "__index_level_0__" else name for name in table.column_names]
    return from_arrow(file.name, table.rename_columns(names), spec)
