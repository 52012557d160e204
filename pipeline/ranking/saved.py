"""The saved ranker: one archive with all that is needed to serve known and new users later."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from threadpoolctl import ThreadpoolController

from ratecraft.features.history.feedback import Catalogue, Units
from ratecraft.features.tables import TEXT
from ratecraft.models.ranking.histories import Histories
from ratecraft.models.ranking.stacked import Recommender
from ratecraft.pipeline.competition.schema import Schema
from ratecraft.pipeline.errors import UserError
from ratecraft.pipeline.ranking.tables import Names
from ratecraft.pipeline.reading.ids import canonical
from ratecraft.pipeline.store import archive, files
from ratecraft.pipeline.store.outputs import RANKER

FORMAT = 2


class Served(NamedTuple):
    """The lists, the users of whom nothing is known, and how many rows named an unknown item."""

    lists: pd.DataFrame
    strangers: list[str]
    unknown_items: int


@dataclass(frozen=True)
class SavedRanker:
    """``top`` is the length of the run's own lists."""

    schema: Schema
    catalogue: Catalogue
    names: Names
    units: Units
    recommender: Recommender
    top: int

    def recommend(
        self, users: Sequence[str], history: pd.DataFrame | None = None, top: int | None = None
    ) -> Served:
        """``history`` has more rows like the training rows, of known or new users."""
        typed = pd.Series(users, dtype=TEXT).str.strip()
        ids = canonical(typed)
        typed, ids = (pd.Index(each[~ids.duplicated()]) for each in (typed, ids))
        codes, n_users = self.catalogue.users.get_indexer(ids), len(self.catalogue.users)
        own, unknown = self.recommender.signals.histories[np.where(codes < 0, n_users, codes)], 0
        if history is not None:
            own, unknown = self._extended(own, ids, history)
        with self._pools.limit(limits=1):
            lists = self.recommender.recommend(own, min(top or self.top, len(self.catalogue.items)))
        strangers = typed[(codes < 0) & (own.counts == 0)].tolist()
        return Served(self.names.table(*lists, typed), strangers, unknown)

    def _extended(self, own: Histories, ids: pd.Index, rows: pd.DataFrame) -> tuple[Histories, int]:
        """A new row replaces a stored pair. Unless it says, it is a like, and of the last day."""
        owner = ids.get_indexer(rows["user"])
        item = self.catalogue.items.get_indexer(rows["item"])
        known, liked = (owner >= 0) & (item >= 0), self.units.threshold
        rows = rows[known].fillna({"rating": self.units.scale[0] if liked is None else liked})
        stored = {"user": own.owner, "item": own.items, "strength": own.strengths.data}
        stored |= {} if own.days is None else {"days": own.days}
        pairs = pd.concat([self.units.pairs(owner[known], item[known], rows), pd.DataFrame(stored)])
        pairs = pairs.drop_duplicates(["user", "item"]).sort_values(["user", "item"])
        starts = np.searchsorted(pairs["user"], np.arange(len(own) + 1)).astype(np.int32)
        parts = pairs["strength"].to_numpy(np.float32), pairs["item"].to_numpy(np.int32), starts
        days = None if own.days is None else pairs["days"].fillna(self._today).to_numpy()
        extended = replace(own, strengths=sparse.csr_array(parts, own.strengths.shape), days=days)
        return extended, int(((owner >= 0) & ~known).sum())

    @cached_property
    def _today(self) -> float:
        days = self.recommender.signals.histories.days
        return 0.0 if days is None else float(days.max())

    @cached_property
    def _pools(self) -> ThreadpoolController:
        return ThreadpoolController()


def save(ranker: SavedRanker, out: Path) -> None:
    with files.replacing(out / RANKER) as file:
        archive.dump({"format": FORMAT, "ranker": ranker}, file)


def load(out: Path) -> SavedRanker:
    """Ready to answer at once: one list is drawn, which loads the loops and indexes the ids."""
    path = out / RANKER
    if not path.is_file():
        raise UserError(
            f"{path}: no saved ranker. Use `ratecraft rank` first, with the same --out."
        )
    try:
        match archive.load(path.read_bytes()):  # a later run may replace the file at any time
            case {"format": int(number)} if number > FORMAT:
                raise UserError(f"{path} was saved by a later Ratecraft. Upgrade to read it.")
            case {"ranker": stored}:
                ranker: SavedRanker = archive.as_type(stored, SavedRanker)
            case _:
                raise archive.DamagedError("it is no saved ranker")
    except archive.DamagedError:
        raise UserError(f"{path} is damaged. Use `ratecraft rank` to write it again.") from None
    ranker.catalogue.items.get_indexer(ranker.catalogue.items[:1])
    ranker.recommend(ranker.catalogue.users[:1].tolist())
    return ranker
