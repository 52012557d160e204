import os
import re
import shutil
import subprocess

import pandas as pd
import pytest

from ratecraft.pipeline.report import effects, ranking
from ratecraft.pipeline.report.diagnostics import Diagnostics
from ratecraft.pipeline.settings.options import Stage
from tests.pipeline.contest import AGE_EFFECT, FAN_EFFECT, RIDGE, board, run, write_data

MARKUP = "<img src=x onerror=console.error(1)>"
NAME = f"=1+1 {MARKUP}"
PROBE = """<iframe src="report.html" style="width: {width}px" onload="
  const page = this.contentDocument;
  document.title = JSON.stringify([
    page.documentElement.scrollWidth <= page.documentElement.clientWidth,
    [...page.querySelectorAll('.scroll')].every(each => each.scrollWidth <= each.clientWidth),
    [...page.querySelectorAll('svg')].filter(each => each.clientWidth > 200).length,
    page.querySelectorAll('img, script').length])"></iframe>"""


def rank(out, name):
    (out / "reports").mkdir(parents=True, exist_ok=True)
    (out / "reports" / "ranking.csv").write_text(
        "model,kendall_tau,mrr@10,users_listed\nfinal,0.4321,0.6,90\nease,,0.5,90\n"
    )
    curves = [f"{m},final,{n},0.{n}\n" for m in ("mrr", "map", "kendall_tau") for n in (5, 10)]
    (out / "reports" / "ranking_curves.csv").write_text(
        "metric,model,length,value\n" + "".join(curves)
    )
    (out / ".ratecraft").mkdir(exist_ok=True)
    ranking.write(out, name, synthetic=False)


def page(folder):
    return (folder / "out" / "reports" / "report.html").read_text()


@pytest.fixture(scope="module")
def reported(tmp_path_factory):
    """A run and a ranking on data whose name and columns hold markup and a formula."""
    folder = tmp_path_factory.mktemp("report")
    write_data(folder / "data")
    users = folder / "data" / "users.csv"
    pd.read_csv(users).rename(columns={"fan": MARKUP}).to_csv(users, index=False)
    (folder / "data" / "competition.toml").write_text(f'name = "{NAME}"')
    results = run(folder, f"{RIDGE}\nmf = {{ rank = 2 }}", until=Stage.REPORT)
    rank(folder / "out", NAME)
    return folder, results


def test_the_report_opens_with_the_result_and_has_every_section(reported):
    folder, _ = reported
    lead = re.search(r'class="lead">(.*?)</p>', page(folder))[1]
    assert f"{board(folder).rmse['final']:.4f}" in lead
    assert lead.startswith(f"Expect an RMSE of {board(folder).expected['final']:.4f} on the test")
    assert "3 random folds" in lead
    assert len(re.findall(r"\.( |$)", lead)) == 3
    sections = " ".join(re.findall(r'<section id="(\w+)"', page(folder)))
    assert sections == "leaderboard next blend curves errors segments steps drivers data ranking"
    assert not re.search(r"\bnan\b|(src|href)=\"(?!#|data:)", page(folder))


def test_users_text_stays_text(reported):
    folder, _ = reported
    assert "<img" not in page(folder)
    assert '<th class="wrap">&lt;img src=x' in page(folder)
    assert set(board(folder).data) == {f"'{NAME}"}


def test_the_drivers_are_the_planted_ones(reported):
    found = {effect.label: effect.size for effect in effects.effects(reported[1])["users"]}
    assert found == pytest.approx({MARKUP: FAN_EFFECT, "age": AGE_EFFECT}, abs=0.25)


def test_segments_divide_the_rows_and_add_up_to_the_final_score(reported):
    folder, results = reported
    for segments in Diagnostics(results).segments().values():
        assert sum(each.share for each in segments) == pytest.approx(1)
        total = sum(each.share * each.rmse**2 for each in segments)
        assert total**0.5 == pytest.approx(board(folder).rmse["final"], abs=1e-5)


@pytest.mark.parametrize("width", [360, 1200])
def test_chromium_shows_it_without_errors_or_sideways_scrolling(reported, tmp_path, width):
    browser = shutil.which("chromium") or shutil.which("chromium-browser")
    if not browser:
        pytest.skip("Chromium is not installed")
    (tmp_path / "report.html").write_text(page(reported[0]))
    (tmp_path / "probe.html").write_text(PROBE.format(width=width))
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
        "--dump-dom",
    ] + ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    arguments = [f"--user-data-dir={tmp_path / 'profile'}", (tmp_path / "probe.html").as_uri()]
    done = subprocess.run(
        [browser, *flags, *arguments], capture_output=True, text=True, timeout=120
    )
    assert "<title>[true,true,6,0]</title>" in done.stdout
    assert "CONSOLE" not in done.stderr


def test_ranking_stands_alone_or_beside_the_ratings(tmp_path):
    rank(tmp_path / "out", "films")
    assert "0.4321" in page(tmp_path)
    assert "Users listed: 90." in page(tmp_path)
    assert page(tmp_path).count("<svg") == 3
    assert "Leaderboard" not in page(tmp_path)
    run(tmp_path, until=Stage.REPORT)
    assert "0.4321" not in page(tmp_path)
    rank(tmp_path / "out", "films")
    assert all(text in page(tmp_path) for text in ("0.4321", "Leaderboard"))


def test_a_model_that_stopped_too_soon_is_pointed_out(tmp_path):
    for epochs, advised in ((5, True), (300, False)):
        run(tmp_path, f'mf.epochs = {epochs}\n[blend]\nmembers = ["mf"]', until=Stage.REPORT)
        assert ("mf was still falling" in page(tmp_path)) == advised
    assert "Other runs on the same data and folds" in page(tmp_path)


def test_only_the_last_stage_writes_the_page(tmp_path):
    run(tmp_path, until=Stage.TRAIN)
    assert set(board(tmp_path).stage) == {"model"}
    assert not (tmp_path / "out" / "reports" / "report.html").exists()


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize(
    "rows",
    [
        [(n % 7, n // 7, 3) for n in range(40)],
        [(1, n, n % 5) for n in range(12)],
        [(n, n % 2, n) for n in range(3)],
    ],
    ids=["constant ratings", "one user", "three ratings"],
)
def test_degenerate_data_still_gets_a_report(tmp_path, rows):
    (tmp_path / "data").mkdir()
    table = pd.DataFrame(rows, columns=["user", "item", "rating"])
    table.to_csv(tmp_path / "data" / "train.csv", index=False)
    run(tmp_path, RIDGE, until=Stage.REPORT)
    assert f"{board(tmp_path).rmse['final']:.4f}" in page(tmp_path)
    assert not re.search(r"\b(nan|inf)\b", page(tmp_path))
