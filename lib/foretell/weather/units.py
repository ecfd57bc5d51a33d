"""Work out the units of a file that does not state them.

NCEI writes three systems, each with a grain of its own:

    standard   whole °F,       hundredths of an inch,  snow in tenths of an inch,  mph
    metric     tenths of a °C, tenths of a mm,         snow in mm,                 m/s
    tenths     metric without the decimal point, so whole numbers only;  snow in mm

A spreadsheet keeps the grain of the values, but not how they were written.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import get_args

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from foretell.errors import UsageError
from foretell.weather.variables import VARIABLES, Units, unit

Values = NDArray[np.float64]

SYSTEMS: tuple[Units, ...] = get_args(Units)
_STRAY = 0.05  # the share of a column that may be wrong without deciding anything
_ENOUGH = 6  # distinct values on a coarser grain than a system's, which chance gives about once in a million
_TEMPERATURES = ("tmax", "tmin")


@dataclass(frozen=True)
class Evidence:
    """A file's numeric columns by variable, without flagged or missing values, and what else it shows."""

    values: Mapping[str, Values]  # a row each; NaN where there is none
    spellings: Mapping[str, pa.Array]  # the distinct cells that hold those values
    quoted: bool = False  # its numbers are in quotes, as NCEI writes them and spreadsheets do not
    american: bool = False  # its stations are read in whole °F
    snotel: bool = False  # some of them measure precipitation in tenths of an inch
    usual: Units | None = None  # what whole numbers mean under its kind of header

    def of(self, *names: str) -> Values:
        found = np.concatenate([self.values[name] for name in names if name in self.values] or [np.empty(0)])
        return np.asarray(found[~np.isnan(found)])


def decide(evidence: Evidence, setting: Units | None) -> Units:
    """The file's own units where it settles them, and otherwise the setting."""
    possible = [system for system in SYSTEMS if _is_weather(evidence, system)]
    fitting = [system for system in possible if _has_grain(evidence, system)]
    written = [system for system in fitting if _is_written_as(evidence, system)]
    if len(written) == 1:
        return written[0]
    if fitting == ["standard"] and len(evidence.of(*_TEMPERATURES)) and _finer_than(evidence.of("prcp"), 1):
        return "standard"
    if setting and (setting in possible or not fitting):
        return setting
    fitting = [system for system in fitting if _has_usual_range(evidence, system)]
    if fitting and _agree(evidence, fitting):
        return fitting[0]
    if evidence.usual and set(fitting) == {"standard", "tenths"}:
        return evidence.usual
    examples = ", ".join(
        f"{name.upper()} {values.min():g} to {values.max():g}"
        for name in evidence.values
        if len(values := evidence.of(name))
    )
    verdict = f"could be in {' or '.join(fitting)} units" if fitting else "fit none of NCEI's systems of units"
    raise UsageError(
        f"it does not state its units, and its values ({examples}) {verdict}.\n"
        "Set weather.units to standard (°F, inches, mph), metric (°C, mm, m/s) or tenths (of °C, mm and m/s)."
    )


def _is_weather(evidence: Evidence, system: Units) -> bool:
    """Whether the values, read in this system, could have been observed anywhere on Earth."""
    stored = {name: unit(name, system).store(values) for name, values in evidence.values.items()}
    for name in stored:
        values = unit(name, system).store(evidence.of(name))
        beyond = np.count_nonzero((values < VARIABLES[name].lowest) | (values > VARIABLES[name].highest))
        if beyond > max(1, _STRAY * len(values)):
            return False

    nothing = np.full(max(map(len, stored.values()), default=0), np.nan)
    tmax, tmin, prcp, awnd = (stored.get(name, nothing) for name in ("tmax", "tmin", "prcp", "awnd"))
    return not (
        _median(tmax, 1) > 55
        or _median(tmin, 1) > 40
        or _median(tmax - tmin, 10) > 30
        or _median(prcp[prcp > 0], 20) > 50
        or _median(awnd, 3) > 35
    )


def _has_usual_range(evidence: Evidence, system: Units) -> bool:
    """Days are warmer than nights by more than 2 °C nearly everywhere, which °F taken for tenths seldom are."""
    if not evidence.values.keys() >= set(_TEMPERATURES):
        return True
    return not _median(evidence.values["tmax"] - evidence.values["tmin"], 10) * unit("tmax", system).size < 2


def _median(values: Values, least: int) -> float:
    """NaN, which fails every comparison, where there are too few values to judge."""
    values = values[~np.isnan(values)]
    return float(np.median(values)) if len(values) >= least else np.nan


def _finer_than(values: Values, decimals: int) -> bool:
    values = values[values != 0]
    return bool(np.count_nonzero(np.abs(values - values.round(decimals)) > 1e-4) > _STRAY * len(values))


def _coarser_than(values: Values, decimals: int) -> bool:
    return len(np.unique(values[values != 0])) >= _ENOUGH and not _finer_than(values, decimals - 1)


def _has_grain(evidence: Evidence, system: Units) -> bool:
    if any(_finer_than(evidence.of(name), unit(name, system).decimals) for name in evidence.values):
        return False
    temperatures, rain = evidence.of(*_TEMPERATURES), evidence.of("prcp")
    has_point = [_share(cells, r"[.,]") > 0 for name, cells in evidence.spellings.items() if name in _TEMPERATURES]
    if system == "standard":
        whole_inches = len(np.unique(rain[rain > 0])) >= 3 and not _finer_than(rain, 0)
        return not whole_inches and (evidence.snotel or not _coarser_than(rain, 2))
    if system == "metric":
        if evidence.quoted and len(temperatures) and not any(has_point):
            return False
        if _finer_than(evidence.of("snow", "snwd"), 0):
            return False
        # Elsewhere, some stations do report whole degrees Celsius and whole millimetres.
        return not (evidence.american and (_coarser_than(temperatures, 1) or _coarser_than(rain, 1)))
    return True


def _is_written_as(evidence: Evidence, system: Units) -> bool:
    """Whether the cells still have the decimals, or the padding, that NCEI gives this system."""
    columns = {name: cells for name, cells in evidence.spellings.items() if len(cells) and name != "awnd"}
    if system == "tenths":
        return any(_share(cells, r"^  +-?\d+$") for cells in columns.values()) and all(
            pc.all(pc.equal(pc.utf8_length(cells), 5)).as_py() for cells in columns.values()
        )
    decimals = {name: unit(name, system).decimals for name in columns}
    return any(decimals.values()) and all(
        _share(columns[name], rf"^\s*-?\d+[.,]\d{{{count}}}\s*$" if count else r"^\s*-?\d+\s*$") >= 1 - _STRAY
        for name, count in decimals.items()
    )


def _share(cells: pa.Array, pattern: str) -> float:
    return float(pc.mean(pc.match_substring_regex(cells, pattern)).as_py() or 0)


def _agree(evidence: Evidence, systems: list[Units]) -> bool:
    """Whether the choice makes no difference, as when there is one system or every amount is zero."""
    return all(
        np.array_equal(unit(name, system).store(evidence.of(name)), unit(name, systems[0]).store(evidence.of(name)))
        for name in evidence.values
        for system in systems[1:]
    )
