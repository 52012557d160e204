"""The submission stage: a checked file for the final prediction and for each model."""

from pipeline import files, keys
from pipeline.results import Results
from pipeline.terminal import say


def write(results: Results) -> None:
    """Check every file before writing any. Each final also stays under a name of its own."""
    form = results.competition.form
    if form is None:
        say("There is no test file, so no submission is written.")
        return
    contents = {
        entry.name: form.render(entry.test, results.problem.scale)
        for entry in results.entries
        if entry.stage in ("model", "final")
    }
    final = contents.pop("final")
    contents[f"final-{results.preset.name}-{keys.key(final)[:8]}"] = final
    contents["submission"] = final
    folder = results.options.out / "submissions"
    for name, content in contents.items():
        files.write(folder / f"{name}.csv", content)
    say(f"Submission: {folder / 'submission.csv'}")
