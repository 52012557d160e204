"""What next: each step appears when it should, and its command does what it says."""

import html
import re
import shlex
from pathlib import Path

import pandas as pd
import pytest

from ratecraft.models.sgd.factorisation import MF
from ratecraft.pipeline.settings.options import Stage
from tests.pipeline.contest import RIDGE, board, command, run, write_data
from tests.pipeline.report.pages import section, words


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """With a name that a shell would split."""
    (tmp_path / "Ann's entry").mkdir()
    monkeypatch.chdir(tmp_path)
    return tmp_path / "Ann's entry"


def steps(folder):
    items = re.findall(r"<li><strong>(.*?)\.</strong>(.*?)</li>", section(folder, "next"), re.S)
    return dict(items)


def follow(step):
    blocks = re.findall(r"<pre.*?>(.*?)</pre>", re.sub("</?span>", "", step), re.S)
    *texts, line = map(html.unescape, blocks)
    for text in texts:
        Path(re.search("<code>(.*?)</code>", step)[1]).write_text(text)
    return command(*shlex.split(line)[1:])


def test_a_model_that_stopped_too_soon_gets_longer(folder):
    run(folder, "mf.epochs = 5", until=Stage.REPORT)
    before = board(folder).rmse["mf"]
    follow(steps(folder)["Train mf for longer"])
    assert board(folder).rmse["mf"] < before
    run(folder, "mf.epochs = 300", until=Stage.REPORT)
    assert "Train mf for longer" not in steps(folder)


@pytest.mark.parametrize("metric", ["rmse", "qwk"])
def test_a_model_no_better_than_the_mean_comes_first(folder, metric):
    low = 'low = { kind = "sklearn.dummy.DummyRegressor", strategy = "constant", constant = 1 }'
    run(folder, f"{RIDGE}\n{low}", until=Stage.REPORT, metric=metric)
    title, step = next(iter(steps(folder).items()))
    assert title == "Leave out low"
    follow(step)
    assert "low" not in board(folder).index
    assert metric in board(folder)


def test_a_failed_model_is_named_at_the_top_and_first(folder, monkeypatch):
    monkeypatch.setattr(MF, "_predict", lambda *_: 1 / 0)
    run(folder, f"{RIDGE}\nmf = {{}}", until=Stage.REPORT)
    assert re.search("mf failed.*ZeroDivisionError", words(section(folder, "top")))
    assert next(iter(steps(folder))) == "Try mf again"


def test_a_real_loss_leads_back_to_the_better_run(folder):
    run(folder, RIDGE)
    best = board(folder).rmse["final"]
    run(folder, until=Stage.REPORT)
    follow(steps(folder)["Go back to run 1"])
    assert board(folder).rmse["final"] == best


def test_a_model_that_beats_the_blend_is_offered_alone(folder):
    blend = '[blend]\nmethod = "mean"\nmembers = ["ridge", "global_mean"]'
    run(folder, f"{RIDGE}\n{blend}", until=Stage.REPORT)
    follow(steps(folder)["Submit ridge alone"])
    assert board(folder).weight.dropna().to_dict() == {"ridge": 1}


def test_unused_files_and_columns_and_a_stronger_preset_are_offered(folder):
    write_data(folder / "data")
    train = pd.read_csv(folder / "data" / "train.csv")
    train.assign(**{'"food"': train["rating"] // 2}).to_csv(folder / "data/train.csv", index=False)
    (folder / "data" / "towns.csv").write_text("town,size\nAyr,3\nEly,2\n")
    command("run", folder / "data", "--out", folder / "out", "--preset", "baselines")
    offered = steps(folder)
    assert "--preset default" in words(offered["Run the default preset"])
    assert "towns.csv" in offered["Look at the unused files"]
    follow(offered["Look at the unused files"])
    assert (folder / "data" / "competition.toml").exists()
    assert "Own features: usual_value" in follow(offered["Make use of &#34;food&#34;"])


def test_a_few_erratic_people_are_named_but_are_no_segment(folder):
    write_data(folder / "data")
    wild = [(900 + n % 4, n // 4, 10 * (n // 4 % 2)) for n in range(120)]
    pd.DataFrame(wild).to_csv(folder / "data" / "train.csv", mode="a", header=False, index=False)
    run(folder, RIDGE, until=Stage.REPORT)
    assert not any("segment" in title for title in steps(folder))
    named = re.findall(r"<th>user (\d+)</th>", section(folder, "segments"))
    assert sorted(named[:4]) == ["900", "901", "902", "903"]
