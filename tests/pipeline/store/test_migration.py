import pytest

from ratecraft.features.digest import digest
from ratecraft.pipeline.store import migration


@pytest.mark.parametrize(
    ("then", "now"),
    [
        ("from models.base import A", "from ratecraft.models.base import A"),
        ("from features import derived", "from ratecraft.features.encoding import derived"),
        ("from features.histories import A", "from ratecraft.features.history.histories import A"),
        ("from models.sgd import MF", "from ratecraft.models.sgd.factorisation import MF"),
        ("from models.gaussian import A", "from ratecraft.models.gaussian.model import A"),
        ("from models.trees import A", "from ratecraft.models.second_stage.trees import A"),
    ],
)
def test_following_a_moved_module_is_no_change_to_a_users_code(then, now):
    assert migration.code_checksum([now.encode()]) == digest([then.encode()])
    assert migration.code_checksum([f"{now}, B".encode()]) != digest([then.encode()])
