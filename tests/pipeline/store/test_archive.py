import tracemalloc
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from ratecraft.pipeline.store import packing
from ratecraft.pipeline.store.cache import Cache
from ratecraft.pipeline.store.keys import key
from ratecraft.pipeline.validation.known import Experience


def test_values_come_back_equal():
    shared = np.arange(6, dtype=np.float32).reshape(2, 3)
    value = {
        (1, "a"): [None, True, 1.5, b"raw"],
        "ids": pd.Index(["007", "7"], dtype="str"),
        "matrix": sparse.csr_array(shared),
        "object": Experience(shared, shared, shared.T, np.array([np.inf])),
    }
    back = packing.unpack(packing.pack(value))
    assert key(back) == key(value)
    assert back["object"].user_count is back["object"].item_count


def test_other_classes_are_neither_stored_nor_built(monkeypatch):
    @dataclass
    class Other:
        size: int

    with pytest.raises(TypeError, match="Other"):
        packing.pack(Other(1))
    content = packing.pack(Experience(*np.zeros((4, 1))))
    monkeypatch.setattr(packing, "OWN_PACKAGES", ("models.",))
    with pytest.raises(packing.DamagedError, match="unknown class"):
        packing.unpack(content)


def test_damage_to_any_byte_never_gives_a_wrong_value(tmp_path):
    cache, value = Cache(tmp_path), [np.arange(3.0), "text"]
    cache.put("entry", value)
    whole = cache.path("entry").read_bytes()
    for at in range(len(whole)):
        flipped = whole[:at] + bytes([whole[at] ^ (1 << at % 8)]) + whole[at + 1 :]
        for damaged in (flipped, whole[:at]):
            cache.path("entry").write_bytes(damaged)
            assert key(cache.get("entry")) in (key(None), key(value))
    assert cache.fetch("entry", lambda: "rebuilt") == cache.get("entry") == "rebuilt"


def test_saved_models_pass_through_the_cache_without_being_held(tmp_path):
    cache, weights = Cache(tmp_path), np.arange(3_000_000.0)
    cache.put("fit", {"saved": packing.pack(weights)})
    tracemalloc.start()
    cache.put("copy", cache.get("fit"))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < weights.nbytes / 4
    assert np.array_equal(packing.unpack(cache.get("copy")["saved"]), weights)
