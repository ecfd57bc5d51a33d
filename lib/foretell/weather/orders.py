"""The forms with a row for each day: Climate Data Online orders, old and new, and access CSV files."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from foretell import cells, fields
from foretell.errors import InputError
from foretell.weather import dates, readings, units
from foretell.weather.readings import ELEMENTS, Batch, Place, Rows
from foretell.weather.settings import WeatherSettings
from foretell.weather.variables import CODES, NUMERIC, TYPE_CODES, Units

_ROLES = {
    "station": "station stationid id",
    "name": "name stationname",
    "date": "date",
    "latitude": "latitude",
    "longitude": "longitude",
}
_SUMMARIES = ("EMXT", "EMNT", "EMXP", "DP01", "DP10", "DT32", "DX32", "DX90", "HTDD", "CLDD", "MMXT", "TPCP")
_NOTHING = r"(?i)^(|na|n/a|#n/a|nan|null|none|m|-+|\\N)$"
_SLICE = 50_000  # lines split at a time, of which only the wanted columns are kept


@dataclass(frozen=True)
class Header:
    separator: str
    width: int
    roles: dict[str, int]
    values: dict[str, int]  # by element
    attributes: dict[str, int]  # by element: "measurement flag,quality flag,source flag"
    flags: dict[str, int]  # by element: the older order's own column for the quality flag
    usual: Units | None


@dataclass(frozen=True)
class _Column:
    values: NDArray[np.float64]
    given: NDArray[np.bool_]  # the cell holds something, be it no number
    flags: NDArray[np.uint8]
    spellings: pa.Array


def header(line: str, separator: str) -> Header | None:
    """None unless the line names a date and something that is observed."""
    names = [name.strip().upper() for name in fields.without_padding(fields.split_line(line, separator))]
    roles = fields.find_columns(names, _ROLES)
    if "date" not in roles:
        return None
    if summaries := [name for name in names if name in _SUMMARIES]:
        raise dates.not_daily(f"it has the column {summaries[0]}")
    if "FRSHTT" in names or "REPORT_TYPE" in names:
        raise InputError("it is not from GHCN-Daily, but from one of NCEI's hourly data sets. Order Daily Summaries.")
    values = fields.find_columns(names, {code: code.lower() for code in ELEMENTS})
    if not values:
        return None
    if repeated := [code for code in values if names.count(code) > 1]:
        raise InputError(f"it has two columns named {repeated[0]}. Remove one.")
    flags = {}
    for code, place in values.items():
        for later, name in enumerate(names[place + 1 : place + 4], place + 1):
            if not re.search(r"FLAG(\.\d+)?$", name):
                break
            if name.startswith("Q"):
                flags[code] = later
    attributes = fields.find_columns(names, {code: f"{code.lower()}attributes" for code in values})
    usual: Units | None = None
    if "NAME" in names and "ELEVATION" in names[2:5] and names[1] == "DATE":
        usual = "tenths"  # access CSV
    elif names[:2] == ["STATION", "NAME"]:
        usual = "standard"  # an order, which is never in tenths
    return Header(separator, len(names), roles, values, attributes, flags, usual)


def read(rows: Rows, layout: Header, unnamed: str, settings: WeatherSettings) -> Batch:
    """All the rows under one header, since only all of them show the units. `unnamed` serves where no station is."""
    cell = _cut(rows, layout)
    text = {role: pc.utf8_trim_whitespace(cell[place]) for role, place in layout.roles.items()}
    stations = readings.station_ids(text.get("station", text.get("name", pa.repeat(unnamed, len(rows)))))
    rows.reject(pc.equal(stations, ""), "no station")
    days = dates.read(rows, text["date"], stations, settings.day_first)
    columns = {code: _column(code, cell, layout, rows) for code in layout.values}

    numeric = {name: columns[CODES[name]] for name in NUMERIC if CODES[name] in columns}
    ids = stations.filter(rows.good).unique().to_pylist()
    evidence = units.Evidence(
        {name: np.where(each.given & (each.flags == 0), each.values, np.nan) for name, each in numeric.items()},
        {name: each.spellings for name, each in numeric.items()},
        quoted=bool(re.search(r'"\s*-?\d{1,3}"', rows.text[0].as_py())),
        american=all(station.startswith(("USW", "USC", "US1")) for station in ids),
        snotel=any(station.startswith("USS") for station in ids),
        usual=layout.usual,
    )
    system = units.decide(evidence, settings.units)

    types = sum(1 << bit for bit, code in enumerate(TYPE_CODES.values()) if code in columns)
    table = pa.concat_tables(
        readings.tabulate(
            system,
            types,
            station=stations.filter(each.given),
            date=days[each.given],
            element=np.full(each.given.sum(), ELEMENTS.index(code), np.int8),
            value=each.values[each.given],
            flag=each.flags[each.given],
            line=rows.numbers[each.given],
        )
        for code, each in columns.items()
    )
    telling = any(len(evidence.of(name)) if name in ("tmax", "tmin") else evidence.of(name).any() for name in numeric)
    return Batch("a row a day", rows, table, system if telling else None, _places(rows, stations, text))


def _cut(rows: Rows, layout: Header) -> dict[int, pa.Array]:
    """The wanted columns, by place. Rows whose fields cannot be matched with the header's are rejected."""
    wanted = {*layout.roles.values(), *layout.values.values(), *layout.attributes.values(), *layout.flags.values()}
    pieces: dict[int, list[pa.Array]] = {place: [] for place in wanted}
    lengths, spilled = [], []
    for start in range(0, len(rows), _SLICE):
        split = fields.split_lines(rows.text[start : start + _SLICE].cast(pa.string()), layout.separator)
        for place in wanted:
            pieces[place].append(readings.column(split, place))
        lengths.append(np.asarray(pc.list_value_length(split)))
        extra = pc.binary_join(pc.list_slice(split, layout.width), "")
        spilled.append(np.asarray(pc.not_equal(pc.utf8_trim_whitespace(extra), "")))
    widths = np.concatenate(lengths)
    longer = widths > max(layout.width, np.median(widths))
    rows.reject(np.concatenate(spilled) | longer, "more fields than the header has")
    # Some programs leave off the empty fields at the end of every row. A lone short row has lost something.
    if np.count_nonzero(short := widths < layout.width) <= max(1, len(rows) // 10):
        rows.reject(short, "fewer fields than the header has")
    return {place: pa.concat_arrays(arrays) for place, arrays in pieces.items()}


def _column(code: str, cell: dict[int, pa.Array], layout: Header, rows: Rows) -> _Column:
    encoded = cell[layout.values[code]].dictionary_encode()
    distinct, place = pc.utf8_trim_whitespace(encoded.dictionary), encoded.indices.to_numpy()
    values = cells.numbers(distinct).copy()
    given = ~np.asarray(pc.match_substring_regex(distinct, _NOTHING)) & ~np.isin(values, readings.MISSING)
    spellings = encoded.dictionary.filter(given & ~np.isnan(values))
    if code in ("PRCP", "SNOW", "SNWD"):
        values[np.asarray(pc.match_substring_regex(distinct, "(?i)^t(race)?$"))] = 0

    flags = np.zeros(len(rows), np.uint8)
    if code in layout.attributes:
        flags = readings.flag_letters(readings.column(pc.split_pattern(cell[layout.attributes[code]], ","), 1))
    elif code in layout.flags:
        flags = readings.flag_letters(cell[layout.flags[code]])
    return _Column(values[place], given[place] & rows.good, flags, spellings)


def _places(rows: Rows, stations: pa.Array, text: dict[str, pa.Array]) -> dict[str, Place]:
    """As each station's last row has them."""
    numbered = pa.table({"station": stations, "row": np.arange(len(rows))}).filter(rows.good)
    last = numbered.group_by("station").aggregate([("row", "max")])

    def at_last(role: str) -> Sequence[str]:
        return text[role].take(last["row_max"]).to_pylist() if role in text else [""] * len(last)

    described = zip(last["station"].to_pylist(), *map(at_last, Place._fields), strict=True)
    return {
        station: Place(name or None, cells.number(north), cells.number(east))
        for station, name, north, east in described
    }
