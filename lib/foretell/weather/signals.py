"""From a station's readings to the standardised signals that the model works on, and back.

An amount is two signals: whether there was any, and its cube root, which is close to Gaussian on the days that had
some. Each signal is measured from its seasonal mean, in units of its spread.
"""

from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property

import numpy as np

from foretell.arrays import Floats, Integers
from foretell.weather import annual
from foretell.weather.variables import NUMERIC, TYPES, WET

COLUMNS = (*NUMERIC, *TYPES, "wdf2")
THRESHOLDS = {"prcp": WET, "snow": 1.0, "snwd": 1.0}  # mm; a smaller amount counts as none
FROST, COLD_WET = "frost", "cold_wet"
EVENTS = (*THRESHOLDS, FROST, COLD_WET, *TYPES)
COLD_WET_NEEDS = ("tmax", "tmin", "prcp")
_COLD = 1.0  # °C: about the daily mean below which more precipitation is snow than rain
FEWEST_READINGS = 180  # of a variable, for it to be modelled
LIMIT = 6.0  # on a standardised signal


@dataclass(frozen=True)
class Record:
    """The readings of a station and of its neighbours."""

    days: Integers  # [day], counted from 1970-01-01
    readings: Floats  # [place, column, day]; place 0 is the station itself; NaN where missing

    def __getitem__(self, variable: str) -> Floats:
        if variable == COLD_WET:
            return cold_wet(*(self[name] for name in COLD_WET_NEEDS))
        own: Floats = self.readings[0, COLUMNS.index("tmin" if variable == FROST else variable)]
        return own

    def take(self, positions: Integers) -> "Record":
        """Some days, by position. Those outside the record have no readings."""
        inside = (positions >= 0) & (positions < len(self.days))
        return Record(self.days[0] + positions, np.where(inside, self.readings.take(positions, 2, mode="clip"), np.nan))

    def before(self, day: int) -> "Record":
        count = np.searchsorted(self.days, day)
        return Record(self.days[:count], self.readings[..., :count])

    def reported(self) -> int:
        """The number of days with a measurement at the station itself."""
        return int((~np.isnan(self.readings[0, : len(NUMERIC)])).any(axis=0).sum())


def happened(event: str, readings: Floats) -> Floats:
    """1 or 0, and NaN where the reading is missing."""
    yes = readings <= 0 if event == FROST else readings >= THRESHOLDS.get(event, 1) - 1e-6
    return np.where(np.isnan(readings), np.nan, yes)


def cold_wet(tmax: Floats, tmin: Floats, prcp: Floats) -> Floats:
    """A wet day cold enough for snow or ice, which even a station that reports no snowfall observes: 1, 0 or NaN."""
    mean = (tmax + tmin) / 2
    return np.where(np.isnan(mean), np.nan, happened("prcp", prcp) * (mean <= _COLD + 1e-6))


class Kind(Enum):
    TEMPERATURE = auto()
    SPEED = auto()
    EVENT = auto()
    AMOUNT = auto()
    NORTH = auto()
    EAST = auto()


_LEAST_SPREAD = {Kind.TEMPERATURE: 0.3, Kind.SPEED: 0.05}  # these vary with the season; a stuck sensor has none
_FIXED_SPREAD = {Kind.EVENT: 0.45, Kind.AMOUNT: 0.9, Kind.NORTH: 0.7, Kind.EAST: 0.7}
_SNOW_SPREAD = 2.5  # depths run to metres, and must stay within LIMIT


