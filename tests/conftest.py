import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, max_examples=50, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The folder that holds MusicHackathon.zip, ml-100k.zip and jester.zip."""
    folder = os.environ.get("RATECRAFT_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("set RATECRAFT_DATA to the folder of real data sets")
    return Path(folder).resolve()
