"""The rules that turn one station's readings into its days."""

import numpy as np
import pandas as pd
import pytest

from foretell.weather import quality, weather_types
from foretell.weather.readings import ELEMENTS, EVERY_TYPE
from foretell.weather.variables import CODES


def series(code, values, first=0, **others):
    rows = pd.DataFrame({"day": first + np.arange(len(values)), "value": np.array(values, float)}).dropna()
    defaults = {"flag": 0, "coarse": False, "types": EVERY_TYPE, "file": 0, "line": 1}
    return rows.assign(element=ELEMENTS.index(code), **defaults | others)


def clean(*pieces):
    rows = pd.concat(pieces).astype({"flag": np.uint8, "types": np.uint16})
    cleaned = quality.clean(quality.Readings(**{name: rows[name].to_numpy() for name in rows}))
    left = zip(cleaned.set_aside.day, cleaned.set_aside.element, cleaned.reasons, strict=True)
    reasons = {(day, ELEMENTS[element]): quality.reason(code) for day, element, code in left}
    return pd.DataFrame(cleaned.values, cleaned.days, list(CODES)), reasons


def test_a_bad_value_goes_and_the_rest_of_its_day_stays():
    days, reasons = clean(
        series("TMAX", [10, 11, 3, 12], flag=[0, ord("S"), 0, 0]),
        series("TMIN", [1, 2, 4, 3]),
        series("PRCP", [-1, 0, 5, 2500]),
    )
    assert reasons == {
        (0, "PRCP"): "impossible value",
        (1, "TMAX"): "quality flag S (spatial consistency check)",
        (2, "TMAX"): "maximum below minimum",
        (2, "TMIN"): "maximum below minimum",
        (3, "PRCP"): "impossible value",
    }
    expected = [[10, 1, np.nan], [np.nan, 2, 0], [np.nan, np.nan, 5], [12, 3, np.nan]]
    np.testing.assert_array_equal(days[["tmax", "tmin", "prcp"]], expected)


@pytest.mark.parametrize(
    ("tmax", "spikes"),
    [
        ([16, 17, 15] * 30 + [17, 50, 13, 15], [91]),
        ([16, 17, 15] * 30 + [17, -5, np.nan, 15], [91]),
        ([16, 17, 15] * 30 + [50], [90]),  # the last day, from which a forecast starts
        ([48, 49, 47] * 30 + [52, 54.4, 53], []),  # a record
        ([25, 24, 26] * 30 + [25, -3, -4, 0], []),  # a front
        ([0, -6, -2, 3] * 30 + [0, -21, 1], []),  # a cold day where the weather is changeable
    ],
)
def test_lone_spikes(tmax, spikes):
    assert clean(series("TMAX", tmax))[1] == {(day, "TMAX"): "lone spike" for day in spikes}


def test_a_total_of_several_days_is_no_days_rain():
    days, reasons = clean(series("PRCP", [1, np.nan, np.nan, 0, 30]), series("MDPR", [np.nan, np.nan, 20, np.nan, 30]))
    assert days.prcp.dropna().to_dict() == {0: 1, 3: 0}
    assert set(reasons.values()) == {"total of several days"}


@pytest.mark.parametrize("files", [(0, 1), (1, 0)])
def test_the_file_that_runs_latest_wins_in_any_order(files):
    older, newer = series("TMAX", [5, 6, 7], file=files[0]), series("TMAX", [9, np.nan, 8], first=1, file=files[1])
    days, reasons = clean(older, newer)
    assert days.tmax.tolist() == [5, 9, 7, 8]
    assert reasons == {(1, "TMAX"): "another file or row has a different value"}


def test_a_copy_without_flags_does_not_bring_a_failed_value_back():
    flagged = series("TMAX", [5.6, 6.1], flag=[ord("O"), 0])
    days, reasons = clean(flagged, series("TMAX", [5.5556, 6.1111, 7.2222], file=1, coarse=True))
    assert days.tmax.to_dict() == {1: 6.1111, 2: 7.2222}
    assert [*reasons] == [(0, "TMAX")]


def test_of_equally_recent_files_the_unrounded_one_wins():
    assert clean(series("TMAX", [5.4]), series("TMAX", [5.5556], file=1, coarse=True))[0].tmax.tolist() == [5.4]


def test_a_blank_type_is_no_only_where_the_type_is_reported():
    days, _ = clean(
        series("TMAX", [5] * 6),
        series("TMAX", [5], first=6, file=1, types=0),  # a file with no columns for weather types
        series("WT01", [np.nan, 1, np.nan, 1, 1], flag=[0, ord("I"), 0]),
    )
    np.testing.assert_array_equal(days.fog, [np.nan, 1, 0, np.nan, 1, 0, np.nan])
    assert days.thunder.isna().all()


@pytest.fixture
def outage():
    """Twelve years of common fog, summer thunder and rare hail. In years 6 to 8 only a few stray reports arrive."""
    day, random = np.arange(12 * 365), np.random.default_rng(1)
    summer = (day % 365 > 120) & (day % 365 < 270)
    seen = random.random((len(day), 3)) < np.stack([0.6 + 0 * day, 0.3 * summer, 0.006 + 0 * day], axis=1)
    seen[6 * 365 : 9 * 365] = False
    seen[6 * 365 : 9 * 365 : 70, 0] = True
    return seen


def test_an_outage_with_stray_reports_is_missing_and_a_quiet_season_is_not(outage):
    reporting = weather_types.reporting(outage, np.ones_like(outage))
    assert not reporting[6 * 365 + 45 : 9 * 365].any()
    assert reporting[2 * 365 : 6 * 365].all()
    assert reporting[10 * 365 :, :2].all()


def test_later_days_never_change_whether_a_type_was_reported(outage):
    whole = weather_types.reporting(outage, np.ones_like(outage))
    for end in (20, 400, 6 * 365 + 20, 9 * 365 + 5):
        np.testing.assert_array_equal(weather_types.reporting(outage[:end], np.ones_like(outage[:end])), whole[:end])
