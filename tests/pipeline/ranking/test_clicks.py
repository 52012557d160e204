"""The track on synthetic pairs without ratings, and the ranker that it saves."""

import io
import zipfile

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import ratecraft
from ratecraft.features.history.feedback import Catalogue, Units, gather
from ratecraft.pipeline.cli import app
from ratecraft.pipeline.datasets.loading import load
from ratecraft.pipeline.ranking.holdout import Holdout
from ratecraft.pipeline.store import outputs


def synthetic():
    """Users keep to the even items or to the odd ones. Their times are at random."""
    rng = np.random.default_rng(0)
    user, item = np.divmod(rng.permutation(300 * 60), 60)
    rows = pd.DataFrame({"user": user, "item": item, "time": 10**9 + 1000 * np.arange(len(user))})
    rows = rows[rng.random(len(user)) < np.where(user % 2 == item % 2, 0.4, 0.01)]
    held = rng.random(len(rows)) < 0.2
    return rows[~held], rows[held]


TRAIN, TEST = synthetic()
PAIRS = ["user", "item"]
NEWCOMERS = pd.DataFrame({"user": ["even"] * 3 + ["odd"] * 3, "item": [0, 2, 4, 1, 3, 5]})


def command(*words):
    done = CliRunner().invoke(app, list(map(str, words)))
    if done.exception:
        raise done.exception
    return done


def table(text):
    return pd.read_csv(io.StringIO(text))


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    data = tmp_path_factory.mktemp("data")
    TRAIN.to_csv(data / "train.csv", index=False)
    TEST.to_csv(data / "test.csv", index=False)
    (data / "sample_submission.csv").write_text(
        "user,picks\n7,1 2 3 4\nnobody,1 2 3 4\n2,1 2 3 4\n"
    )
    command("rank", data, "--out", out := tmp_path_factory.mktemp("out"), "--jobs", 2)
    return out


@pytest.fixture(scope="module")
def lists(out):
    return pd.read_csv(out / "submissions" / "recommendations.csv", dtype={"user": str})


def test_no_rating_is_fitted_or_shown(out):
    scores = pd.read_csv(out / "reports" / "ranking.csv", index_col="model")
    assert list(scores.index) == ["final", "user_cf_sum", "item_cf_sum", "most_liked"]
    assert scores.notna().all(axis=None) and not scores.filter(regex="tau|order|relevant").size
    assert scores.loc["final", "recall@10"] > 1.5 * scores.loc["most_liked", "recall@10"]
    assert not (out / "build" / "fits").exists() and not list(out.rglob("ordering.csv"))
    assert "Kendall" not in (out / outputs.REPORT).read_text()


def test_the_submission_follows_the_sample(out, lists):
    picks = lists.astype({"item": str}).groupby("user")["item"].agg(" ".join)
    expected = "user,picks\n" + "".join(f"{user},{picks[user]}\n" for user in ("7", "nobody", "2"))
    assert (out / "submissions" / "list_submission.csv").read_text() == expected
    assert lists["rank"].max() == 4


@pytest.mark.parametrize("metric", ["map", "ndcg", "recall"])
def test_score_agrees_with_the_tracks_table(out, tmp_path, metric):
    TEST.to_csv(solution := tmp_path / "solution.csv", index=False)
    path = out / "submissions" / "recommendations.csv"
    shown = command("score", path, "--solution", solution, "--metric", f"{metric}@4").stdout
    assert f"{pd.read_csv(out / 'reports' / 'ranking.csv')[f'{metric}@4'][0]:.4f}" in shown


def test_recommend_gives_known_users_the_runs_own_lists(out, lists):
    saved = ratecraft.load(out)
    for user in range(0, 300, 11):
        own = lists[lists["user"] == str(user)].astype({"user": int}).reset_index(drop=True)
        pd.testing.assert_frame_equal(saved.recommend(user), own, check_exact=True)
    done = command("recommend", "5", "nobody", "--out", out)
    assert done.stdout == lists[lists["user"].isin(["5", "nobody"])].to_csv(index=False)
    assert "Nothing is known of user 'nobody'" in done.stderr


def test_new_users_get_lists_that_follow_their_histories(out, tmp_path):
    path = tmp_path / "new.csv"
    path.write_text(NEWCOMERS.to_csv(index=False) + "odd,unheard of\n")
    done = command("recommend", "--history", path, "--top", 8, "--out", out)
    found = table(done.stdout)
    assert (found["item"] % 2).tolist() == [0] * 8 + [1] * 8
    assert found.merge(NEWCOMERS).empty and "left out: 1." in done.stderr
    alone = ratecraft.load(out).recommend("odd", NEWCOMERS, top=8)
    assert alone["item"].tolist() == found["item"][8:].tolist()


def test_a_known_users_new_rows_add_to_the_old_ones(out):
    saved = ratecraft.load(out)
    chosen = saved.recommend(6)[PAIRS][:1]
    seen = {*TRAIN["item"][TRAIN["user"] == 6], *chosen["item"]}
    assert set(saved.recommend(history=chosen, top=99)["item"]) == set(range(60)) - seen


