"""Each conditional draw of the sampler, against the closed form of its distribution."""

import numpy as np
import pytest
from scipy.stats import special_ortho_group

from foretell.ratings import drift, factors, gibbs, hashing, priors
from foretell.ratings.drift import MEMORIES, NO_TIME, Paths
from foretell.ratings.factors import Side
from foretell.ratings.rows import Rows

COPIES = 20_000  # of one row, each with its own key: as many independent draws
KEYS = hashing.mix(np.arange(COPIES, dtype=np.uint64))


def copies(other, rating):
    starts = np.arange(COPIES) * len(other)
    return Rows(starts, starts + len(other), np.tile(np.int32(other), COPIES), np.tile(np.float32(rating), COPIES))


def assert_distributed(draws, mean, covariance):
    scale = np.sqrt(np.diag(covariance))
    np.testing.assert_allclose((draws.mean(axis=0) - mean) / scale, 0, atol=0.03)
    np.testing.assert_allclose((np.cov(draws.T) - covariance) / np.outer(scale, scale), 0, atol=0.04)


def test_the_numbers_are_standard_unrelated_and_decided_by_the_key():
    first, second = (hashing.normal_matrix(hashing.stream(KEYS, number), 3) for number in (0, 1))
    assert_distributed(np.hstack([first, second]), 0, np.eye(6))
    np.testing.assert_array_equal(hashing.normal_matrix(hashing.stream(KEYS[5:7], 0), 3), first[5:7])


def draw_users(rating, trust_shape, monkeypatch):
    monkeypatch.setitem(gibbs._TRUST_SHAPE, Side.USER, trust_shape)
    random, items = np.random.default_rng(0), factors.blank(Side.ITEM, 6, 2)
    items[:, factors.free(Side.ITEM, 2)] = random.normal(0, 0.7, (6, 3))
    fixed = gibbs.Fixed(items, random.uniform(0.5, 2, 6).astype(np.float32), np.empty(0, np.float32))
    prior = priors.Prior(np.array([[0.3, -0.5, 0.2]]), np.array([4.0, 2, 6]), np.ones(3))
    given = gibbs.Given(KEYS, np.ones((COPIES, 1), np.float32), *(np.empty(0, kind) for kind in ("i8", "i4", "i4")))
    own = gibbs.Draw(factors.blank(Side.USER, COPIES, 2), np.ones(COPIES, np.float32), Paths.none(Side.USER).levels)
    gibbs.draw(Side.USER, copies(range(6), rating), given, own, fixed, gibbs.Conditions(3, 1.5, prior, np.ones(3), 7))
    return own, fixed, prior


def test_a_row_is_drawn_from_its_posterior(monkeypatch):
    rating = np.array([5, 4, 1, 3, 3, 2])
    own, fixed, prior = draw_users(rating, 1e9, monkeypatch)
    design = fixed.matrix[:, factors.free(Side.USER, 2)]
    weighted = design.T * 1.5 * fixed.trust
    covariance = np.linalg.inv(weighted @ design + np.diag(prior.precision))
    mean = covariance @ (weighted @ (rating - 3 - fixed.matrix[:, Side.ITEM]) + prior.precision * prior.weights[0])
    assert_distributed(own.matrix[:, factors.free(Side.USER, 2)], mean, covariance)


def test_trust_is_drawn_from_its_gamma_posterior(monkeypatch):
    rating = np.array([5, 5, 1, 1, 5, 1])
    own, fixed, _ = draw_users(rating, 8.0, monkeypatch)
    shape, rate = 8 + 6 / 2, 8 + 1.5 * fixed.trust @ (rating - 3 - fixed.matrix[:, Side.ITEM]) ** 2 / 2
    assert (own.trust.mean(), own.trust.var()) == pytest.approx((shape / rate, shape / rate**2), rel=0.03)


MINUTES, VARIANCES = np.int32([0, 0, 1, 90, 3000, 400_000]), np.array([0.2, 0.1, 0.3])


