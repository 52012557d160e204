from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse, stats

from ratecraft.features.encoding import derived
from ratecraft.models.bayesian_fm._gibbs import Units
from ratecraft.models.bayesian_fm.chain import BlockChain
from ratecraft.models.bayesian_fm.likelihood import Levels
from ratecraft.models.bayesian_fm.model import BayesianFM, sums_and_scores
from tests import planted

WIDTH = 8


def plain_prediction(x, vectors):
    """Weights, plus the factors' product for every pair of features."""
    products = np.triu(vectors[:, 1:] @ vectors[:, 1:].T, 1)
    return x @ vectors[:, 0] + np.einsum("ri,ij,rj->r", x, products, x)


def start(table_rows, ratings=120):
    """A chain over a multi-valued block and a one-hot block, and the same design in full."""
    rng = np.random.default_rng(0)
    table = rng.normal(size=(table_rows, 5)) * (rng.random((table_rows, 5)) < 0.7)
    table[0] = 1
    blocks = [
        derived.block_of(
            "side", sparse.csr_array(np.float32(table)), np.arange(ratings) % table_rows
        ),
        derived.one_hot("user", rng.permutation(ratings) % 50, 50),
    ]
    chains = [BlockChain(block, WIDTH, rng) for block in blocks]
    for chain in chains:
        chain.vectors[:] = rng.normal(0, 0.3, chain.vectors.shape)
        chain.variances[:] = 0.2
    sums, score = sums_and_scores(blocks, [chain.sample(False) for chain in chains])
    target = rng.normal(size=ratings).astype(np.float32)
    x = np.hstack(
        [b.matrix[b.index].toarray()[:, c.active] for b, c in zip(blocks, chains, strict=True)]
    )
    return chains, Units(sums, target - score, np.full(ratings, 2, np.float32)), x, target


def stacked(chains):
    return np.vstack([chain.vectors for chain in chains]).astype(np.float64)


def posterior(x, vectors, feature, target):
    """The exact mean and covariance of one feature's vector, given the others."""
    vectors = vectors.copy()
    vectors[feature] = 0
    rest, slopes = plain_prediction(x, vectors), []
    for unit in np.eye(WIDTH):
        vectors[feature] = unit
        slopes.append(plain_prediction(x, vectors) - rest)
    slopes = np.array(slopes)
    covariance = np.linalg.inv(2 * slopes @ slopes.T + np.eye(WIDTH) / 0.2)
    return covariance @ (2 * slopes @ (target - rest)), covariance


@pytest.mark.parametrize(("table_rows", "reduces"), [(10, True), (60, False)])
def test_each_draw_is_centred_on_the_exact_posterior(table_rows, reduces):
    chains, state, x, target = start(table_rows)
    assert chains[0].reduces == reduces
    vectors = stacked(chains)
    for chain in chains:
        chain.step(state, False, np.random.default_rng(1))
    expected = np.vstack([chain.expected for chain in chains])
    for feature, drawn in enumerate(stacked(chains)):
        mean = posterior(x, vectors, feature, target)[0]
        np.testing.assert_allclose(expected[feature], mean, atol=1e-3)
        vectors[feature] = drawn


@pytest.mark.parametrize("ratings", [120, 600], ids=["few ratings", "many ratings"])
def test_draws_have_the_exact_covariance(ratings):
    chains, state, x, target = start(10, ratings)
    covariance = posterior(x, stacked(chains), 5, target)[1]
    rng, draws = np.random.default_rng(1), []
    for _ in range(3000):
        chains[1].step(state, False, rng)
        draws.append(chains[1].vectors[0].copy())
    whitened = np.linalg.solve(np.linalg.cholesky(covariance), np.array(draws).T)
    np.testing.assert_allclose(np.cov(whitened), np.eye(WIDTH), atol=0.1)


@pytest.mark.parametrize("table_rows", [10, 60])
def test_errors_stay_those_of_the_full_second_order_model(table_rows):
    chains, state, x, target = start(table_rows)
    rng = np.random.default_rng(1)
    for chain in chains * 20:
        chain.step(state, True, rng)
    np.testing.assert_allclose(
        state.errors, target - plain_prediction(x, stacked(chains)), atol=1e-3
    )


@pytest.mark.parametrize("parts", [("user", "item", "factors"), ("age by size", "praise")])
def test_it_recovers_planted_structure_and_noise(parts):
    data, truth = planted.dataset(*parts, users=300, per_user=30)
    model = BayesianFM(rank=7, sweeps=100)
    assert planted.error(model, data, truth) < 1.2 * planted.NOISE
    assert model.noise_ == pytest.approx(planted.NOISE, rel=0.1)


def test_time_effects_recover_a_daily_mood():
    data, truth = planted.dataset("mood", per_user=30)
    timed, timeless = (planted.error(BayesianFM(7, time=t), data, truth) for t in (True, False))
    assert timed < 1.25 * planted.NOISE < 0.8 * timeless


