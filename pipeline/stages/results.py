"""What the stages of a run have produced: the input of the submission, saved run and report."""

from dataclasses import dataclass, fields
from functools import cached_property

from ratecraft.features.digest import digest
from ratecraft.pipeline.evaluation.entry import Entry
from ratecraft.pipeline.stages.blend import Blended
from ratecraft.pipeline.stages.features import Features
from ratecraft.pipeline.stages.postprocess import Postprocessed
from ratecraft.pipeline.stages.train import Trained
from ratecraft.pipeline.store import code
from ratecraft.pipeline.validation.problem import Problem


@dataclass(frozen=True)
class Results:
    features: Features
    models: tuple[Trained, ...]
    blended: Blended
    postprocessed: Postprocessed
    failures: dict[str, str]  # the models that were left out, and why

    @property
    def problem(self) -> Problem:
        return self.features.problem

    @property
    def entries(self) -> list[Entry]:
        models = (model.entry for model in self.models)
        return [*models, *self.blended.entries, *self.postprocessed.entries]

    @cached_property
    def key(self) -> str:
        """A digest of all of it."""
        members = [model.member.key for model in self.models]
        features = [getattr(self.features, field.name) for field in fields(Features)]
        return digest(features, self.entries, members, self.failures, code.product())

    def entry(self, name: str) -> Entry:
        return next(entry for entry in self.entries if entry.name == name)
