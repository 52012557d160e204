"""Wide columns help where the ratings follow them, and side data that is noise changes nothing."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from ratecraft.features.encoding.encoder import encode_context
from ratecraft.features.tables import TEXT, Dataset, Ratings, SideTable
from ratecraft.models.admission.admission import admit
from ratecraft.models.gaussian import model as gaussian
from ratecraft.pipeline.competition.gathering import gathered
from tests import planted

USERS, ITEMS, AUTHORS, PER_USER = 400, 4000, 1300, 15
RNG = np.random.default_rng(0)
USER = np.repeat(np.arange(USERS), PER_USER)
# Each user reads three books by each of five authors.
AUTHOR = np.repeat([RNG.choice(AUTHORS, PER_USER // 3, replace=False) for _ in range(USERS)], 3)
ITEM = 3 * AUTHOR + np.arange(len(USER)) % 3
TRAINED = RNG.random(len(USER)) < 0.8
NOISE = RNG.normal(0, 0.5, len(USER))


def table(role, **columns):
    values = pd.DataFrame(columns)
    return SideTable(f"{role}s", (role,), pd.DataFrame({role: values.index.astype(str)}), values)


def links(first, second):
    ids = pd.DataFrame({"user": first}).astype(str)
    rows = SideTable("friends", ("user",), ids, ids[[]])
    return gathered(rows, pd.Series(second, name="friend").astype(str))


def texts(*words):
    return pd.Series(
        [" ".join(f"w{n}" for n in row) for row in zip(*words, strict=True)], dtype=TEXT
    )


def problem(signal, *sides, review=None, item=ITEM, trained=TRAINED):
    """The rows, their visible ratings, and the hidden ones."""
    rating = signal + NOISE
    roles = pd.DataFrame({"user": USER, "item": item}).astype(str)
    train = planted.ratings_of(roles.assign(rating=rating)[trained])
    if review is not None:
        reviews = pd.DataFrame({"review": review[trained].reset_index(drop=True)})
        train = Ratings(train.roles, train.values, reviews)
    test = planted.ratings_of(roles[~trained])
    rows = encode_context(Dataset(train, test, sides, (-9, 9), tuple(train.ignored)))[1]
    return rows, np.append(rating[trained], np.full(len(test), np.nan)), rating[~trained]


def predictions(kind, rows, ratings):
    model = planted.model_of(kind).fit(rows, ratings)
    return planted.restored(model).predict(rows[np.isnan(ratings)])


def gain(kind, rows, ratings, truth):
    """The error with the side data, over the error without."""
    bare = replace(rows, blocks=(), traits=())
    with_it, without = (np.std(predictions(kind, each, ratings) - truth) for each in (rows, bare))
    return with_it / without


BOOKS = table("item", author=pd.Categorical((np.arange(ITEMS) // 3).astype(str)))
TASTE = np.repeat(RNG.normal(size=len(USER) // 3), 3)


def test_a_category_keeps_all_of_its_values():
    rows, ratings, truth = problem(RNG.normal(size=AUTHORS)[AUTHOR], BOOKS)
    assert rows.traits[0].matrix.shape[1] > AUTHORS
    assert gain("gaussian", rows, ratings, truth) < 0.9


def test_a_users_history_in_a_category_is_context():
    assert gain("lightgbm", *problem(TASTE, BOOKS)) < 0.88


def test_a_new_user_is_predicted_from_what_linked_users_rated():
    first = np.repeat(np.arange(USERS), 4)
    friends = links(first, first // 10 * 10 + RNG.integers(10, size=len(first)))
    circle = RNG.normal(size=USERS // 10)[USER // 10]
    assert gain("gaussian", *problem(circle, friends, trained=USER % 5 > 0)) < 0.8


def test_words_of_a_title_describe_unrated_items():
    words = RNG.integers(60, size=(3, ITEMS))
    worth = RNG.normal(size=60)[words].sum(axis=0)[ITEM]
    assert gain("gaussian", *problem(worth, table("item", title=texts(*words)))) < 0.6


def reviewed():
    """Every review names the item's quality, which its few noisy ratings hardly show."""
    item, quality = RNG.permutation(len(USER)) % 1500, RNG.integers(2, size=1500)
    review = texts(quality[item], *RNG.integers(2, 50, size=(3, len(USER))))
    return problem(0.6 * quality[item], review=review, item=item)


def test_a_review_describes_its_item_for_other_rows():
    assert gain("lightgbm", *reviewed()) < 0.97


def test_a_hidden_ratings_review_is_hidden_too():
    rows, ratings, _ = reviewed()
    ratings[:500] = np.nan
    (trait,) = rows.traits
    other = replace(
        rows, traits=(replace(trait, index=np.r_[np.zeros(500, int), trait.index[500:]]),)
    )
    np.testing.assert_array_equal(
        *(predictions("lightgbm", each, ratings) for each in (rows, other))
    )


@pytest.mark.parametrize("make", [reviewed, lambda: problem(TASTE, BOOKS)], ids=["review", "kin"])
def test_neither_a_rating_nor_its_review_reaches_its_own_hints(make, monkeypatch):
    rows, ratings, _ = make()
    rows = admit(rows, ratings, None).apply(rows)
    kernel = gaussian.fit_gaussian(rows, ratings, None, True, gaussian.SPAN).gaussian.kernel
    monkeypatch.setattr(gaussian, "_maximise_evidence", lambda *_: kernel)

    def hints(rows, ratings):
        lesson = planted.model_of("lightgbm")._lesson(rows, ratings, np.random.default_rng(0))
        own = lesson.rows.pair == rows.pair[0]
        return np.array([lesson.table.column(name)[own] for name in lesson.inputs.slopes])

    changed, (trait,) = ratings.copy(), rows.traits
    changed[0] += 3
    if trait.role == "review":
        opposite = np.flatnonzero(trait.matrix[:, [0]].toarray() != trait.matrix[0, 0])[0]
        trait = replace(trait, index=np.r_[opposite, trait.index[1:]])
    before = hints(rows, ratings)
    assert np.abs(before).max() > 0.01
    np.testing.assert_allclose(hints(replace(rows, traits=(trait,)), changed), before, atol=0.005)


@pytest.mark.parametrize("kind", ["fm", "bayesian_fm", "network"])
def test_noise_columns_random_links_and_shuffled_text_change_nothing(kind):
    rng = np.random.default_rng(2)  # some draws let something in, to little effect
    age = rng.normal(size=USERS)
    signal = age[USER] + rng.normal(size=ITEMS)[ITEM]
    noisy = problem(
        signal,
        table("user", age=age, **{f"x{n}": rng.normal(size=USERS) for n in range(50)}),
        links(*rng.integers(USERS, size=(2, 2000))),
        table("item", title=texts(*rng.integers(300, size=(4, ITEMS)))),
        review=texts(*rng.integers(300, size=(9, len(USER)))),
    )
    clean = problem(signal, table("user", age=age))
    np.testing.assert_allclose(
        *(predictions(kind, *each[:2]) for each in (noisy, clean)), atol=1e-4
    )


def test_curved_and_personal_effects_are_admitted():
    rng = np.random.default_rng(0)
    bend, size, idle = rng.normal(size=(3, ITEMS))
    signal = np.cos(2 * bend[ITEM]) + 0.5 * rng.normal(size=USERS)[USER] * size[ITEM]
    rows, ratings, _ = problem(
        signal, table("item", bend=bend, size=size, idle=idle, too=idle[::-1])
    )
    (block,) = admit(rows, ratings, None).apply(rows).blocks
    assert block.columns == ("bend", "size", "items (no row)")
