"""Penalised regressions. Features are [feature, day], and `penalties` has the λ of each feature's λw²."""

import numpy as np

from foretell.arrays import Floats

LOG_ODDS_LIMIT = 12.0
_NEWTON_STEPS = 25
_SCORING_STEPS = 8


def ridge(features: Floats, target: Floats, penalties: Floats) -> Floats:
    """Least squares on the days where `target` is known."""
    known = ~np.isnan(target)
    features = features if known.all() else features[:, known]
    return np.linalg.solve(_gram(features, penalties), features @ target[known])


def ridge_with_errors(features: Floats, target: Floats, penalties: Floats) -> tuple[Floats, Floats]:
    """The weights, and each day's error had it been left out of the fit: as large as errors on new days will be."""
    solved = np.linalg.inv(_gram(features, penalties)) @ features
    weights = solved @ target
    return weights, (target - weights @ features) / (1 - np.einsum("fd,fd->d", features, solved))


def logistic(features: Floats, happened: Floats, penalties: Floats, prior: Floats | float = 0) -> Floats:
    """Weights for the log odds of an event, shrunk towards `prior`. The first feature is the constant."""
    weights = np.zeros(len(features)) + prior
    weights[0] = np.log((happened.sum() + 0.5) / ((1 - happened).sum() + 0.5))
    for _ in range(_NEWTON_STEPS):
        fitted = chance(weights @ features)
        gradient = features @ (happened - fitted) - penalties * (weights - prior)
        step = np.linalg.solve(_gram(features * np.sqrt(fitted * (1 - fitted)), penalties), gradient)
        weights += step / max(1, np.abs(step @ features).max() / 4)  # a rare event makes full steps overshoot
        if step @ gradient < 0.1:
            break
    return weights


def log_linear(features: Floats, sizes: Floats, penalties: Floats) -> Floats:
    """Weights for the log of the mean of positive `sizes`: a gamma regression. The first feature is the constant."""
    level = sizes.mean()
    inverse, weights = np.linalg.inv(_gram(features, penalties)), np.zeros(len(features))
    for _ in range(_SCORING_STEPS):
        excess = np.minimum(sizes / level * np.exp(-weights @ features) - 1, 5)  # an outlier counts as a large day
        weights += inverse @ (features @ excess - penalties * weights)
    weights[0] += np.log(level)
    return weights


def odds(log_odds: Floats) -> Floats:
    result: Floats = np.exp(np.clip(log_odds, -LOG_ODDS_LIMIT, LOG_ODDS_LIMIT))
    return result


def chance(log_odds: Floats) -> Floats:
    return 1 - 1 / (1 + odds(log_odds))


def _gram(features: Floats, penalties: Floats) -> Floats:
    gram: Floats = features @ features.T + np.diag(penalties)
    return gram
