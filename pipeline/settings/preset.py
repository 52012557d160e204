"""Presets: TOML files that name the models, their settings, the blend and the post-processing."""

import os
import tomllib
from collections.abc import Sequence
from math import inf
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import tomli_w
from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationError,
    model_validator,
)

from ratecraft.pipeline.errors import UserError

BUILT_IN = Path(__file__).with_name("presets")
STEP_NAMES = (
    "mean",
    "blend",
    "clipped",
    "minmax_published",
    "minmax_fitted",
    "final",
    "submission",
)

FOR_RANKING = "ranking"  # the preset whose rankers serve those that name none
RECORD = "record"  # the table that makes a preset file a run of the history


def as_range(values: Sequence[Any]) -> tuple[float, float, str] | None:
    """Two numbers, perhaps with their spacing, are a range. Any other list is of choices."""
    if len(values) not in (2, 3) or not all(type(end) in (int, float) for end in values[:2]):
        return None
    low, high, *spacing = values
    spacing = spacing or ["log" if 0 < 100 * low <= high else "linear"]
    return (low, high, spacing[0]) if isinstance(spacing[0], str) else None


def _usable(values: list[Any]) -> list[Any]:
    low, high, spacing = as_range(values) or (1, len(values), "linear")
    if not (-inf < low < high < inf and (spacing == "linear" or (spacing == "log" and low > 0))):
        raise ValueError('needs choices, [low, high], or [low, high, "log"] with low above 0')
    return values


Origin = Literal["built-in", "class", "predictions"]
Name = Annotated[str, StringConstraints(pattern=r"^[A-Za-z][A-Za-z0-9_-]{0,59}$")]


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class ModelSpec(BaseModel):
    """A ``[models.NAME]`` table: the model's ``kind``, and then its own settings.

    ``found_in`` is where the files that it names are, ``ids`` and ``inputs`` give a user's
    regressor further columns, and ``search`` holds the values that ``ratecraft tune`` tries.
    """

    model_config = ConfigDict(extra="allow", frozen=True)

    kind: str
    found_in: str = "."
    ids: bool = False
    inputs: list[Literal["categories", "context"]] = []
    tuned: bool = False
    search: dict[str, Annotated[list[Any], AfterValidator(_usable)]] = {}

    @property
    def origin(self) -> Origin:
        """A ``kind`` such as ``sklearn.linear_model.Ridge`` names a class."""
        if "." in self.kind or ":" in self.kind:
            return "class"
        return "predictions" if self.kind == "predictions" else "built-in"

    @property
    def settings(self) -> dict[str, Any]:
        return dict(self.model_extra or {})


class RankerSpec(BaseModel):
    """A ``[rankers.NAME]`` table. One that ``needs_ratings`` is left out on data without them."""

    model_config = ConfigDict(extra="allow", frozen=True)

    kind: str
    needs_ratings: bool = False


class BlendSpec(_Strict):
    """``members`` defaults to all but the mean baselines. ``means`` are rows for comparison."""

    method: Literal["weights", "mean"] = "weights"
    members: list[str] | None = Field(default=None, min_length=1)
    means: dict[Name, Annotated[list[str], Field(min_length=1)]] = {}


class Recorded(BaseModel, frozen=True):
    """What else it takes to repeat a run of the history, on the data with this ``checksum``."""

    checksum: str = ""
    description: str = ""
    split: str = ""
    seed: int = 0
    metric: str = ""


class Preset(_Strict):
    name: str
    record: Recorded = Recorded()
    features: Path | None = None
    folds: int = Field(5, ge=2, le=100)
    enough_scored: int | None = Field(None, ge=1)
    holdout: float | None = Field(None, gt=0, lt=1)
    encoding: Literal["extended", "published"] = "extended"
    minmax: Literal["fitted", "published", "off"] = "fitted"
    models: dict[Name, ModelSpec] = Field(min_length=1)
    blend: BlendSpec = BlendSpec()
    rankers: dict[Name, RankerSpec] | None = None

    @model_validator(mode="after")
    def _names_agree(self) -> Self:
        taken = list(STEP_NAMES)
        for name in (*self.models, *self.blend.means):
            if name.lower() in taken:
                raise ValueError(f"the name {name!r} is taken; choose another")
            taken.append(name.lower())
        for members in (self.blend.members or [], *self.blend.means.values()):
            for name in members:
                if name not in self.models:
                    raise ValueError(f"the blend names {name!r}, which is not among the models")
        return self


def load(name: str) -> Preset:
    """A built-in preset by name, or the user's own by path."""
    path = locate(name, Path())
    try:
        return Preset.model_validate(_read(path, ()) | {"name": path.stem})
    except ValidationError as error:
        raise UserError(f"{path}: {explain(error)}") from None


def dumps(preset: Preset, folder: Path) -> str:
    """The whole preset as the text of a file in ``folder``, extending no other."""
    tables = preset.model_dump(exclude={"name", RECORD, "models"}, exclude_none=True)
    if preset.features:
        tables["features"] = _relative(preset.features, folder)
    tables["models"] = {}
    for name, spec in preset.models.items():
        table = tables["models"][name] = spec.model_dump(exclude_defaults=True)
        if spec.origin != "built-in":
            table["found_in"] = _relative(spec.found_in, folder)
        else:
            table.pop("found_in", None)
    return tomli_w.dumps(tables)


def _relative(path: Path | str, folder: Path) -> str:
    return Path(os.path.relpath(Path(path).resolve(), folder.resolve())).as_posix()


def explain(error: ValidationError) -> str:
    """The first of pydantic's complaints, as one line."""
    first = error.errors()[0]
    where = ".".join(map(str, first["loc"]))
    problem = "no such setting" if first["type"] == "extra_forbidden" else first["msg"]
    return (f"{where}: " if where else "") + problem.removeprefix("Value error, ")


def locate(name: str, folder: Path) -> Path:
    built_in = {path.stem: path for path in sorted(BUILT_IN.glob("*.toml"))}
    path = built_in.get(name, folder / name)
    if not path.is_file():
        raise UserError(f"No preset {name!r}. Give a TOML file, or one of: {', '.join(built_in)}.")
    return path


def _read(path: Path, children: tuple[Path, ...]) -> dict[str, Any]:
    """The file's tables, laid over those of the preset that it ``extends``."""
    if path.resolve() in children:
        raise UserError(f"{path}: the preset extends itself.")
    try:
        tables = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise UserError(f"{path}: not valid TOML: {error}") from None
    if isinstance(tables.get("features"), str):
        tables["features"] = (path.parent / tables["features"]).resolve()
    own = tables.get("models")
    for spec in own.values() if isinstance(own, dict) else ():
        if isinstance(spec, dict) and spec.keys() & {"kind", "found_in", "out_of_fold", "test"}:
            spec["found_in"] = str((path.parent / str(spec.get("found_in", "."))).resolve())
    base: dict[str, Any] = {}
    if "extends" in tables:
        base = _read(locate(str(tables.pop("extends")), path.parent), (*children, path.resolve()))
    tables = _merged(base, tables)
    for group in ("models", "rankers"):
        if isinstance(named := tables.get(group), dict):
            tables[group] = {
                name: {"kind": name} | spec if isinstance(spec, dict) else spec
                for name, spec in named.items()
                if spec is not False
            }
    return tables


def _merged(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for name, value in changes.items():
        both = isinstance(value, dict) and isinstance(base.get(name), dict)
        if both and "kind" in base[name]:  # a model of another kind starts afresh
            both = value.get("kind", base[name]["kind"]) == base[name]["kind"]
        merged[name] = _merged(base[name], value) if both else value
    return merged
