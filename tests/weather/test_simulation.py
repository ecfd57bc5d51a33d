"""One station's model, on weather whose best forecast is known."""

import numpy as np
import pytest
from scipy.signal import lfilter

from foretell.weather import annual, baselines, baum_welch, neighbours, outlook, pooled, simulation
from foretell.weather.memory import TODAY, Expectations
from foretell.weather.signals import COLUMNS, Normals, Record
from foretell.weather.simulation import Forecaster, Noise

TRAINED, DAYS = 3650, 4380
PERSISTENCE, SHOCK = 0.7, 3.0


def normal(days):
    return 15 - 10 * np.cos(2 * np.pi * days / annual.YEAR)


def weather(seed=0, days=DAYS):
    """The maximum is an AR(1) around a cosine. Rain is a two-state chain, with gamma amounts of mean 7.3 mm."""
    random, readings = np.random.default_rng(seed), np.full((1, len(COLUMNS), days), np.nan)
    record = Record(np.arange(days) + 15_000, readings)
    record["tmax"][:] = normal(record.days) + lfilter([SHOCK], [1, -PERSISTENCE], random.normal(size=days))
    record["tmin"][:] = record["tmax"] - random.gamma(2, 2, days)
    wet = np.zeros(days, bool)
    for day in range(1, days):
        wet[day] = random.random() < (0.6 if wet[day - 1] else 0.2)
    record["prcp"][:] = wet * (0.3 + random.gamma(1, 7, days))
    record["awnd"][:] = random.gamma(2, 0.5, days)
    return record


def fit(record):
    training = record.before(record.days[TRAINED])
    shared, outputs = pooled.fit(training, Normals.fit(training))
    starts = [baum_welch.random_start(outputs, 5, np.random.default_rng(seed)) for seed in range(2)]
    return shared, [baum_welch.fit(start, outputs).hmm for start in starts]


def forecast(model, record, origins, leads=7):
    shared, members = model
    return Forecaster(shared, record).outlook(members, origins, Noise(shared, leads, 256, np.random.default_rng(0)))


@pytest.fixture(scope="module")
def record():
    return weather()


@pytest.fixture(scope="module")
def model(record):
    return fit(record)


ORIGINS = np.arange(TRAINED, DAYS - 7, 3)


def best_maximum(record, origins, leads=7):
    lead = np.arange(1, leads + 1)
    anomaly = record["tmax"][origins] - normal(record.days[origins])
    mean = normal(record.days[origins, None] + lead) + anomaly[:, None] * PERSISTENCE**lead
    return mean, SHOCK * np.sqrt(np.cumsum(PERSISTENCE ** (2 * lead - 2)))


def assert_near_the_best(forecasts, record):
    summary, (mean, spread) = forecasts.summary("tmax"), best_maximum(record, ORIGINS)
    assert (np.sqrt(((summary["mean"] - mean) ** 2).mean(axis=0)) < 0.2 * spread).all()
    np.testing.assert_allclose((summary["q90"] - summary["q10"]).mean(axis=0), 2 * 1.2816 * spread, rtol=0.06)
    wet = record["prcp"][ORIGINS] > 0
    for was, chance in ((wet, 0.6), (~wet, 0.2)):
        chain = 1 / 3 + (chance - 1 / 3) * 0.4 ** np.arange(7)
        np.testing.assert_allclose(forecasts.chances["prcp"][was].mean(axis=0), chain, atol=0.04)
    amounts = forecasts.samples["prcp"]
    assert amounts[amounts > 0].mean() == pytest.approx(7.3, rel=0.1)


def test_the_model_forecasts_near_the_best_possible_at_every_lead(record, model):
    assert_near_the_best(forecast(model, record, ORIGINS), record)


def test_so_does_the_ridge(record, model):
    assert_near_the_best(baselines.ridge(model[0], record, record.before(record.days[TRAINED]), ORIGINS, 7), record)


def test_climatology_is_the_annual_cycle(record):
    days = record.days[ORIGINS, None]
    usual = baselines.climatology(record, ["tmax", "prcp"], days)
    np.testing.assert_allclose(usual.summary("tmax")["mean"], normal(days), atol=0.8)
    assert usual.samples["tmax"].std(axis=2).mean() == pytest.approx(SHOCK / (1 - PERSISTENCE**2) ** 0.5, rel=0.05)
    assert usual.samples["prcp"].mean() == pytest.approx(record["prcp"].mean(), rel=0.05)


def test_no_future_is_impossible(record, model):
    samples = forecast(model, record, ORIGINS, leads=30).samples
    assert (samples["tmin"] <= samples["tmax"]).all()
    assert samples["awnd"].min() >= 0
    assert ((samples["prcp"] == 0) | (samples["prcp"] > 0.2539)).all()


