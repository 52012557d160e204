"""The side tables of MovieLens. Its ratings, or a competition's own, are found as usual."""

from ratecraft.pipeline.reading.folder import Folder
from ratecraft.pipeline.settings.description import ColumnType, Description, Side

WHOLE_SETS = ("u.data", "ratings.dat")
USER_TYPES: dict[str, ColumnType] = {"occupation": "category", "zip": "category"}
GENRES = (
    "unknown Action Adventure Animation Children's Comedy Crime Documentary Drama Fantasy "
    "Film-Noir Horror Musical Mystery Romance Sci-Fi Thriller War Western"
)


def describe_100k(folder: Folder) -> Description | None:
    if not any(map(folder.called, ("u.data", "u.item", "u.user"))):
        return None
    sides = []
    if users := folder.called("u.user"):
        columns = ["user", "age", "gender", "occupation", "zip"]
        side = Side(file=users, keys={"user": "user"}, columns=columns, types=USER_TYPES)
        sides.append(side.but(name="users", separator="|"))
    if items := folder.called("u.item"):
        columns = ["item", "title", "released", "video_released", "url", *GENRES.split()]
        side = Side(file=items, keys={"item": "item"}, columns=columns)
        sides.append(side.but(name="items", separator="|"))
    return Description(name="MovieLens 100K", layout="movielens-100k", sides=sides)


def describe_1m(folder: Folder) -> Description | None:
    """The ``::`` files of the 1M and 10M editions."""
    movies = folder.called("movies.dat")
    if not movies or folder.fault(movies) or folder.preview(movies).separator != "::":
        return None
    columns = ["item", "title", "genres"]
    sides = [Side(file=movies, keys={"item": "item"}, columns=columns, types={"genres": "list"})]
    if (users := folder.called("users.dat")) and len(folder.preview(users).columns) == 5:
        columns = ["user", "gender", "age", "occupation", "zip"]
        sides.insert(0, Side(file=users, keys={"user": "user"}, columns=columns, types=USER_TYPES))
    return Description(layout="movielens-1m", sides=sides)
