"""What people call the files and columns of rating data, likeliest name first."""

import re
from collections.abc import Iterable

from ratecraft.pipeline.settings.description import plain

_ID_ENDINGS = ("id", "idx", "index", "key", "no", "number", "num", "code", "", "name")
_VAGUE = {"account", "content", "members", "place", "profile", "show", "subject", "work"}


def _with_endings(nouns: str) -> list[list[str]]:
    words = nouns.split()
    ranks = [[word + ending for word in words] for ending in _ID_ENDINGS]
    ranks[0] += [form for word in words for form in (f"id{word}", f"{word}ids", f"{word}sid")]
    ranks[1] += [f"{word}identifier" for word in words]
    ranks.append([f"{word}s" for word in words])
    return [[name for name in rank if name not in _VAGUE] for rank in ranks]


USER_NOUNS = (
    "user customer cust reviewer respondent resp member rater reader viewer listener person "
    "client profile account student subject participant player visitor critic judge usuario"
)
ITEM_NOUNS = (
    "item movie film book product track song joke anime game business restaurant recipe beer "
    "wine hotel place article show video course app work content"
)
GROUP_NOUNS = "group artist author brand brewery series"

ROLE_NAMES = {
    "user": [*_with_endings("user"), *_with_endings(USER_NOUNS), ["uid", "u", "usr"]],
    "item": [
        *_with_endings("item"),
        *_with_endings(ITEM_NOUNS),
        ["isbn", "asin", "sku", "iid", "mid", "pid", "i"],
        ["parentasin"],
    ],
    "group": _with_endings(GROUP_NOUNS),
    "rating": [
        ["rating", "ratings", "userrating", "bookrating", "movierating", "itemrating"],
        ["score", "stars", "star", "starrating", "overall", "reviewoverall", "reviewscore"],
        ["target", "label", "prediction", "predicted", "expected", "rate", "grade", "vote"],
        ["value", "y", "r", "pred"],
    ],
    "time": [
        ["timestamp", "unixreviewtime", "unixtime", "unixtimestamp", "ts", "tstamp"],
        ["datetime", "date", "ratedat", "ratingdate", "reviewdate", "createdat"],
        ["time", "reviewtime", "ratingtime", "day"],
    ],
    "row": [["id", "rowid", "testid", "ratingid", "reviewid", "recordid", "pairid"], ["row"]],
}
_COUNTED = (
    "play click view listen visit purchase order download stream checkin interaction event watch"
)
COUNT_NAMES = [
    [f"{word}{end}" for word in _COUNTED.split() for end in ("s", "count", "cnt", "time")]
    + [f"{start}{word}s" for word in _COUNTED.split() for start in ("n", "num", "total")],
    ["count", "counts", "cnt", "times", "frequency", "freq", "weight", "quantity", "qty"],
    ["hours", "minutes", "seconds", "duration", "hoursplayed", "dwelltime"],
]
TITLE_NAMES = [
    ["title", *(f"{noun}title" for noun in ITEM_NOUNS.split())],
    ["name", *(f"{noun}name" for noun in ITEM_NOUNS.split())],
]
_SOCIAL = "trust friends friendships social follows"
_FILE_WORDS = {
    "train": "train training trainset traindata base",
    "test": "test testing testset testdata",
    "query": "predict queries query qualifying targets pairs unlabeled unlabelled leaderboard",
    "target": "target wanted",
    "validation": "val valid validate validation dev probe holdout heldout eval evaluation",
    "ratings": "rating ratings reviews interactions scores",
    "answers": "solution solutions answer answers truth labels benchmark",
    "sample": "sample example template samplesubmission",
    "submission": "submission submissions submit sub samplesubmission",
    "format": "format form",
    "side": "words features meta metadata attributes tag tags genre genres categories",
    "wishes": "wish wishlist wishlists watchlist read bookmarks favorites favourites likes clicks",
    "links": f"{_SOCIAL} graph edges network links similar related",
    "social": _SOCIAL,
    "user": " ".join(f"{noun} {noun}s" for noun in USER_NOUNS.split()),
    "item": " ".join(f"{noun} {noun}s" for noun in ITEM_NOUNS.split()),
}
FILE_WORDS = {kind: set(text.split()) for kind, text in _FILE_WORDS.items()}
TOTALS = r"(?:(?:grand |sub)?totals?|sum|summe|gesamt|average|avg|mean|count):?"
MISSING = {"", "?", "-", "na", "n/a", "#n/a", "nan", "null", "\\n", "<na>", "nat"}
KNOWN = {name for ranks in ROLE_NAMES.values() for rank in ranks for name in rank if len(name) > 1}


def is_blank(cell: str) -> bool:
    return cell.lower() in MISSING


def likeliest(ranks: list[list[str]], columns: Iterable[str]) -> list[str]:
    """The columns that bear the best-ranked name that any of them bears."""
    names = {column: plain(column) for column in columns}
    for rank in ranks:
        if found := [column for column, name in names.items() if name in rank]:
            return found
    return []


def words(name: str) -> list[str]:
    """The words of a name such as ``sampleSubmission_v2.csv``."""
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)]


def is_id_name(name: str) -> bool:
    marks = {
        "id",
        "identifier",
        "idx",
        "isbn",
        "asin",
        "key",
        "code",
        "zip",
        "zipcode",
        "postcode",
        "index",
    }
    joined = plain(name).endswith("id") and plain(name) in KNOWN
    return joined or bool(marks & set(words(name)))


def is_row_index(name: str) -> bool:
    """Whether this is what pandas or R call the row numbers that they save."""
    return name.startswith("Unnamed: ") or plain(name) in {"index", "level0"}
