"""The real data sets as plain tables, read without the product's code, for peers and scoring."""

import zipfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

EMI, MOVIELENS, JESTER = "MusicHackathon.zip", "ml-100k.zip", "jester.zip"
MOVIELENS_SPLITS = ("u1", "u2", "u3", "u4", "u5")
HIDE_EVERY = 10


@dataclass(frozen=True)
class Split:
    """``train`` and ``test`` have ``user``, ``item`` and ``rating``, in their files' order.

    ``users`` and ``items`` hold attributes by id, and ``words`` EMI's answers by user and group.
    """

    train: pd.DataFrame
    test: pd.DataFrame
    users: pd.DataFrame | None = None
    items: pd.DataFrame | None = None
    words: pd.DataFrame | None = None

    def rmse(self, predictions: np.ndarray) -> float:
        """Of predictions for the test rows. Any that follow those are not scored."""
        ratings = self.test["rating"].to_numpy()
        return float(np.sqrt(np.mean((predictions[: len(ratings)] - ratings) ** 2)))


def write_reference_split(archive: Path, folder: Path) -> Path:
    """Hide every tenth training row of EMI, and put it, unrated, before Kaggle's test rows.

    The competition goes to ``folder / "data"``, and the hidden rows stay outside it.
    """
    data = folder / "data"
    with zipfile.ZipFile(archive) as source:
        source.extractall(data, ["users.csv", "words.csv"])
        train, test = (pd.read_csv(source.open(name)) for name in ("train.csv", "test.csv"))
    hidden = train.iloc[::HIDE_EVERY]
    asked = pd.concat([hidden, test]).drop(columns="Rating")
    train.drop(hidden.index).to_csv(data / "train.csv", index=False, lineterminator="\r\n")
    asked.to_csv(data / "test.csv", index=False, lineterminator="\r\n")
    hidden.to_csv(folder / "hidden.csv", index=False)
    return data


def emi(folder: Path) -> Split:
    """The reference split in ``folder``, with its hidden rows as the test rows."""
    roles = {"User": "user", "Track": "item", "Artist": "group", "Rating": "rating"}

    def read(name: str) -> pd.DataFrame:
        return pd.read_csv(folder / name, encoding="latin-1").rename(columns=roles)

    words = read("data/words.csv").set_index(["user", "group"]).dropna(axis=1, how="all")
    words["OWN_ARTIST_MUSIC"] = words["OWN_ARTIST_MUSIC"].replace("(?i)don.t", "Don't", regex=True)
    users = read("data/users.csv").set_index("RESPID")
    return Split(read("data/train.csv"), read("hidden.csv"), users, words=words)


def movielens(archive: Path, split: str) -> Split:
    with zipfile.ZipFile(archive) as source:

        def read(name: str, separator: str) -> pd.DataFrame:
            member = source.open(f"ml-100k/{name}")
            return pd.read_csv(member, sep=separator, header=None, encoding="latin-1")

        train, test = (
            read(f"{split}.{part}", "\t").set_axis(["user", "item", "rating", "time"], axis=1)
            for part in ("base", "test")
        )
        people, films = (read(name, "|").set_index(0) for name in ("u.user", "u.item"))
    users = pd.DataFrame(
        {"age": people[1] // 5, "gender": people[2], "job": people[3], "area": people[4].str[0]}
    )
    genres = films.loc[:, 5:].apply(lambda flags: list(flags.index[flags == 1]), axis=1)
    return Split(train, test, users, pd.DataFrame({"year": films[2].str[-4:], "genres": genres}))


def jester(archive: Path) -> Split:
    with zipfile.ZipFile(archive) as source:
        train, test = (
            pd.read_csv(source.open(f"{part}_data.csv"), header=0, names=["user", "item", "rating"])
            for part in ("train", "test")
        )
    return Split(train, test)
