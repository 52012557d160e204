import pandas as pd
import pytest

from ratecraft.features.digest import digest
from ratecraft.pipeline.datasets import loading
from ratecraft.pipeline.settings.options import Options
from ratecraft.pipeline.stages import features
from tests.pipeline.contest import write_data


@pytest.mark.parametrize("tested", [True, False])
def test_unchanged_files_are_not_read_again_and_give_the_same(tmp_path, monkeypatch, tested):
    data, options = tmp_path / "data", Options(tmp_path / "data", tmp_path / "out")
    write_data(data)
    items = {"item": range(30), "tags": ["a|b", "", "b"] * 10, "kind": ["x", "y", ""] * 10}
    pd.DataFrame(items).assign(since="2020-01-31").to_csv(data / "items.csv", index=False)
    if not tested:
        (data / "test.csv").unlink()
    first = features.read(options, False)
    monkeypatch.setattr(loading, "load", None)
    again = features.read(options, False)
    assert digest(again) == digest(first)
    assert len(again.data.train.values) == len(first.data.train)


def test_a_change_to_a_file_outside_the_folder_is_seen(tmp_path):
    data, options = tmp_path / "data", Options(tmp_path / "data", tmp_path / "out")
    write_data(data)
    (data / "competition.toml").write_text('test = "../asked.csv"')
    for count in (1, 2):
        (tmp_path / "asked.csv").write_text("user,item\n" + "1,1\n" * count)
        assert len(features.read(options, False).data.test) == count
