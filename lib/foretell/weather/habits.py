"""Keep a model from learning what a station does not really report.

Many stations note snow only in summer, only on dry days, or only while it lies. Each of those readings is true, but
together they give a chance near 0 or near 1 whatever the weather. So the days are judged two years at a time, back
from the last measurement. An amount counts in a period if it was read on a third of the station's days in each season,
on wet days and on the others alike. A variable that does not count in the latest period is not forecast at all.
"""

import numpy as np

from foretell.arrays import Flags, Integers
from foretell.weather import annual
from foretell.weather.signals import COLUMNS, THRESHOLDS, Record, happened
from foretell.weather.variables import NUMERIC

_PERIOD = 730  # days
_AMOUNT_SHARE = 1 / 3
_OTHER_SHARE = 1 / 10  # of the latest period: gaps in a temperature or the wind do not follow the weather
_FEWEST_DAYS = 10  # of one kind, for their share to say anything
_KINDS = 8  # of day: four seasons, wet or not
_DECEMBER = 31  # days, so that the first season is December to February


def dependable(record: Record) -> Record:
    """The record to learn from: without those of the station's own readings that the rule above leaves out."""
    measured = np.flatnonzero(~np.isnan(record.readings[0, : len(NUMERIC)]).all(axis=0))
    if not len(measured):
        return record
    period = (measured[-1] - measured) // _PERIOD
    season = ((record.days[measured] + _DECEMBER) % annual.YEAR * 4 / annual.YEAR).astype(int)
    kind = 2 * season + (happened("prcp", record["prcp"][measured]) == 1)
    readings = record.readings.copy()
    for name, values in zip(COLUMNS, readings[0], strict=True):
        read = ~np.isnan(values[measured])
        if name in THRESHOLDS:
            counts = _read_in_all_weather(read, period, kind)
            values[measured[~counts[period]]] = np.nan
        if np.mean(~np.isnan(values[measured[period == 0]])) < _OTHER_SHARE:
            values[:] = np.nan
    return Record(record.days, readings)


def skips_dry_days(record: Record) -> bool:
    """Whether the observer mostly reports when it has rained. The other days are absent, so `dependable` sees none."""
    wet = happened("prcp", record["prcp"][-_PERIOD:])
    read = np.flatnonzero(~np.isnan(wet))
    return bool(len(read) >= _FEWEST_DAYS and wet[read].mean() > 1 / 2 and (np.diff(read) > 1).mean() > 1 / 4)


def _read_in_all_weather(read: Flags, period: Integers, kind: Integers) -> Flags:
    """By period."""
    cells = (period.max() + 1) * _KINDS
    days, with_reading = (np.bincount(period * _KINDS + kind, weights, cells) for weights in (None, read))
    return np.asarray(((days < _FEWEST_DAYS) | (with_reading >= _AMOUNT_SHARE * days)).reshape(-1, _KINDS).all(axis=1))
