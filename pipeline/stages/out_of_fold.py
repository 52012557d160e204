"""Each entry's out-of-fold predictions as one table, for stacking elsewhere."""

from pathlib import Path

import pyarrow as pa

from ratecraft.pipeline.stages.features import write_table
from ratecraft.pipeline.stages.results import Results

PATH = Path("reports", "out_of_fold.csv")


def table(results: Results) -> pa.Table:
    """A row per training rating, in order. A prediction is missing where no fold scores the row."""
    facts = results.features.fold_of_rows() | {"rating": results.problem.ratings}
    predictions = {
        f"{e.name}_model" if e.name in facts else e.name: pa.array(e.out_of_fold, from_pandas=True)
        for e in results.entries
    }
    return pa.table(facts | predictions)


def write(results: Results, out: Path) -> None:
    write_table(out / PATH, table(results), short=5)
