from pathlib import Path

import pandas as pd
import pytest

NOTEBOOK = Path(__file__).parents[2] / "docs" / "weekend.ipynb"


def test_the_example_goes_from_frames_through_a_feature_to_a_submission(tmp_path):
    nbclient, nbformat = map(pytest.importorskip, ("nbclient", "nbformat"))
    notebook = nbformat.read(NOTEBOOK, as_version=4)
    nbclient.execute(notebook, cwd=str(tmp_path), timeout=600)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    printed = "".join(output.text for output in outputs if output.get("name") == "stdout")
    assert printed.index("Fits:") < printed.index("final") < printed.index("feature distance")
    assert "a real gain" in printed
    assert not [output for output in outputs if output.get("name") == "stderr"]
    assert [path.name for path in tmp_path.iterdir()] == ["submission.csv"]
    assert pd.read_csv(tmp_path / "submission.csv").rating.between(1, 5).all()
