import numpy as np
import pandas as pd

from ratecraft.pipeline.store import keys


def test_different_values_get_different_keys():
    values = [
        *(1, "1", 1.5, None, b"1", [1, [2]], [[1], 2], {"a": 1}, {"a": 2}),
        *(np.zeros(4), np.zeros((2, 2)), np.zeros(4, np.int64)),
        *(pd.Series(["ab", "c"]), pd.Series(["a", "bc"]), pd.Series(["a", "", "bc"])),
        *(pd.Series(["a", None]), pd.Series(["a", ""]), pd.Series([("a",), ()])),
        *(pd.Series(["a", "bc"], dtype="category"), pd.DataFrame({"a": [1]})),
        *(pd.DataFrame({"b": [1]}), pd.Series([""]), pd.Series([], dtype="str"), pd.Index(["a"])),
        *(pd.Series(pd.to_datetime([day])) for day in ("2020-01-01", "2020-01-02")),
    ]
    assert len({keys.key(value) for value in values}) == len(values)


def test_a_key_depends_on_content_alone():
    assert keys.key({"a": 1, "b": 2}) == keys.key({"b": 2, "a": 1})
    joined = pd.concat([pd.Series(["x", "a"])[1:], pd.Series(["bc"])])
    assert keys.key(joined) == keys.key(pd.Series(["a", "bc"]))


def test_code_keys_follow_imports_and_nothing_else(tmp_path, monkeypatch):
    def key_with(name, source):
        (tmp_path / "models" / f"{name}.py").write_text(source)
        return keys.code_key.__wrapped__("models.outer")

    (tmp_path / "models").mkdir()
    monkeypatch.setattr(keys, "ROOT", tmp_path)
    key_with("inner", "STEP = 1")
    first = key_with("outer", "from models import inner")
    assert key_with("unrelated", "STEP = 1") == first
    assert key_with("inner", "STEP = 2") != first