def test_opposite_ratings_of_the_same_items_give_other_lists(tmp_path):
    (preset := tmp_path / "own.toml").write_text('models.mf = {}\nrankers.final.kind = "stacked"')
    rng = np.random.default_rng(0)
    user, item = (rng.random((300, 40)) < 0.5).nonzero()
    train = pd.DataFrame({"user": user, "item": item, "rating": 1 + 4 * (user % 2 == item % 2)})
    ranking = ratecraft.rank(train=train, preset=preset, top=5)
    history = train[:0].reindex(range(12)).assign(user=[900, 901] * 6, item=np.arange(12) // 2)
    history["rating"] = 1 + 4 * (history["user"] % 2 == history["item"] % 2)
    assert (ranking.recommend(history=history)["item"] % 2).tolist() == [0] * 5 + [1] * 5
    with pytest.raises(ratecraft.UserError, match="'9' is outside the scale, 1 to 5"):
        ranking.recommend(history=history.assign(rating=9))


def test_python_ranks_a_frame_and_the_answers_change_no_list():
    alone = ratecraft.rank(train=TRAIN[PAIRS], top=3, preset="quick", jobs=1)
    judged = ratecraft.rank(train=TRAIN[PAIRS], test=TEST[PAIRS], top=3, preset="quick", jobs=2)
    pd.testing.assert_frame_equal(alone.recommendations, judged.recommendations, check_exact=True)
    assert list(alone.scores["scored_on"]) == ["held-out training pairs"] * 2
    assert alone.scores["recall@10"][0] == pytest.approx(judged.scores["recall@10"][0], abs=0.1)
    assert alone.ordering is None and list(alone.submission["user"]) == list(TRAIN["user"].unique())
    with pytest.raises(ratecraft.UserError, match="only a ranker"):
        alone.predict(TEST)


def test_lists_look_forward_where_the_test_file_is_later():
    """Users walk along the items. Only time tells what lies ahead from what lies behind."""
    user, step = np.divmod(np.arange(400 * 9), 9)
    item = (np.random.default_rng(0).integers(80, size=400)[user] + step) % 80
    rows = pd.DataFrame({"user": user, "item": item, "time": 10**9 + 10**5 * (user + step)})
    ranking = ratecraft.rank(train=rows[step < 8], test=rows[step == 8], top=1, preset="quick")
    assert ranking.scores["recall@1"][0] > 0.9


LAST = TRAIN.groupby("user").tail(1)


@pytest.mark.parametrize(
    ("files", "later"),
    [
        ({"test": TEST}, None),
        ({"test": TEST.assign(time=TEST["time"] + 10**8)}, "all"),
        ({"test": LAST.assign(item=59 - LAST["item"], time=LAST["time"] + 1)[:150]}, "user"),
        ({"target_users": LAST[["user"]]}, "user"),
        ({"target_users": LAST[["user"]][:99]}, "all"),
        ({}, "all"),
        ({"train": TRAIN[PAIRS]}, None),
    ],
)
def test_validation_matches_the_task(tmp_path, files, later):
    for name, rows in ({"train": TRAIN} | files).items():
        rows.to_csv(tmp_path / f"{name}.csv", index=False)
    competition = load(tmp_path, for_lists=True)
    assert Holdout.matching(competition, Catalogue.learn(competition.data), 0).later == later


def test_counts_add_up_and_are_strengths_not_ratings(tmp_path):
    rows = TRAIN[PAIRS].assign(plays=np.resize([1, 3, 15], len(TRAIN)))
    pd.concat([rows, rows[:1].assign(plays=2)]).to_csv(tmp_path / "train.csv", index=False)
    data = load(tmp_path, for_lists=True).data
    feedback = gather(data, Catalogue.learn(data), Units.learn(data, None))
    assert feedback.liked.all() and len(feedback) == len(rows)
    np.testing.assert_allclose(np.unique(feedback.strength), [1 / 2, 2 / 3, 1])
    assert feedback.strength[0] == pytest.approx(2 / 3)


@pytest.mark.parametrize(
    ("preset", "message"),
    [
        ("rankers.ease = {}", "needs final = "),
        ('rankers.final.kind = "oracle"', "no kind 'oracle'"),
        ('rankers.final = { kind = "stacked", candidates = 0 }', "candidates = 0"),
        ('rankers.svm = { kind = "rank_svm", factors.ranks = 3 }', "no setting 'ranks'"),
    ],
)
def test_a_faulty_ranker_is_named(tmp_path, preset, message):
    (path := tmp_path / "own.toml").write_text(f'extends = "fast"\n{preset}\n')
    with pytest.raises(ratecraft.UserError, match=message):
        ratecraft.rank(train=TRAIN, preset=path)


def test_other_mistakes_get_a_message(out):
    spaced = {
        "train": TRAIN.assign(item="no. " + TRAIN["item"].astype(str)),
        "test": LAST[["user"]],
    }
    for mistake, message in (
        (lambda: ratecraft.rank(train=TRAIN, relevant=1), "--relevant is for ratings"),
        (lambda: ratecraft.rank(**spaced), "has a space in its id"),
        (lambda: command("recommend", "--out", out), "Name a user"),
        (lambda: ratecraft.load(out).recommend(history=NEWCOMERS.assign(item="x")), "no item id"),
    ):
        with pytest.raises(ratecraft.UserError, match=message):
            mistake()


def test_the_saved_ranker_is_data_that_is_checked_and_cleaned(tmp_path):
    ratecraft.rank(train=TRAIN[PAIRS], preset="quick", out=tmp_path)
    path = tmp_path / outputs.RANKER
    with zipfile.ZipFile(path) as stored:
        assert {name.rpartition(".")[2] for name in stored.namelist()} == {"json", "npy"}
        assert b"ratecraft" not in stored.read("manifest.json")
    path.write_bytes(path.read_bytes()[:-9000])
    with pytest.raises(ratecraft.UserError, match="is damaged"):
        command("recommend", "1", "--out", tmp_path)
    command("clean", "--out", tmp_path)
    with pytest.raises(ratecraft.UserError, match="no saved ranker"):
        command("recommend", "1", "--out", tmp_path)
    assert (tmp_path / "submissions" / "list_submission.csv").exists()