def test_implicit_sets_describe_users_who_rated_nothing():
    data, _ = planted.dataset(users=400, per_user=24, sides=(), timed=False)
    both = [part.roles for part in (data.train, data.test)]
    kinds = [roles["user"].astype(int) % 2 for roles in both]
    train, test = (
        r.assign(item=r["item"] + k.astype(str)) for r, k in zip(both, kinds, strict=True)
    )
    train["rating"] += 2 * kinds[0]
    new = train["user"].astype(int) < 40
    asked = train[new].drop(columns="rating").drop(columns="group")
    asked["item"] = np.where(np.arange(len(asked)) % 5, asked["item"], "unrated")
    rated = planted.ratings_of(train[~new].drop(columns="group"))
    rows, ratings, test = planted.encoded(
        replace(data, train=rated, test=planted.ratings_of(asked))
    )
    errors = [
        np.std(
            (BayesianFM(7, implicit=on).fit(rows, ratings).predict(test) - train["rating"][new])[
                ::5
            ]
        )
        for on in (True, False)
    ]
    assert errors[0] < 0.9 * errors[1]


def test_the_ordinal_likelihood_recovers_uneven_levels():
    data, truth = planted.dataset("user", "item", users=300, per_user=30)
    levels, cuts = np.array([0.0, 1, 2, 10]), [-1.5, -0.5, 1]
    roles = data.train.roles.assign(rating=lambda r: levels[np.digitize(r["rating"], cuts)])
    data, truth = replace(data, train=planted.ratings_of(roles)), levels[np.digitize(truth, cuts)]
    ordinal, plain = BayesianFM(7, 60), BayesianFM(7, 60, ordinal=False)
    assert planted.error(ordinal, data, truth) < 0.97 * planted.error(plain, data, truth)
    gaps = np.diff(ordinal.state_.levels.cuts)
    assert gaps[1] / gaps[0] == pytest.approx(1.5, rel=0.15)


@pytest.mark.parametrize(
    ("level", "score", "ends"),
    [(0, 0, (-np.inf, -2)), (1, 0.25, (-2.5, 0.5)), (2, -1.5, (4, np.inf))],
)
def test_latent_noise_is_a_normal_cut_to_its_level(level, score, ends):
    levels, noise = Levels(np.arange(3.0), np.array([-1, 0.5])), np.empty(20_000, np.float32)
    own, scores = np.full(len(noise), level, np.uint8), np.full_like(noise, score)
    levels.draw(own, scores, 4.0, np.random.default_rng(0), noise)
    assert stats.kstest(2 * noise, stats.truncnorm(*ends).cdf).statistic < 0.015


def test_the_expected_rating_weighs_each_level_by_its_chance():
    levels, scores = Levels(np.array([0.0, 1, 10]), np.array([-1, 0.5])), np.linspace(-20, 20, 999)
    exact = stats.norm.cdf(2 * (scores + 1)) + 9 * stats.norm.cdf(2 * (scores - 0.5))
    np.testing.assert_allclose(levels.expected(4.0)(scores), exact, atol=1e-6)


def test_samples_are_thinned_to_fit():
    rows, ratings, _ = planted.encoded(planted.dataset("user", users=1500, per_user=2)[0])
    model = BayesianFM(rank=7, sweeps=100, megabytes=1).fit(rows, ratings)
    assert 0.9e6 < sum(part.nbytes for sample in model.state_.samples for part in sample) <= 1e6


def chain_among(codes, factors):
    """A one-hot block's chain, and its ratings, where the other blocks add up to ``factors``."""
    rng = np.random.default_rng(0)
    block = derived.one_hot("user", codes, codes.max() + 1)
    chain = BlockChain(block, WIDTH, rng)
    sums, _ = sums_and_scores([block], [chain.sample(False)])
    sums[:, 1:] += factors
    errors = rng.normal(size=len(codes)).astype(np.float32)
    return chain, Units(sums, errors, np.ones_like(errors)), rng


def test_a_user_with_very_many_ratings_of_like_items_does_not_diverge():
    chain, ratings, rng = chain_among(np.zeros(50_000, int), np.linspace(-9, 13, WIDTH - 1))
    chain.variances[:] = 1
    for _ in range(20):
        chain.step(ratings, False, rng)
    assert np.abs(chain.vectors).max() < 5
    assert ratings.errors.std() == pytest.approx(1, abs=0.02)


def test_a_spread_that_no_rating_pins_down_comes_back():
    chain, ratings, rng = chain_among(np.arange(2000), 0)
    chain.vectors[:, 1:] *= 100
    ratings.sums[:, 1:] = chain.vectors[:, 1:]
    for _ in range(40):
        chain.step(ratings, True, rng)
    assert chain.variances.max() < 3
