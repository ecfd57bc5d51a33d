"""Numbers and times from cells of text, however they are spelled. Each distinct spelling is parsed once."""

import datetime
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from foretell.errors import UsageError

Clock = Literal["s", "ms", "us", "ns", "yyyymmdd", "spreadsheet"]  # what a bare number means as a time
Times = NDArray[np.datetime64]

EARLIEST, LATEST = np.datetime64("1700-01-01", "us"), np.datetime64("2200-01-01", "us")
_NUMBER = r"^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$"
_DECIMAL_COMMA = r"^([+-]?[0-9]+),([0-9]{1,2}|[0-9]{4,})$"  # 1,234 could be either, so it is neither
_MISSING = r"^(|na[nt]?|n/a|null|none|\\N|<NA>|#N/A|#[A-Z/0]+[!?]|\?)$"
_MICROSECONDS = {"s": 1e6, "ms": 1e3, "us": 1, "ns": 1e-3, "spreadsheet": 86_400e6}
_SPREADSHEET_1970 = 25_569
_YEAR_LAST = r"^(\d\d?)([-/.])(\d\d?)[-/.](\d{4}|\d\d)\b(.*)$"


def number(cell: str) -> float | None:
    """One cell, for looking at a sample."""
    text = re.sub(_DECIMAL_COMMA, r"\1.\2", unicodedata.normalize("NFKC", cell).strip())
    return float(text) if re.match(_NUMBER, text) else None


def is_missing(cells: pa.Array) -> NDArray[np.bool_]:
    """Where a cell is empty, or says that there is no value."""
    if not pa.types.is_string(cells.type):
        return np.asarray(cells.is_null(nan_is_null=True))
    return np.asarray(pc.match_substring_regex(cells.fill_null(""), _MISSING, ignore_case=True))


def numbers(cells: pa.Array) -> NDArray[np.float64]:
    """NaN where a cell is not a number."""
    if not pa.types.is_string(cells.type):
        return np.asarray(cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False))
    distinct, place = _distinct(cells)
    return _parse_numbers(distinct)[place]


def _distinct(cells: pa.Array) -> tuple[pa.Array, NDArray[np.int32]]:
    encoded = cells.fill_null("").dictionary_encode()
    return encoded.dictionary, encoded.indices.to_numpy()


def _parse_numbers(cells: pa.Array) -> NDArray[np.float64]:
    if not pc.all(pc.ascii_is_decimal(cells)).as_py():
        cells = pc.replace_substring_regex(pc.utf8_normalize(cells, "NFKC"), _DECIMAL_COMMA, r"\1.\2")
        cells = pc.if_else(pc.match_substring_regex(cells, _NUMBER), pc.utf8_ltrim(cells, "+"), None)
    return np.asarray(cells.cast(pa.float64()).to_numpy(zero_copy_only=False))


def find_clock(sample: Sequence[object]) -> Clock:
    """Decided for a whole file, since reading each number by its own size could put times out of order."""
    values = sorted(value for cell in sample if (value := number(str(cell))) is not None)
    if not values:
        return "s"
    low, middle, high = (values[len(values) * tenths // 10] for tenths in (1, 5, 9))
    if low >= 20_000 and high <= 80_000:
        return "spreadsheet"
    if low >= 1900_01_01 and high <= 2200_01_01 and all(1_01 <= value % 1e4 <= 12_31 for value in (low, middle, high)):
        return "yyyymmdd"
    return "s" if middle < 1e11 else "ms" if middle < 1e14 else "us" if middle < 1e17 else "ns"


def times(cells: pa.Array, clock: Clock, day_first: bool) -> tuple[Times, Counter[str]]:
    """Times in UTC, NaT where a cell is none.

    Also counts the spellings like 3/4/2005 that can only be "day first", only "month first", or "either".
    """
    orders: Counter[str] = Counter()
    place: slice | NDArray[np.int32] = slice(None)
    if pa.types.is_temporal(cells.type):
        found = cells.cast(pa.timestamp("us"), safe=False).to_numpy(zero_copy_only=False)
    elif not pa.types.is_string(cells.type):
        found = _from_numbers(numbers(cells), clock)
    else:
        distinct, place = _distinct(cells)
        values = _parse_numbers(distinct)
        found = _from_numbers(values, clock)
        if (spelled := np.isnan(values)).any():
            found[spelled], orders = _from_text(distinct.filter(spelled).to_pandas(), day_first)
    return np.where((found >= EARLIEST) & (found < LATEST), found, np.datetime64("NaT", "us"))[place], orders


def shown_order(orders: Counter[str]) -> bool | None:
    """Whether most of the dates that can be read only one way have the day first."""
    return None if orders["day first"] == orders["month first"] else orders["day first"] > orders["month first"]


def settle_order(orders: Counter[str], otherwise: bool | None, setting: str, among: str) -> bool:
    """Whether the day is first: as the dates that `times` counted show, or else `otherwise`."""
    day_first = otherwise if (shown := shown_order(orders)) is None else shown
    if day_first is None and orders["either"]:
        raise UsageError(
            f"Dates such as 3/4/2005 could have the day or the month first, and none in {among} settles it.\n"
            f"Set {setting}=true or {setting}=false."
        )
    return bool(day_first)


def _from_numbers(values: NDArray[np.float64], clock: Clock) -> Times:
    if clock == "yyyymmdd":
        return _to_times(pd.Series(values).map("{:.0f}".format), "%Y%m%d")
    ticks = np.round((values - _SPREADSHEET_1970 * (clock == "spreadsheet")) * _MICROSECONDS[clock])
    return np.where(np.abs(ticks) < 2.0**62, ticks, np.nan).astype("datetime64[us]")


def _from_text(text: pd.Series, day_first: bool) -> tuple[Times, Counter[str]]:
    orders: Counter[str] = Counter()

    def year_first(match: re.Match[str]) -> str:
        first, mark, second, year, rest = match.groups()
        if mark != "." and int(first) != int(second) and min(int(first), int(second)) <= 12:
            orders["day first" if int(first) > 12 else "month first" if int(second) > 12 else "either"] += 1
        day, month = (first, second) if day_first or mark == "." else (second, first)
        if len(year) == 2:
            year = ("20" if int(year) <= datetime.date.today().year % 100 else "19") + year
        return f"{year}-{month}-{day}{rest}"

    text = text.str.replace(_YEAR_LAST, year_first, regex=True)
    whole_date = text.str.match(r"\d{4}[-/.]\d\d?[-/.]\d")
    found = _to_times(text.where(whole_date), "ISO8601")
    # The lenient parser would also make a date of "May" or "3 pm", so it sees only words beside a day and a year.
    wordy = np.isnat(found) & text.str.contains(r"^(?=.*[A-Za-z]{2}).*\d\D+\d\d").to_numpy()
    if wordy.any():
        found[wordy] = _to_times(text[wordy], "mixed")
    return found, orders


def _to_times(text: pd.Series, form: str) -> Times:
    parsed = pd.to_datetime(text, format=form, errors="coerce", utc=True)
    return np.array(parsed.dt.tz_localize(None), dtype="datetime64[us]")
