"""Each entry's out-of-fold predictions as one table, for stacking elsewhere."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from ratecraft.pipeline.stages.features import write_table
from ratecraft.pipeline.stages.results import Results

PATH = Path("reports", "out_of_fold.csv")


def table(results: Results) -> pd.DataFrame:
    """A row per training rating, in order. A prediction is missing where no fold scores the row."""
    facts = results.features.fold_of_rows() | {"rating": results.problem.ratings}
    predictions = {
        f"{entry.name}_model" if entry.name in facts else entry.name: entry.out_of_fold
        for entry in results.entries
    }
    return pd.DataFrame(facts | predictions, copy=False)


def write(results: Results, out: Path) -> None:
    whole = table(results)
    short = whole.astype(dict.fromkeys(whole.columns[5:], np.float32))
    write_table(out / PATH, pa.Table.from_pandas(short))