def kernels(left, right):
    gaps = np.abs(left[:, None] - right)
    return [variance * np.exp(-gaps / memory) for variance, memory in zip(VARIANCES, MEMORIES[Side.USER], strict=True)]


def test_drifts_are_drawn_from_the_gaussian_process_posterior():
    bare, weight = np.float32([0.5, 0.1, -0.4, 0.9, -0.2, 0.6]), np.float32([1, 2, 1, 3, 2, 1])
    rows, row = copies(range(6), bare), np.repeat(np.arange(COPIES), 6)
    periods, period = np.unique(drift.codes(Side.USER, row, np.tile(MINUTES, COPIES)), return_inverse=True)
    paths, random = Paths(periods, np.zeros((len(periods), 3), np.float32)), np.random.default_rng(0)
    for _ in range(15):
        error, normal = rows.rating - paths.levels.sum(axis=1)[period], random.standard_normal(paths.levels.shape, "f4")
        drift.sample(Side.USER, paths, VARIANCES, rows, np.int32(period), error, np.tile(weight, COPIES), normal)
    across = sum(kernels(MINUTES[1:], MINUTES))
    gain = across @ np.linalg.inv(sum(kernels(MINUTES, MINUTES)) + np.diag(1 / weight))
    covariance = sum(kernels(MINUTES[1:], MINUTES[1:])) - gain @ across.T
    assert_distributed(paths.levels.sum(axis=1).reshape(COPIES, 5), gain @ bare, covariance)


def test_between_and_beyond_the_periods_a_drift_is_the_gaussian_process_mean():
    known, asked = MINUTES[1:], np.int32([-50, 1, 2, 100, 200_000, 900_000])
    levels = np.random.default_rng(0).normal(size=(7, 3)).astype(np.float32)
    paths = Paths(drift.codes(Side.USER, np.array([0, 1, 1, 1, 1, 1, 2]), np.r_[5, known, 5]), levels)
    gains = [each @ np.linalg.inv(own) for each, own in zip(kernels(asked, known), kernels(known, known), strict=True)]
    shift, unknown = paths.at(Side.USER, 4, np.ones(6, int), asked)
    expected = sum(gain @ level for gain, level in zip(gains, levels[1:6].T, strict=True))
    np.testing.assert_allclose(shift + levels[5, -1], expected, atol=1e-5)
    explained = [(gain * each).sum(axis=1) for gain, each in zip(gains, kernels(asked, known), strict=True)]
    np.testing.assert_allclose(unknown, 1 - np.transpose(explained) / VARIANCES, atol=1e-6)

    shift, unknown = paths.at(Side.USER, 4, np.array([1, 3, -1]), np.int32([NO_TIME, 5, 5]))
    assert (shift.tolist(), unknown.tolist()) == ([0, 0, 0], [[1, 1, 0], [1, 1, 1], [1, 1, 1]])


def test_the_prior_recovers_planted_weights_and_variances():
    random = np.random.default_rng(0)
    counts = random.integers(0, 50, 5000)
    features = priors.features(random.normal(size=(5000, 4)).astype(np.float32), counts)
    centres = (features - np.average(features, 0, counts)) @ random.normal(size=(7, 2))
    rows = (centres + random.normal(size=(5000, 2)) * [0.1, 0.5]).astype(np.float32)
    wide, unit = features.astype(float), np.ones(2)
    design, prior = priors.Design.of(wide.T @ wide, counts @ wide), priors.Prior.start(unit)
    for _ in range(5):
        prior = prior.sample(design, priors.Sums.of(features, rows, counts), unit, random)
    np.testing.assert_allclose(prior.precision**-0.5, [0.1, 0.5], rtol=0.05)
    assert np.abs(features @ prior.weights - centres)[counts > 0].mean() < 0.03


def test_alignment_undoes_a_rotation():
    vectors, turn = np.random.default_rng(0).normal(size=(50, 4)), special_ortho_group.rvs(4, random_state=0)
    np.testing.assert_allclose(vectors @ turn @ gibbs.alignment((vectors @ turn).T @ vectors), vectors, atol=1e-9)
