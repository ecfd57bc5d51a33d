"""From all the readings of one station to its days: one value of each variable, and a reason for each that is left."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foretell.weather import weather_types
from foretell.weather.readings import COLUMNS, ELEMENTS, MULTIDAY
from foretell.weather.variables import MEASURED, TYPES, VARIABLES, unit

Values = NDArray[np.float64]

REASONS = (
    "",
    "not a number",
    "impossible value",
    "lone spike",
    "maximum below minimum",
    "total of several days",
    "another file or row has a different value",
)
_UNREADABLE, _IMPOSSIBLE, _SPIKE, _CROSSED, _SEVERAL_DAYS, _OUTRANKED = range(1, len(REASONS))
UNREADABLE = REASONS[_UNREADABLE]
_CHECKS = {
    "D": "duplicate",
    "G": "gap",
    "I": "internal consistency",
    "K": "streak",
    "L": "multi-day length",
    "M": "megaconsistency",
    "N": "naught",
    "O": "climatological outlier",
    "R": "lagged range",
    "S": "spatial consistency",
    "T": "temporal consistency",
    "W": "too warm for snow",
    "X": "bounds",
    "Z": "Datzilla",
}
EARLIER = -1  # as a reading's file: it comes from the ingest that is being added to
_TMAX, _TMIN, _PRCP = (ELEMENTS.index(code) for code in ("TMAX", "TMIN", "PRCP"))
_LOWEST = np.array([VARIABLES[name].lowest if name in MEASURED else 0 for name in COLUMNS])
_HIGHEST = np.array([VARIABLES[name].highest if name in MEASURED else np.inf for name in COLUMNS])
# Two copies of one observation differ by no more than the rounding of their units.
_ROUNDING = np.array(
    [
        (unit(name, "standard").size / 10 ** min(unit(name, "standard").decimals, 1 + (name == "prcp"))) / 2
        + unit(name, "tenths").size / 2
        if name in MEASURED
        else 0
        for name in COLUMNS
    ]
)
_SPIKE_LIMITS, _SPIKE_DEVIATIONS = (15.0, 25.0), 7  # °C; NCEI's own check takes 25 everywhere
_NEAR = 3  # days within which a value is another's neighbour
_BEYOND_RECORD = 5  # °C


@dataclass(frozen=True)
class Readings:
    """Columns of `readings.SCHEMA`, with the day as a number and the file's place in the input."""

    day: NDArray[np.int32]
    element: NDArray[np.int8]
    value: Values
    flag: NDArray[np.uint8]
    coarse: NDArray[np.bool_]
    types: NDArray[np.uint16]
    file: NDArray[np.int32]
    line: NDArray[np.int64]

    def __getitem__(self, places: Any) -> "Readings":
        return Readings(*(getattr(self, each.name)[places] for each in fields(self)))


@dataclass(frozen=True)
class Cleaned:
    days: NDArray[np.int32]
    values: Values  # (day, MEASURED then TYPES); a type is 0 or 1; NaN where missing
    set_aside: Readings
    reasons: NDArray[np.uint8]  # of `set_aside`, for `reason`
    repeats: int  # readings that only repeat another


def reason(code: int) -> str:
    if code < len(REASONS):
        return REASONS[code]
    return f"quality flag {chr(code)}" + (f" ({_CHECKS[chr(code)]} check)" if chr(code) in _CHECKS else "")


