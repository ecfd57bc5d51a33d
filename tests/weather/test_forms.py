"""Every form of file, and every way of saving it, gives the same days. None of this needs Spark."""

import gzip
import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from foretell.errors import InputError, UsageError
from foretell.weather import forms, synthetic
from foretell.weather.readings import ELEMENTS
from foretell.weather.settings import WeatherSettings

ID = "USW00000001"
ORDER = """\
"STATION","NAME","DATE","AWND","PRCP","SNOW","TMAX","TMIN","WT01"
"USW00000001","NORTH FIELD, OH US","2021-01-12","10.00","0.25","2.0","32","14","    1"
"USW00000001","NORTH FIELD, OH US","2021-01-13",,"0.00","0.0","50","-4",
"USW00000001","NORTH FIELD, OH US","2021-02-01","5.00","1.01",,"68","41",
"""
ORDER_VALUES = {
    "2021-01-12": {"AWND": 4.4704, "PRCP": 6.35, "SNOW": 50.8, "TMAX": 0, "TMIN": -10, "WT01": 1},
    "2021-01-13": {"PRCP": 0, "SNOW": 0, "TMAX": 10, "TMIN": -20},
    "2021-02-01": {"AWND": 2.2352, "PRCP": 25.654, "TMAX": 20, "TMIN": 5},
}


@pytest.fixture
def read(tmp_path):
    def batches(content, **settings):
        file = tmp_path / "input.csv"
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return list(forms.read(file, WeatherSettings(**settings)))

    return batches


def values(batches, field="value"):
    found = {}
    for row in pa.concat_tables(batch.readings for batch in batches).to_pylist():
        found.setdefault(str(row["date"]), {})[ELEMENTS[row["element"]]] = row[field]
    return found


def rejects(batches):
    refused = [batch.rows.rejects() for batch in batches]
    return {line: reason for each in refused for line, reason in zip(each["line"], each["reason"], strict=True)}


def resaved(text):
    """As a spreadsheet leaves numbers: without quotes, padding or trailing zeros."""
    return re.sub(r'" *(-?[\d.]+)"', lambda cell: f"{float(cell[1]):g}", text)


def dly_line(head, *days):
    return head + "".join(days) + "-9999   " * (31 - len(days))


def iso(form):
    return lambda text: re.sub(r"\d{4}-\d\d-\d\d", lambda day: pd.Timestamp(day[0]).strftime(form), text)


SAVINGS = {
    "as sent": lambda text: text,
    "gzip": lambda text: gzip.compress(text.encode()),
    "utf-16 with tabs": lambda text: re.sub(r",(?! OH)", "\t", text).encode("utf-16"),
    "byte order mark and CRLF": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "lower case": str.lower,
    "title and empty rows": lambda text: "Weather by date\n\n" + text.replace("\n", "\n,,,,\n"),
    "spreadsheet": lambda text: resaved(iso("%-m/%-d/%y")(text)),
    "day first": iso("%d/%m/%Y"),
    "month by name": iso("%d-%b-%y"),
    "with a time": iso("%Y-%m-%dT00:00:00"),
    "semicolons and decimal commas": lambda text: re.sub(r",(?! OH)", ";", resaved(text)).replace(".", ","),
    "typographic minus": lambda text: text.replace('"-4"', '"\N{MINUS SIGN}4"'),
    "no trailing commas": lambda text: text.replace(",\n", "\n"),
    "NA for nothing": lambda text: text.replace(",,", ",NA,"),
}


@pytest.mark.parametrize("saving", SAVINGS)
def test_an_order_reads_the_same_however_it_was_saved(read, saving):
    batches = read(SAVINGS[saving](ORDER))
    assert values(batches) == ORDER_VALUES
    assert rejects(batches) == {}
    assert [*batches[0].places] == [ID]


def test_dly_values_flags_and_trimmed_lines(read):
    lines = [
        dly_line(f"{ID}180002TMAX", " -123  E", "-9999   ", "   45 IE").rstrip(),
        dly_line(f"{ID}180002SNOW", "   25  E", "    0T E"),
        dly_line(f"{ID}180002TOBS", "   11  E"),
    ]
    batches = read("\n".join(lines))
    assert values(batches) == {
        "1800-02-01": {"TMAX": -12.3, "SNOW": 25},
        "1800-02-02": {"SNOW": 0},
        "1800-02-03": {"TMAX": 4.5},
    }
    assert values(batches, "flag")["1800-02-03"] == {"TMAX": ord("I")}
    assert values(batches, "flag")["1800-02-02"] == {"SNOW": 0}


