"""The files of the ranking track, and its table in the terminal."""

import numpy as np
import pandas as pd

from ratecraft.features.history.feedback import Catalogue
from ratecraft.features.tables import TEXT
from ratecraft.pipeline import wording
from ratecraft.pipeline.competition.competition import Competition
from ratecraft.pipeline.ranking.fitting import Ranked


def recommendations(
    competition: Competition, catalogue: Catalogue, ranked: Ranked, top: int
) -> pd.DataFrame:
    """Every known user's list, and then the new user's list for those only in the test file."""
    asked = pd.Index(competition.data.test.roles["user"].astype(TEXT).unique())
    users = catalogue.users.append(asked.difference(catalogue.users))
    codes = np.arange(len(users)).clip(0, len(catalogue.users))
    lists = _lists(competition, catalogue, ranked, codes, top)
    lists.insert(0, "user", competition.as_typed("user", users)[lists.index])
    return lists


def for_new_user(
    competition: Competition, catalogue: Catalogue, ranked: Ranked, top: int
) -> pd.DataFrame:
    return _lists(competition, catalogue, ranked, np.array([len(catalogue.users)]), top)


def ordering(competition: Competition, scores: np.ndarray) -> pd.DataFrame:
    roles = competition.data.test.roles
    ids = {role: competition.as_typed(role, roles[role]) for role in ("user", "item")}
    return pd.DataFrame(ids | {"score": scores})


def show(scores: pd.DataFrame) -> None:
    shown = scores.filter(regex="^kendall_tau$|@10$")
    columns = {
        name.replace("kendall_", ""): ["" if np.isnan(value) else f"{value:.4f}" for value in cells]
        for name, cells in shown.items()
    }
    wording.show({"model": list(scores.index)} | columns, left=("model",))


def _lists(
    competition: Competition, catalogue: Catalogue, ranked: Ranked, users: np.ndarray, top: int
) -> pd.DataFrame:
    """A row per recommendation, indexed by its position in ``users``."""
    items, scores = ranked.items[users, :top], ranked.scores[users, :top]
    real = items >= 0
    position, place = real.nonzero()
    columns = {
        "item": competition.as_typed("item", catalogue.items)[items[real]],
        "rank": place + 1,
        "score": scores[real],
    }
    if competition.titles:
        titles = pd.Series([competition.titles.get(item, "") for item in catalogue.items])
        columns["title"] = wording.as_text(titles).array[items[real]]
    return pd.DataFrame(columns, index=position)