def test_a_missing_day_takes_its_expected_value():
    signals = lfilter([0.6], [1, -0.8], np.random.default_rng(0).normal(size=(1, 50_000)))
    recalled = Expectations.fit(signals).recall(np.array([[2.0, np.nan, np.nan, -1]]))
    np.testing.assert_allclose(recalled[TODAY, 0], [2, 1.6, 1.28, -1], atol=0.03)


def test_after_a_missing_day_the_forecast_is_the_one_from_the_day_before(record, model):
    origins, gappy = ORIGINS[::3], Record(record.days, record.readings.copy())
    gappy.readings[..., origins] = np.nan
    mean = forecast(model, gappy, origins, 1).summary("tmax")["mean"][:, 0]
    assert np.sqrt(np.mean((mean - best_maximum(record, origins - 1)[0][:, 1]) ** 2)) < 0.7


def test_the_history_study_equals_forecasts_from_records_that_short(record, model):
    shared, members = model
    errors = simulation.errors_by_history(shared, [members], record, DAYS - 20, 14)[0]
    assert errors.shape == (14, 20)
    for days, target in ((1, 0), (2, 19), (14, 7)):
        position = DAYS - 20 + target
        short, noise = (
            record.take(np.arange(position - days, position)),
            Noise(shared, 1, 20_000, np.random.default_rng(0)),
        )
        mean = Forecaster(shared, short).outlook(members, np.array([days - 1]), noise).samples["tmax"].mean()
        assert errors[days - 1, target] == pytest.approx(mean - record["tmax"][position], abs=0.02)


def test_a_stuck_sensor_and_a_station_without_rain_fit():
    record = weather()
    record["tmax"][:], record["tmin"][:], record["awnd"][:], record["prcp"][:] = 12.2, 12.2, 0, 0
    forecasts = forecast(fit(record), record, ORIGINS[:3], 14)
    for name, value in {"tmax": 12.2, "tmin": 12.2, "awnd": 0, "prcp": 0}.items():
        np.testing.assert_allclose(forecasts.summary(name)["mean"], value, atol=0.05)
    assert 0 < forecasts.chances["prcp"].max() < 0.005


def test_snow_stays_on_ground_that_had_none_in_training():
    record = weather()
    record["tmin"][:] -= 30
    record["snwd"][:] = np.where(np.arange(DAYS) < DAYS - 5, 0, 300)
    record["snwd"][: TRAINED - 300] = np.nan
    depth = forecast(fit(record), record, np.array([DAYS - 10, DAYS - 1]), 1)
    assert depth.chances["snwd"][0, 0] < 0.01 < 0.5 < depth.chances["snwd"][1, 0]
    assert 150 < np.median(depth.samples["snwd"][1][depth.samples["snwd"][1] > 0]) < 350


def test_the_station_upwind_is_chosen_and_its_future_is_not_assumed():
    upwind, random = weather(1, DAYS + 1), np.random.default_rng(2)
    own = Record(upwind.days[1:], upwind.readings[..., :-1].copy())  # yesterday's weather upwind
    own["tmax"][:] += random.normal(0, 1, DAYS)
    record = Record(own.days, np.concatenate([own.readings, weather(3).readings, upwind.readings[..., 1:]]))
    assert neighbours.choose(record, 2) == [2]

    forecasts = forecast(fit(record), record, ORIGINS, 3)
    truth = outlook.observed(record, "tmax", ORIGINS[:, None] + np.arange(1, 4))
    scores = outlook.scores("tmax", forecasts.summary("tmax", truth))
    best = np.sqrt(1 + SHOCK**2 * np.array([0, 1, 1 + PERSISTENCE**2]))
    np.testing.assert_allclose(scores["rmse"], best, rtol=0.15)
    np.testing.assert_allclose(forecasts.samples["tmax"].std(axis=2).mean(axis=0), best, rtol=0.1)


def test_a_shortlist_has_the_station_upwind_without_a_map():
    random, count = np.random.default_rng(0), 300
    east = np.arange(count) / 10  # weather takes ten stations a day, and is alike over about as many
    bumps = np.exp(-((east[:, None] - np.arange(-3, 34)) ** 2))
    field = np.zeros((37, 2000))
    for day in range(1, 2000):
        field[:, day] = 0.8 * np.r_[0, field[:-1, day - 1]] + random.normal(size=37)
    surprises = bumps @ field + random.normal(0, 0.3, (count, 2000))
    profiles = np.array([neighbours.profile(own, surprises[::3]) for own in surprises])
    lists = neighbours.shortlists(profiles, np.full((count, 2), np.nan), 4)
    assert max(map(len, lists)) <= neighbours.SHORTLIST
    assert np.mean([any(6 <= own - other <= 14 for other in lists[own]) for own in range(20, count)]) > 0.9
