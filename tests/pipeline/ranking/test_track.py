import numpy as np
import pandas as pd
import pytest
from scipy.stats import kendalltau
from typer.testing import CliRunner

import ratecraft
from ratecraft.pipeline.cli import app
from ratecraft.pipeline.commands.run import run as run_stages
from ratecraft.pipeline.ranking import track
from ratecraft.pipeline.settings.options import Options

PRESET = """
extends = "ranking"
models = { fm = false, gaussian = false, bayesian_fm = false, lightgbm = false, network = false }
rankers.final.lists = 200
"""


def synthetic():
    rng = np.random.default_rng(0)
    user, item = np.divmod(rng.permutation(80 * 50), 50)
    own = user % 2 == item % 2
    rows = pd.DataFrame(
        {
            "user": [f"{n:03}" for n in user],
            "item": [f"i{n}" for n in item],
            "rating": rng.normal(1 + own + item / 20, 0.5).round().clip(1, 5).astype(int),
            "timestamp": rng.integers(10**9, 10**9 + 10**7, len(user)),
        }
    )[rng.random(len(user)) < np.where(own, 0.55, 0.1)]
    stranger = rows[:2].assign(user="999", item=["i1", "unheard of"])
    return rows[:1000], pd.concat([rows[1000:], stranger], ignore_index=True)


TRAIN, TEST = synthetic()


class Run:
    def __init__(self, folder, test, train=TRAIN, jobs=1, **settings):
        self.out, self.data, preset = folder / "out", folder / "data", folder / "quick.toml"
        self.data.mkdir(exist_ok=True)
        preset.write_text(PRESET)
        train.to_csv(self.data / "train.csv", index=False)
        (self.data / "test.csv").unlink(missing_ok=True)
        if test is not None:
            test.to_csv(self.data / "test.csv", index=False)
        films = {"item": [f"i{n}" for n in range(51)], "title": [f"=Film {n}" for n in range(51)]}
        pd.DataFrame(films).to_csv(self.data / "items.csv", index=False)
        options = Options(self.data, self.out, str(preset), jobs=jobs)
        self.scores = track.run(options, **settings).scores
        self.lists, self.ordering = map(self.read, ("recommendations", "ordering"))

    def read(self, name):
        return pd.read_csv(self.out / "submissions" / f"{name}.csv", dtype={"user": str})


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return Run(tmp_path_factory.mktemp("track"), TEST)


def known(lists):
    return lists[lists["user"].isin(TRAIN["user"])]


def test_everyone_gets_ten_unrated_items_with_titles_as_text(run):
    assert list(run.lists) == ["user", "item", "rank", "score", "title"]
    assert set(run.lists["user"]) == {*TRAIN["user"], "999"}
    assert (run.lists["rank"] == np.tile(np.arange(1, 11), 81)).all()
    assert run.lists.merge(TRAIN, on=["user", "item"]).empty
    assert (run.lists["title"] == "'=Film " + run.lists["item"].str[1:]).all()


def test_titles_are_guarded_in_csv_and_not_in_python(run):
    assert ratecraft.load(run.out).recommend("003")["title"].str.startswith("=Film").all()
    assert ",'=Film" in CliRunner().invoke(app, ["recommend", "003", "--out", run.out]).stdout


def test_a_user_met_only_in_the_test_file_gets_the_most_liked_items(run):
    likes = TRAIN["item"][TRAIN["rating"] >= 4].value_counts()
    items = run.lists["item"][run.lists["user"] == "999"].tolist()
    assert likes[items].tolist() == likes[:10].tolist()
    assert run.read("recommendations.new_user")["item"].tolist() == items


def test_the_table_scores_the_files_that_were_written(run):
    pd.testing.assert_frame_equal(run.ordering[["user", "item"]], TEST[["user", "item"]])
    users = TEST.assign(score=run.ordering["score"]).groupby("user")
    taus = [
        np.nan_to_num(kendalltau(rows["rating"], rows["score"]).statistic)
        for _, rows in users
        if rows["rating"].nunique() > 1
    ]
    liked = TEST[TEST["rating"] >= 4]
    first_hits = run.lists.merge(liked, on=["user", "item"]).groupby("user")["rank"].min()
    table = pd.read_csv(run.out / "reports" / "ranking.csv", index_col="model")
    assert table.loc["final", "kendall_tau"] == pytest.approx(np.mean(taus))
    assert table.loc["final", "mrr@10"] == pytest.approx(
        (1 / first_hits).sum() / liked["user"].nunique()
    )
    assert table.loc["final", "ndcg@10"] > table.loc["most_liked", "ndcg@10"] + 0.1
    assert table.loc["final", "kendall_tau"] > 0.4


