"""Days from the date column of one file, as NCEI wrote it or as a spreadsheet rewrote it."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from foretell import cells
from foretell.errors import InputError
from foretell.weather.readings import Rows

Days = NDArray[np.datetime64]

_NONE = np.datetime64("NaT", "D")
_YEAR_FIRST = r"^(\d{4})[-/.]?(\d\d)[-/.]?(\d\d)(?:[T ].*|\.0+)?$"
_HALF_CENTURY = 18_262  # days


def civil(year: Any, month: Any, day: Any) -> Days:
    """NaT where the calendar has no such day."""
    months = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
    days = months.astype("datetime64[D]") + (day - 1)
    return np.where((month >= 1) & (month <= 12) & (days.astype("datetime64[M]") == months), days, _NONE)


def is_past(days: Days) -> NDArray[np.bool_]:
    """Tomorrow too, since it has begun further east."""
    return np.asarray((days >= cells.EARLIEST) & (days <= np.datetime64("today") + 1))


def read(rows: Rows, spellings: pa.Array, stations: pa.Array, day_first: bool | None) -> Days:
    """The day of each row. Rows that have none are rejected."""
    encoded = spellings.dictionary_encode()
    distinct, place = pc.utf8_trim_whitespace(encoded.dictionary), encoded.indices.to_numpy()
    year_first = np.asarray(pc.match_substring_regex(distinct, _YEAR_FIRST))
    digits = np.asarray(pc.replace_substring_regex(distinct.filter(year_first), _YEAR_FIRST, r"\1\2\3").cast("int64"))
    found = np.full(len(distinct), _NONE)
    found[year_first] = civil(digits // 10_000, digits // 100 % 100, digits % 100)
    if not year_first.all():
        _refuse_longer_periods(distinct)
        found[~year_first] = _respelled(distinct.filter(~year_first), day_first)
    days = found[place]
    if (no_century := ~np.asarray(pc.match_substring_regex(distinct, r"\d{4}")) & ~np.isnat(found)).any():
        chosen = no_century[place]
        days[chosen] = _in_their_century(days[chosen], np.asarray(stations.dictionary_encode().indices)[chosen])

    rows.reject(np.isnat(days), "the date is not a day of the calendar")
    rows.reject(~is_past(days), "the date is in the future, or before 1700")
    known = np.unique(found[~np.isnat(found)])
    if len(known) >= 6 and (known == known.astype("datetime64[M]")).all():
        raise not_daily("every date is the first of a month")
    return np.asarray(days)


def not_daily(evidence: str) -> InputError:
    return InputError(
        f"it holds monthly or yearly summaries, not days: {evidence}.\n"
        "Order Daily Summaries (GHCN-Daily) from NCEI, or use `weather download`."
    )


def _refuse_longer_periods(distinct: pa.Array) -> None:
    periods = distinct.filter(pc.match_substring_regex(distinct, r"^(\d{4}([-/]?\d\d)?|[A-Za-z]{3}[- ]\d+)$"))
    if 2 * len(periods) > len(distinct):
        raise not_daily(f"its dates are like {periods[0]}")


def _respelled(distinct: pa.Array, day_first: bool | None) -> Days:
    times, orders = cells.times(distinct, "spreadsheet", bool(day_first))
    # A date that can only be read one way outweighs the setting, which is for the files that have none.
    if (settled := cells.settle_order(orders, day_first, "weather.day_first", "the file")) != bool(day_first):
        times, _ = cells.times(distinct, "spreadsheet", settled)
    stray_number = np.asarray(pc.match_substring_regex(distinct, r"^\d{1,4}$")) & (len(distinct) < 10)
    return np.where(stray_number, _NONE, times.astype("datetime64[D]"))


def _in_their_century(days: Days, stations: NDArray[np.int32]) -> Days:
    """Put two-digit years in the last hundred, or earlier where the order of a station's rows shows a longer record."""
    days = _centuries_earlier(days, (~is_past(days)).astype(int))
    back = np.zeros(len(days), int)
    for places in pd.Series(stations).groupby(stations).indices.values():
        steps = np.diff(days[places]).astype(int)
        oldest_first = places if np.sign(steps).sum() >= 0 else places[::-1]
        steps = np.diff(days[oldest_first]).astype(int)
        wraps = steps < -_HALF_CENTURY
        if (steps[~wraps] >= 0).all():  # rows in no order show nothing
            back[oldest_first[:-1]] = np.cumsum(wraps[::-1])[::-1]
    return _centuries_earlier(days, back)


def _centuries_earlier(days: Days, centuries: NDArray[np.int64]) -> Days:
    months = days.astype("datetime64[M]")
    return np.asarray((months - 1200 * centuries).astype("datetime64[D]") + (days - months))