def test_damaged_dly_lines_are_rejected_even_the_first(read):
    good = dly_line(f"{ID}202102TMAX", "  100  W")
    thirtieth = dly_line(f"{ID}202102TMIN", *["   10  W"] * 30)
    batches = read("\n".join([good[1:], good, good[:100], thirtieth, good.replace("  100", " 1 00")]))
    assert sorted(rejects(batches)) == [1, 3, 4, 5]
    assert values(batches) == {"2021-02-01": {"TMAX": 10}}


@pytest.mark.parametrize("header", ["", "ID,DATE,ELEMENT,DATA_VALUE,M_FLAG,Q_FLAG,S_FLAG,OBS_TIME\n"])
def test_a_value_a_line(read, header):
    rows = ["20210101,PRCP,25,,,W,", "20210101,SNWD,25,,G,W,", "20210230,TMAX,1,,,W,", "20210102,TMAX,1.5,,,W,"]
    batches = read(header + "".join(f"{ID},{row}\n" for row in [*rows, "20210103,TMAX,1"]))
    assert values(batches) == {"2021-01-01": {"PRCP": 2.5, "SNWD": 25}}
    assert values(batches, "flag") == {"2021-01-01": {"PRCP": 0, "SNWD": ord("G")}}
    assert [line - bool(header) for line in rejects(batches)] == [3, 4, 5]


def test_the_older_order_with_repeated_flag_columns(read):
    flags = "Measurement Flag,Quality Flag,Source Flag,Time of Observation"
    batches = read(
        f"STATION,STATION_NAME,DATE,PRCP,{flags},TMAX,{flags}\n"
        f"GHCND:{ID},NORTH FIELD OH US,20050101,0.00,T, ,0,2400,95, ,S,0,2400\n"
        f"GHCND:{ID},NORTH FIELD OH US,20050102,-9999, , , ,9999,41, , ,0,2400\n"
    )
    assert values(batches) == {"2005-01-01": {"PRCP": 0, "TMAX": 35}, "2005-01-02": {"TMAX": 5}}
    assert values(batches, "flag")["2005-01-01"] == {"PRCP": 0, "TMAX": ord("S")}
    assert batches[0].places[ID].name == "NORTH FIELD OH US"


def test_access_csv(read):
    batches = read(
        '"STATION","DATE","LATITUDE","LONGITUDE","ELEVATION","NAME","TMAX","TMAX_ATTRIBUTES"\n'
        f'"{ID}","2021-01-01","35.5","-80.25","46.0","TOWN, NC US","   52","H,,S"\n'
        f'"{ID}","2021-01-02","35.5","-80.25","46.0","TOWN, NC US","   61",",O,S"\n'
    )
    assert values(batches) == {"2021-01-01": {"TMAX": 5.2}, "2021-01-02": {"TMAX": 6.1}}
    assert values(batches, "flag") == {"2021-01-01": {"TMAX": 0}, "2021-01-02": {"TMAX": ord("O")}}
    assert batches[0].places == {ID: ("TOWN, NC US", 35.5, -80.25)}


def test_the_list_of_stations(read):
    (batch,) = read(f"{ID}  40.0781  -83.0781  275.8 OH NORTH FIELD                    GSN     72428\n")
    assert batch.places == {ID: ("NORTH FIELD", 40.0781, -83.0781)}


def test_joined_orders_keep_their_own_columns_and_units(read):
    batches = read(ORDER + f'"STATION","DATE","TMIN","TMAX"\n"{ID}","2021-03-01","1.0","12.0"\n')
    assert values(batches) == ORDER_VALUES | {"2021-03-01": {"TMIN": 1, "TMAX": 12}}


def test_rows_that_lost_or_gained_a_field_are_rejected(read):
    row = f'"{ID}","X","2021-03-01","1.00","0.10","0.0","40","30",'
    batches = read(ORDER + "\n".join([row + ",", row.replace("2021", "2921"), row.replace(ID, ""), row[:-9]]))
    assert values(batches) == ORDER_VALUES
    assert sorted(rejects(batches)) == [5, 6, 7, 8]