def clean(given: Readings) -> Cleaned:
    found = _ranked(given)
    wins = np.append(True, (np.diff(found.day) != 0) | (np.diff(found.element) != 0))
    winner = np.flatnonzero(wins)[np.cumsum(wins) - 1]
    agrees = np.abs(found.value - found.value[winner]) <= _ROUNDING[found.element]

    why = np.zeros(len(wins), np.uint8)
    why[~wins & ~agrees] = _OUTRANKED
    why[(found.value < _LOWEST[found.element]) | (found.value > _HIGHEST[found.element])] = _IMPOSSIBLE
    why[found.element == MULTIDAY] = _SEVERAL_DAYS
    why[np.isnan(found.value)] = _UNREADABLE
    flagged = (found.flag > 0) & (wins | agrees)  # an order without attributes must not bring a failed value back
    why[winner[flagged]] = found.flag[flagged]
    repeats = ~wins & agrees
    why[repeats] = 0

    start = found.day.min()
    offset = found.day - start
    table = np.full((offset.max() + 1, len(ELEMENTS)), np.nan)
    usable = wins & ((why == 0) | (why == _SEVERAL_DAYS))
    table[offset[usable], found.element[usable]] = found.value[usable]
    verdicts = _cross_check(table)
    why = np.where(wins & (why == 0), verdicts[offset, found.element], why)

    values = table[:, :MULTIDAY]
    observed = np.asarray(~np.isnan(values).all(axis=1))
    watched, settled = (
        _room(len(table), offset[some], found.types[some]) & observed[:, None]
        for some in (slice(None), found.file == EARLIER)
    )
    types = values[:, len(MEASURED) :]
    types[types > 0] = 1
    types[np.isnan(types) & (weather_types.reporting(types > 0, watched) | settled)] = 0
    doubted = wins & (why > 0) & (found.element < MULTIDAY)  # a report that failed a check is not a "no"
    values[offset[doubted], found.element[doubted]] = np.nan

    days = (start + np.flatnonzero(observed)).astype(np.int32)
    return Cleaned(days, values[observed], found[why > 0], why[why > 0], int(repeats.sum()))


def _room(days: int, day: NDArray[np.int32], types: NDArray[np.uint16]) -> NDArray[np.bool_]:
    """(day, type): whether any of the day's readings had room for it."""
    room = np.zeros(days, np.uint16)
    np.bitwise_or.at(room, day, types)
    return (room[:, None] >> np.arange(len(TYPES), dtype=np.uint16) & 1).astype(bool)


def _ranked(found: Readings) -> Readings:
    """By element and day, and then best first.

    The best copy is in the file that runs latest for this station, as NCEI revises its data. After that comes
    the one that was not rounded to standard units, then the file given last, then the later line. Any file
    is better than an earlier ingest.
    """
    key = found.element.astype(np.int64) << 32 | (found.day - found.day.min())
    order = np.argsort(key, kind="stable")
    if np.diff(key[order]).all():
        return found[order]
    files, file = np.unique(found.file, return_inverse=True)
    reach = np.full(len(files), found.day.min())
    np.maximum.at(reach, file, found.day)
    reach[files == EARLIER] = found.day.min() - 1
    return found[np.lexsort((-found.line, -found.file, found.coarse, -reach[file], np.isnan(found.value), key))]


def _cross_check(table: Values) -> NDArray[np.uint8]:
    """Blank the values of a (day, element) table that their neighbours contradict, and return why."""
    verdicts = np.zeros(table.shape, np.uint8)
    for element in (_TMAX, _TMIN):
        verdicts[_spikes(table[:, element]), element] = _SPIKE
    table[verdicts > 0] = np.nan
    crossed = table[:, _TMAX] < table[:, _TMIN]
    verdicts[crossed, _TMAX] = verdicts[crossed, _TMIN] = _CROSSED
    verdicts[(table[:, _PRCP] == table[:, MULTIDAY]) & (table[:, _PRCP] > 0), _PRCP] = _SEVERAL_DAYS
    table[verdicts > 0] = np.nan
    return verdicts


def _spikes(series: Values) -> NDArray[np.intp]:
    """Days far above both their neighbours or far below both. With one neighbour, the value must also break records."""
    days = np.flatnonzero(~np.isnan(series))
    if len(days) < 3:
        return days[:0]
    values = series[days]
    changes = np.where(np.diff(days) <= _NEAR, np.diff(values), np.nan)
    if np.isnan(changes).all():
        return days[:0]
    deviation = np.sqrt(np.pi / 2) * np.nanmean(np.abs(changes))
    limit = np.clip(_SPIKE_DEVIATIONS * deviation, *_SPIKE_LIMITS)
    over_previous, over_next = np.append(np.nan, changes), np.append(-changes, np.nan)
    one_sided = np.isnan(over_previous) != np.isnan(over_next)
    ordered = np.sort(values)
    up = (np.fmin(over_previous, over_next) >= limit) & (~one_sided | (values > ordered[-2] + _BEYOND_RECORD))
    down = (np.fmax(over_previous, over_next) <= -limit) & (~one_sided | (values < ordered[1] - _BEYOND_RECORD))
    return np.asarray(days[up | down])
