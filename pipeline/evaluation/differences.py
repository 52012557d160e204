"""What tells runs and their entries apart: features, columns, models and settings."""

import json
from collections import Counter
from collections.abc import Sequence

from ratecraft.pipeline.evaluation.history import Run, Score

MOST_NAMED = 4


def of_entry(run: Run, score: Score, namesakes: Sequence[tuple[Run, Score]]) -> str:
    """``namesakes`` includes this entry. What it lacks is named only if the earliest has it."""
    ordered = sorted(namesakes, key=lambda each: each[0].number)
    runs = [other for other, _ in ordered]
    if score.stage == "model":
        settings = _changed(_settings(score), [_settings(other) for _, other in ordered])
    else:
        settings = _of_preset(run, runs)
    return _listed([*_of_inputs(run, runs), *settings])


def of_run(run: Run, other: Run) -> str:
    """What ``run`` does otherwise than ``other``."""
    found = _listed([*_of_inputs(run, [other, run]), *_of_preset(run, [other, run])])
    return found or ("the version of Ratecraft" if run.version != other.version else "")


def _of_inputs(run: Run, runs: Sequence[Run]) -> list[str]:
    """A feature or column whose values have changed is numbered by its version."""
    known = [other.inputs for other in runs if other.inputs is not None]
    if run.inputs is None or len(known) < 2:
        # Format 1 recorded no inputs, and had no own features.
        own = [name for name in run.inputs or () if name.startswith("feature ") and len(runs) > 1]
        return own + ["data files"] * (run.checksum != runs[0].checksum)
    found = [f"no {name}" for name in known[0] if name not in run.inputs]
    for name, mark in run.inputs.items():
        versions = list(dict.fromkeys(other[name] for other in known if name in other))
        if versions.index(mark):
            found.append(f"{name} (version {versions.index(mark) + 1})")
        elif name not in known[0]:
            found.append(name)
    tables = [name.partition(".")[0] if "column " in name else name for name in found]
    counts = Counter(tables)
    return list(
        dict.fromkeys(
            name if counts[table] <= MOST_NAMED else f"{table}.* ({counts[table]})"
            for name, table in zip(found, tables, strict=True)
        )
    )


def _of_preset(run: Run, runs: Sequence[Run]) -> list[str]:
    """Another preset is named, and so are the settings if they are few."""
    models = [{s.model: s for s in each.scores if s.stage == "model"} for each in (run, *runs)]
    found = [f"no model {name}" for name in models[1] if name not in models[0]]
    for name, score in models[0].items():
        others = [_settings(each[name]) for each in models[1:] if name in each]
        found += [f"model {name}"] * (name not in models[1])
        found += [f"{name}.{change}" for change in _changed(_settings(score), others)]
    found += _changed(run.settings, [other.settings for other in runs if other.settings])
    if all(other.preset == run.preset for other in runs):
        return found
    return [f"preset {run.preset}", *found * (len(found) < MOST_NAMED)]


def _settings(score: Score) -> dict[str, object]:
    return json.loads(score.settings)


def _changed(own: dict[str, object], others: Sequence[dict[str, object]]) -> list[str]:
    return [
        f"{name}={value:.3g}" if isinstance(value, float) else f"{name}={value}"
        for name, value in own.items()
        if any(other.get(name) != value for other in others)
    ]


def _listed(names: Sequence[str]) -> str:
    more = len(names) - MOST_NAMED
    return ", ".join(names[:MOST_NAMED]) + f" and {more} more" * (more > 0)