@pytest.mark.parametrize("newest_first", [False, True])
def test_two_digit_years_of_a_record_longer_than_a_century(read, newest_first):
    days = [f"{year}-03-15" for year in range(1895, 2021)][:: -1 if newest_first else 1]
    text = "STATION,DATE,TMAX\n" + "".join(f"{ID},{day},10.5\n" for day in days)
    assert [*values(read(iso("%m/%d/%y")(text)))] == days


def test_dates_that_could_be_either_way_need_the_setting(read):
    text = f"STATION,DATE,TMAX\n{ID},3/4/2021,10.5\n{ID},3/5/2021,11.5\n"
    with pytest.raises(UsageError, match=r"weather\.day_first"):
        read(text)
    assert [*values(read(text, day_first=True))] == ["2021-04-03", "2021-05-03"]
    assert [*values(read(text, day_first=False))] == ["2021-03-04", "2021-03-05"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f"STATION,DATE,TMAX\n{ID},2021-01,4.17\n{ID},2021-02,5.2\n", "monthly"),
        (f"STATION,DATE,EMXT,TMAX\n{ID},1/1/2021,14.1,4.1\n", "monthly"),
        ("STATION,DATE,TMAX\n" + "".join(f"{ID},2021-0{month}-01,4.1\n" for month in range(1, 8)), "monthly"),
        ("STATION,DATE,PRCP,FRSHTT\n72428,2021-01-01,99.99,0\n", "hourly"),
        ("user,item,rating\n1,2,3\n", "none of NCEI's daily forms"),
    ],
)
def test_other_data_is_refused_with_the_reason(read, text, cause):
    with pytest.raises(InputError, match=rf"input\.csv: .*{cause}"):
        read(text)


@pytest.mark.parametrize("units", ["standard", "metric", "tenths"])
@pytest.mark.parametrize("columns", [["tmax", "tmin"], ["tmax", "tmin", "prcp", "snow", "awnd"], ["prcp", "snow"]])
@pytest.mark.parametrize("season", [slice("2020-01", "2020-02"), slice("2020-07", "2020-08")])
def test_units_come_from_the_values_after_a_spreadsheet(read, units, columns, season):
    (days,) = synthetic.generate(1, "2020-01-01", "2020-12-31").values()
    text = resaved("\n".join(synthetic.order(ID, "TOWN", days.loc[season, columns], units)))
    assert read(text.replace('"NAME"', "STATION_NAME"))[0].units == units


def test_open_units_stop_and_the_setting_settles_only_those(read):
    text = "STATION,DATE,TMAX,TMIN\nCA000000001,2021-01-01,20,8\nCA000000001,2021-01-02,25,11\n"
    with pytest.raises(UsageError, match=r"weather\.units"):
        read(text)
    first = [values(read(text, units=units))["2021-01-01"]["TMAX"] for units in ("standard", "metric", "tenths")]
    assert np.allclose(first, [-6.6667, 20, 2])
    assert values(read(ORDER, units="metric")) == ORDER_VALUES


def test_fahrenheit_with_decimals_is_not_taken_for_celsius(read):
    text = f"STATION,DATE,TMAX\n{ID},2021-07-01,88.3\n{ID},2021-07-02,90.1\n"
    with pytest.raises(UsageError, match=r"weather\.units"):
        read(text)
    assert values(read(text, units="standard"))["2021-07-01"] == {"TMAX": 31.2778}


def test_padded_tenths_with_a_small_daily_range_are_not_taken_for_fahrenheit(read):
    rows = (f'"{ID}","2021-12-{day:02}","{40 + day:5}","{25 + day:5}"\n' for day in range(1, 21))
    assert values(read("STATION,DATE,TMAX,TMIN\n" + "".join(rows)))["2021-12-01"] == {"TMAX": 4.1, "TMIN": 2.6}


def test_units_that_make_no_difference_are_not_asked_for(read):
    assert values(read(f"STATION,DATE,PRCP\n{ID},2021-07-01,0\n")) == {"2021-07-01": {"PRCP": 0}}
