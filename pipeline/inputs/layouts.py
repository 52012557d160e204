"""Built-in descriptions of well-known data sets. They fill in what a description leaves out."""

from pipeline.errors import UserError
from pipeline.inputs.description import (
    ColumnType,
    Description,
    FileSpec,
    Roles,
    Side,
    Submission,
    Train,
)
from pipeline.inputs.folder import Folder

EMI_COLUMNS = ["Artist", "Track", "User", "Rating", "Time"]
MOVIELENS_COLUMNS = ["user", "item", "rating", "timestamp"]
MOVIELENS_ROLES = {"user": "user", "item": "item", "rating": "rating", "time": "timestamp"}
GENRES = (
    "unknown Action Adventure Animation Children's Comedy Crime Documentary Drama Fantasy "
    "Film-Noir Horror Musical Mystery Romance Sci-Fi Thriller War Western"
)


def apply_layout(folder: Folder, given: Description, split: str | None) -> None:
    known = None
    if given.layout or not given.train:
        known = _emi(folder) or _movielens_100k(folder, split) or _movielens_1m(folder)
    if known is None or (given.layout and known.layout != given.layout):
        return
    if known.layout == "emi" and split:
        raise UserError(f"EMI's data has no published splits, so --split {split} does not apply.")
    for name in known.model_fields_set - given.model_fields_set:
        setattr(given, name, getattr(known, name))
    given.roles = known.roles.model_copy(update=given.roles.model_dump(exclude_none=True))


def _emi(folder: Folder) -> Description | None:
    users, words = folder.with_columns("RESPID", "LIST_OWN"), folder.with_columns("HEARD_OF")
    rated = folder.with_columns(*EMI_COLUMNS)
    if not (users or words or (rated and len(folder.preview(rated).columns) <= 6)):
        return None
    sides = []
    if users := users or folder.called("users"):
        sides.append(Side(name="users", file=users, keys={"user": "RESPID"}))
    if words := words or folder.called("words"):
        sides.append(Side(name="words", file=words, keys={"user": "User", "group": "Artist"}))
    known = Description(
        name="EMI Music Data Science Hackathon",
        layout="emi",
        scale=(0, 100),
        roles=Roles(user="User", item="Track", rating="Rating", group="Artist"),
        sides=sides,
        submission=Submission(header=False, columns=["Rating"], prediction="Rating"),
    )
    if train := folder.called("train"):
        known.train = Train(file=train, columns=EMI_COLUMNS, types={"Time": "category"})
    return known


def _movielens_100k(folder: Folder, split: str | None) -> Description | None:
    if not (folder.called("u.data") or (folder.called("u.item") and split)):
        return None
    train, test = folder.published_split(split) if split else (folder.called("u.data"), None)
    sides = []
    if users := folder.called("u.user"):
        columns = ["user", "age", "gender", "occupation", "zip"]
        types: dict[str, ColumnType] = {"occupation": "category", "zip": "category"}
        sides.append(
            Side(
                name="users",
                file=users,
                keys={"user": "user"},
                columns=columns,
                types=types,
                separator="|",
            )
        )
    if items := folder.called("u.item"):
        columns = ["item", "title", "released", "video_released", "url", *GENRES.split()]
        sides.append(
            Side(name="items", file=items, keys={"item": "item"}, columns=columns, separator="|")
        )
    return Description(
        name=f"MovieLens 100K, split {split}" if split else "MovieLens 100K",
        layout="movielens-100k",
        train=Train(file=train or "u.data", columns=MOVIELENS_COLUMNS),
        test=FileSpec(file=test) if test else False,
        roles=Roles(**MOVIELENS_ROLES),
        sides=sides,
    )


def _movielens_1m(folder: Folder) -> Description | None:
    """The ``::`` files of the 1M and 10M editions. The ratings files are found as usual."""
    movies = folder.called("movies.dat")
    if not movies or folder.preview(movies).separator != "::":
        return None
    columns = ["item", "title", "genres"]
    sides = [Side(file=movies, keys={"item": "item"}, columns=columns, types={"genres": "list"})]
    if (users := folder.called("users.dat")) and len(folder.preview(users).columns) == 5:
        columns = ["user", "gender", "age", "occupation", "zip"]
        types: dict[str, ColumnType] = {"occupation": "category", "zip": "category"}
        sides.insert(0, Side(file=users, keys={"user": "user"}, columns=columns, types=types))
    return Description(name="MovieLens", layout="movielens-1m", sides=sides)
