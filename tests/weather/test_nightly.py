"""Adding days, forecasting from them with no new fit, starting from the last models, and going on after a failure."""

import datetime
import shutil
from pathlib import Path

import pandas as pd
import pytest

from foretell import cli
from foretell.errors import DataError, InputError
from foretell.run import Run
from foretell.settings import load
from foretell.summary import Summary
from foretell.weather import fitting, modelling, steps, synthetic

SETTINGS = [f"weather.{each}" for each in ("leads=2", "members=1", "single_states=5", "test_from=2019-01-01")]
DAYS = synthetic.generate(2, "2016-01-01", "2019-07-31")
FIRST, SECOND = DAYS
ORDER = ["station", "model", "variable", "lead"]


def start(folder, *settings):
    return Run(load(None, [*SETTINGS, *settings]), str(folder / "store"), None, False, Summary())


def saved(folder, name, days):
    (folder / name).write_text(
        "\n".join(line.rstrip() for each in days.items() for line in synthetic.by_station(*each))
    )
    return folder / name


def between(first, last):
    return {station: own[first:last].copy() for station, own in DAYS.items()}


@pytest.fixture(scope="module")
def june(spark, tmp_path_factory):
    folder = tmp_path_factory.mktemp("june")
    run = start(folder)
    modelling.train(run, steps.ingest(run, [saved(folder, "june.csv", between(None, "2019-06-30"))]))
    return folder


@pytest.fixture
def run(june, tmp_path):
    """On a store with models of the days up to June, whose raw file is elsewhere."""
    shutil.copytree(june / "store", tmp_path / "store")
    return start(tmp_path)


def test_new_and_revised_days_give_the_table_of_a_whole_ingest(run, tmp_path):
    july, whole = between("2019-07-01", None), between(None, None)
    whole[FIRST].loc["2018-03-03", "tmax"] += 2
    july[FIRST] = pd.concat([whole[FIRST].loc[["2018-03-03"]], july[FIRST]])
    added = steps.ingest(run, [saved(tmp_path, "july.csv", july)], append=True)
    fresh = steps.ingest(run, [saved(tmp_path, "whole.csv", whole)])
    ours, theirs = (pd.read_parquet(each["observations"]) for each in (added, fresh))
    pd.testing.assert_frame_equal(ours, theirs)
    assert ours["fog"].eq(False).any()
    revised = pd.read_parquet(added["set_aside"]).query("line == 0")
    assert revised[["station", "date", "variable"]].values.tolist() == [[FIRST, datetime.date(2018, 3, 3), "tmax"]]


def test_a_night_with_no_new_file_keeps_the_days(run, june):
    earlier = run.latest("weather/ingest")
    run.today += datetime.timedelta(days=1)
    quiet = steps.ingest(run, [june / "june.csv"], append=True)
    assert quiet.manifest.counts["read"] == 0
    pd.testing.assert_frame_equal(*(pd.read_parquet(each["observations"]) for each in (quiet, earlier)))


def test_added_days_in_the_wrong_unit_are_refused(run, tmp_path):
    july = between("2019-07-01", "2019-07-02")
    for own in july.values():
        own[["tmax", "tmin"]] = (own[["tmax", "tmin"]] - 32) / 1.8
    with pytest.raises(DataError, match="check the units"):
        steps.ingest(run, [saved(tmp_path, "july.csv", july)], append=True)


def test_a_forecast_is_refreshed_with_no_new_fit(run, tmp_path):
    trained, options = run.latest("weather/train"), ["--store", str(run.store.root), "--set", *SETTINGS]
    july = saved(tmp_path, "july.csv", {SECOND: DAYS[SECOND]["2019-07-01":]})
    for command in (["ingest", "--append", "--input", str(july)], ["forecast"], ["report"]):
        assert cli.main(["weather", *command, *options]) == 0
    issued = run.latest("weather/forecast")
    assert run.store.upstream(issued) == trained == run.latest("weather/train")
    rows = pd.read_parquet(issued["forecasts"])
    assert rows.groupby("station")["issued"].max().astype(str).tolist() == ["2019-06-30", "2019-07-31"]
    assert "31 July 2019" in Path(run.latest("weather/report")["report"]).read_text()

    with pytest.raises(InputError, match="continues none of the stations"):
        modelling.forecast(run, trained, steps.ingest(start(tmp_path, "checks.compare=never"), [july]))


def test_a_warm_fit_takes_fewer_iterations_and_never_starts_from_its_test_days(run, tmp_path):
    def members(trained):
        return pd.read_parquet(trained["members"]).groupby("period")[["iterations", "log_posterior"]].mean()

    cold = members(run.latest("weather/train"))
    data = steps.ingest(run, [saved(tmp_path, "july.csv", between("2019-07-01", "2019-07-03"))], append=True)
    warm = members(modelling.train(run, data, warm=True))
    assert (warm["iterations"] < cold["iterations"] / 2).all()
    assert (warm["log_posterior"] > cold["log_posterior"] - 0.02).all()
    sooner = members(modelling.train(start(tmp_path, "weather.test_from=2018-12-01"), data, warm=True))["iterations"]
    assert sooner["backtest"] > cold["iterations"]["backtest"] / 2 > sooner["forecast"]


def test_stations_that_were_fitted_before_a_failure_are_not_fitted_again(run, tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    straight, data, run = run.latest("weather/train"), run.latest("weather/ingest"), start(tmp_path, "weather.leads=3")
    monkeypatch.setattr(fitting, "_JOBS_A_TASK", 1)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(modelling, "_require_sound", interrupt)
        modelling.train(run, data)
    records = sorted(filter(Path.is_file, tmp_path.glob("store/weather/checkpoints/*/*")))
    assert len(records) == 4
    records[0].unlink()
    written = []
    with monkeypatch.context() as patch:
        patch.setattr(modelling, "_require_sound", lambda _: written.extend(map(Path.stat, records)))
        before = [record.stat().st_mtime_ns for record in records[1:]]
        resumed = modelling.train(run, data)
    assert [status.st_mtime_ns for status in written[1:]] == before
    key = ["station", "period", "model", "member", "name"]
    ours, theirs = (
        pd.read_parquet(each["parameters"]).sort_values(key, ignore_index=True) for each in (resumed, straight)
    )
    pd.testing.assert_frame_equal(ours, theirs)
