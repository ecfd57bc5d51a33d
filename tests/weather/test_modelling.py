"""The train, backtest and forecast steps on Spark, checked against the days that went in."""

import datetime

import numpy as np
import pandas as pd
import pytest

from foretell.errors import DataError, ModelError, UsageError
from foretell.run import Run
from foretell.settings import load
from foretell.summary import Summary
from foretell.weather import backtesting, baum_welch, fitting, modelling, neighbours, steps, synthetic
from foretell.weather.records import unpack
from foretell.weather.stored import Period

UPWIND, DOWNWIND, STUCK, DRY, BRIEF = (f"ZZM{number:08}" for number in range(1, 6))
TEST_FROM, CHANGED, LAST = (datetime.date(2019, month, day) for month, day in ((9, 1), (11, 1), (12, 31)))
SETTINGS = (f"test_from={TEST_FROM}", "leads=3", "members=2", "single_states=5")
KEY = ["station", "model", "variable", "issued", "lead"]


def stations():
    days = synthetic.generate(5, "2015-01-01", str(LAST))
    days[DOWNWIND] = days[DOWNWIND].drop(pd.date_range("2019-10-10", "2019-10-14"))
    days[DOWNWIND].loc[~days[DOWNWIND].index.month.isin(range(4, 11)), "snow"] = np.nan
    days[STUCK] = days[STUCK][["tmax", "tmin"]].assign(tmax=20.0, tmin=10.0)
    days[DRY] = days[DRY][["prcp"]].assign(prcp=0.0)
    days[BRIEF] = days[BRIEF]["2019-06-01":].assign(snow=lambda own: own.snow.where(own.prcp == 0))
    return days


def start(folder, *settings):
    return Run(load(None, [f"weather.{each}" for each in settings]), str(folder / "store"), None, False, Summary())


def ingested(folder, days):
    files = []
    for station, own in days.items():
        files.append(folder / f"{station}.dly")
        files[-1].write_text("".join(f"{line.rstrip(chr(10))}\n" for line in synthetic.dly(station, own)))
    return steps.ingest(start(folder), files)


def backtested(folder, days, *settings):
    run = start(folder, *settings)
    return modelling.backtest(run, modelling.train(run, ingested(folder, days)))


@pytest.fixture(scope="module")
def folder(spark, tmp_path_factory):
    return tmp_path_factory.mktemp("modelling")


@pytest.fixture(scope="module")
def read(folder):
    """Reads a table of one whole run."""
    run = start(folder, *SETTINGS)
    trained = modelling.train(run, ingested(folder, stations()))
    modelling.backtest(run, trained)
    modelling.forecast(run, trained)
    return lambda table: pd.read_parquet(run.summary.outputs[table])


def test_every_test_day_is_an_origin_and_observed_is_the_input(read):
    rows = read("backtest").query("station == @DOWNWIND and variable == 'tmax'")
    assert not rows.duplicated(KEY).any()
    assert ((pd.to_datetime(rows.date) - pd.to_datetime(rows.issued)).dt.days == rows.lead).all()
    given = stations()[DOWNWIND].tmax.asfreq("D")
    np.testing.assert_allclose(rows.observed, given[pd.to_datetime(rows.date)])
    for model in ("ensemble", "single", "ridge", "persistence", "climatology"):
        assert sorted(rows[(rows.model == model) & (rows.lead == 1)].issued) == list(
            pd.date_range(TEST_FROM, LAST).date[:-1]
        )
    same = rows[rows.model == "persistence"]
    np.testing.assert_allclose(same["mean"], given.ffill()[pd.to_datetime(same.issued)], atol=1e-5)


def test_the_scores_are_those_of_the_published_forecasts(read):
    rows, scores = read("backtest").query("flag.isna()").dropna(subset="observed"), read("scores")
    rows["square"] = (rows["mean"] - rows.observed) ** 2
    rows["brier"] = (rows.probability - (rows.observed >= 0.254)) ** 2
    by_station = rows.groupby(["variable", "model", "lead", "station"])[["square", "brier"]].mean()
    published = scores.set_index(["variable", "model", "lead"]).sort_index()
    rmse = (by_station.square["tmax"] ** 0.5).groupby(["model", "lead"]).mean()
    np.testing.assert_allclose(published.rmse["tmax"], rmse, rtol=1e-4)
    brier = by_station.brier["prcp"].drop(DRY, level="station")
    skill = (1 - brier["ensemble"] / brier["climatology"]).groupby("lead").mean()
    np.testing.assert_allclose(published.brier_skill["prcp"]["ensemble"], skill, atol=1e-5)
    assert rmse["ensemble", 1] < 0.9 * min(rmse["persistence", 1], rmse["climatology", 1])


