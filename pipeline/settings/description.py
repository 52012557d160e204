"""What a competition's files and columns are: the contents of competition.toml."""

import codecs
import difflib
import json
import re
import tomllib
import unicodedata
from collections import Counter
from contextlib import suppress
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    FiniteFloat,
    ValidationError,
    model_validator,
)

from ratecraft.pipeline.errors import UserError

DESCRIPTION_FILE = "competition.toml"
FILE_JOIN = " + "  # between the files of one table
ColumnType = Literal["number", "category", "ordered", "list", "date", "text", "review", "ignored"]
IdRole = Literal["user", "item", "group"]
Repeated = Literal["first", "last", "all"]  # which of an id's rows a side table keeps
Matrix = Literal["user-item", "item-user"]  # what its rows are, and its columns
Values = Literal["ratings", "counts", "none"]  # what the training file has for each pair
LayoutName = Literal["emi", "movielens-100k", "movielens-1m"]


def plain(name: str) -> str:
    """A column name without what people vary: case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold()) or name


def _pair_pattern(pattern: str) -> str:
    if not re.fullmatch(r"[^{}]*\{(user|item)\}[^{}]+\{(?!\1)(user|item)\}[^{}]*", pattern):
        raise ValueError('needs {user} and {item} with something between, as in "{user}_{item}"')
    return pattern


def _known_encoding(name: str) -> str:
    try:
        "".encode(name)
    except LookupError:
        raise ValueError(f"no encoding is called {name!r}") from None
    return codecs.lookup(name).name


def _repeated(names: list[str]) -> str | None:
    return next((name for name, count in Counter(names).items() if count > 1), None)


def _all_different(names: list[str]) -> list[str]:
    if name := _repeated(names):
        raise ValueError(f"the list names a column twice: {name!r}")
    return names


Names = Annotated[list[str], Field(min_length=1), AfterValidator(_all_different)]
Pattern = Annotated[str, AfterValidator(_pair_pattern)]
Separator = Annotated[str, Field(pattern=r'^([^"\r\n]|::)$')]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    def but(self, **changes: object) -> Self:
        return self.model_copy(update=changes)

    @model_validator(mode="before")
    @classmethod
    def _name_misspelt_keys(cls, given: Any) -> Any:
        for key in given if isinstance(given, dict) else ():
            if key not in cls.model_fields:
                close = difflib.get_close_matches(key, list(cls.model_fields), n=1)
                hint = f"did you mean {close[0]!r}?" if close else "check the spelling."
                raise ValueError(f"there is no setting {key!r}; {hint}")
        return given


class Form(Section):
    """Whatever about a file's form is not left to detection."""

    header: bool | None = None
    columns: Names | None = None  # their names, if the file turns out to have no header
    separator: Separator | None = None
    encoding: Annotated[str, AfterValidator(_known_encoding)] | None = None
    decimal: Literal[".", ","] | None = None
    day_first: bool | None = None
    adjacency: bool | None = None  # whether each line is a user, and then their items
    matrix: Matrix | Literal[False] | None = None
    empty: str | None = None  # what a matrix has where there is no rating
    first_id: Literal[0, 1] | None = None  # of a matrix's rows or columns that have no names


class FileSettings(Form):
    """What is said of a file by its name, whatever it turns out to be for."""

    ignored: bool = False
    keys: dict[IdRole, str] = {}
    types: dict[str, ColumnType] = {}
    levels: dict[str, list[str]] = {}
    repeated: Repeated | None = None
    link: str | None = None


class FileSpec(Form):
    """A file and its form. Without a name, it is still to be found."""

    file: str = ""

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, given: Any) -> Any:
        given = {"file": given} if isinstance(given, str | list) else given
        if isinstance(given, dict) and isinstance(files := given.get("file"), list):
            return given | {"file": FILE_JOIN.join(map(str, files))}
        return given

    def completed(self, other: Section) -> Self:
        """With the settings of ``other`` where this has none."""
        ours = vars(self)
        found = {name: value for name, value in other if ours.get(name, False) in (None, "")}
        for name in ours.keys() & vars(other).keys() & {"types", "levels"}:
            found[name] = getattr(other, name) | ours[name]
        return self.but(**found)


Spec = TypeVar("Spec", bound=FileSpec)


class TypedFile(FileSpec):
    """With the types of its other columns, and the order of each ordered column's values."""

    types: dict[str, ColumnType] = {}
    levels: dict[str, list[str]] = {}

    def typed(self, kind: ColumnType) -> list[str]:
        return [name for name, own in self.types.items() if own == kind]


class Train(TypedFile):
    values: Values | None = None
    unrated: list[FiniteFloat] = []
    ratings: str | None = None  # the file that has them, if this one has not


class Asked(FileSpec):
    """The test file."""

    answers: str | None = None  # a file of its true ratings
    given: bool | None = None  # whether its ratings are to be trained on, and its gaps predicted


class Side(TypedFile):
    file: str
    keys: Annotated[dict[IdRole, str], Field(min_length=1)]
    name: str | None = None
    title: str | None = None
    repeated: Repeated | None = None
    link: str | None = None  # the column of the ids that the key's are linked to

    @property
    def is_gathered(self) -> bool:
        return self.repeated == "all" or self.link is not None

    @model_validator(mode="after")
    def _links_one_role(self) -> Self:
        if self.link and len(self.keys) > 1:
            raise ValueError("a table of links has one key")
        return self


