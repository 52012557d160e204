"""The files of the ranking track, and its table in the terminal."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ratecraft.features.history.feedback import Catalogue
from ratecraft.features.tables import TEXT
from ratecraft.pipeline import wording
from ratecraft.pipeline.competition.competition import Competition
from ratecraft.pipeline.competition.wanted import Wanted
from ratecraft.pipeline.ranking.fitting import Ranked


@dataclass(frozen=True)
class Names:
    """For each item code, its id as it was typed, and its title where the data has titles."""

    items: pd.Index
    titles: pd.Index | None

    @classmethod
    def of(cls, competition: Competition, catalogue: Catalogue) -> "Names":
        titles = [competition.titles.get(item, "") for item in catalogue.items]
        shown = pd.Index(titles, dtype=TEXT) if competition.titles else None
        return cls(competition.as_typed("item", catalogue.items), shown)

    def table(self, items: np.ndarray, scores: np.ndarray, users: pd.Index | None) -> pd.DataFrame:
        """A row per recommendation."""
        real = items >= 0
        position, place = real.nonzero()
        columns = {} if users is None else {"user": users[position]}
        columns |= {"item": self.items[items[real]], "rank": place + 1}
        columns["score"] = scores[real].astype(float).round(6)
        return pd.DataFrame(
            columns | ({} if self.titles is None else {"title": self.titles[items[real]]})
        )


def lists(
    competition: Competition, catalogue: Catalogue, names: Names, ranked: Ranked, top: int
) -> tuple[dict[str, bytes], pd.DataFrame, pd.DataFrame | None]:
    """The files by name, the recommendations, and the list submission unless item ids have spaces.

    Users who are met only where they are asked for come last, and get the list for new users.
    """
    asked = pd.Index(competition.data.test.roles["user"].astype(TEXT).unique())
    if (wanted := competition.wanted) is None:
        users = asked if len(asked) else catalogue.users
        wanted = Wanted(users, competition.as_typed("user", users), ("user", "items"))
    users = catalogue.users.append(asked.append(wanted.users).difference(catalogue.users))
    codes = np.arange(len(users)).clip(0, len(catalogue.users))
    items, scores = ranked.items[:, :top], ranked.scores[:, :top]
    table = names.table(items[codes], scores[codes], competition.as_typed("user", users))
    files = {
        "recommendations": to_csv(table),
        "recommendations.new_user": to_csv(names.table(items[-1:], scores[-1:], None)),
    }
    if names.items.str.contains(r"\s").any():
        return files, table, None
    cells = np.append(names.items.to_numpy(object), "")
    rows = cells[items[catalogue.users.get_indexer(wanted.users)]].tolist()
    submission = wanted.table([" ".join(row).rstrip() for row in rows])
    return files | {"list_submission": wanted.render(submission)}, table, submission


def ordering(competition: Competition, scores: np.ndarray) -> pd.DataFrame:
    roles = competition.data.test.roles
    ids = {role: competition.as_typed(role, roles[role]) for role in ("user", "item")}
    return pd.DataFrame(ids | {"score": scores})


def to_csv(table: pd.DataFrame) -> bytes:
    if "title" in table:
        table = table.assign(title=wording.as_text(table["title"]))
    return table.to_csv(index=False, lineterminator="\n").encode()


def show(scores: pd.DataFrame, length: int) -> None:
    shown = scores.filter(regex=f"^kendall_tau$|@{length}$")
    columns = {
        name.replace("kendall_", ""): list(map(wording.score, cells))
        for name, cells in shown.items()
    }
    wording.show({"model": list(scores.index)} | columns, left=("model",))
