"""Data sets with links, text and long tails; and what side data that is noise costs."""

import zipfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import peers
from benchmarks.accuracy import single
from benchmarks.bench import Bench, Row
from benchmarks.datasets import Split

SETS = ("douban", "flixster", "ciao", "amazon-instruments", "books-dense")
CATEGORIES = ["category", "author", "publisher"]
NOISE_COLUMNS, LINKS_PER_ID = 50, 10


def signals(bench: Bench) -> Iterator[Row]:
    """``time_ratio`` is in units of myFM's fit on the same set."""
    for name in SETS:
        if archive := bench.archive(f"{name}.zip"):
            split = _split(_tables(archive))
            peer = single("myFM", peers.myfm_dense, split, bench.iterations(200), True)
            for row in (peer, *bench.run_presets(archive, split)):
                yield {"data": name} | row | {"time_ratio": row["seconds"] / peer["seconds"]}


def noise(bench: Bench) -> Iterator[Row]:
    """On Amazon's ratings alone, and then with each kind of noise beside them."""
    if not (archive := bench.archive("amazon-instruments.zip")):
        return
    tables, rng = _tables(archive), np.random.default_rng(0)
    train, test = tables["train"], tables["test"]
    plain = {"train": train[list(test)], "test": test}
    links, columns = {}, {}
    for role in ("user", "item"):
        ids = train[role].unique()
        ends = rng.choice(ids, (LINKS_PER_ID * len(ids), 2))
        links[f"{role}_graph"] = pd.DataFrame(ends, columns=[role, "neighbour"])
        values = pd.DataFrame(rng.normal(size=(len(ids), NOISE_COLUMNS))).add_prefix("x")
        columns[f"{role}s"] = values.assign(**{role: ids})

    def shuffled(rows: pd.DataFrame) -> pd.DataFrame:
        return rows.assign(review=rng.permutation(train["review"].to_numpy())[: len(rows)])

    cases = {
        "nothing": {},
        "random links": links,
        "noise columns": columns,
        "shuffled reviews": {"train": shuffled(plain["train"])},
        "shuffled text in both files": {name: shuffled(rows) for name, rows in plain.items()},
    }
    for case, added in cases.items():
        with bench.scratch() as scratch:
            (folder := scratch / "noise").mkdir()
            for name, table in (plain | added).items():
                table.to_csv(folder / f"{name}.csv", index=False)
            for preset in bench.presets("default"):
                yield {"added": case} | bench.run_preset(preset, folder, Split(train, test))


def _tables(archive: Path) -> dict[str, pd.DataFrame]:
    with zipfile.ZipFile(archive) as source:
        return {Path(name).stem: pd.read_csv(source.open(name)) for name in source.namelist()}


def _split(tables: dict[str, pd.DataFrame]) -> Split:
    """With each id's categories and neighbours, for the peer."""
    rows, facts = pd.concat([tables["train"], tables["test"]]), []
    for role in ("user", "item"):
        found = pd.DataFrame(index=rows[role].unique())
        if (table := tables.get(f"{role}s")) is not None:
            found = found.join(table.set_index(role).filter(CATEGORIES))
        if (graph := tables.get(f"{role}_graph")) is not None:
            found = found.join(graph.groupby(role)["neighbour"].agg(list))
        facts.append(found)
    return Split(tables["train"], tables["test"], *facts)
