"""The models that a preset names, of every origin, behind the one interface of ``base.Member``."""

from ratecraft.pipeline.members.base import Member, Setup
from ratecraft.pipeline.members.built_in import BuiltIn
from ratecraft.pipeline.members.prediction_files import PredictionFiles
from ratecraft.pipeline.members.user_class import UserClass
from ratecraft.pipeline.settings.preset import ModelSpec, Origin

ORIGINS: dict[Origin, type[Member]] = {
    "built-in": BuiltIn,
    "class": UserClass,
    "predictions": PredictionFiles,
}


def build(name: str, spec: ModelSpec, setup: Setup) -> Member:
    return ORIGINS[spec.origin](name, spec, setup)