class Roles(Section):
    """Column names. ``pair`` holds both ids, in the shape of ``pattern``; ``row`` names a row."""

    user: str | None = None
    item: str | None = None
    rating: str | None = None
    group: str | None = None
    time: str | None = None
    row: str | None = None
    pair: str | None = None
    pattern: Pattern | None = None

    def columns(self) -> dict[str, str]:
        return self.model_dump(exclude={"pattern"}, exclude_none=True)

    @model_validator(mode="after")
    def _one_role_each(self) -> Self:
        if name := _repeated([plain(name) for name in self.columns().values()]):
            raise ValueError(f"the column {name!r} has two roles")
        return self


class Validation(Section):
    scheme: Literal["auto", "random", "time", "cold"] = "auto"
    folds: Annotated[int, Field(ge=2, le=100)] | None = None


class Submission(Section):
    """The submission's columns. Each but the prediction is filled from the test rows.

    ``copies`` names the test column behind it, ``patterns`` the shape of a composite id, and
    ``counters`` the number of the first row.
    """

    sample: FileSpec | None = None
    header: bool = True
    separator: Separator = ","
    columns: Names | None = None
    prediction: str | None = None
    copies: dict[str, str] = {}
    patterns: dict[str, Pattern] = {}
    counters: dict[str, int] = {}


class Description(Section):
    """What the user said. Whatever is left out is worked out from the files, into a ``Schema``."""

    name: str | None = None
    data: str = "."
    layout: LayoutName | None = None
    scale: tuple[FiniteFloat, FiniteFloat] | None = None
    keep: list[str] = []  # columns to use even if they seem not to hold on the test file
    metric: str | None = None
    text_model: str | None = None  # a pretrained sentence model: a folder, or a name on the hub
    train: Train | None = None
    test: Asked | Literal[False] | None = None
    roles: Roles = Roles()
    sides: list[Side] | None = None
    files: dict[str, FileSettings] = {}
    validation: Validation = Validation()
    submission: Submission = Submission()

    def code_pages(self) -> tuple[str, ...]:
        """The stated encodings, other than Unicode. Files without one are taken to share them."""
        files = (self.train, self.test, self.submission.sample, *(self.sides or ()))
        forms = (*files, *self.files.values())
        stated = dict.fromkeys(form.encoding for form in forms if form and form.encoding)
        return tuple(name for name in stated if not name.startswith(("utf", "ascii")))

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.scale and self.scale[0] > self.scale[1]:
            raise ValueError("scale is [lowest, highest]")
        return self


class OpenChoice(UserError):
    """The files leave something open. Each option is a line of competition.toml that settles it."""

    def __init__(self, problem: str, options: list[str], place: str = DESCRIPTION_FILE) -> None:
        self.problem, self.options = problem, options
        lines = "".join(f"\n  {option}" for option in options[:20])
        which = "this line" if len(options) == 1 else "one of these lines"
        super().__init__(f"{problem} Put {which} at the top of {place}:{lines}")

    def within(self, place: str, described: str) -> "OpenChoice":
        """With lines that suit the description as it stands."""
        return OpenChoice(self.problem, [_placed(each, described) for each in self.options], place)


def _placed(option: str, described: str) -> str:
    """TOML defines each key and table once, so a line may have to go elsewhere or replace one."""
    with suppress(tomllib.TOMLDecodeError):
        tomllib.loads(f"{option}\n{described}")
        return option
    tables = [
        each
        for each in re.findall(r"(?m)^\[([^][]+)\]", described)
        if option.startswith(f"{each}.")
    ]
    table, present = max(tables, key=len, default=""), tomllib.loads(described)
    option = option.removeprefix(f"{table}.")
    inside = tomllib.loads(f"[{table}]") if table else {}
    while inside:
        ((name, inside),) = inside.items()
        present = present[name]
    ((key, value),) = tomllib.loads(option).items()
    notes = [f"not at the top, but under [{table}]"] if table else []
    if key in present:
        option = f"{key if key.isidentifier() else quoted(key)} = {_inline(present[key], value)}"
        notes.append(f"in place of what is now set for {key}")
    return f"{option}  # {', '.join(notes)}"


def _inline(old: object, new: object) -> str:
    """The TOML for ``old`` with the changes in ``new``."""
    if not isinstance(new, dict):
        return json.dumps(new, ensure_ascii=False)
    had = old if isinstance(old, dict) else {"file": old} if old else {}
    parts = (
        f"{quoted(key)} = {_inline(had.get(key), value)}" for key, value in (had | new).items()
    )
    return f"{{ {', '.join(parts)} }}"


def setting(key: str, *values: object) -> list[str]:
    """A line of TOML for each value."""
    return [f"{key} = {json.dumps(value, ensure_ascii=False)}" for value in values]


def quoted(name: str) -> str:
    return json.dumps(name, ensure_ascii=False)


def file_setting(file: str, key: str, *values: object) -> list[str]:
    return setting(f"files.{quoted(file)}.{key}", *values)


def ignoring(*files: str) -> list[str]:
    return [line for file in files for line in file_setting(file, "ignored", True)]


def parse_description(name: str, text: str) -> Description:
    try:
        return Description.model_validate(tomllib.loads(text))
    except tomllib.TOMLDecodeError as error:
        raise UserError(f"{name} is not valid TOML: {error}") from error
    except ValidationError as error:
        first = error.errors()[0]
        path = [str(part) for part in first["loc"] if not re.search(r"\[.*\]$|^Asked$", str(part))]
        place = f"{'.'.join(path)}: " if path else ""
        cause = first["msg"].removeprefix("Value error, ")
        given = "" if isinstance(first["input"], dict) else f" (found {first['input']!r})"
        raise UserError(f"{name}: {place}{cause}{given}") from error