def test_the_three_experiments_reach_the_report(run):
    curves = pd.read_csv(run.out / "reports" / "ranking_curves.csv")
    lengths = curves.groupby("metric")["length"].unique().map(list).to_dict()
    steps = [5, 10, 15, 20, 25, 30]
    assert lengths == {"kendall_tau": list(range(5, 13)), "map": steps, "mrr": steps}
    assert set(curves["model"]) == set(run.scores.index)
    assert "MRR by list length" in (run.out / "reports" / "report.html").read_text()


def test_other_test_ratings_and_jobs_change_no_ordering_or_list(run, tmp_path):
    other = Run(tmp_path, TEST.assign(rating=6 - TEST["rating"]), jobs=2)
    pd.testing.assert_frame_equal(other.ordering, run.ordering, check_exact=True)
    pd.testing.assert_frame_equal(other.lists, run.lists, check_exact=True)
    assert other.scores.loc["final", "kendall_tau"] < -0.4


def test_other_test_pairs_change_no_recommendation(run, tmp_path):
    pairs = TEST[:99].assign(item=TEST["item"].to_numpy()[:-100:-1])
    other = Run(tmp_path, pairs)
    pd.testing.assert_frame_equal(other.lists, known(run.lists), check_exact=True)


@pytest.mark.parametrize("test", [TEST.drop(columns="rating"), None], ids=["unlabelled", "none"])
def test_without_labels_held_out_ratings_are_scored(run, tmp_path, test):
    other = Run(tmp_path, test)
    pd.testing.assert_frame_equal(known(other.lists), known(run.lists), check_exact=True)
    assert len(other.ordering) == (0 if test is None else len(TEST))
    final = other.scores.loc["final"]
    assert final["scored_on"] == "held-out training ratings"
    assert final["kendall_tau"] > 0.4 and final["ndcg@10"] > 0.3


def test_held_out_scores_of_shuffled_ratings_are_at_chance(tmp_path):
    shuffled = TRAIN.assign(rating=np.random.default_rng(0).permutation(TRAIN["rating"]))
    assert Run(tmp_path, None, shuffled).scores.loc["final", "kendall_tau"] < 0.2


def test_length_and_threshold_can_be_set_and_a_rerun_fits_nothing(tmp_path, capsys):
    first = Run(tmp_path, TEST, top=10**6, relevant=5)
    assert len(known(first.lists)) == 80 * 51 - len(TRAIN)  # items.csv has one that nobody rated
    assert first.scores.loc["final", "users_listed"] == TEST["user"][TEST["rating"] == 5].nunique()
    capsys.readouterr()
    Run(tmp_path, TEST, top=10**6, relevant=5)
    assert capsys.readouterr().out.count("Fits: 0 to run") == 3


def test_a_test_file_with_nothing_to_score_gives_empty_cells(tmp_path):
    final = Run(tmp_path, TEST.assign(rating=TEST["user"].astype(int) % 3 + 1)).scores.loc["final"]
    assert final[["kendall_tau", "ndcg@10"]].isna().all()
    assert final["users_not_listed"] == final["users_not_ordered"] == TEST["user"].nunique()


def test_a_bad_threshold_leaves_the_outputs_alone(run):
    arguments = ["rank", str(run.data), "--out", str(run.out), "--relevant", "9"]
    assert "--relevant 9" in str(CliRunner().invoke(app, arguments).exception)
    pd.testing.assert_frame_equal(run.read("recommendations"), run.lists)


def test_each_tracks_outputs_stay_only_beside_those_of_the_same_data(tmp_path):
    ranked = Run(tmp_path, TEST)
    options = Options(ranked.data, ranked.out, "baselines")

    def present():
        ours = "submissions/ordering.csv", "submissions/list_submission.csv", "reports/ranking.csv"
        (kept,) = {(ranked.out / name).exists() for name in (*ours, "build/saved-ranker.zip")}
        page = (ranked.out / "reports" / "report.html").read_text()
        return [kept, (ranked.out / "submissions/submission.csv").exists(), 'id="ranking"' in page]

    run_stages(options)
    assert present() == [True, True, True]
    TEST[1:].to_csv(ranked.data / "test.csv", index=False)
    run_stages(options)
    assert present() == [False, True, False]
    assert len(list(ranked.out.glob("submissions/earlier/ordering-*.csv"))) == 1
    Run(tmp_path, TEST)
    assert present() == [True, False, True]
