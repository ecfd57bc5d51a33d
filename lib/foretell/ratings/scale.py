"""The rating scale that the data shows, and the values that stray from it."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from foretell.errors import UsageError
from foretell.ratings.settings import RatingsSettings

_SHORTEST_REACH = 4  # five stars stay one scale even where the middle half of the ratings are all the same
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
    """Grow the scale outward from the middle half of the ratings.

    It ends before a gap wider than the scale so far (99 after 5) and, on a scale of a few steps, before
    values that together are hundreds of times rarer than the step beside them (one 6 among thousands of 5s).
    """
    if not histogram:
        return 0.0, 0.0
    values = sorted(histogram)
    counts = np.array([histogram[value] for value in values])
    low, high = (int(at) for at in np.searchsorted(counts.cumsum(), np.array([0.25, 0.75]) * counts.sum()))
    stepped = len(values) <= _MOST_STEPS

    def belongs(outer: int, edge: int) -> bool:
        near = abs(values[outer] - values[edge]) <= max(values[high] - values[low], _SHORTEST_REACH)
        beyond = counts[outer:] if outer > edge else counts[:edge]
        return near and not (stepped and beyond.sum() < _RARE * counts[edge])

    while True:
        if low > 0 and belongs(low - 1, low):
            low -= 1
        elif high + 1 < len(values) and belongs(high + 1, high):
            high += 1
        else:
            return values[low], values[high]
