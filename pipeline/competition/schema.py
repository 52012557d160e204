"""What was worked out about a competition: all that is needed to read more of its files."""

from pathlib import PurePosixPath
from typing import Self

from ratecraft.pipeline.settings.description import (
    FileSpec,
    Names,
    Roles,
    Section,
    Side,
    Spec,
    Submission,
    Train,
)


class Settled(Section):
    """A section of the settings, with nothing essential left open."""

    @classmethod
    def of(cls, given: Section, **found: object) -> Self:
        return cls.model_construct(None, **vars(given) | found)


class SettledRoles(Roles, Settled):
    user: str
    item: str
    rating: str


class SettledTrain(Train, Settled):
    columns: Names

    @property
    def rated(self) -> bool:
        return self.values in (None, "ratings")


class SettledSide(Side, Settled):
    name: str


class SettledSubmission(Submission, Settled):
    columns: Names
    prediction: str
    like_test: bool = False  # whether rows in blocks or a matrix are answered in the same layout


class SampleOrder(Section):
    """The row order of a sample submission that does not follow the test file."""

    test_digest: str
    rows: list[int]


class Schema(Section):
    """Files are known by their bare names, since a saved run stores this."""

    name: str
    layout: str | None
    published: bool  # whether the side tables were cleaned as in the published method
    roles: SettledRoles
    train: SettledTrain
    test: FileSpec | None
    sides: list[SettledSide]
    submission: SettledSubmission
    sample_order: SampleOrder | None
    code_pages: tuple[str, ...]  # what later files may be in, if not Unicode
    id_digits: dict[str, int]  # the width of zero-padded ids; 0 for plain whole numbers
    dated: bool | None  # whether times are dates, rather than small numbers
    text_model: str | None = None


def without_folders(spec: Spec) -> Spec:
    return spec.but(file=PurePosixPath(spec.file).name)
