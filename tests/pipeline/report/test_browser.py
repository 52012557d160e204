"""The report as Chromium lays it out: on a phone, a tablet and a desktop, and on A4 paper."""

import html
import itertools
import json
import os
import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from matplotlib.image import imread

from ratecraft.pipeline.settings.options import Stage
from tests.pipeline.contest import RIDGE, command, run, write_data
from tests.pipeline.report.pages import RANKERS, page, rank, section, words

BROWSER = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(not BROWSER, reason="Chromium is not installed")

PAGES = ("several runs", "another metric", "long names", "ranking only")
WIDTHS = (360, 768, 1200)
LONG = "Averyveryveryverylongname" * 4
MARKUP = "<img src=x onerror=console.error(1)>"
PROBE = """
function inspect(page) {
  page.querySelectorAll('details').forEach(each => each.open = true);
  const all = (query, within = page) => [...within.querySelectorAll(query)];
  const box = each => each.getBoundingClientRect(), width = page.documentElement.clientWidth;
  const meet = (a, b) => a.left < b.right && b.left < a.right
    && a.top + 2 < b.bottom && b.top + 2 < a.bottom;
  const crowded = list =>
    list.filter((a, n) => list.slice(0, n).some(b => meet(box(a), box(b))));
  const faults = {
    hidden: all('th, td, .tag, small').filter(each => !each.checkVisibility()),
    offPage: all('main *').filter(each => box(each).right > width),
    cut: all('.scroll, td, th').filter(each => each.scrollWidth > each.clientWidth + 1),
    crowded: [all('.tick'), ...all('svg').map(svg => all('text', svg))].flatMap(crowded),
    outside: all('svg text').filter(each => box(each).right > box(each.closest('svg')).right + 1),
    astray: all('tbody td').filter(cell => {
      const heading = cell.closest('table').rows[0].cells[cell.cellIndex];
      return heading && Math.abs(box(heading).left - box(cell).left) > 2;
    }),
    tiny: all('svg').filter(each => each.clientWidth < 280),
    foreign: all('img, script'),
  };
  return {
    text: page.body.innerText,
    faults: Object.entries(faults).flatMap(([kind, own]) =>
      own.map(each => `${kind}: ${each.outerHTML.slice(0, 120)}`)),
  };
}
onload = () => document.body.textContent = JSON.stringify(Object.fromEntries(
  [...document.querySelectorAll('iframe')].map(f => [f.title, inspect(f.contentDocument)])));
"""


def chromium(folder, *arguments):
    flags = [
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--allow-file-access-from-files",
        "--enable-logging=stderr",
        f"--user-data-dir={folder / 'profile'}",
    ] + ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    done = subprocess.run(
        [BROWSER, *flags, *arguments], capture_output=True, text=True, timeout=120
    )
    assert "CONSOLE" not in done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")
    several, metric, long, alone = (folder / name for name in PAGES)
    run(several)
    command("note", 1, "--public", 1.2345, "--text", "the first try", "--out", several / "out")
    run(several, RIDGE)
    run(several, f"{RIDGE}\nmf = {{ rank = 2, tuned = true }}", until=Stage.REPORT)
    rank(several / "out", "films")

    run(metric, RIDGE, until=Stage.REPORT, metric="qwk")

    write_data(long / "data")
    users = pd.read_csv(long / "data" / "users.csv").rename(columns={"fan": LONG, "age": MARKUP})
    (long / "data" / "users.csv").unlink()
    users.to_csv(long / "data" / f"{LONG}.csv", index=False)
    items = pd.DataFrame({"item": range(30), "title": [f"{LONG} {n}" for n in range(30)]})
    items.to_csv(long / "data" / "items.csv", index=False)
    (long / "data" / "competition.toml").write_text(f'name = "{LONG} {MARKUP}"')
    models = (RIDGE.replace("ridge", f"{LONG[:58]}{n}", 1) for n in range(10))
    run(long, "\n".join(models), until=Stage.REPORT)

    rank(alone / "out", "films")
    return folder


