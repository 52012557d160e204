import shutil
import tracemalloc

import numpy as np
import pandas as pd
import pytest

from ratecraft.pipeline.errors import UserError
from ratecraft.pipeline.saved import run as saved
from ratecraft.pipeline.store import archive
from tests.pipeline.contest import RIDGE, command, run, write_data


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved")
    truth = write_data(folder / "data", users=4000)
    results = run(
        folder, f'{RIDGE}\nfm = {{ rank = 4 }}\ngaussian = {{}}\n[blend]\nmethod = "mean"'
    )
    assert results.blended.blend.used() == ["ridge", "fm", "gaussian"]
    return folder, truth


def predict(folder, rows, *options):
    rows.to_csv(folder / "rows.csv", index=False)
    to, named = folder / "scored.csv", ("--preset", folder / "mine.toml")
    command("predict", folder / "rows.csv", "--out", folder / "out", "--to", to, *named, *options)
    return pd.read_csv(to)


def test_the_test_file_reproduces_the_submission(finished):
    folder, _ = finished
    predict(folder, pd.read_csv(folder / "data" / "test.csv"))
    submission = folder / "out" / "submissions" / "submission.csv"
    assert (folder / "scored.csv").read_bytes() == submission.read_bytes()


@pytest.mark.parametrize("count", [1, 200])
def test_so_does_any_part_in_any_order(finished, count):
    folder, _ = finished
    part = pd.read_csv(folder / "out" / "submissions" / "submission.csv").sample(
        count, random_state=1
    )
    scored = predict(folder, part[["item", "user"]])
    pd.testing.assert_frame_equal(scored, part.reset_index(drop=True), atol=1e-5)


def test_new_users_are_predicted_from_their_side_rows(finished):
    folder, _ = finished
    (folder / "new.csv").write_text("user,fan,age,shoe\n9001,1,25,42\n9002,0,55,42\n")
    rows = pd.DataFrame({"user": [9001, 9002, 9003], "item": 3})
    assert predict(folder, rows).rating.nunique() == 1
    keen, cool, unknown = predict(folder, rows, "--side", folder / "new.csv").rating
    assert keen > unknown + 1 > cool + 2


def test_a_file_of_strangers_is_predicted_and_pointed_out(finished):
    folder, _ = finished
    options = "predict", folder / "rows.csv", "--out", folder / "out", "--to", folder / "new.out"
    options += "--preset", folder / "mine.toml"
    (folder / "rows.csv").write_text("user,item\nu500,3\n")
    assert "No user id matches any of the run's" in command(*options)
    (folder / "new.csv").write_text("user,fan,age,shoe\nu500,1,25,42\n")
    assert "matches" not in command(*options, "--side", folder / "new.csv")


def test_saving_leaves_the_models_on_disk(tmp_path, monkeypatch):
    results = run(tmp_path, 'mf = { rank = 3000, epochs = 1 }\n[blend]\nmembers = ["mf"]')
    intervals = saved.load(tmp_path / "out").intervals  # learning them takes memory of its own
    monkeypatch.setattr(saved.Intervals, "learn", lambda *_: intervals)
    tracemalloc.start()
    saved.save(results, 0, tmp_path / "out")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < (tmp_path / "out" / saved.PATH).stat().st_size * 0.7


@pytest.mark.parametrize("level", [0.5, 0.9])
def test_intervals_hold_their_share_of_unseen_ratings(finished, level):
    folder, truth = finished
    scored = predict(folder, pd.read_csv(folder / "data" / "test.csv"), "--interval", level)
    assert scored.rating.between(scored.lower, scored.upper).all()
    assert np.mean((scored.lower <= truth) & (truth <= scored.upper)) == pytest.approx(
        level, abs=0.02
    )


