"""The train stage: the one out-of-fold loop."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ratecraft.features.digest import digest
from ratecraft.pipeline import members
from ratecraft.pipeline.errors import UserError
from ratecraft.pipeline.evaluation.entry import Entry
from ratecraft.pipeline.execution.tasks import Task
from ratecraft.pipeline.execution.workers import Workers
from ratecraft.pipeline.members.base import Fit, Member, SavedMember, Setup
from ratecraft.pipeline.stages.features import Features
from ratecraft.pipeline.store import code
from ratecraft.pipeline.terminal import say
from ratecraft.pipeline.validation.problem import Problem

FINAL_COST = 1.4  # of a fit on every rating, beside one on a fold


@dataclass(frozen=True)
class Trained:
    """A member's predictions as it made them, and as its leaderboard ``entry``, within the scale.

    ``curves`` has a learning curve per fold, where the model records one.
    """

    member: Member
    out_of_fold: np.ndarray
    test: np.ndarray
    entry: Entry
    saved: SavedMember
    curves: tuple[tuple[float, ...], ...]

    @property
    def name(self) -> str:
        return self.member.name


def members_of(features: Features, seed: int) -> list[Member]:
    """The preset's models, less the mean by group where there are no groups."""
    preset, problem = features.preset, features.problem
    specs = dict(preset.models)
    if problem.rows.n_groups == 1 and len(specs) > 1 and not preset.blend.members:
        specs.pop("group_mean", None)
    setup = Setup(problem, seed, features.competition.form)
    return [members.build(name, spec, setup) for name, spec in specs.items()]


def train(
    problem: Problem, team: Sequence[Member], workers: Workers
) -> tuple[tuple[Trained, ...], dict[str, str]]:
    """Fit each member on each fold, and then for the test rows, reusing what is cached.

    A member that fails is returned apart, with the reason, as long as more than baselines remain.
    """
    keys, ours = ({sides: problem.keys(sides) for sides in (True, False)}, code.of(__name__))

    def task(member: Member, fold: int | None, final: bool) -> Task:
        # A final fit reads every rating, also where it was trained on one fold.
        read = keys[member.reads_sides]
        key = digest(read[fold], final and read[None], member.key, ours)
        bundle = f"fold {fold}" if member.shares_work else None
        entry = f"fits/{member.name}-{key}"
        cost = member.cost * (FINAL_COST if fold is None else 1)
        return Task(member.name, entry, fit, (member, fold, final), cost, bundle)

    plans = {
        member: {fold: task(member, fold, final) for fold, final in plan.items()}
        for member in team
        for plan in [member.plan(problem)]
    }
    fits = workers.run([task for plan in plans.values() for task in plan.values()], problem)
    trained, failures = [], {}
    for member, plan in plans.items():
        own = {fold: fits[task.entry] for fold, task in plan.items()}
        if failure := max(each.failure for each in own.values()):
            failures[member.name] = failure
        else:
            trained.append(_gathered(member, own, problem))
    lines = [f"Model {name} failed ({failure})." for name, failure in failures.items()]
    if failures and all(model.member.is_baseline for model in trained):
        raise UserError(f"{' '.join(lines)} No other model is left, so try another preset.")
    say(*(f"{line} The others go on without it." for line in lines))
    return tuple(trained), failures


def inputs(features: Features, models: Sequence[Trained]) -> list[Path]:
    """Every file that the run has read."""
    return [*features.competition.files, *(p for model in models for p in model.member.files)]


def fit(problem: Problem, member: Member, fold: int | None, final: bool) -> Fit:
    start = time.perf_counter()
    result = member.fit(problem, fold, final)
    return replace(result, seconds=time.perf_counter() - start)


def _gathered(member: Member, fits: dict[int | None, Fit], problem: Problem) -> Trained:
    folds = {fold: fit for fold, fit in fits.items() if fold is not None}
    out_of_fold = np.full(len(problem.ratings), np.nan)
    for fold, fit in folds.items():
        out_of_fold[problem.folds.scored == fold] = fit.held_out
    test = np.mean([fit.test for fit in fits.values() if fit.test is not None], axis=0)
    clipped = np.clip(out_of_fold, *problem.scale)
    entry = Entry(
        member.name,
        "model",
        out_of_fold if np.array_equal(clipped, out_of_fold, equal_nan=True) else clipped,
        np.clip(test, *problem.scale),
        {"kind": member.spec.kind, **member.settings},
        member.spec.tuned,
        sum(fit.seconds for fit in fits.values()),
    )
    saved = member.save(tuple(fit.saved for fit in fits.values() if fit.saved))
    curves = tuple(fit.curve for fit in folds.values() if fit.curve)
    return Trained(member, out_of_fold, test, entry, saved, curves)
