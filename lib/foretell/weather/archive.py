"""The forms of NCEI's archive, whose units are fixed: .dly, by-station and by-year files, and the list of stations."""

import numpy as np
import pyarrow.compute as pc

from foretell import cells, fields
from foretell.weather import dates, readings
from foretell.weather.readings import GHCN_ID, Batch, Place, Rows

DLY_START = rf"{GHCN_ID}\d{{6}}[A-Za-z][0-9A-Za-z]{{3}}[ \d-]{{4}}\d"
STATION_LINE = (
    rf"^(?P<id>{GHCN_ID}) (?P<north>[ \d-]{{2}}\d\.\d{{4}}) (?P<east>[ \d-]{{3}}\d\.\d{{4}}) .{{9}} (?P<name>.{{1,30}})"
)
LONG_NAMES = {
    "station": "id station stationid",
    "date": "date yearmonthday",
    "element": "element",
    "value": "datavalue value",
    "flag": "qflag qualityflag",
}
LONG_PLACES = {"station": 0, "date": 1, "element": 2, "value": 3, "flag": 5}

_HEAD, _DAY, _WIDTH = 21, 8, 269  # characters of a .dly line: id, year, month and element; then 31 days
_VALUE = r"(?: {4}\d| {3}[-\d]\d| {2}[-\d]\d{2}| [-\d]\d{3}|[-\d]\d{4})"
_DLY_LINE = rf"^{GHCN_ID}\d{{6}}[0-9A-Za-z]{{4}}(?:{_VALUE}[ -~]{{3}}){{31}}$"


def dly(rows: Rows) -> Batch:
    """A line is a month of one element. A day is five characters of value, then three flags with quality second."""
    text = pc.utf8_rpad(pc.utf8_trim_whitespace(rows.text), _WIDTH)
    rows.reject(pc.invert(pc.match_substring_regex(text, _DLY_LINE)), "not the 31 days of a .dly line")
    elements = readings.element_numbers(pc.utf8_slice_codeunits(text, 17, _HEAD))
    wanted = np.flatnonzero(rows.good & (elements >= 0))
    text = text.take(wanted)
    characters = np.frombuffer("".join(text.to_pylist()).upper().encode(), np.uint8).reshape(-1, _WIDTH)
    each_day = characters[:, _HEAD:].reshape(-1, 31, _DAY)

    figures = each_day[:, :, :5]
    values = (np.maximum(figures, ord("0")) - ord("0")) @ 10 ** np.arange(4, -1, -1)
    values[(figures == ord("-")).any(axis=2)] *= -1
    month = np.asarray(pc.utf8_slice_codeunits(text, 11, 17).cast("int64"))[:, None]
    days = dates.civil(month // 100, month % 100, np.arange(1, 32))
    present = values != -9999
    undated = np.zeros(len(rows), bool)
    undated[wanted] = (present & ~dates.is_past(days)).any(axis=1)
    rows.reject(undated, "a value on a day that is not in the calendar, or is in the future")

    line, day = np.nonzero(present & rows.good[wanted, None])
    flags = each_day[line, day, 6]
    table = readings.tabulate(
        "tenths",
        station=readings.station_ids(pc.utf8_slice_codeunits(text, 0, 11)).take(line),
        date=days[line, day],
        element=elements[wanted][line],
        value=values[line, day],
        flag=np.where(flags == ord(" "), 0, flags),
        line=rows.numbers[wanted][line],
    )
    return Batch(".dly", rows, table, "tenths")


def long(rows: Rows, separator: str, places: dict[str, int], day_first: bool | None) -> Batch:
    """A line is one value: station, date, element, value and flags."""
    split = fields.split_lines(rows.text, separator)
    cell = {role: pc.utf8_trim_whitespace(readings.column(split, place)) for role, place in places.items()}
    stations, values = readings.station_ids(cell["station"]), cells.numbers(cell["value"])
    widths = np.asarray(pc.list_value_length(split))
    # A line that was cut short may end in half a number.
    cut_short = (widths <= places["value"] + 1) & (widths < np.median(widths))
    rows.reject(cut_short, "too few fields")
    rows.reject(pc.invert(pc.match_substring_regex(stations, f"^{GHCN_ID}$")), "the station is not a GHCN id")
    days = dates.read(rows, cell["date"], stations, day_first)
    rows.reject(
        pc.invert(pc.match_substring_regex(cell["element"], r"^\w{4}$")), "the element is not a code such as TMAX"
    )
    rows.reject(values != np.round(values), "the value is not a whole number, as this form's are")

    elements = readings.element_numbers(cell["element"])
    kept = rows.good & (elements >= 0) & (values != -9999)
    flags = readings.flag_letters(cell["flag"]) if "flag" in cell else np.zeros(len(rows), np.uint8)
    table = readings.tabulate(
        "tenths",
        station=stations.filter(kept),
        date=days[kept],
        element=elements[kept],
        value=values[kept],
        flag=flags[kept],
        line=rows.numbers[kept],
    )
    return Batch("by-station or by-year", rows, table, "tenths")


def station_list(rows: Rows) -> Batch:
    """ghcnd-stations.txt: the names and places that the other forms of the archive lack."""
    found = pc.extract_regex(rows.text, STATION_LINE)
    rows.reject(found.is_null(), "not a line of ghcnd-stations.txt")
    places = {
        row["id"].upper(): Place(row["name"].strip(), cells.number(row["north"]), cells.number(row["east"]))
        for row in found.drop_null().to_pylist()
    }
    return Batch("station list", rows, places=places)
