"""The ingest step, on Spark."""

import gzip
import io

import numpy as np
import pandas as pd
import pytest

from foretell import tables
from foretell.errors import DataError, UsageError
from foretell.weather import steps, synthetic
from foretell.weather.variables import TYPES

(DAYS,) = synthetic.generate(1, "2019-11-01", "2020-10-31").values()
DAYS.loc["2020-03-01":"2020-03-09", ["tmax", "prcp"]] = np.nan
DAYS = DAYS.drop(DAYS.loc["2020-05-05":"2020-06-10"].index)
# Half a step of the standard units.
ROUNDING = {"tmax": 0.278, "tmin": 0.278, "prcp": 0.128, "snow": 1.271, "snwd": 1.271, "awnd": 0.003, "wdf2": 0}


def write(file, lines):
    content = "".join(f"{line}\n" for line in lines).encode()
    file.write_bytes(gzip.compress(content) if file.suffix == ".gz" else content)
    return file


def frame(publication, table):
    return tables.read(publication[table]).to_pandas(date_as_object=False)


def older_order(station):
    header, *rows = (line.replace('"', "").split(",") for line in synthetic.order(station, "TOWN", DAYS, "tenths"))
    yield ",".join(header).replace("NAME", "STATION_NAME")
    for _, name, day, *cells in rows:
        yield ",".join([f"GHCND:{station}", name, day.replace("-", ""), *(cell or "-9999" for cell in cells)])


def access(station):
    header, *rows = (line.replace('"', "").split(",") for line in synthetic.order(station, "TOWN", DAYS, "tenths"))
    yield "STATION,DATE,LATITUDE,LONGITUDE,ELEVATION,NAME," + ",".join(f"{c},{c}_ATTRIBUTES" for c in header[3:])
    for _, name, day, *cells in rows:
        yield f"{station},{day},40,-83,200,{name}," + ",".join(f'"{c:>5}",",,W"' if c else "," for c in cells)


def spreadsheet(station):
    table = pd.read_csv(io.StringIO("\n".join(synthetic.order(station, "TOWN", DAYS, "standard"))))
    table["DATE"] = DAYS.index.strftime("%-m/%-d/%y")
    return table.to_csv(index=False, float_format="%g").splitlines()


def test_the_same_days_in_each_form_give_the_same_table(new_run, tmp_path):
    forms = {
        "USW0000DLY0.dly": lambda station: synthetic.dly(station, DAYS),
        "USW000LONG0.csv.gz": lambda station: synthetic.by_station(station, DAYS),
        "USW0METRIC0.csv": lambda station: synthetic.order(station, "TOWN", DAYS, "metric"),
        "USW000OLDER.csv": older_order,
        "USW00ACCESS.csv": access,
        "USW00INCHES.csv": lambda station: synthetic.order(station, "TOWN", DAYS, "standard"),
        "USW0INCHES2.csv": spreadsheet,
    }
    files = [write(tmp_path / name, form(name[:11])) for name, form in forms.items()]
    for year in ("2019", "2020"):
        rows = [row for each in ("AAA00YEARLY", "ZZZ00YEARLY") for row in synthetic.by_station(each, DAYS.loc[year])]
        files.append(write(tmp_path / f"{year}.csv.gz", sorted(rows, key=lambda row: row[12:20])))
    data = steps.ingest(new_run(), files)

    stations = frame(data, "stations")
    assert len(stations) == 9
    assert stations.part.nunique() > 1
    for station in stations.itertuples():
        part = tables.read([data["observations"] / station.part]).to_pandas(date_as_object=False)
        found = part[part.station == station.station].set_index("date")
        assert [*found.index] == [*DAYS.index]
        assert (station.first, station.last, station.days) == (DAYS.index[0], DAYS.index[-1], len(DAYS))
        for name, rounding in ROUNDING.items():
            np.testing.assert_allclose(found[name], DAYS[name], atol=rounding * ("INCHES" in station.station))
        for name in TYPES:
            expected = DAYS[name].where(DAYS[name].cummax()) if name in DAYS else np.nan
            np.testing.assert_array_equal(found[name].astype(float), np.array(expected, float))
    assert data.manifest.counts["rejected"] == data.manifest.counts["set_aside"] == 0
    assert data.manifest.details["display"] == "metric"


def test_every_row_and_value_is_accounted_for(new_run, tmp_path):
    rows = ["2021-01-01,0.25,50,30", "2021-01-02,0.01,warm,31", "never,0.00,50,30", "2021-01-01,0.25,50,30"]
    file = write(tmp_path / "a.csv", ["Title", "STATION,DATE,PRCP,TMAX,TMIN", *(f"USW00000001,{row}" for row in rows)])
    files = [file, write(tmp_path / "empty.csv", [])]
    with pytest.raises(DataError, match=r"(?s)line 5: USW00000001,never.*weather\.max_rejected"):
        steps.ingest(new_run(), files)

    data = steps.ingest(new_run("weather.max_rejected=0.3"), files)
    counts = {"read": 4, "accepted": 3, "rejected": 1, "stations": 1, "days": 2, "set_aside": 1, "repeats": 3}
    assert data.manifest.counts == counts
    assert data.manifest.details["display"] == "standard"
    assert frame(data, "observations").prcp.tolist() == [6.35, 0.254]
    left = frame(data, "set_aside")[["variable", "reason", "file", "line"]]
    assert left.to_numpy().tolist() == [["tmax", "not a number", str(file), 4]]


@pytest.mark.parametrize(
    ("rows", "error", "cause"),
    [
        (["2021-01-01,20", "2021-01-02,25"], UsageError, r"(?s)a\.csv.*weather\.units"),
        (["2021-01-01,20 F", "2021-01-02,25 F"], DataError, "cannot be read"),
        (["2021-01-01,", "2021-01-02,"], DataError, "no usable value"),
        ([], DataError, "no rows"),
    ],
)
def test_input_that_gives_nothing_sure_publishes_nothing(new_run, tmp_path, rows, error, cause):
    run = new_run()
    with pytest.raises(error, match=cause):
        steps.ingest(run, [write(tmp_path / "a.csv", ["DATE,TMAX", *rows])])
    assert run.store.latest("weather/ingest") is None
