"""Measures on resampled titles, and 95% intervals that allow for both the titles and the seeds.

A measure comes as (draws, seeds). Draw 0 counts each title once, and the rest weight the titles at random, alike for
every model and seed, so a difference of two measures is paired. With n seeds,

    T = variance over draws of the mean over seeds        S = variance over seeds in draw 0, / n
    interval = mean ± t(ν) √(T + S)                       ν = (n − 1) (T + S)² / S²    (Satterthwaite)

Resampling three seeds would give too short an interval, so they enter through Student's t instead.
"""

from dataclasses import dataclass

import numpy as np
from scipy import stats

from foretell import roc
from foretell.arrays import Flags, Floats

_DRAWS, _ROUNDING = 500, 1e-9


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float
    p: float  # two-sided, for a true value of zero


def weights(titles: int) -> Floats:
    """(draws, titles), by the Bayesian bootstrap, in which no draw loses all the titles of a rare genre."""
    drawn = np.random.default_rng(0).exponential(size=(_DRAWS + 1, titles))
    drawn[0] = 1
    return drawn


def ratio(draws: Floats, tops: Floats, bottoms: Floats) -> Floats:
    """The sum of `tops` over that of `bottoms`, in each draw."""
    return np.asarray((draws @ tops) / (draws @ bottoms))


def auc(draws: Floats, scores: Floats, truth: Flags) -> Floats:
    """In each draw."""
    return np.array([*map(roc.area(scores, truth), draws)])


def estimate(measure: Floats) -> Estimate:
    """One column is a model that has no random start."""
    seeds = measure.shape[1]
    of_titles = measure[1:].mean(1).var(ddof=1)
    of_seeds = measure[0].var(ddof=1) / seeds if seeds > 1 else 0
    freedom = (seeds - 1) * (1 + of_titles / of_seeds) ** 2 if of_seeds > 1e-6 * of_titles else np.inf
    value, error = measure[0].mean(), max(np.sqrt(of_titles + of_seeds), _ROUNDING)
    reach, p = stats.t.ppf(0.975, freedom) * error, 2 * stats.t.sf(abs(value) / error, freedom)
    return Estimate(float(value), float(value - reach), float(value + reach), float(p))
