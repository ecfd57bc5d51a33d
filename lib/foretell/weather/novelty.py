"""How a station's days look beside its own past: what the comparison with the last good run needs."""

from collections import Counter

import numpy as np
from numpy.typing import NDArray

from foretell.weather import annual
from foretell.weather.variables import MEASURED

_STEPS = {"tmax": 1, "tmin": 1, "prcp": 1, "awnd": 0.5}  # of the histograms
_JUDGED_DAYS, _NEAR, _FEWEST_PAST = 30, 15, 60
_LEAST_SPREAD = 2.5  # °C
_FAR = 4.5  # deviations; a wrong unit goes further, and a record cold wave not so far for long
_FEWEST_VALUES = 6


def histograms(values: NDArray[np.float64]) -> dict[str, Counter[float]]:
    """From (day, MEASURED) values."""
    found = {}
    for name, step in _STEPS.items():
        own = values[:, MEASURED.index(name)]
        steps, counts = np.unique(np.round(own[~np.isnan(own)] / step) * step, return_counts=True)
        found[name] = Counter(dict(zip(steps.tolist(), counts.tolist(), strict=True)))
    return found


def surprises(days: NDArray[np.int32], values: NDArray[np.float64], new: NDArray[np.bool_]) -> Counter[bool]:
    """Of the latest `new` temperatures, how many are far from the same weeks of the other days, and how many not."""
    found: Counter[bool] = Counter()
    for series in values[:, [MEASURED.index("tmax"), MEASURED.index("tmin")]].T:
        past, judged = (~np.isnan(series) & which for which in (~new, new))
        for at in np.flatnonzero(judged)[-_JUDGED_DAYS:]:
            usual = series[past & ((days - days[at] + _NEAR) % annual.YEAR <= 2 * _NEAR)]
            if len(usual) >= _FEWEST_PAST:
                found[bool(abs(series[at] - usual.mean()) > _FAR * max(usual.std(), _LEAST_SPREAD))] += 1
    return found


def oddities(surprising: Counter[bool]) -> list[str]:
    far, total = surprising[True], surprising.total()
    words = f"most added temperatures to suit their station and season ({far:,} of {total:,} do not; check the units)"
    return [words] if total >= _FEWEST_VALUES and 2 * far > total else []
