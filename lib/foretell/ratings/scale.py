"""The rating scale that the data shows, and the values that stray from it."""

import statistics
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from foretell.errors import UsageError
from foretell.ratings.settings import RatingsSettings

_SHORTEST_REACH = 3.5  # stars stay one scale in a file so small that some steps never occur
_MOST_STEPS = 25
_RARE = 1 / 500
_DOMINANT = 1 / 4


def rounded(ratings: NDArray[np.float64]) -> NDArray[np.float64]:
    """To four digits, which keeps the histogram of a continuous scale small."""
    digits = 3 - np.floor(np.log10(np.abs(ratings), out=np.zeros_like(ratings), where=ratings != 0))
    power = 10.0 ** np.clip(digits, 0, 12)
    return np.asarray(np.round(ratings * power) / power)


def choose(histogram: Mapping[float, int], settings: RatingsSettings) -> tuple[float, float]:
    if settings.scale:
        return settings.scale
    zeros, total = histogram.get(0.0, 0), sum(histogram.values())
    if settings.zeros is None and zeros > _DOMINANT * total and zeros == max(histogram.values()):
        raise UsageError(
            f"{zeros / total:.0%} of the ratings are 0, which in many data sets means “not rated”.\n"
            "Set ratings.zeros=unrated to leave them out, or ratings.zeros=rating if 0 is a true rating."
        )
    return infer(histogram)


def infer(histogram: Mapping[float, int]) -> tuple[float, float]:
    """Grow the scale outward from the middle of the ratings, until a value looks like a code and not a rating.

    Such are a value beyond a wide gap (99 after 5), a lone negative under a positive scale, and values that
    together are hundreds of times rarer than the step beside them (one 6 among thousands of 5s).
    """
    if not histogram:
        return 0.0, 0.0
    values = sorted(histogram)
    counts = np.array([histogram[value] for value in values])
    stepped = len(values) <= _MOST_STEPS
    middle = np.array([0.5, 0.5] if stepped else [0.25, 0.75])
    low, high = (int(at) for at in np.searchsorted(counts.cumsum(), middle * counts.sum()))
    step = statistics.median_low(np.diff(values).tolist() or [0])

    def belongs(outer: int, edge: int) -> bool:
        value = values[outer]
        reach = max(_SHORTEST_REACH, 3 * step, 0.75 * (values[high] - values[low]))
        near = 0 < value < values[edge] or abs(value - values[edge]) <= reach
        lone_negative = value < 0 < values[edge] and outer == 0 and len(values) > 3
        beyond = counts[outer:] if outer > edge else counts[:edge]
        return near and not lone_negative and not (stepped and beyond.sum() < _RARE * counts[edge])

    while True:
        if low > 0 and belongs(low - 1, low):
            low -= 1
        elif high + 1 < len(values) and belongs(high + 1, high):
            high += 1
        else:
            return values[low], values[high]
