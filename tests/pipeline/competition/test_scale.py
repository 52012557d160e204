import pytest

STARS = [1, 2, 3, 4, 5] * 30


def ratings(values, last=""):
    rows = "".join(f"{n % 7},{n % 5 * 10},{value}\n" for n, value in enumerate(values))
    return {"train.csv": f"user,item,rating\n{rows}{last}"}


@pytest.mark.parametrize(
    ("usual", "codes"),
    [
        (STARS, [99]),
        (STARS, [9]),
        (STARS, [98, 99]),
        (STARS, [-99, 99]),
        (STARS, [33, 35, 44, 45, 55]),
        (STARS, [99] * 400),
        ([2, 4, 6, 8, 10] * 20, [-1] * 25),
        (list(range(11)), [-1]),
        ([0, 1] * 9, [99]),
    ],
)
def test_a_code_never_stretches_the_scale(read, refusal, usual, codes):
    files, line = ratings(usual + codes), f"train.unrated = {sorted(set(codes))}"
    assert f"line {len(usual) + 2}: rating" in refusal(files) and line in refusal(files)
    assert read(files | {"competition.toml": line}).data.scale == (min(usual), max(usual))


@pytest.mark.parametrize(
    "values", [[-1, 0, 1], [-2, -1, 0, 1, 2], [1, 2, 3, 5], [0, 10, 30, 50, 100], [1, 4, 4.5, 5]]
)
def test_uneven_scales_are_taken_as_they_are(read, values):
    assert read(ratings(values * 40)).data.scale == (values[0], values[-1])


def test_zeros_count_as_ratings_and_their_other_meaning_is_said(read):
    competition = read(ratings([0] * 150 + [6, 7, 8, 9, 10] * 20))
    assert competition.data.scale == (0, 10)
    assert any("60.0%" in line and "train.unrated = [0]" in line for line in competition.notes)
    assert not any("unrated" in line for line in read(ratings([0, *STARS])).notes)


@pytest.mark.parametrize("last", ["Total,3000,450\n", "Sum,,450\nAverage,,3\n", ",Total:,450\n"])
def test_totals_are_skipped_and_said(read, last):
    competition = read(ratings(STARS, last))
    assert (len(competition.data.train), competition.data.scale) == (150, (1, 5))
    assert any("totals, left out" in line and "line 152" in line for line in competition.notes)


def test_equal_ratings_point_to_ranking(read):
    assert any("`ratecraft rank`" in line for line in read(ratings([1] * 9)).notes)


@pytest.mark.parametrize("labels", [("False", "True"), ("no", "YES")])
@pytest.mark.parametrize("name", ["rating", "liked"])
def test_true_and_false_are_one_and_zero(read, labels, name):
    rows = [f"{n % 7},{n},{labels[n % 3 == 0]}\n" for n in range(30)]
    test = f"user,item,{name}\n1,0,{labels[1]}\n2,0,{labels[0]}\n"
    found = read({"train.csv": f"user,item,{name}\n{''.join(rows)}", "test.csv": test})
    assert found.data.train.roles["rating"].tolist() == [n % 3 == 0 for n in range(30)]
    assert found.test_ratings.tolist() == [1, 0]
