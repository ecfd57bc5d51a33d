"""What is observed at a station, NCEI's code for it, and the units in which files give it and reports show it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

Units = Literal["standard", "metric", "tenths"]  # the systems that NCEI's files use
Display = Literal["standard", "metric"]

WET = 0.254  # mm: 0.01 in, the least precipitation that makes a wet day


@dataclass(frozen=True)
class Unit:
    """A reading in this unit is `stored / size + zero`."""

    symbol: str
    size: float
    zero: float = 0
    decimals: int = 1  # as NCEI's files write it

    def store(self, reading: Any) -> Any:
        return (reading - self.zero) * self.size

    def show(self, stored: Any) -> Any:
        return stored / self.size + self.zero

    def show_difference(self, stored: Any) -> Any:
        """For an error or a spread, which the zero of the scale does not move."""
        return stored / self.size


@dataclass(frozen=True)
class Variable:
    label: str
    units: Mapping[Units, Unit]  # "metric" is the stored one
    lowest: float  # a little beyond the world's records
    highest: float


def _units(metric: Unit, standard: Unit, raw: Unit) -> dict[Units, Unit]:
    return {"metric": metric, "standard": standard, "tenths": raw}


_MM, _DEGREES = Unit("mm", 1, decimals=0), Unit("°", 1, decimals=0)
_TEMPERATURE = _units(Unit("°C", 1), Unit("°F", 5 / 9, 32, 0), Unit("tenths of °C", 0.1, decimals=0))
_RAIN = _units(Unit("mm", 1), Unit("in", 25.4, decimals=2), Unit("tenths of mm", 0.1, decimals=0))
_SNOW = _units(Unit("mm", 1), Unit("in", 25.4), _MM)
_WIND = _units(Unit("m/s", 1), Unit("mph", 0.44704, decimals=2), Unit("tenths of m/s", 0.1, decimals=0))

VARIABLES = {
    "tmax": Variable("Maximum temperature", _TEMPERATURE, -90, 58),
    "tmin": Variable("Minimum temperature", _TEMPERATURE, -90, 46),
    "prcp": Variable("Precipitation", _RAIN, 0, 1900),
    "snow": Variable("Snowfall", _SNOW, 0, 2600),
    "snwd": Variable("Snow depth", _SNOW, 0, 12_000),
    "awnd": Variable("Mean wind speed", _WIND, 0, 80),
    "wdf2": Variable("Wind direction", _units(_DEGREES, _DEGREES, _DEGREES), 0, 360),
}
MEASURED = tuple(VARIABLES)
NUMERIC = tuple(name for name in MEASURED if name != "wdf2")  # those that are forecast; the direction only informs

TYPE_CODES = {
    "fog": "WT01",
    "heavy_fog": "WT02",
    "thunder": "WT03",
    "sleet": "WT04",
    "hail": "WT05",
    "glaze": "WT06",
    "haze": "WT08",
    "blowing_snow": "WT09",
    "high_wind": "WT11",
    "freezing_rain": "WT17",
}
TYPES = tuple(TYPE_CODES)
CODES = {name: name.upper() for name in MEASURED} | TYPE_CODES  # NCEI's element for each column of `observations`


def unit(variable: str, units: Units) -> Unit:
    return VARIABLES[variable].units[units]
