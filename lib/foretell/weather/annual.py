"""The annual cycle of a series' mean, spread or chance, as two harmonics. Days count from 1970-01-01."""

import numpy as np

from foretell.arrays import Floats, Integers
from foretell.weather import regression

YEAR = 365.2425
TERMS = 5
_FEWEST_MONTHS = 9  # of the twelve; harmonics fitted on less of the year swing wildly over the rest
_SPREAD_PER_DEVIATION = float(np.sqrt(np.pi / 2))  # of a Gaussian: standard over mean absolute deviation


def harmonics(days: Integers) -> Floats:
    """[term, *days.shape]: the constant, then the cosine and sine of the year and of the half year."""
    angle = 2 * np.pi * days / YEAR
    return np.stack([np.ones_like(angle), np.cos(angle), np.sin(angle), np.cos(2 * angle), np.sin(2 * angle)])


def penalties(days: Integers) -> Floats:
    """For the harmonics of a fit on `days`: next to none, unless those days leave much of the year unseen."""
    months = np.count_nonzero(np.bincount((days % YEAR * 12 / YEAR).astype(int)))
    return np.array([1e-6] + [1.0 if months >= _FEWEST_MONTHS else 1e9] * (TERMS - 1))


def mean_and_spread(days: Integers, season: Floats, values: Floats) -> tuple[Floats, Floats]:
    """Weights of `season`, which is `harmonics(days)`, for the mean and the standard deviation of `values`."""
    penalty = penalties(days[~np.isnan(values)])
    mean = regression.ridge(season, values, penalty)
    return mean, _SPREAD_PER_DEVIATION * regression.ridge(season, np.abs(values - mean @ season), penalty)


def log_odds(days: Integers, season: Floats, happened: Floats) -> Floats:
    known = ~np.isnan(happened)
    return regression.logistic(season[:, known], happened[known], np.maximum(penalties(days[known]), 0.05))
