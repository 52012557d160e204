"""The rankers that a preset names."""

from typing import Any

from ratecraft.models.ranking.base import Ranker
from ratecraft.models.ranking.ease import Ease
from ratecraft.models.ranking.neighbours import MostLiked, Neighbours
from ratecraft.models.ranking.pairwise import PairwiseSVD, RankSVM
from ratecraft.models.ranking.stacked import Stacked
from ratecraft.pipeline.errors import UserError
from ratecraft.pipeline.members.built_in import configured
from ratecraft.pipeline.settings import preset as presets

FINAL = "final"
KINDS: dict[str, type[Ranker]] = {
    "stacked": Stacked,
    "pairwise_svd": PairwiseSVD,
    "rank_svm": RankSVM,
    "neighbours": Neighbours,
    "ease": Ease,
    "most_liked": MostLiked,
}


def of(preset: presets.Preset, rated: bool, seed: int) -> tuple[Stacked, dict[str, Ranker]]:
    """The final ranker, and those to compare it with on data that is ``rated`` or not."""
    found = {}
    for name, spec in (preset.rankers or presets.load(presets.FOR_RANKING).rankers or {}).items():
        if spec.kind not in KINDS:
            kinds = ", ".join(KINDS)
            raise UserError(f"Ranker {name}: no kind {spec.kind!r}. The kinds are: {kinds}.")
        ranker = _configured(name, spec.kind, dict(spec.model_extra or {}), seed)
        if rated or not spec.needs_ratings:
            found[name] = ranker
    final = found.pop(FINAL, None)
    if not isinstance(final, Stacked):
        raise UserError(
            f'The preset {preset.name} needs final = {{ kind = "stacked" }} among its rankers.'
        )
    return final, found


def _configured(name: str, kind: str, settings: dict[str, Any], seed: int) -> Ranker:
    factors = settings.pop("factors", {}) if kind == "rank_svm" else None
    ranker = configured(name, KINDS[kind], settings, seed)
    if factors is None:
        return ranker
    if not isinstance(factors, dict):
        raise UserError(f"Ranker {name}: factors is a table of pairwise_svd's settings.")
    return ranker.set_params(factors=configured(f"{name}.factors", PairwiseSVD, factors, seed))