def test_the_station_upwind_informs_the_forecast(read):
    assert read("fits").query("station == @DOWNWIND").neighbours.iloc[0][0] == UPWIND
    rmse = (
        read("station_scores")
        .query("model == 'ensemble' and variable == 'tmax' and lead == 1")
        .set_index("station")
        .rmse
    )
    assert rmse[DOWNWIND] < 0.7 * rmse[UPWIND]


def test_forecasts_are_coherent_and_follow_the_last_day(read):
    forecasts, futures = read("forecasts"), read("trajectories")
    assert set(forecasts.issued) == {LAST}
    wide = forecasts.pivot(index=["station", "model", "lead"], columns="variable", values=["mean", "q10", "q50", "q90"])
    for _, part in wide.T.groupby(level=0):
        part = part.droplevel(0).T
        assert not (part.tmin > part.tmax).any()
        assert not (part[["prcp", "snow", "snwd", "awnd"]] < 0).any(axis=None)
    own = forecasts.query("station == @UPWIND and model == 'ensemble' and lead == 1").set_index("variable")
    assert own.probability[["prcp", "snow", "frost", "fog", "thunder", "sleet"]].between(0, 1).all()
    assert set(futures.groupby(["station", "model"]).size()) == {10 * 3}
    assert futures.query("station == @UPWIND").tmax.nunique() > 50


def test_awkward_stations_fit_and_a_brief_one_gets_flagged_climatology(read):
    forecasts = read("forecasts").set_index("station")
    assert set(forecasts.model[BRIEF]) == {"climatology"}
    assert forecasts.flag[BRIEF].str.contains("214 days").all()
    assert forecasts.flag.drop(BRIEF).isna().all()
    np.testing.assert_allclose(forecasts.loc[STUCK].query("variable == 'tmax'")[["q10", "q90"]], 20, atol=0.1)
    assert set(forecasts.variable[DRY]) == {"prcp"}
    assert forecasts.probability[DRY].max() < 0.005


def test_snowfall_that_is_read_only_in_summer_or_on_dry_days_gets_no_chance(read):
    for table in ("forecasts", "backtest"):
        assert set(read(table).query("variable == 'snow'").station) == {UPWIND}
        assert set(read(table).query("variable == 'cold_wet'").station) == {UPWIND, DOWNWIND, BRIEF}


def test_a_cold_wet_day_is_observed_from_the_input_and_forecast_with_skill(read):
    rows = read("backtest").query("station == @DOWNWIND and variable == 'cold_wet' and model == 'ensemble'")
    days = stations()[DOWNWIND].asfreq("D").loc[pd.to_datetime(rows.date)]
    expected = ((days.prcp >= 0.254) & ((days.tmax + days.tmin).round(1) <= 2)).astype(float)
    np.testing.assert_array_equal(rows.observed, expected.where(days[["tmax", "tmin", "prcp"]].notna().all(axis=1)))
    first = rows.query("lead == 1")
    assert first.probability[first.observed == 1].mean() > 3 * first.probability[first.observed == 0].mean()


def test_the_tables_for_the_report_are_whole(read):
    states, moves, examples = read("states"), read("transitions"), read("examples")
    np.testing.assert_allclose(states.groupby(["station", "model", "member"])[["share", "decoded"]].sum(), 1)
    np.testing.assert_allclose(moves.groupby(["station", "model", "member", "source"]).probability.sum(), 1)
    own = states.query("station == @UPWIND and model == 'single'")
    assert own.tmax_anomaly.is_monotonic_increasing
    assert own.share @ own.tmax == pytest.approx(stations()[UPWIND].tmax.mean())
    assert read("history").groupby("model").days.agg(list).tolist() == [list(range(1, 15))] * 2
    shown = examples.query("station == @UPWIND")
    assert shown.groupby("model").size().to_dict() == {"ensemble": 90, "single": 90, "observed": 9}
    seen = shown.query("model == 'observed'")
    np.testing.assert_allclose(seen.tmin, stations()[UPWIND].tmin[pd.to_datetime(seen.date)], atol=1e-5)


