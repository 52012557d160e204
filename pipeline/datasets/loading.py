"""Reading a competition, with the rules of its data set if that is a well-known one."""

from dataclasses import replace
from pathlib import Path

from ratecraft.features.tables import SideTable
from ratecraft.pipeline.competition import new_rows
from ratecraft.pipeline.competition.competition import Competition, read_competition
from ratecraft.pipeline.competition.layout import Layout
from ratecraft.pipeline.competition.schema import Schema
from ratecraft.pipeline.competition.source import Source, open_path
from ratecraft.pipeline.datasets import demo, emi, movielens
from ratecraft.pipeline.reading.folder import Folder
from ratecraft.pipeline.settings.description import Description, OpenChoice, parse_description

DESCRIBERS = (emi.describe, movielens.describe_100k, movielens.describe_1m)


def load(
    source: Path | None,
    split: str | None = None,
    published: bool = False,
    settings: str | None = None,
    for_lists: bool = False,
) -> Competition:
    """Read a competition, or the demo. ``published`` keeps EMI's tables as its winner had them.

    ``settings`` is a text to take in place of its competition.toml.
    """
    opened, noise_floor = (open_path(source), None) if source else demo.source()
    opened = replace(opened, for_lists=for_lists)
    if settings is not None and settings != opened.description_text:
        description = parse_description("The recorded settings", settings)
        opened = opened.described_by(description, settings)
    try:
        competition = read_competition(recognised(opened, published), split)
    except OpenChoice as choice:
        raise opened.placed(choice) from None
    if competition.name.startswith(demo.NAME):  # the demo, or a split of it
        return replace(competition, synthetic=True, noise_floor=noise_floor, published_scores={})
    return competition


def read_side(path: Path, schema: Schema) -> list[SideTable]:
    return new_rows.read_side(path, schema, _layout(schema.layout, schema.published))


def recognised(source: Source, published: bool = False) -> Source:
    """With its data set's rules, and built-in settings for those that the user left out."""
    description = _completed(source.description, source.folder)
    return replace(source, description=description, layout=_layout(description.layout, published))


def _completed(given: Description, folder: Folder) -> Description:
    if given.train and given.train.file and not given.layout:
        return given
    known = next(filter(None, (describe(folder) for describe in DESCRIBERS)), None)
    if known is None or given.layout not in (None, known.layout):
        return given
    stated = {name: getattr(given, name) for name in given.model_fields_set}
    if given.train and known.train:
        stated["train"] = given.train.completed(known.train)
    roles = known.roles.but(**given.roles.model_dump(exclude_none=True))
    return known.but(**stated | {"roles": roles})


def _layout(name: str | None, published: bool) -> Layout:
    layout = emi.layout(published) if name == "emi" else Layout(code_page=name and "cp1252")
    return replace(layout, whole_sets=movielens.WHOLE_SETS)  # which also come without side tables
