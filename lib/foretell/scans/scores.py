"""Sensitivity and specificity, and intervals for any statistic that treat a group of copies as one draw."""

from collections.abc import Callable

import numpy as np

from foretell.arrays import Floats, Integers

Statistic = Callable[[Floats], float]  # of how many times each scan counts; NaN where it has no meaning
_RESAMPLES = 1000


def recall(predicted: Integers, labels: Integers, of: int) -> Statistic:
    """The sensitivity where `of` is 1, and the specificity where it is 0."""
    members, found = labels == of, (labels == of) & (predicted == of)
    return lambda weights: _ratio(weights @ found, weights @ members)


def _ratio(part: float | Floats, whole: float | Floats) -> float:
    return float(part / whole) if whole else np.nan


def estimate(statistic: Statistic, groups: Integers) -> tuple[float, float, float]:
    """The value, and the ends of its 95% percentile interval when whole groups are drawn with replacement."""
    value = statistic(np.ones(len(groups)))
    if np.isnan(value):
        return value, value, value
    names, member = np.unique(groups, return_inverse=True)
    random = np.random.default_rng(0)
    draws = (np.bincount(random.integers(len(names), size=len(names)), minlength=len(names)) for _ in range(_RESAMPLES))
    low, high = np.nanpercentile([statistic(times[member].astype(float)) for times in draws], [2.5, 97.5])
    return value, float(low), float(high)


def proportion(statistic: Statistic, groups: Integers, trials: int) -> tuple[float, float, float]:
    """`estimate` for a share that rests on `trials` groups.

    Resampling cannot invent a first mistake, so a share of 1 or 0 takes the exact binomial interval instead.
    """
    value, low, high = estimate(statistic, groups)
    bound = 0.025 ** (1 / max(trials, 1))
    return value, bound if value == 1 else low, 1 - bound if value == 0 else high


def once_each(groups: Integers) -> Floats:
    """Weights under which every group counts as one scan."""
    _, member, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    return 1 / sizes[member]
