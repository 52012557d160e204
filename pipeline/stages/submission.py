"""The submission stage: a checked file for the final prediction and for each model."""

from collections.abc import Iterable
from pathlib import Path

from ratecraft.pipeline.errors import UserError
from ratecraft.pipeline.stages.results import Results
from ratecraft.pipeline.store import files, keys
from ratecraft.pipeline.store.ledger import STATE, Ledger, digest
from ratecraft.pipeline.terminal import note, say

RANKING_FILES = ("ordering", "recommendations")


def write(results: Results, inputs: Iterable[Path]) -> None:
    """Check every file before writing any. Each final also stays under a name of its own.

    ``inputs`` are the files that the run read, which stay as they are wherever they lie.
    """
    ledger, form = Ledger(results.options.out), results.competition.form
    folder = ledger.out / "submissions"
    latest = folder / "submission.csv"
    read = {path.resolve() for path in inputs}
    if form is None:
        _retire(ledger, fresh=[], spared=read)
        say("There is no test file, so no submission is written.")
        return
    if latest.resolve() in read:
        raise UserError(f"{latest} is one of the run's inputs. Move it, or give another --out.")
    contents = {}
    for entry in results.entries:
        if entry.stage == "model":
            path = folder / f"{entry.name}.csv"
            if entry.name in RANKING_FILES or path.resolve() in read or ledger.is_foreign(path):
                path = path.with_suffix(".ratecraft.csv")
                say(f"{entry.name}.csv is taken, so that model's submission is {path.name}.")
            contents[path] = form.render(entry.test, results.problem.scale)
    final = contents[latest] = form.render(results.entry("final").test, results.problem.scale)
    _retire(ledger, fresh=list(contents), spared=read)
    files.write(folder / f"final-{results.preset.name}-{keys.key(final)[:8]}.csv", final)
    for path, content in contents.items():
        files.write(path, content)
    say(f"Submission: {latest}")


def _retire(ledger: Ledger, fresh: list[Path], spared: set[Path]) -> None:
    """Move the last run's files that this run does not renew, lest they pass for its own."""
    folder, listing = ledger.out / "submissions", ledger.out / STATE / "submitted"
    for name in listing.read_text(errors="replace").split() if listing.exists() else []:
        path = folder / Path(name).name
        if path not in fresh and path.resolve() not in spared and ledger.owns(path):
            moved = folder / "earlier" / f"{path.stem}-{digest(path)[:8]}.csv"
            files.write(moved, path.read_bytes())
            ledger.remove(path)
            note(f"{path.name} is from an earlier run. It is now {moved}.")
    files.write(listing, "\n".join(path.name for path in fresh))
