"""EM on days drawn from a known model."""

import numpy as np
import pytest

from foretell.weather import baum_welch
from foretell.weather.baum_welch import Hmm, Stop
from foretell.weather.emissions import Emissions, Outputs

PLANTED = Hmm(
    np.full(3, 1 / 3),
    np.array([[0.8, 0.15, 0.05], [0.1, 0.7, 0.2], [0.25, 0.05, 0.7]]),
    Emissions(
        weights=np.array([[[-1.5, 0.5], [0.0, -0.3], [1.5, 0.1]], [[0.5, 0.0], [-1.0, 0.4], [0.8, -0.4]]]),
        variances=np.array([[0.3, 0.6, 0.4], [1.0, 0.4, 0.5]]),
        odds_ratios=np.array([[0.3, 1.0, 4.0]]),
    ),
)


def planted_days(days, seed=0):
    """Each Gaussian depends on its own day before. A tenth of the outputs are missing."""
    random, own, state = np.random.default_rng(seed), PLANTED.emissions, 0
    values, events, odds = np.zeros((2, days + 1)), np.zeros((1, days)), random.lognormal(size=(1, days))
    for day in range(days):
        state = np.searchsorted(PLANTED.transitions[state].cumsum(), random.random())
        mean = own.weights[:, state, 0] + own.weights[:, state, 1] * values[:, day]
        values[:, day + 1] = random.normal(mean, own.variances[:, state] ** 0.5)
        events[0, day] = random.random() > 1 / (1 + odds[0, day] * own.odds_ratios[0, state])
    seen = [np.where(random.random(each.shape) < 0.1, np.nan, each) for each in (values[:, 1:], events)]
    return Outputs(seen[0], np.stack([np.ones((2, days)), values[:, :-1]], axis=1), seen[1], odds)


def fitted(outputs, states, seed=0, **limits):
    return baum_welch.fit(baum_welch.random_start(outputs, states, np.random.default_rng(seed)), outputs, **limits)


@pytest.mark.parametrize(("days", "states"), [(1, 3), (8, 20), (300, 20), (2000, 5), (2000, 1)])
def test_the_log_posterior_never_falls(days, states):
    outputs = planted_days(days)
    for seed in range(3):
        steps = np.diff(fitted(outputs, states, seed, iterations=150, tolerance=0).log_posteriors)
        assert steps.min() > -1e-8
        assert steps[0] > 0


def test_planted_parameters_are_recovered():
    outputs = planted_days(30_000)
    fits = [fitted(outputs, 3, seed, tolerance=1e-7) for seed in range(3)]
    best = max(fits, key=lambda fit: fit.log_posteriors[-1]).hmm
    found, planted = best.reordered(best.emissions.weights[0, :, 0].argsort()), PLANTED.emissions
    np.testing.assert_allclose(found.transitions, PLANTED.transitions, atol=0.02)
    np.testing.assert_allclose(found.emissions.weights, planted.weights, atol=0.04)
    np.testing.assert_allclose(found.emissions.variances, planted.variances, rtol=0.07)
    np.testing.assert_allclose(found.emissions.odds_ratios, planted.odds_ratios, rtol=0.1)


def test_the_stop_reason_is_true():
    outputs = planted_days(1000)
    cut, whole = fitted(outputs, 3, iterations=2), fitted(outputs, 3)
    assert (cut.stop, len(cut.log_posteriors)) == (Stop.LIMIT, 3)
    gains = np.diff(whole.log_posteriors) / outputs.days
    assert whole.stop is Stop.CONVERGED
    assert gains[-1] < baum_welch.TOLERANCE <= gains[:-1].min()
    assert baum_welch.iterate(whole.hmm, outputs)[0] == whole.log_posteriors[-1]


def test_no_state_collapses_onto_identical_days():
    outputs = planted_days(1000)
    outputs.values[:, :500], outputs.events[:] = 0.25, 0
    hmm = fitted(outputs, 5, tolerance=0).hmm
    assert hmm.emissions.variances.min() > 0.01
    assert hmm.emissions.odds_ratios.min() > 1e-3
    assert hmm.transitions.min() > 1e-4


def test_a_log_posterior_that_is_not_a_number_is_an_error():
    outputs = planted_days(50)
    outputs.terms[0, 1] = np.nan
    with pytest.raises(FloatingPointError, match="log posterior"):
        fitted(outputs, 3)
