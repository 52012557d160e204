"""Plain lines that say what each file and column was taken for."""

from collections import defaultdict
from collections.abc import Iterable

import pandas as pd

from ratecraft.features.tables import SideTable, is_text, keys_of
from ratecraft.pipeline.competition.gathering import is_pairs
from ratecraft.pipeline.competition.sides import ReadSide
from ratecraft.pipeline.reading.folder import Folder
from ratecraft.pipeline.reading.ids import among, canonical, is_rounded, rated_before
from ratecraft.pipeline.reading.table import Table
from ratecraft.pipeline.settings.description import Roles, Submission, Train, TypedFile

SHOWN = 6


def few(names: list[str]) -> str:
    more = f" and {len(names) - SHOWN} more" if len(names) > SHOWN else ""
    return ", ".join(names[:SHOWN]) + more


def _types(spec: TypedFile, values: pd.DataFrame) -> list[str]:
    by_type = defaultdict(list)
    for name, dtype in values.dtypes.items():
        kind = {"f": "number", "M": "date"}.get(
            dtype.kind, "text" if is_text(values[name]) else "list"
        )
        if isinstance(dtype, pd.CategoricalDtype):
            kind = "ordered" if dtype.ordered else "category"
        by_type[kind].append(str(name))
    by_type["ignored"] = spec.typed("ignored")
    return [f"  {kind}: {few(names)}" for kind, names in by_type.items() if names]


def _unreadable(table: Table, values: pd.DataFrame) -> list[str]:
    """Cells of number and date columns that hold something else."""
    counts = []
    for name in values.columns.intersection(table.columns):
        if values[name].dtype.kind not in "fM" or not values[name].hasnans:
            continue
        lost = values[name].isna() & (table.text(name) != "")
        if lost.any():
            counts.append(f"{name} {lost.sum():,} (as {table.text(name)[lost].iloc[0][:20]!r})")
    return [f"  cells taken as missing: {few(counts)}"] if counts else []


def _remarks(table: Table) -> list[str]:
    return [f"  {remark}" for remark in table.remarks]


def training(
    table: Table, values: pd.DataFrame, roles: Roles, spec: Train, scale: tuple[float, float]
) -> list[str]:
    shown = roles.columns()
    rating = {"counts": "count", "none": ""}.get(spec.values or "", "rating")
    shown = {rating if role == "rating" else role: name for role, name in shown.items()}
    named = ", ".join(f"{role} = {name}" for role, name in shown.items() if role)
    low, high = scale
    lines = [f"{table.name}: {len(table):,} training ratings, on a scale of {low:g} to {high:g}"]
    if rating != "rating":
        counts = f", with counts from {low:g} to {high:g} as strengths" if rating else ""
        lines = [f"{table.name}: {len(table):,} training pairs without ratings{counts}"]
    lines.append(f"  {named}" + ("" if table.has_header else " (no header, so by position)"))
    if roles.pattern:
        lines.append(f"  {roles.pair} is read as {roles.pattern}")
    for column in filter(None, (roles.user, roles.item)):
        codes, ids = table.distinct(column)
        if rounded := is_rounded(ids)[codes].sum():
            lines.append(f"  rows whose {column} a spreadsheet has rounded, kept: {rounded:,}")
    return lines + _types(spec, values) + _unreadable(table, values) + _remarks(table)


def lacking(columns: list[str], spec: TypedFile, has_test: bool) -> list[str]:
    why = "not in the test file" if has_test else "given no type in competition.toml"
    reviews = spec.typed("review")
    lines = {
        f"{why}, so never a feature": [name for name in columns if name not in reviews],
        "reviews, which describe their user and item for other rows only": reviews,
    }
    return [f"  {what}: {few(names)}" for what, names in lines.items() if names]


def testing(
    table: Table,
    answers: str | None,
    asked: pd.DataFrame,
    trained: pd.DataFrame,
    seen: dict[str, pd.Series],
    has_ratings: bool,
) -> list[str]:
    unknown = {role: 1 - among(asked[role], ids).mean() for role, ids in seen.items()}
    shares = ", ".join(f"{share:.1%} {role}" for role, share in unknown.items())
    where = "" if answers == table.name else f", in {answers},"
    labels = f", whose ratings{where} are used only for test_rmse" if answers else ""
    labels = labels if has_ratings else ", which are used only to score the lists"
    lines = [
        f"{table.name}: {len(table):,} test rows{labels}",
        f"  rows with an id unknown to the training file: {shares}",
    ]
    if (rated := rated_before(asked, trained)).any():
        share = f"{rated.sum():,} ({rated.mean():.1%})"
        flatters = ", which flatters test_rmse" if answers else ""
        flatters = flatters if has_ratings else ", and so in no list"
        lines.append(f"  rows whose pair is in the training file too{flatters}: {share}")
    return lines + _remarks(table)


