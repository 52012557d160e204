"""What a competition's files and columns are: the contents of competition.toml."""

import codecs
import difflib
import json
import re
import tomllib
import unicodedata
from collections import Counter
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
ColumnType = Literal["number", "category", "ordered", "list", "date", "ignored"]
IdRole = Literal["user", "item", "group"]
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


class FileSettings(Form):
    """What is said of a file by its name, whatever it turns out to be for."""

    ignored: bool = False
    keys: dict[IdRole, str] = {}
    types: dict[str, ColumnType] = {}


class FileSpec(Form):
    """A file and its form. Without a name, it is still to be found."""

    file: str = ""

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, given: Any) -> Any:
        return {"file": given} if isinstance(given, str) else given

    def completed(self, other: Section) -> Self:
        """With the settings of ``other`` where this has none."""
        ours = vars(self)
        unset = {name for name, value in ours.items() if value in (None, "", {})}
        return self.but(**{name: value for name, value in other if name in unset})


Spec = TypeVar("Spec", bound=FileSpec)


class TypedFile(FileSpec):
    """With the types of its other columns, and the order of each ordered column's values."""

    types: dict[str, ColumnType] = {}
    levels: dict[str, list[str]] = {}


class Train(TypedFile):
    unrated: list[FiniteFloat] = []


class Side(TypedFile):
    file: str
    keys: Annotated[dict[IdRole, str], Field(min_length=1)]
    name: str | None = None
    title: str | None = None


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
    train: Train | None = None
    test: FileSpec | Literal[False] | None = None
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
        if self.train and self.test and self.train.file == self.test.file != "":
            raise ValueError(f"{self.train.file} is both the training file and the test file")
        return self


class OpenChoice(UserError):
    """The files leave something open. Each option is a line of competition.toml that settles it."""

    def __init__(self, problem: str, options: list[str], described: str = "") -> None:
        """``described`` is the file as it stands, whose tables some of the lines must go under."""
        self.problem, self.options = problem, options
        lines = "".join(f"\n  {_placed(option, described)}" for option in options[:20])
        which = "this line" if len(options) == 1 else "one of these lines"
        super().__init__(f"{problem} Put {which} at the top of {DESCRIPTION_FILE}:{lines}")


def _placed(option: str, described: str) -> str:
    for table in sorted(re.findall(r"(?m)^\[([^][]+)\]", described), key=len, reverse=True):
        if option.startswith(f"{table}."):
            return f"{option.removeprefix(f'{table}.')}  # not at the top, but under [{table}]"
    return option


def setting(key: str, *values: object) -> list[str]:
    """A line of TOML for each value."""
    return [f"{key} = {json.dumps(value, ensure_ascii=False)}" for value in values]


def quoted(name: str) -> str:
    return json.dumps(name, ensure_ascii=False)


def file_setting(file: str, key: str, *values: object) -> list[str]:
    return setting(f"files.{quoted(file)}.{key}", *values)


def parse_description(name: str, text: str) -> Description:
    try:
        return Description.model_validate(tomllib.loads(text))
    except tomllib.TOMLDecodeError as error:
        raise UserError(f"{name} is not valid TOML: {error}") from error
    except ValidationError as error:
        first = error.errors()[0]
        path = [
            str(part) for part in first["loc"] if not re.search(r"\[.*\]$|^FileSpec$", str(part))
        ]
        place = f"{'.'.join(path)}: " if path else ""
        cause = first["msg"].removeprefix("Value error, ")
        given = "" if isinstance(first["input"], dict) else f" (found {first['input']!r})"
        raise UserError(f"{name}: {place}{cause}{given}") from error
