"""Decide when a blank weather type means "no".

NCEI records only the days on which fog or thunder was seen, and stations start and stop looking for them.
A blank is "no" on a day when both the type itself and weather types as a whole

- have been reported at the station before, and not too long ago, and
- are not in an outage, in which reports are far below what the same weeks brought in earlier years.

Only that day and earlier ones decide, so later data never changes the past that a backtest sees.
"""

import numpy as np
from numpy.typing import NDArray

from foretell.arrays import Flags

_TYPE_SILENCE, _STATION_SILENCE = 3 * 365, 365  # days
_WINDOW = 45  # days
_YEARS = 10
_TELLING = 22  # a window must be expected to hold this many reports before their absence means anything
_COLLAPSE, _RECOVERY = 1 / 15, 1 / 4  # shares of the expected reports at which an outage starts and ends


def reporting(seen: Flags, watched: Flags) -> Flags:
    """Both are (day, type), over consecutive days: the type was reported; a file had room to report it."""
    station = _active(seen.max(axis=1), watched.max(axis=1), _STATION_SILENCE)
    types = [_active(seen[:, each], watched[:, each], _TYPE_SILENCE) for each in range(seen.shape[1])]
    return np.stack(types, axis=1) & watched & station[:, None]


def _active(seen: Flags, watched: Flags, silence: int) -> Flags:
    if not seen.any():
        return np.zeros_like(seen)
    reports, days = _trailing(seen, _WINDOW), _trailing(watched, _WINDOW)
    active = _trailing(seen, silence) > 0
    if reports.max() < _TELLING:
        return active
    rate = reports / np.maximum(days, _WINDOW / 2)
    earlier = np.zeros((len(seen), _YEARS))
    for year in range(_YEARS):
        lag = round(365.25 * (year + 1))
        earlier[lag:, year] = rate[:-lag]
    # The second highest, so that neither one odd year nor a long outage becomes the standard.
    expected = np.sort(earlier, axis=1)[:, -2] * days
    collapsed = (expected >= _TELLING) & (reports < _COLLAPSE * expected)
    recovered = reports >= _RECOVERY * expected
    return np.asarray(active & (_last(collapsed) <= _last(recovered)))


def _last(happened: Flags) -> NDArray[np.int64]:
    return np.maximum.accumulate(np.where(happened, np.arange(len(happened)), -1))


def _trailing(happened: Flags, days: int) -> NDArray[np.int64]:
    total = happened.astype(np.int64).cumsum()
    total[days:] -= total[:-days].copy()
    return total
