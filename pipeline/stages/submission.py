"""The submission stage: a checked file for the final prediction and for each model."""

from pathlib import Path

from ratecraft.features.digest import digest
from ratecraft.pipeline.stages import train
from ratecraft.pipeline.stages.results import Results
from ratecraft.pipeline.store import files
from ratecraft.pipeline.store.ledger import Ledger
from ratecraft.pipeline.store.submissions import RANKING_FILES, publish
from ratecraft.pipeline.terminal import say


def submit(results: Results, out: Path) -> str:
    """Check every file before writing any. The final also stays, under the name returned."""
    features, objective = results.features, results.features.objective
    form, scale = features.competition.form, objective.limits(results.problem.scale)
    ledger, folder = Ledger(out), out / "submissions"
    inputs = train.inputs(features, results.models)
    if form is None:
        publish(out, "rating", features.task, {}, inputs)
        say("There is no test file, so no submission is written.")
        return ""
    final = form.render(objective.submitted(results.postprocessed.final.test), scale)
    contents = {folder / "submission.csv": final}
    for model in results.models:
        path = folder / f"{model.name}.csv"
        if path.name in RANKING_FILES or files.is_among(path, inputs) or ledger.is_foreign(path):
            path = path.with_suffix(".ratecraft.csv")
            say(f"{model.name}.csv is taken, so that model's submission is {path.name}.")
        contents[path] = form.render(objective.submitted(model.entry.test), scale)
    lasting = folder / f"final-{features.preset.name}-{digest(final)[:8]}.csv"
    publish(out, "rating", features.task, {lasting: final} | contents, inputs)
    say(f"Submission: {folder / 'submission.csv'}")
    return lasting.name
