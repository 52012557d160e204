"""What to try next, the most valuable first, each with its command."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

import numpy as np
import pandas as pd
import tomli_w

from ratecraft.features.tables import TEXT
from ratecraft.pipeline import wording
from ratecraft.pipeline.evaluation import leaderboard
from ratecraft.pipeline.evaluation.history import History, Run
from ratecraft.pipeline.evaluation.paired import NEGLIGIBLE
from ratecraft.pipeline.reading.numbers import parse_numbers
from ratecraft.pipeline.report import curves
from ratecraft.pipeline.report.headline import IDLE_WEIGHT, ranked
from ratecraft.pipeline.report.invocation import Invocation
from ratecraft.pipeline.report.segments import Segment
from ratecraft.pipeline.settings import preset as presets
from ratecraft.pipeline.stages.results import Results

MOST_STEPS, MOST_LISTED = 6, 5
STRONGER = {"baselines": "default", "paper": "default", "fast": "default", "default": "best"}
ENOUGH_FOR_BEST = 20_000  # ratings; its larger models need data to show a gain
NOTABLE_SECONDS = 2.0
NOTABLE_COST = 0.005  # of a segment, as a share of the score


@dataclass(frozen=True)
class Step:
    """``file`` is the name and text of one to write before the ``command``."""

    title: str
    why: str
    command: str
    file: tuple[str, str] | None = None


@dataclass(frozen=True)
class Adviser:
    results: Results
    history: History
    run: Run
    invocation: Invocation
    segments: dict[str, list[Segment]]

    def steps(self) -> list[Step]:
        kinds = (
            self._failed_and_useless,
            self._better_run,
            self._better_model,
            self._stronger_preset,
            self._still_falling,
            self._unused_data,
            self._own_features,
            self._tuning,
            self._idle,
        )
        return list(islice(chain.from_iterable(kind() for kind in kinds), MOST_STEPS))

    def _failed_and_useless(self) -> Iterator[Step]:
        if failed := list(self.results.failures):
            why = "The entry lacks what failed. Another seed may get past the failure."
            command = self.invocation.command(seed=str(self.run.seed + 1))
            yield Step(f"Try {_listed(failed)} again", why, command)
        if useless := self._useless():
            why = "That is no better than predicting the mean rating every time."
            scores = [f"{name} scores {self.run.score(name).value:.4f}" for name in useless]
            yield self._without(useless, f"{_listed(scores)}. {why}")

    def _useless(self) -> list[str]:
        objective, problem = self.results.features.objective, self.results.problem
        constant = np.where(problem.folds.scored >= 0, problem.ratings.mean(), np.nan)
        sign, plain = objective.metric.sign, objective.score(constant, problem.ratings)
        return [s.model for s in ranked(self.run, "model") if sign * (plain - s.value) < NEGLIGIBLE]

    def _better_run(self) -> Iterator[Step]:
        others = leaderboard.other_finals(self.history, self.run)
        if better := [each for each in others if each[2].verdict == "worse"]:
            other, _, behind = max(better, key=lambda each: each[2].value)
            why = f"Against it, this run {leaderboard.judged(behind)}"
            command = self.invocation.command(
                preset=str(self.history.path(other.number)), features=""
            )
            yield Step(f"Go back to run {other.number}", why, command)

    def _better_model(self) -> Iterator[Step]:
        for best in ranked(self.run, "model")[:1]:
            behind = leaderboard.compare(self.history, self.run, self.run.score("final"), best)
            if behind.verdict == "worse" and self.results.blended.blend.used() != [best.model]:
                why = f"Against it, the final {leaderboard.judged(behind)}"
                alone = {"blend": {"members": [best.model]}}
                yield self._changed(f"Submit {best.model} alone", why, alone)

    def _stronger_preset(self) -> Iterator[Step]:
        preset, name = self.results.features.preset, STRONGER.get(self.invocation.preset)
        tried = [run.preset for run in self.history.runs if run.checksum == self.run.checksum]
        if name in tried or (
            name == "best" and len(self.results.problem.ratings) < ENOUGH_FOR_BEST
        ):
            return
        kinds = {spec.kind for spec in preset.models.values()}
        offered = presets.load(name or "default").models
        more = [
            n for n, spec in offered.items() if spec.kind not in kinds and n not in preset.models
        ]
        if name:
            extra = " It needs the neural extra." * (name == "best")
            why = f"It adds {_listed(more)}, and takes longer.{extra}"
            yield Step(f"Run the {name} preset", why, self.invocation.command(preset=name))
        elif more and not preset.blend.members:
            why = "The default preset has them. A blend gains most from models that differ."
            yield self._changed(f"Add {_listed(more)}", why, {"models": {n: {} for n in more}})

    def _still_falling(self) -> Iterator[Step]:
        longer = {
            model.name: {limit: 2 * model.member.settings[limit]}
            for model in self.results.models
            if curves.is_still_falling(model) and (limit := curves.of(model).limit)
        }
        if longer:
            why = "The validation error was still falling when training stopped."
            yield self._changed(
                f"Train {_listed(list(longer))} for longer", why, {"models": longer}
            )

    def _unused_data(self) -> Iterator[Step]:
        competition = self.results.features.competition
        if competition.schema.layout or not self.invocation.data:
            return  # a well-known data set, whose description leaves out nothing useful
        command = self.invocation.command("run" if competition.description_file else "init")
        if unused := [n.partition(": ")[2] for n in competition.notes if n.startswith("Not used")]:
            why = "Name a table of facts about users or items under [[sides]] in competition.toml."
            yield Step("Look at the unused files", f"{'; '.join(unused)}. {why}", command)
        ignored = [
            f"{side.name}.{name}"
            for side in competition.schema.sides
            for name, kind in side.types.items()
            if kind == "ignored" and name != side.title and not side.is_gathered
        ]
        if ignored:
            why = "If one says something, give it a type in competition.toml."
            yield Step("Look at the ignored columns", f"{_listed(ignored)}. {why}", command)

    def _own_features(self) -> Iterator[Step]:
        if self.results.features.engineered:
            return
        command = self.invocation.command(features="features.py")
        table = self.results.features.competition.train_only
        numeric = [
            name
            for name in table.columns
            if np.isfinite(parse_numbers(pd.Series(table.column(name), dtype=TEXT))[0]).any()
        ]
        sizeable = [
            (heading, segment)
            for heading, own in self.segments.items()
            for segment in own
            if segment.is_clearly_worse
            and segment.cost > NOTABLE_COST * abs(self.run.score("final").value)
        ]
        if numeric:
            why = "Only training rows have such a column, but its usual value for an item is known."
            yield Step(f"Make use of {_listed(numeric)}", why, command, _feature(numeric[0]))
        elif sizeable:
            heading, worst = max(sizeable, key=lambda each: each[1].cost)
            why = (
                f"{heading}: {worst.label}. These {worst.rows:,} rows of {worst.users:,} users "
                f"score {worst.score:.4f}, which costs {worst.cost:.4f} overall. Put what else you "
                "know of them in features.py, as docs/weekend.md shows."
            )
            yield Step("Write a feature for the costliest segment", why, command)

    def _tuning(self) -> Iterator[Step]:
        models = [m for m in self.results.models if m.member.search_space and not m.entry.tuned]
        weights = {model.name: self.results.blended.weights.get(model.name, 0) for model in models}
        if weights and weights[name := max(weights, key=weights.__getitem__)] >= IDLE_WEIGHT:
            why = (
                f"Its weight is {weights[name]:.2f}. It needs the tune extra, and writes a preset."
            )
            yield Step(f"Tune {name}", why, self.invocation.command("tune", model=name))

    def _idle(self) -> Iterator[Step]:
        # Trees and networks are built on the Gaussian model, so leaving that out saves nothing.
        spared = [m.name for m in self.results.models if m.member.spec.kind == "gaussian"]
        spared += self._useless()
        idle = {
            score.model: score.seconds
            for score in ranked(self.run, "model")
            if score.weight < IDLE_WEIGHT and score.model not in spared
        }
        if (seconds := sum(idle.values())) > NOTABLE_SECONDS:
            why = f"The blend gives no weight for {wording.duration(seconds)} of fitting."
            yield self._without(list(idle), why)

    def _without(self, names: list[str], why: str) -> Step:
        blend = self.results.features.preset.blend
        tables: dict[str, Any] = {"models": dict.fromkeys(names, False)}
        named = {*(blend.members or ()), *chain(*blend.means.values())}
        if named.intersection(names) or len(names) == len(self.results.features.preset.models):
            command = self.invocation.command("tune", model=names[0])
            return Step(f"Find better settings for {_listed(names)}", why, command)
        return self._changed(f"Leave out {_listed(names)}", why, tables)

    def _changed(self, title: str, why: str, tables: dict[str, Any]) -> Step:
        name = f"after-run-{self.run.number}.toml"
        text = tomli_w.dumps({"extends": self.invocation.preset} | tables).replace("\n\n", "\n")
        return Step(title, why, self.invocation.command(preset=name), (name, text))


def _feature(column: str) -> tuple[str, str]:
    means = f'known.groupby("item")[{json.dumps(column, ensure_ascii=False)}].mean()'
    return "features.py", f'def usual_value(rows, known):\n    return rows["item"].map({means})\n'


def _listed(names: Sequence[str]) -> str:
    if len(names) > MOST_LISTED:
        names = [*names[: MOST_LISTED - 1], f"{len(names) - MOST_LISTED + 1} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