def side(read: ReadSide, used: SideTable, rows: list[pd.DataFrame]) -> list[str]:
    """``used`` is the table less any pairs that could give training ratings away."""
    table, spec, built = read.text, read.parts[0], read.built
    keys = " and ".join(f"{role} = {name}" for role, name in spec.keys.items())
    what, count = f"side table of {len(built.ids):,} rows", f"{len(read.kept):,} rows"
    if spec.link:
        what = f"{count} of links between {len(built.ids):,} {built.keys[0]}s"
        keys += f", linked to {spec.link}"
    elif built.linked:
        what = f"{len(built.ids):,} pairs without ratings, used as implicit feedback"
    elif spec.is_gathered:
        what = f"{count}, gathered into a side table of {len(built.ids):,}"
    values = built.values[built.values.columns.intersection(list(spec.types))]
    lines = [
        f"{table.name}: {what}, {keys}",
        *_types(spec, values if built.linked else built.values),
    ]
    if not spec.is_gathered:
        lines += _unreadable(read.kept, built.values)
    keyed = (keys_of(dict(built.ids), each) for each in rows)
    found = sum(pd.Index(theirs).isin(ours).sum() for ours, theirs in keyed) / sum(map(len, rows))
    if len(used.ids) < len(built.ids):
        dropped = len(built.ids) - len(used.ids)
        lines.append(
            f"  pairs of the training file, left out as the test file's are not listed: {dropped:,}"
        )
    elif built.linked and is_pairs(built):
        lines.append(f"  rows whose pair it lists: {found:.1%}")
    else:
        lines.append(f"  rows with an id unknown to it: {1 - found:.1%}")
    if spec.title:
        lines.append(f"  titles: {spec.title}")
    if short := (table.surplus < 0).sum():
        lines.append(f"  short rows, padded with empty cells: {short:,}")
    if long := (table.surplus > 0).sum():
        lines.append(f"  long rows, whose rest belongs to the last column: {long:,}")
    if table.faults:
        lines.append(f"  odd lines, read past: {len(table.faults):,} ({table.faults[0]})")
    lines += _remarks(table)
    if dropped := len(table) - len(read.kept):
        lines.append(f"  repeated rows and rows without an id, left out: {dropped:,}")
    return lines


def submission(spec: Submission, sample: Table | None, rows: int, metric: str | None) -> list[str]:
    if sample is None:
        return []
    sources = spec.copies | spec.patterns
    sources |= {name: f"the row number, from {first}" for name, first in spec.counters.items()}
    columns = [f"{name} = {sources.get(name, 'the prediction')}" for name in spec.columns or ()]
    lines = [f"{sample.name}: sample submission, {', '.join(columns)}"]
    if len(sample) < rows:
        lines.append(f"  it shows {len(sample):,} rows; the submission has all {rows:,}")
    shown = canonical(sample.distinct(str(spec.prediction))[1])
    if metric is None and len(shown) > 1 and shown.str.fullmatch("-?[0-9]+").all():
        lines.append(
            "  its predictions are whole numbers; if whole ratings are scored, set "
            'metric = "accuracy" (or "f1" or "qwk") in competition.toml'
        )
    return lines


def code_pages(tables: Iterable[Table], expected: str | None) -> list[str]:
    guessed = {table.spec.file: table.code_page for table in tables}
    return [
        f"{name} is not UTF-8, and was read as {found}. If its letters come out wrong, set its "
        "encoding in competition.toml."
        for name, found in guessed.items()
        if found not in (None, expected)
    ]


def unused(folder: Folder, used: set[str], reasons: dict[str, str]) -> list[str]:
    parts = {member for name in folder.tables for member in folder.members(name)}
    names = [*folder.tables, *(name for name in folder.files if name not in parts)]
    why = {
        name: reasons.get(name) or folder.fault(name)
        for name in names
        if folder.members(name)[0] not in used
    }
    by_reason = defaultdict(list)
    for name, reason in why.items():
        by_reason[f" ({reason})" if reason else ""].append(name)
    return [f"Not used: {few(names)}{reason}" for reason, names in by_reason.items()]
