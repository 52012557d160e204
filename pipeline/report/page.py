"""report.html: a part for the rating run and a part for the ranking track, whichever have run."""

from pathlib import Path
from typing import Any, Literal

import jinja2
import pandas as pd

from ratecraft.pipeline import wording
from ratecraft.pipeline.store import files
from ratecraft.pipeline.store.cache import Cache
from ratecraft.pipeline.store.outputs import REPORT
from ratecraft.pipeline.terminal import printable

_templates = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters |= {
    "score": wording.score,
    "signed": lambda *figure: wording.signed(*figure).replace("-", "−"),
    "duration": wording.duration,
    "share": wording.share,
    "count": "{:,}".format,
    "printable": printable,
}
_templates.tests["known"] = pd.notna


def write(
    out: Path, part: Literal["rating", "ranking"], name: str, synthetic: bool, **content: Any
) -> None:
    """Render one part, and write the page with the other part as it last was."""
    cache = Cache(out)
    html = _templates.get_template(f"{part}.html").render(name=name, synthetic=synthetic, **content)
    cache.put(f"report/{part}", {"name": name, "html": html})
    parts = {each: cache.get(f"report/{each}") for each in ("rating", "ranking")}
    files.write(out / REPORT, _templates.get_template("page.html").render(parts))
