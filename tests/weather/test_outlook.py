"""Scores and regressions against closed forms, hand-worked values and scikit-learn."""

import numpy as np
import pytest
from scipy.stats import norm
from sklearn.linear_model import GammaRegressor, LogisticRegression, Ridge

from foretell.weather import outlook, regression
from foretell.weather.outlook import Outlook


def test_quantiles_and_crps_of_a_gaussian_equal_the_closed_forms():
    truth = np.array([[-4.0, 5.0, 9.5]])
    samples = np.random.default_rng(0).permutation(5 + 3 * outlook.slices(1000)[1])
    summary = Outlook({"tmax": np.tile(samples, (1, 3, 1))}, {}).summary("tmax", truth)
    z = (truth - 5) / 3
    np.testing.assert_allclose(
        summary["crps"], 3 * (z * (2 * norm.cdf(z) - 1) + 2 * norm.pdf(z) - np.pi**-0.5), atol=2e-3
    )
    for name, level in outlook.QUANTILES.items():
        np.testing.assert_allclose(summary[name], norm.ppf(level, 5, 3), atol=1e-3)


def test_scores_leave_out_days_whose_outcome_is_unknown():
    truth = np.array([[0.2], [np.nan], [0.254], [9.0]])  # dry, unknown, wet, wet
    summary = Outlook({"prcp": np.tile([0.0, 0, 2, 2], (4, 1, 1))}, {"prcp": np.array([[0.15], [0.5], [0.7], [1.0]])})
    summary = summary.summary("prcp", truth)
    scores = outlook.scores("prcp", summary)
    brier = (0.15**2 + 0.3**2) / 3
    assert {name: scores[name][0] for name in ("count", "mae", "rmse", "coverage", "brier")} == pytest.approx(
        {"count": 3, "mae": 9.546 / 3, "rmse": (65.196516 / 3) ** 0.5, "coverage": 2 / 3, "brier": brier}
    )
    assert outlook.skill(scores, {"brier": np.array([0.25])})[0] == pytest.approx(1 - 4 * brier)
    expected = np.zeros((3, 10))
    expected[:, [1, 7, 9]] = [[1, 1, 1], [0.15, 0.7, 1], [0, 1, 1]]
    np.testing.assert_allclose(outlook.reliability("prcp", summary), expected)


def test_an_event_that_never_happened_has_no_skill():
    summary = Outlook({}, {"fog": np.full((5, 1), 0.01)}).summary("fog", np.zeros((5, 1)))
    assert np.isnan(outlook.skill(outlook.scores("fog", summary), {"brier": np.array([0.01])})).all()


@pytest.fixture
def features():
    return np.vstack([np.ones(400), np.random.default_rng(0).normal(size=(3, 400))])


def test_left_out_errors_equal_refitting_without_each_day(features):
    target = features[1] + np.random.default_rng(1).normal(size=400)
    _, errors = regression.ridge_with_errors(features, target, np.full(4, 7.0))
    for day in range(0, 400, 57):
        peer = Ridge(7.0, fit_intercept=False).fit(np.delete(features.T, day, 0), np.delete(target, day))
        assert errors[day] == pytest.approx(target[day] - peer.coef_ @ features[:, day])


def test_logistic_and_gamma_regressions_equal_scikit_learns(features):
    random = np.random.default_rng(2)
    happened = (random.logistic(size=400) < 2 * features[1] - 3).astype(float)
    peer = LogisticRegression(C=0.5, fit_intercept=False, tol=1e-9).fit(features.T, happened)
    np.testing.assert_allclose(regression.logistic(features, happened, np.full(4, 2.0)), peer.coef_[0], atol=5e-3)

    sizes = random.gamma(4, np.exp(0.3 * features[2] - 1) / 4)
    peer = GammaRegressor(alpha=20 / 400, tol=1e-9).fit(features[1:].T, sizes)
    found = regression.log_linear(features, sizes, np.array([0, 20.0, 20, 20]))
    np.testing.assert_allclose(found, [peer.intercept_, *peer.coef_], atol=1e-4)
