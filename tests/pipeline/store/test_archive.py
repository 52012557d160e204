import tracemalloc
import zipfile
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from ratecraft.features.digest import digest
from ratecraft.pipeline.store import archive
from ratecraft.pipeline.store.cache import Cache
from ratecraft.pipeline.validation.known_ratings import KnownRatings


class Record(NamedTuple):
    plain: dict[str, list]
    ids: pd.Index
    matrix: sparse.csr_array
    known: KnownRatings


TABLE = np.arange(6, dtype=np.float32).reshape(2, 3)
RECORD = Record(
    {"$array": [None, True, 1.5, "text"]},
    pd.Index(["007", "7", ""], dtype="str"),
    sparse.csr_array(TABLE),
    KnownRatings(TABLE, TABLE.copy(), TABLE.T, np.array([np.inf])),
)


def test_values_come_back_equal_and_equal_arrays_are_stored_once():
    back = archive.pack(RECORD).open(Record)
    assert digest(back) == digest(RECORD)
    assert back.known.user_count is back.known.item_count


def test_a_record_is_stored_as_its_fields_and_checked_against_the_type_asked_for():
    packed = archive.pack(RECORD)
    assert b"KnownRatings" not in packed.source
    assert list(packed.open()["known"]) == ["user_count", "item_count", "lowest", "highest"]
    with pytest.raises(archive.DamagedError, match="user_count"):
        packed.open(KnownRatings)


def test_a_pickled_array_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as file:
        file.writestr(archive.MANIFEST, '{"$array": "a.npy"}')
        with file.open("a.npy", "w") as member:
            np.save(member, np.array([{}]))
    with pytest.raises(archive.DamagedError, match="allow_pickle"):
        archive.load(tmp_path / "a.zip")


def test_damage_to_any_byte_never_gives_a_wrong_value(tmp_path):
    cache, value = Cache(tmp_path), [np.arange(3.0), "text"]
    cache.put("entry", value)
    whole = cache.path("entry").read_bytes()
    for at in range(len(whole)):
        flipped = whole[:at] + bytes([whole[at] ^ (1 << at % 8)]) + whole[at + 1 :]
        for damaged in (flipped, whole[:at]):
            cache.path("entry").write_bytes(damaged)
            assert digest(cache.get("entry")) in (digest(None), digest(value))
    assert cache.fetch("entry", str, lambda: "rebuilt") == cache.get("entry") == "rebuilt"


def test_saved_models_pass_through_the_cache_without_being_held(tmp_path):
    cache, weights = Cache(tmp_path), np.arange(3_000_000.0)
    cache.put("fit", {"saved": archive.pack(weights)})
    tracemalloc.start()
    cache.put("copy", cache.get("fit"))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < weights.nbytes / 4
    assert np.array_equal(cache.get("copy")["saved"].open(), weights)
