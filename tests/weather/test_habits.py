"""Which of a station's readings a model may learn from."""

import numpy as np
import pandas as pd
import pytest

from foretell.weather import baselines, fitting
from foretell.weather.habits import dependable
from foretell.weather.signals import COLUMNS, Record
from foretell.weather.stored import Period

DATES = pd.date_range("2015-01-01", "2020-12-31")
WET = np.random.default_rng(0).random(len(DATES)) < 0.35
SNOWY = WET & DATES.month.isin([12, 1, 2])
HALF = np.random.default_rng(1).random(len(DATES)) < 0.55


def station(**read_on):
    record = Record(np.arange(len(DATES)) + 16_436, np.full((1, len(COLUMNS), len(DATES)), np.nan))
    for name, values in {"tmax": 3.0, "tmin": -3.0, "prcp": 5.0 * WET, "snow": 40.0 * SNOWY, "fog": 0.0}.items():
        record[name][:] = np.where(read_on.get(name, True), values, np.nan)
    return record


@pytest.mark.parametrize(
    ("name", "read_on"),
    [
        pytest.param("snow", DATES.month.isin(range(3, 12)), id="never in winter"),
        pytest.param("snow", ~WET, id="only on dry days"),
        pytest.param("snow", ~WET | SNOWY, id="never on rainy days"),
        pytest.param("snow", SNOWY, id="only when there is some"),
        pytest.param("snow", DATES.year < 2019, id="snowfall no longer"),
        pytest.param("fog", DATES.year < 2019, id="a type no longer"),
        pytest.param("tmax", (DATES.year < 2019) | (DATES == "2020-05-05"), id="one stray reading"),
    ],
)
def test_a_variable_that_is_not_really_reported_is_left_out_alone(name, read_on):
    given = station(**{name: read_on})
    lost = set(baselines.available(given)) - set(baselines.available(dependable(given)))
    assert lost - {"cold_wet"} == {name}


@pytest.mark.parametrize("read_on", [HALF, (DATES < "2020-01-01") | (DATES > "2020-03-15")], ids=["gaps", "an outage"])
def test_ordinary_gaps_lose_nothing(read_on):
    given = station(snow=read_on, tmin=read_on)
    np.testing.assert_array_equal(dependable(given).readings, given.readings)


def test_earlier_years_of_selective_readings_do_not_bias_the_chance():
    given = station(snow=~WET | (DATES.year >= 2019))
    chance = baselines.climatology(dependable(given), ["snow"], given.days[None, :365]).chances["snow"]
    assert chance.mean() == pytest.approx(SNOWY[DATES.year >= 2019].mean(), abs=0.005)
    assert np.isnan(dependable(given)["snow"][DATES.year.isin([2016, 2017, 2018])]).all()
    assert not np.isnan(given["snow"][~WET]).any()


def test_a_station_that_closed_is_judged_on_its_last_days():
    given = station()
    given.readings[..., 800:] = np.nan
    np.testing.assert_array_equal(dependable(given).readings, given.readings)


def test_a_gauge_that_is_read_only_after_rain_is_flagged_and_a_rainy_one_with_a_gap_is_not():
    job = fitting.Job(None, Period.FORECAST, ())
    selective, rainy = (station(tmax=False, tmin=False, snow=False, prcp=WET) for _ in range(2))
    rainy["prcp"][:] = np.where(DATES.year == 2019, np.nan, 5.0 * ~WET)
    assert "mostly on wet days" in fitting._obstacle(job, dependable(selective))
    assert fitting._obstacle(job, dependable(rainy)) is None
