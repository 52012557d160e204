import pandas as pd
import pytest

from ratecraft.features.digest import digest
from ratecraft.pipeline.datasets import loading
from ratecraft.pipeline.settings import preset
from ratecraft.pipeline.settings.options import Options, Stage
from ratecraft.pipeline.stages import features
from ratecraft.pipeline.store.cache import Cache
from tests.pipeline.contest import RIDGE, command, run, write_data


def read(options):
    return features.competition_of(options, preset.load("fast"), Cache(options.out))


@pytest.mark.parametrize("tested", [True, False])
def test_unchanged_files_are_not_read_again_and_give_the_same(tmp_path, monkeypatch, tested):
    data, options = tmp_path / "data", Options(tmp_path / "data", tmp_path / "out")
    write_data(data)
    items = {"item": range(30), "tags": ["a|b", "", "b"] * 10, "kind": ["x", "y", ""] * 10}
    pd.DataFrame(items).assign(since="2020-01-31").to_csv(data / "items.csv", index=False)
    if not tested:
        (data / "test.csv").unlink()
    first = read(options)
    monkeypatch.setattr(loading, "load", None)
    again = read(options)
    assert digest(again) == digest(first)
    assert len(again.data.train.values) == len(first.data.train)


def test_a_change_to_a_file_outside_the_folder_is_seen(tmp_path):
    data, options = tmp_path / "data", Options(tmp_path / "data", tmp_path / "out")
    write_data(data)
    (data / "competition.toml").write_text('test = "../asked.csv"')
    for count in (1, 2):
        (tmp_path / "asked.csv").write_text("user,item\n" + "1,1\n" * count)
        assert len(read(options).data.test) == count


def test_the_exported_folds_have_the_ids_as_typed(tmp_path):
    users = ["=a", "@b", "7.0", "-c", "+1e"]
    train = pd.DataFrame({"user": users * 4, "item": sorted("wxyz" * 5), "rating": range(20)})
    (tmp_path / "data").mkdir()
    train.to_csv(tmp_path / "data" / "train.csv", index=False)
    run(tmp_path, until=Stage.FEATURES)
    assert pd.read_csv(tmp_path / "out/build/folds.csv", dtype=str).user.tolist() == users * 4


def test_a_run_of_the_history_repeats_its_column_settings_and_seed(tmp_path):
    data, out = tmp_path / "data", tmp_path / "out"
    write_data(data)
    ignoring = '[[sides]]\nfile = "users.csv"\nkeys.user = "user"\ntypes.fan = "ignored"'
    (data / "competition.toml").write_text(ignoring)
    run(tmp_path, RIDGE, seed=3)
    first = (out / "submissions" / "submission.csv").read_bytes()
    (data / "competition.toml").unlink()
    run(tmp_path, RIDGE, seed=3)
    assert (out / "submissions" / "submission.csv").read_bytes() != first
    again = (
        "run",
        data,
        "--out",
        out,
        "--until",
        "submission",
        "--preset",
        out / "history/run-0001.toml",
    )
    assert "Fits: 0 to run" in command(*again)
    assert (out / "submissions" / "submission.csv").read_bytes() == first
    write_data(data, seed=1)
    assert "number: fan, age" in command(*again)
