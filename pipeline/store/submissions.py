"""Writing to ``submissions/``, so that no file left there passes for part of the latest result."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal

from ratecraft.pipeline.store import files
from ratecraft.pipeline.store.cache import Cache
from ratecraft.pipeline.store.ledger import KEPT_FINALS, STATE, Ledger, file_digest
from ratecraft.pipeline.store.outputs import RANKER, REPORT
from ratecraft.pipeline.terminal import say

Track = Literal["rating", "ranking"]
RANKING_FILES = (
    "ordering.csv",
    "recommendations.csv",
    "recommendations.new_user.csv",
    "list_submission.csv",
)
REPORTS = {
    "rating": ("leaderboard.csv", "out_of_fold.csv"),
    "ranking": ("ranking.csv", "ranking_curves.csv"),
}


def publish(
    out: Path, track: Track, data: str, contents: Mapping[Path, bytes], inputs: Sequence[Path]
) -> None:
    """Write a track's files, and retire those of its last run that they do not renew.

    The other track's go too, if ``data``, a digest of the ratings and test rows, is not theirs.
    """
    ledger, state = Ledger(out), out / STATE / "data.json"
    files.write_all(contents, inputs)
    last = {}
    with suppress(OSError, ValueError):
        last = dict(json.loads(state.read_bytes()))
    others = [each for each in REPORTS if each != track and last.get(each) != data]
    for other in others:
        stale = [out / "reports" / name for name in REPORTS[other]]
        stale += [out / RANKER] * (other == "ranking")
        if sum(map(ledger.remove, [*stale, Cache(out).path(f"report/{other}")])):
            ledger.remove(out / REPORT)
    for path in sorted((out / "submissions").glob("*.csv")):
        of = "ranking" if path.name in RANKING_FILES else "rating"
        spared = path in contents or files.is_among(path, inputs) or path.match(KEPT_FINALS)
        if of in (track, *others) and not spared and ledger.owns(path):
            if path.name != "submission.csv" and ledger.was_predicted(path):
                continue  # the user asked for it to be here
            moved = path.parent / "earlier" / f"{path.stem}-{file_digest(path)[:8]}.csv"
            files.write(moved, path.read_bytes())
            ledger.remove(path)
            say(f"{path.name} is from an earlier run. It is now {moved}.")
    files.write(state, json.dumps(last | {track: data}))
