"""What each kind of model's learning curve measures."""

from typing import NamedTuple

from ratecraft.pipeline.stages.train import Trained


class Curve(NamedTuple):
    """``limit`` is the setting that ends a validation curve. A training curve always falls."""

    step: str
    error: str
    limit: str | None = None


KINDS = {
    "mf": Curve("Epoch", "Validation RMSE", "epochs"),
    "fm": Curve("Epoch", "Validation RMSE", "epochs"),
    "lightgbm": Curve("Tree", "Validation RMSE", "trees"),
    "network": Curve("Epoch", "Training RMSE"),
    "attention": Curve("Epoch", "Training RMSE"),
}


def of(model: Trained) -> Curve:
    return KINDS.get(model.member.spec.kind, Curve("Step", "Error, as the model records it"))


def is_still_falling(model: Trained) -> bool:
    """Whether in every fold the last step is the best, and the last quarter gained 0.2%."""
    return bool(of(model).limit and model.curves) and all(
        curve[-1] == min(curve) and curve[-1] < 0.998 * curve[3 * (len(curve) - 1) // 4]
        for curve in model.curves
    )