def test_intervals_hold_nine_in_ten_hidden_emi_ratings(real_data, tmp_path):
    command("split", real_data / "MusicHackathon.zip", "--to", tmp_path, "--test-share", 0.1)
    run(tmp_path, RIDGE)
    scored = predict(tmp_path, pd.read_csv(tmp_path / "data" / "test.csv"), "--interval", 0.9)
    truth = pd.read_csv(tmp_path / "solution.csv").Rating
    assert 0.88 < truth.between(scored.lower, scored.upper).mean() < 0.92


def test_intervals_are_wider_where_less_is_known(finished):
    folder, _ = finished
    busiest = pd.read_csv(folder / "data" / "train.csv").user.value_counts().index[:20]
    rows = pd.DataFrame({"user": [*busiest, 9001, busiest[0]], "item": [3] * 21 + [999]})
    scored = predict(folder, rows, "--interval", 0.9)
    *known, new_user, new_item = scored.upper - scored.lower
    assert new_user > 1.2 * np.mean(known)
    assert new_item > 1.1 * known[0]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda content: content[: len(content) // 2], "is damaged"),
        (
            lambda content: content[:5000] + bytes([content[5000] ^ 1]) + content[5001:],
            "is damaged",
        ),
        (lambda _: archive.pack(["something else"]).source, "is damaged"),
        (lambda _: archive.pack({"format": saved.FORMAT + 1}).source, "later Ratecraft"),
    ],
)
def test_a_damaged_or_later_saved_run_is_refused(finished, tmp_path, change, message):
    path = tmp_path / "out" / saved.PATH
    path.parent.mkdir(parents=True)
    path.write_bytes(change((finished[0] / "out" / saved.PATH).read_bytes()))
    with pytest.raises(UserError, match=message):
        predict(tmp_path, pd.DataFrame({"user": [1], "item": [1]}))
    assert not (tmp_path / "scored.csv").exists()


def test_the_saved_run_is_all_that_is_needed(finished, tmp_path):
    rows = pd.DataFrame({"user": [500], "item": [1]})
    with pytest.raises(UserError, match="no saved run"):
        predict(tmp_path, rows)
    (tmp_path / "out" / "build").mkdir(parents=True)
    shutil.copy(finished[0] / "out" / saved.PATH, tmp_path / "out" / saved.PATH)
    shutil.copy(finished[0] / "mine.toml", tmp_path)
    assert predict(tmp_path, rows).equals(predict(finished[0], rows))


@pytest.mark.parametrize(
    "name",
    [
        "data/test.csv",
        "data/train.csv",
        "mine.toml",
        "out/submissions/final-*",
        "out/build/saved-run.zip",
    ],
)
def test_only_predictions_are_ever_written_over(finished, name):
    folder, _ = finished
    (name,) = folder.glob(name)
    before = (folder / name).read_bytes()
    with pytest.raises(UserError, match="exists, and is not a file of predict's"):
        command("predict", folder / "data/test.csv", "--out", folder / "out", "--to", folder / name)
    assert (folder / name).read_bytes() == before


def test_nor_are_predictions_that_are_being_read(finished):
    folder, _ = finished
    predict(folder, pd.DataFrame({"user": [1], "item": [1]}))
    options = "--out", folder / "out", "--preset", folder / "mine.toml"
    with pytest.raises(UserError, match="one of the inputs"):
        command("predict", folder / "scored.csv", "--to", folder / "scored.csv", *options)


def test_a_step_size_that_diverges_is_named_and_nothing_is_saved(tmp_path):
    with pytest.raises(UserError, match=r"Model mf: .*steps"):
        run(tmp_path, "mf = { steps = [50, 50, 50] }")
    assert not (tmp_path / "out" / saved.PATH).exists()
    assert not (tmp_path / "out" / "submissions").exists()


def test_a_loaded_run_outlives_its_file(tmp_path):
    results = run(tmp_path, "mf = { rank = 2 }")
    loaded = saved.load(tmp_path / "out")
    (tmp_path / "out" / saved.PATH).unlink()
    assert np.array_equal(loaded.predict(results.problem.test)[0], results.entry("final").test)
