"""report.html: a part for the rating run and a part for the ranking track, whichever have run."""

import re
from pathlib import Path
from typing import Any, Literal

import jinja2
import pandas as pd

from ratecraft.pipeline import wording
from ratecraft.pipeline.store import files
from ratecraft.pipeline.store.cache import Cache
from ratecraft.pipeline.store.outputs import REPORT
from ratecraft.pipeline.terminal import printable


def _setting(value: object) -> str:
    if isinstance(value, list):
        return ", ".join(map(_setting, value)) or "none"
    return f"{value:.4g}" if isinstance(value, float) else printable(str(value))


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
    "setting": _setting,
}
_templates.tests["known"] = pd.notna


def write(
    out: Path, part: Literal["rating", "ranking"], name: str, synthetic: bool, **content: Any
) -> None:
    """Render one part, and write the page with the other part as it last was."""
    cache = Cache(out)
    html = _templates.get_template(f"{part}.html").render(name=name, synthetic=synthetic, **content)
    cache.put(f"report/{part}", {"name": name, "html": html})
    done = [each for key in ("rating", "ranking") if (each := cache.get(f"report/{key}"))]
    body = "".join(each["html"] for each in done)
    contents = re.findall(r'<section id="(\w+)">\s*<h2>(.*?)</h2>', body)
    top, opening, rest = body.partition("<section")
    whole = _templates.get_template("page.html").render(
        name=done[0]["name"], top=top, contents=contents, sections=opening + rest
    )
    files.write(out / REPORT, whole)