@dataclass(frozen=True)
class Signal:
    column: str
    kind: Kind
    place: int = 0

    @property
    def emitted(self) -> bool:
        """Whether the hidden states emit it. The rest are inputs."""
        return self.place == 0 and self.kind not in (Kind.NORTH, Kind.EAST)

    def of(self, record: Record) -> Floats:
        readings = record.readings[self.place, COLUMNS.index(self.column)]
        result: Floats
        match self.kind:
            case Kind.TEMPERATURE:
                result = readings
            case Kind.SPEED:
                result = np.sqrt(readings)
            case Kind.EVENT:
                result = happened(self.column, readings)
            case Kind.AMOUNT:
                result = np.cbrt(readings) * happened(self.column, readings)
            case Kind.NORTH | Kind.EAST:
                result = (np.cos if self.kind is Kind.NORTH else np.sin)(np.radians(readings))
        return result

    def reading(self, value: Floats) -> Floats:
        """The inverse of `of`, for an emitted signal."""
        return (
            value * value * value if self.kind is Kind.AMOUNT else value * value if self.kind is Kind.SPEED else value
        )


TMAX, TMIN = Signal("tmax", Kind.TEMPERATURE), Signal("tmin", Kind.TEMPERATURE)
ANY_RAIN, RAIN, SPEED = Signal("prcp", Kind.EVENT), Signal("prcp", Kind.AMOUNT), Signal("awnd", Kind.SPEED)
WIND = (Signal("wdf2", Kind.NORTH), Signal("wdf2", Kind.EAST))
_SNOW = tuple(Signal(column, kind) for column in ("snow", "snwd") for kind in (Kind.EVENT, Kind.AMOUNT))
_OWN = (TMAX, ANY_RAIN, RAIN, TMIN, SPEED, *_SNOW, *(Signal(name, Kind.EVENT) for name in TYPES), *WIND)
SHARED = (TMAX, TMIN, RAIN, *WIND)  # what a station sees of each neighbour


def possible(places: int) -> list[Signal]:
    """Every signal, in the order in which a day unfolds: each may depend on those before it."""
    return [*_OWN, *(Signal(each.column, each.kind, place) for place in range(1, places) for each in SHARED)]


@dataclass(frozen=True)
class Normals:
    """The signals that a record has enough of, and their seasonal means and spreads."""

    kept: Integers  # [signal]: positions in `possible`
    means: Floats  # [signal, harmonic]
    spreads: Floats  # [signal, harmonic]

    @classmethod
    def fit(cls, record: Record) -> "Normals":
        season, kept, means, spreads = annual.harmonics(record.days), [], [], []
        for position, signal in enumerate(possible(len(record.readings))):
            values = signal.of(record)
            if np.count_nonzero(~np.isnan(values)) >= FEWEST_READINGS:
                mean, spread = annual.mean_and_spread(record.days, season, values)
                kept.append(position)
                means.append(mean)
                spreads.append(spread if signal.kind in _LEAST_SPREAD else np.eye(annual.TERMS)[0] * _spread(signal))
        return cls(np.array(kept, int), *(np.reshape(each, (-1, annual.TERMS)) for each in (means, spreads)))

    @cached_property
    def signals(self) -> list[Signal]:
        everything = possible(2 + int(self.kept.max(initial=0)) // len(SHARED))
        return [everything[int(position)] for position in self.kept]

    def on(self, season: Floats) -> tuple[Floats, Floats]:
        """The mean and the spread [signal, day]."""
        usual = self.spreads[:, 0]
        least = np.maximum([_LEAST_SPREAD.get(signal.kind, 0) for signal in self.signals], usual / 4)
        return self.means @ season, np.maximum(self.spreads @ season, least[:, None])

    def standardise(self, record: Record) -> Floats:
        """[signal, day], with NaN where missing."""
        values = np.reshape([signal.of(record) for signal in self.signals], (-1, len(record.days)))
        return standard(values, *self.on(annual.harmonics(record.days)))


def standard(values: Floats, mean: Floats, spread: Floats) -> Floats:
    return np.clip((values - mean) / spread, -LIMIT, LIMIT)


def _spread(signal: Signal) -> float:
    return _SNOW_SPREAD if signal.kind is Kind.AMOUNT and signal != RAIN else _FIXED_SPREAD[signal.kind]