@pytest.fixture(scope="module")
def seen(folder):
    frames = (
        f'<iframe title="{name} {width}" src="{name}/out/reports/report.html" width="{width}" '
        'height="900" scrolling="no"></iframe>'
        for name, width in itertools.product(PAGES, WIDTHS)
    )
    (folder / "probe.html").write_text(f"<script>{PROBE}</script><body>{''.join(frames)}")
    shown = chromium(folder, "--dump-dom", (folder / "probe.html").as_uri())
    return json.loads(html.unescape(re.search(r"<body>(.*)</body>", shown, re.S)[1]))


@pytest.mark.parametrize("width", WIDTHS)
@pytest.mark.parametrize("name", PAGES)
def test_everything_can_be_reached_and_read(seen, name, width):
    assert seen[f"{name} {width}"]["faults"] == []


@pytest.mark.parametrize(
    ("name", "phrases"),
    [
        ("several runs", ["run 2, mine", "1.2345", "the first try", "model mf", "mf tuned"]),
        ("several runs", ["mean blend", "global_mean baseline", "log scale", "rank\xa0=\xa02"]),
        ("another metric", ["Expect a QWK", "Validated QWK", "higher is better"]),
        ("long names", [MARKUP, f"{LONG[:58]}9", f"{LONG} 2"]),
        ("ranking only", ["recommendations.csv", "The paper's model", "Coverage@25", *RANKERS]),
    ],
)
def test_a_phone_shows_what_a_desktop_does(seen, name, phrases):
    phone, desktop = (seen[f"{name} {width}"]["text"] for width in (WIDTHS[0], WIDTHS[-1]))
    assert phone.split() == desktop.split()
    assert [phrase for phrase in phrases if phrase not in phone] == []


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="Poppler is not installed")
@pytest.mark.parametrize("name", ["several runs", "long names"])
def test_it_prints_whole_and_in_colour(folder, name, tmp_path):
    pdf, report = tmp_path / "report.pdf", folder / name / "out" / "reports" / "report.html"
    chromium(folder, f"--print-to-pdf={pdf}", "--no-pdf-header-footer", report.as_uri())
    laid_out = subprocess.check_output(["pdftotext", "-bbox", pdf, "-"], text=True)
    sheets = [
        re.findall(r'xMin="(.*?)" yMin="(.*?)" xMax="(.*?)" yMax="(.*?)">(.*?)<', sheet)
        for sheet in laid_out.split('<page width="59')[1:]  # A4 is 595 points wide
    ]
    assert len(sheets) > 2
    for sheet in sheets:
        left, top, right, bottom = np.array([word[:4] for word in sheet], float).T
        meet = (left[:, None] + 1 < right) & (top[:, None] + 3 < bottom)
        assert not np.triu(meet & meet.T, 1).any()
        assert right.max() < 570

    texts = [html.unescape(" ".join(word[4] for word in sheet)) for sheet in sheets]
    for part in ("leaderboard", "blend", "segments", "drivers"):
        figures = re.findall(r"\d+\.\d+", words(section(folder / name, part)))
        assert [figure for figure in figures if figure not in " ".join(texts)] == []
    plots = re.findall(
        r'<figcaption>(.*?)</figcaption>.*?label="(.*?) against', page(folder / name)
    )
    assert len(plots) == page(folder / name).count("<svg")
    for caption, axis in plots:
        assert any(words(caption) in text and words(axis) in text for text in texts)

    at = str(1 + next(n for n, text in enumerate(texts) if "Users that cost most" in text))
    sheet = tmp_path / "sheet"
    subprocess.run(
        ["pdftoppm", "-png", "-r", "50", "-f", at, "-singlefile", pdf, sheet], check=True
    )
    red, _, blue = np.moveaxis(imread(f"{sheet}.png")[:, -90:, :3], 2, 0)  # where only bars are
    assert (blue - red > 0.5).sum() > 200
