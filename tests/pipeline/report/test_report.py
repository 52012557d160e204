import re

import numpy as np
import pandas as pd
import pytest

from ratecraft.pipeline.report.diagnostics import Diagnostics
from ratecraft.pipeline.report.segments import Segments
from ratecraft.pipeline.settings.options import Stage
from tests.pipeline.contest import RIDGE, board, run, write_data
from tests.pipeline.report.pages import page, rank, section, words

MARKUP = "<img src=x onerror=console.error(1)>"
NAME = f"=1+1 {MARKUP}"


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
    assert sections.startswith("leaderboard next blend curves errors segments steps")
    assert sections.endswith("drivers data ranking")
    assert sections.split() == re.findall(r'href="#(\w+)">', page(folder))
    assert not re.search(r"\bnan\b|(src|href)=\"(?!#|data:)", page(folder))


def test_users_text_stays_text(reported):
    folder, _ = reported
    assert "<img" not in page(folder)
    assert "<th>&lt;img src=x" in section(folder, "drivers")
    assert set(board(folder).data) == {f"'{NAME}"}


def test_the_top_names_the_file_and_the_gains(tmp_path):
    run(tmp_path)
    first = board(tmp_path).loc["final"]
    run(tmp_path, RIDGE, until=Stage.REPORT)
    table, top = board(tmp_path), words(section(tmp_path, "top"))
    assert "Upload submissions/submission.csv" in top
    assert table.submission["final"] in top
    best = table.rmse[table.baseline].min()
    assert f"best baseline {best - table.rmse['final']:.4f} better" in top
    assert f"previous run {first.rmse - table.rmse['final']:.4f} better" in top

    run(tmp_path, head="folds = 4", until=Stage.REPORT)
    loss = board(tmp_path).expected["final"] - table.expected["final"]
    assert f"{loss:.4f} worse run 2, mine, by expected score" in words(section(tmp_path, "top"))


def test_the_page_speaks_in_the_runs_metric(tmp_path):
    run(tmp_path, RIDGE, until=Stage.REPORT, metric="qwk")
    table = board(tmp_path)
    gain = table.qwk["final"] - table.qwk[table.baseline].max()
    assert f"best baseline {gain:.4f} better" in words(section(tmp_path, "top"))
    assert re.search(
        rf"Decided.*submitted.*{table.qwk['final']:.4f}", words(section(tmp_path, "steps"))
    )
    assert "<th>clipped" not in section(tmp_path, "leaderboard")  # it only repeats the blend
    for name in ("top", "leaderboard", "next", "segments", "steps"):
        assert "RMSE" not in section(tmp_path, name)


def test_segments_are_sizeable_and_add_up_to_the_final_score(reported):
    folder, results = reported
    kinds = Segments(results, np.arange(len(results.problem.ratings))).kinds()
    assert list(kinds) == ["Ratings known of the user", "Side table users"]
    for segments in kinds.values():
        rows, scores = np.array([(each.rows, each.score) for each in segments]).T
        assert rows.sum() == len(results.problem.ratings)
        assert min(each.users for each in segments) >= 10
        total = np.average(scores**2, weights=rows) ** 0.5
        assert total == pytest.approx(board(folder).rmse["final"], abs=1e-5)


def test_predictions_that_run_high_are_called_so_everywhere(tmp_path):
    high = 'high = { kind = "sklearn.dummy.DummyRegressor", strategy = "constant", constant = 9 }'
    results = run(tmp_path, f'{high}\n[blend]\nmethod = "mean"', 'minmax = "off"', Stage.REPORT)
    bias = 9 - results.problem.ratings.mean()
    assert f"they are {bias:.2f} too high" in section(tmp_path, "errors")
    assert "Prediction less rating" in section(tmp_path, "errors")
    assert Diagnostics(results).errors.mean() == pytest.approx(bias)


def test_curves_say_what_they_measure(reported):
    assert "Validation RMSE against Epoch" in section(reported[0], "curves")


def test_ranking_stands_alone_or_beside_the_ratings(tmp_path):
    rank(tmp_path / "out", "films")
    assert "0.4321" in page(tmp_path)
    assert "Users listed: 90." in page(tmp_path)
    assert page(tmp_path).count("<svg") == 6
    assert "recommendations.csv" in page(tmp_path)
    assert "ordering.csv" not in page(tmp_path)  # it has no rows
    assert "Leaderboard" not in page(tmp_path)
    run(tmp_path, until=Stage.REPORT)
    assert "0.4321" not in page(tmp_path)
    rank(tmp_path / "out", "films")
    assert all(text in page(tmp_path) for text in ("0.4321", "Leaderboard"))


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
