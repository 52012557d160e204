import numpy as np
import pandas as pd

from ratecraft.features.digest import digest


def test_different_values_get_different_digests():
    values = [
        *(1, "1", 1.5, None, b"1", [1, [2]], [[1], 2], {"a": 1}, {"a": 2}),
        *(np.zeros(4), np.zeros((2, 2)), np.zeros(4, np.int64)),
        *(pd.Series(["ab", "c"]), pd.Series(["a", "bc"]), pd.Series(["a", "", "bc"])),
        *(pd.Series(["a", None]), pd.Series(["a", ""]), pd.Series([("a",), ()])),
        *(pd.Series(["a", "bc"], dtype="category"), pd.DataFrame({"a": [1]})),
        *(pd.DataFrame({"b": [1]}), pd.Series([""]), pd.Series([], dtype="str"), pd.Index(["a"])),
        *(pd.Series(pd.to_datetime([day])) for day in ("2020-01-01", "2020-01-02")),
    ]
    assert len({digest(value) for value in values}) == len(values)


def test_a_digest_depends_on_content_alone():
    assert digest({"a": 1, "b": 2}) == digest({"b": 2, "a": 1})
    joined = pd.concat([pd.Series(["x", "a"])[1:], pd.Series(["bc"])])
    assert digest(joined) == digest(pd.Series(["a", "bc"]))
