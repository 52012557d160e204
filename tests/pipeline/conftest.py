import itertools

import numpy as np
import pytest

from ratecraft.pipeline.datasets.loading import load
from ratecraft.pipeline.errors import UserError

TRAIN = "user,item,rating\n1,10,4\n1,20,2.5\n2,10,5\n2,30,1\n3,20,3\n3,30,4\n"
TEST = "user,item\n1,30\n2,20\n3,10\n"


@pytest.fixture
def folder(tmp_path):
    """Make a new folder: a small train.csv and test.csv, plus or (with None) less other files."""
    numbers = itertools.count()

    def make(files=None):
        path = tmp_path / f"data {next(numbers)}"
        path.mkdir()
        for name, content in ({"train.csv": TRAIN, "test.csv": TEST} | (files or {})).items():
            if content is not None:
                (path / name).parent.mkdir(parents=True, exist_ok=True)
                (path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return make


@pytest.fixture
def read(folder):
    return lambda files=None, **options: load(folder(files), **options)


@pytest.fixture
def only(read):
    """Load these files and no others."""
    return lambda files, **options: read({"train.csv": None, "test.csv": None} | files, **options)


@pytest.fixture
def refusal(read):
    def message(files=None, **options):
        with pytest.raises(UserError) as caught:
            read(files, **options)
        return str(caught.value)

    return message


@pytest.fixture
def submitted():
    """The submission in which the test rows are predicted as 1, 2, 3 and so on."""

    def render(form):
        return form.render(np.arange(1.0, len(form.order) + 1), (0, 100)).decode()

    return render
