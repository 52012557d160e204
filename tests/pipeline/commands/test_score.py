import pytest

from ratecraft.pipeline.errors import UserError
from tests.pipeline.contest import command

SOLUTION = "id,rating,Usage\n1,1,Public\n2,2,Private\n3,3,Private\n4,nan,Public\n5,5,Ignored\n"
PLAIN = "1\r\n2\r\nnan\r\n4\r\n"


def score(folder, solution, *options, **submissions):
    for name, text in (submissions | {"solution": solution}).items():
        (folder / f"{name}.csv").write_text(text, newline="")
    paths = [folder / f"{name}.csv" for name in submissions]
    printed = command("score", *paths, "--solution", folder / "solution.csv", *options)
    return [line.split() for line in printed.replace(f"{folder}/", "").splitlines()]


def test_files_are_ranked_by_the_private_part_with_their_change_in_rank(tmp_path):
    lines = score(
        tmp_path,
        SOLUTION,
        lucky="id,rating\n1,1\n2,5\n3,7\n4,0\n5,0\n",
        sound="Rating;ID\n0;5\n0;4\n3,5;3.0\n2,5;2\n3;1\n",
    )
    assert lines[1] == ["1", "sound.csv", "2.0000", "0.5000", "+1"]
    assert lines[2] == ["2", "lucky.csv", "0.0000", "3.5355", "-1"]
    assert " ".join(lines[3]) == "RMSE over 1 public and 2 private rows; 2 rows are not scored."


@pytest.mark.parametrize(
    ("solution", "submission"),
    [
        (PLAIN, "3\n4\n9\n2\n"),
        (PLAIN, "Rating\n3\n4\n9\n2\n"),
        (PLAIN, "user,item,guess\n1,1,3\n1,2,4\n2,1,9\n2,2,2\n"),
        ("nan\n1\n2\n", "0\n3\n4\n"),
        ("user,item,rating,time\n1,1,1,7\n1,2,2,8\n", "user,item,rating\n1,2,4\n1,1,3\n"),
        ("user,item,rating\n1,1,1\n1,1,2\n", "user,item,rating\n1,1,3\n1,1,4\n"),
        ("user,item,rating,time\n1,1,1,7\n1,1,2,8\n", "user,item,rating\n1,1,3\n1,1,4\n"),
        (PLAIN, "1,3\n2,4\n3,9\n4,2\n"),
        ("1,1,1\n1,2,2\n", "user,item,rating\n1,2,4\n1,1,3\n"),
    ],
)
def test_other_forms_of_solution(tmp_path, solution, submission):
    assert score(tmp_path, solution, entry=submission)[1] == ["1", "entry.csv", "2.0000"]


@pytest.mark.parametrize(
    ("solution", "submission", "message"),
    [
        (SOLUTION, "id,rating\n1,1\n2,x\n3,3\n4,4\n5,5\n", "line 3: rating 'x' is not a finite"),
        (SOLUTION, "id,rating\n1,1\n2,2\n3,3\n4,nan\n5,5\n", "line 5: rating 'nan'"),
        (SOLUTION, "id,rating\n1,1\n2,inf\n3,3\n4,4\n5,5\n", "line 3: rating 'inf'"),
        (SOLUTION, "id,rating\n1,1\n2,\n3,3\n4,4\n5,5\n", "line 3: rating ''"),
        (SOLUTION, "id,rating\n1,1\n2\n3,3\n4,4\n5,5\n", "line 3: the row is short"),
        (SOLUTION, "id,rating\n1,1\n2,2\n2,3\n4,4\n5,5\n", "line 4: the id '2' is repeated"),
        (SOLUTION, "id,rating\n1,1\n2,2\n9,3\n4,4\n5,5\n", "line 4: the id '9' is not in"),
        (SOLUTION, "id,rating\n1,1\n2,2\n4,4\n5,5\n", "line 5: .* after 4 rows.*missing id is '3'"),
        (SOLUTION, "rating\n1\n2\n3\n4\n5\n", "line 1: there is no column 'id'"),
        (SOLUTION, "id\n1\n2\n3\n4\n5\n", "line 1: there is no column for the prediction"),
        (SOLUTION, "id,rating\n", "line 1: the file ends after 0 rows"),
        (PLAIN, "1\n2\n3\n", "line 3: the file ends after 3 rows"),
        (PLAIN, "3,5\n3,25\n1,5\n4,0\n", "line 1: the numbers seem to have decimal commas"),
        (PLAIN, "1\n\n3\n4\n", "line 2: the line is empty"),
        (PLAIN, "1\n2\n3\n4\n5\n", "line 5: the file goes on"),
        ("user,item,rating\n1,1,1\n1,2,2\n", "user,rating\n1,1\n1,2\n", "no column 'item'"),
        ("id,rating,Usage\n1,1,Pubic\n", "id,rating\n1,1\n", "line 2: Usage 'Pubic'"),
        ("nan\nnan\n", "1\n2\n", "no rating to score"),
    ],
)
def test_a_malformed_file_is_refused_with_its_line(tmp_path, solution, submission, message):
    with pytest.raises(UserError, match=message):
        score(tmp_path, solution, entry=submission)


def test_the_highest_score_leads_where_the_metric_says_so(tmp_path):
    files = {"near": "id,r\n1,1\n2,3\n3,3\n4,1\n5,1\n", "right": "id,r\n1,2\n2,2\n3,3\n4,1\n5,1\n"}
    lines = score(tmp_path, SOLUTION, "--metric", "accuracy", **files)
    assert lines[1] == ["1", "right.csv", "0.0000", "1.0000", "+1"]
    assert lines[2] == ["2", "near.csv", "1.0000", "0.5000", "-1"]
    assert lines[3][:2] == ["Accuracy", "over"]


@pytest.mark.parametrize(
    ("metric", "solution", "submission", "expected"),
    [
        ("auc", "1\n2\n2\n", "-3\n9\n-4\n", "0.5000"),
        ("logloss", "-1\n1\n", "0.2\n0.8\n", "0.2231"),
        ("accuracy", "0.333333333333\n1\n1\n", "0.3333333\n1\n2\n", "0.6667"),
    ],
)
def test_labels_need_not_be_whole_or_from_zero(tmp_path, metric, solution, submission, expected):
    assert score(tmp_path, solution, "--metric", metric, own=submission)[1][2] == expected


@pytest.mark.parametrize(
    ("metric", "solution", "submission", "message"),
    [
        ("f1", "1\n2\n3\n", "1.2\n2\n2.9\n", "needs rating levels, and 2 predictions are not"),
        ("logloss", "0\n1\n", "0.5\n3.5\n", "needs probabilities from 0 to 1.*such as 3.5"),
        ("auc", "1\n2\n3\n", "1\n2\n3\n", "needs ratings of two values, and these have 3"),
        ("auc", "liked\ngood\nbad\n", "1\n0\n", "write two labels as 0 and 1"),
        ("gini", "1\n2\n", "1\n2\n", "no metric 'gini'. The metrics are rmse, mse, mae"),
    ],
)
def test_files_that_the_metric_cannot_score_are_refused(
    tmp_path, metric, solution, submission, message
):
    with pytest.raises(UserError, match=message):
        score(tmp_path, solution, "--metric", metric, own=submission)
