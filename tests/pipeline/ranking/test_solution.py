import math

import pytest

from ratecraft.pipeline.commands.score import score
from ratecraft.pipeline.errors import UserError
from ratecraft.pipeline.ranking.solution import ListMetric, ListSolution

LISTS = "user,items\n1,11 12 13\n2,14\n3,15 16\n"
# User 1 has hits in places 1 and 3, user 2 in place 2, and user 3 has none.
ENTRY = "user,items\n3,\n2,19 14 14\n1,11 11 13 12\n9,11 12\n"
EXPECTED = {
    "map@3": ((1 + 2 / 3) / 3 + 1 / 2) / 3,
    "ndcg@3": (1.5 / (1.5 + 1 / math.log2(3)) + 1 / math.log2(3)) / 3,
    "recall@3": (2 / 3 + 1) / 3,
    "recall@1": 1 / 9,
}


@pytest.fixture
def files(tmp_path):
    def write(solution, entry):
        (tmp_path / "solution.txt").write_text(solution)
        (tmp_path / "entry.csv").write_text(entry)
        return [tmp_path / "entry.csv"], tmp_path / "solution.txt"

    return write


@pytest.mark.parametrize("name", EXPECTED)
@pytest.mark.parametrize(
    ("solution", "entry"),
    [
        (LISTS, ENTRY),
        ("1 11 12 13\n2 14\n3 15 16\n", ENTRY.replace("user,items", "Id,Predicted")),
        ("item,user\n11,1\n12,1\n13,1\n14,2\n15,3\n16,3\n16,3\n", ENTRY),
        (LISTS, "user,item,rank\n1,13,3\n1,11,1\n1,17,2\n2,14,2\n2,19,1\n3,11,1\n"),
    ],
)
def test_lists_are_scored_in_any_layout(files, solution, entry, name):
    (path,), truth = files(solution, entry)
    (found,) = ListSolution.read(truth, ListMetric.named(name)).scores(path).values()
    assert found == pytest.approx(EXPECTED[name])


def test_the_best_file_leads_and_users_count_in_their_own_part(files, tmp_path, capsys):
    solution = "user,items,Usage\n1,11 12 13,Public\n2,14,Private\n3,15 16,Ignored\n"
    entries, truth = files(solution, "user,items\n1,11 12\n2,11 12\n")
    (better := tmp_path / "better.csv").write_text("user,items\n1,17 18\n2,14 12\n")
    score([*entries, better], truth, "Recall@2")
    _, first, second, last = capsys.readouterr().out.splitlines()
    assert first.split()[-4:] == [str(better), "0.0000", "1.0000", "+1"]
    assert second.split()[-3:-1] == ["0.6667", "0.0000"]
    assert last.startswith("Recall@2 over 1 public and 1 private users; 1 users are not")


@pytest.mark.parametrize(
    ("entry", "metric", "message"),
    [
        ("user,items\n1,11 12\n2,14 15\n", "map@3", "no list for 1 users of solution.txt"),
        (ENTRY + "2,14 15\n", "map@3", "line 6: user '2' has a list already"),
        (ENTRY, "map", "as in map@10"),
        (ENTRY, "rmse", "has items, not ratings"),
    ],
)
def test_a_faulty_file_or_metric_is_named(files, entry, metric, message):
    with pytest.raises(UserError, match=message):
        score(*files(LISTS, entry), metric)
