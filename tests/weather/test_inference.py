"""Inference against an enumeration of every path, and against hmmlearn."""

import itertools

import numpy as np
import pytest
from hmmlearn.hmm import GaussianHMM
from scipy.stats import norm

from foretell.weather import baum_welch, emissions, inference
from foretell.weather.baum_welch import Hmm
from foretell.weather.emissions import Emissions, Outputs


def small_case(days, states=3):
    """A model and days with two Gaussian and two yes/no outputs, some missing; the third day wholly."""
    random = np.random.default_rng(days)
    terms = np.stack([np.ones((2, days)), random.normal(size=(2, days))], axis=1)
    values, events = random.normal(size=(2, days)), random.integers(2, size=(2, days)).astype(float)
    values[0, 1:3] = values[1, 2:3] = events[0, 2:4] = events[1, 2:3] = np.nan
    own = Emissions(random.normal(size=(2, states, 2)), *random.uniform(0.3, 3, (2, 2, states)))
    hmm = Hmm(random.dirichlet(np.ones(states)), random.dirichlet(np.ones(states), states), own)
    return hmm, Outputs(values, terms, events, random.lognormal(size=(2, days)))


def density(hmm, outputs, state, day):
    own, result = hmm.emissions, 1.0
    for row in range(2):
        if not np.isnan(value := outputs.values[row, day]):
            mean = own.weights[row, state] @ outputs.terms[row, :, day]
            result *= norm.pdf(value, mean, own.variances[row, state] ** 0.5)
        if not np.isnan(event := outputs.events[row, day]):
            odds = own.odds_ratios[row, state] * outputs.odds[row, day]
            result *= (odds if event else 1) / (1 + odds)
    return result


def every_path(hmm, outputs, days):
    states = range(len(hmm.initial))
    table = np.array([[density(hmm, outputs, state, day) for day in range(days)] for state in states])
    paths = np.array(list(itertools.product(states, repeat=days)))
    moves = hmm.transitions[paths[:, :-1], paths[:, 1:]].prod(axis=1)
    return paths, hmm.initial[paths[:, 0]] * moves * table[paths, np.arange(days)].prod(axis=1)


@pytest.mark.parametrize("days", [1, 2, 7])
def test_likelihood_posteriors_and_best_path_equal_an_enumeration(days):
    hmm, outputs = small_case(days)
    paths, joint = every_path(hmm, outputs, days)
    table, log_factor = emissions.likelihood(hmm.emissions, outputs)
    posterior = inference.smooth(hmm.initial, hmm.transitions, table)

    assert posterior.log_likelihood + log_factor == pytest.approx(np.log(joint.sum()), abs=1e-10)
    smoothed = [np.bincount(paths[:, day], joint) / joint.sum() for day in range(days)]
    np.testing.assert_allclose(posterior.smoothed.T, smoothed, atol=1e-12)
    moves = np.zeros((3, 3))
    np.add.at(moves, (paths[:, :-1], paths[:, 1:]), joint[:, None] / joint.sum())
    np.testing.assert_allclose(posterior.moves, moves, atol=1e-12)
    assert hmm.decode(outputs).tolist() == paths[joint.argmax()].tolist()


def test_tomorrows_state_is_predicted_from_the_days_so_far():
    hmm, outputs = small_case(6)
    for day, predicted in enumerate(hmm.ahead(outputs)):
        paths, joint = every_path(hmm, outputs, day + 1)
        np.testing.assert_allclose(predicted, joint @ hmm.transitions[paths[:, -1]] / joint.sum(), atol=1e-12)


@pytest.mark.parametrize("states", [5, 20])
def test_a_long_sequence_gives_what_hmmlearn_gives(states):
    random, days = np.random.default_rng(states), 20_000
    peer = GaussianHMM(states, "diag", n_iter=1, init_params="", params="tmc")
    peer.startprob_, peer.transmat_ = random.dirichlet(np.ones(states)), random.dirichlet(np.ones(states), states)
    means, variances = random.normal(size=(states, 4)), random.uniform(0.5, 2, (states, 4))
    peer.means_, peer.covars_ = means, variances
    data, none = peer.sample(days, random_state=0)[0], np.empty((0, days))
    outputs = Outputs(data.T, np.ones((4, 1, days)), none, none)
    hmm = Hmm(peer.startprob_, peer.transmat_, Emissions(means.T[..., None], variances.T, np.empty((0, states))))

    table, log_factor = emissions.likelihood(hmm.emissions, outputs)
    posterior = inference.smooth(hmm.initial, hmm.transitions, table)
    log_likelihood, smoothed = peer.score_samples(data)
    assert posterior.log_likelihood + log_factor == pytest.approx(log_likelihood, rel=1e-11)
    np.testing.assert_allclose(posterior.smoothed.T, smoothed, atol=1e-8)
    np.testing.assert_array_equal(hmm.decode(outputs), peer.decode(data)[1])

    *_, better = baum_welch.iterate(hmm, outputs)
    peer.fit(data)  # the priors differ, by a few days in hundreds
    np.testing.assert_allclose(better.emissions.weights[..., 0].T, peer.means_, atol=0.03)
    np.testing.assert_allclose(better.transitions, peer.transmat_, atol=0.003)


def test_a_wild_value_leaves_the_probabilities_finite():
    hmm, outputs = small_case(7)
    outputs.values[1, 4] = 1e4
    stuck = Hmm(np.array([1.0, 0, 0]), np.eye(3), hmm.emissions)
    for order in itertools.permutations(range(3)):
        only_one = Hmm(stuck.initial[list(order)], stuck.transitions, stuck.emissions)
        np.testing.assert_allclose(only_one.ahead(outputs), np.tile(only_one.initial, (7, 1)))
