"""Built-in descriptions of well-known data sets. They fill in what a description leaves out."""

from ratecraft.pipeline.reading.folder import Folder
from ratecraft.pipeline.settings.description import (
    ColumnType,
    Description,
    Roles,
    Side,
    Submission,
    Train,
)

EMI_COLUMNS = ["Artist", "Track", "User", "Rating", "Time"]
GENRES = (
    "unknown Action Adventure Animation Children's Comedy Crime Documentary Drama Fantasy "
    "Film-Noir Horror Musical Mystery Romance Sci-Fi Thriller War Western"
)


def apply_layout(folder: Folder, given: Description) -> None:
    if given.train and not given.layout:
        return
    known = _emi(folder) or _movielens_100k(folder) or _movielens_1m(folder)
    if known is None or given.layout not in (None, known.layout):
        return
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
        known.train = Train(file=train, columns=EMI_COLUMNS)
    return known


def _movielens_100k(folder: Folder) -> Description | None:
    """The side tables of 100K. Its ratings, or a competition's own, are found as usual."""
    if not any(map(folder.called, ("u.data", "u.item", "u.user"))):
        return None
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
    return Description(name="MovieLens 100K", layout="movielens-100k", sides=sides)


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
    return Description(layout="movielens-1m", sides=sides)
