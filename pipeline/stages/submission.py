"""The submission stage: a checked file for the final prediction and for each model."""

from collections.abc import Sequence
from pathlib import Path

from ratecraft.features.digest import digest
from ratecraft.pipeline.stages.results import Results
from ratecraft.pipeline.store import files
from ratecraft.pipeline.store.ledger import STATE, Ledger, file_digest
from ratecraft.pipeline.terminal import say

RANKING_FILES = ("ordering", "recommendations")


def submit(results: Results, out: Path) -> None:
    """Check every file before writing any. Each final also stays under a name of its own."""
    features, scale, form = (
        results.features,
        results.problem.scale,
        results.features.competition.form,
    )
    ledger, folder = Ledger(out), out / "submissions"
    inputs = [*features.competition.files, *(p for m in results.models for p in m.member.files)]
    if form is None:
        _retire(ledger, fresh=[], inputs=inputs)
        say("There is no test file, so no submission is written.")
        return
    final = form.render(results.postprocessed.final.test, scale)
    contents = {folder / "submission.csv": final}
    for model in results.models:
        path = folder / f"{model.name}.csv"
        if model.name in RANKING_FILES or files.is_among(path, inputs) or ledger.is_foreign(path):
            path = path.with_suffix(".ratecraft.csv")
            say(f"{model.name}.csv is taken, so that model's submission is {path.name}.")
        contents[path] = form.render(model.entry.test, scale)
    lasting = folder / f"final-{features.preset.name}-{digest(final)[:8]}.csv"
    _retire(ledger, fresh=list(contents), inputs=inputs)
    files.write_all({lasting: final} | contents, inputs)
    say(f"Submission: {folder / 'submission.csv'}")


def _retire(ledger: Ledger, fresh: Sequence[Path], inputs: Sequence[Path]) -> None:
    """Move the last run's files that this run does not renew, lest they pass for its own."""
    folder, listing = ledger.out / "submissions", ledger.out / STATE / "submitted"
    for name in listing.read_text(errors="replace").split() if listing.exists() else []:
        path = folder / Path(name).name
        if path not in fresh and not files.is_among(path, inputs) and ledger.owns(path):
            moved = folder / "earlier" / f"{path.stem}-{file_digest(path)[:8]}.csv"
            files.write(moved, path.read_bytes())
            ledger.remove(path)
            say(f"{path.name} is from an earlier run. It is now {moved}.")
    files.write(listing, "\n".join(path.name for path in fresh))