def test_changing_the_future_changes_no_forecast(read, tmp_path):
    days = stations()
    for own in days.values():
        later = own.index > str(CHANGED)
        own.loc[later] = own[later].to_numpy()[::-1]
    before = read("backtest").set_index(KEY).sort_index().drop(columns="observed")
    after = pd.read_parquet(backtested(tmp_path, days, *SETTINGS)["backtest"]).set_index(KEY).sort_index()
    known = before.index.get_level_values("issued") <= CHANGED
    pd.testing.assert_frame_equal(after[known].drop(columns="observed"), before[known], check_exact=True)
    assert (after["mean"] != before["mean"])[~known].mean() > 0.4


def test_many_stations_are_shortlisted_and_thinned_and_it_says_so(spark, tmp_path, monkeypatch):
    monkeypatch.setattr(backtesting, "DETAILED", 2)
    monkeypatch.setattr(neighbours, "SHORTLIST", 3)
    result = backtested(tmp_path, synthetic.generate(6, "2017-01-01", str(LAST)), *SETTINGS, "neighbours=1")
    origins = pd.read_parquet(result["backtest"]).groupby("station").issued.unique()
    assert {gap.days for days in origins for gap in np.diff(sorted(days))} == {3}
    assert pd.read_parquet(result["history"]).stations.max() == 2
    assert "one test day in 3" in result.manifest.details["notes"][0]
    assert "use 2 of the stations" in result.manifest.details["notes"][1]
    fits = pd.read_parquet(start(tmp_path).latest("weather/train")["fits"]).query("period == 'forecast'")
    for station, (chosen,) in zip(fits.station[1:], fits.neighbours[1:], strict=True):
        assert int(station[3:]) - int(chosen[3:]) in (1, 2)  # either had the same weather within the last two days


def test_a_failed_fit_flags_its_station_and_spares_the_others(read, folder, monkeypatch, tmp_path):
    def fail_on_one_gaussian(start, outputs):
        if len(outputs.values) == 1:
            raise FloatingPointError("the log posterior is nan")
        return real(start, outputs)

    def work(draft):
        found = unpack(draft, run.latest("weather/ingest")["observations"], run.settings.weather)
        plans = [fitting.Plan(found[station], found[station].last - 100) for station in (DRY, STUCK)]
        monkeypatch.setattr(baum_welch, "fit", fail_on_one_gaussian)
        monkeypatch.setattr(fitting.tasks, "each", lambda _, function, items: list(map(function, items)))
        outcomes.extend(fitting.fit_all(draft, plans, run.settings.weather, None, {}))

    real, run, outcomes = baum_welch.fit, start(folder, *SETTINGS), []
    published = run.step("weather/train", work, variant="-failing")
    flags = {each.station: each.flag for each in outcomes if each.period is Period.FORECAST}
    assert flags == {DRY: "the fit failed: the log posterior is nan", STUCK: None}
    assert set(pd.read_parquet(published["parameters"]).station) == {STUCK}


def test_a_backtest_refuses_a_split_that_the_models_were_not_trained_for(read, folder):
    run = start(folder, "test_from=2019-01-01")
    with pytest.raises(UsageError, match="trained with 2019-09-01"):
        modelling.backtest(run, run.latest("weather/train"))


def test_a_period_without_days_is_refused(read, folder):
    run = start(folder, "end=2001-01-01")
    with pytest.raises(DataError, match="No station has a measurement"):
        modelling.train(run, run.latest("weather/ingest"))


def test_a_model_clearly_worse_than_climatology_is_not_published(spark, tmp_path):
    days = synthetic.generate(1, "2015-01-01", str(LAST))[UPWIND][["tmax"]]
    days.loc["2019":] = days.groupby(days.index.dayofyear).transform("mean")["2019":].round(1)
    days.loc["2019":, "tmax"] += np.resize([3, -3], 365)  # a day's warmth now foretells cold
    with pytest.raises(ModelError, match="climatology"):
        backtested(tmp_path, {UPWIND: days}, "test_from=2019-01-01", *SETTINGS[1:])
    assert not start(tmp_path).store.latest("weather/backtest")
