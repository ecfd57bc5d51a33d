"""The whole pipeline, from raw files to the page."""

import base64
import re

import pytest
from matplotlib.figure import Figure

from foretell import tables
from foretell.errors import UsageError
from foretell.weather import charts, modelling, steps, synthetic

SMALL = [f"weather.{key}" for key in ("members=2", "states=3", "single_states=4", "leads=3", "test_from=2021-10-01")]
NAME = "<script>alert(1)</script> $x$"


def page(run):
    return run.store.latest("weather/report")["report"].read_text(encoding="utf-8")


def drawn(html):
    return "".join(base64.b64decode(image).decode() for image in re.findall(r"base64,([^\"]+)", html))


def test_from_raw_files_to_the_report(new_run, tmp_path):
    west, east, young, gauge = synthetic.generate(4, "2017-01-01", "2021-12-31").values()
    stations = {"ZZM00000001": (NAME, west), "ZZM00000002": ("EAST", east), "ZZM00000003": ("YOUNG", young[-20:])}
    stations["ZZM00000004"] = ("GAUGE", gauge[["prcp"]])
    file = tmp_path / "order.csv"
    orders = (synthetic.order(station, name, days, "standard") for station, (name, days) in stations.items())
    file.write_text("\n".join(line for order in orders for line in order))
    run = new_run(*SMALL)
    steps.run_all(run, [file])

    assert [*run.summary.seconds] == ["ingest", "train", "backtest", "forecast", "report"]
    html, rmse = page(run), run.summary.metrics["tmax_rmse"]
    assert rmse < run.summary.metrics["tmax_rmse_persistence"]
    assert f"<b>{rmse * 1.8:.2f} °F</b>" in html
    forecasts = tables.read(run.store.latest("weather/forecast")["forecasts"]).to_pandas()
    first = forecasts.query("station == 'ZZM00000002' and model == 'ensemble' and lead == 1 and variable == 'tmax'")
    assert "{:z.0f} ({:z.0f} to {:z.0f})".format(*first[["mean", "q10", "q90"]].iloc[0] * 1.8 + 32) in html
    assert "YOUNG (ZZM00000003) †" in html
    assert "<script" not in html
    assert "&lt;script&gt;alert(1)&lt;/script&gt; $x$" in html
    for label in ("state tomorrow", "days of history given", "how often it happened", "single, from", "freezing"):
        assert label in drawn(html)

    trained = run.latest("weather/train")
    steps.report(new_run(*SMALL, "weather.display=metric", "weather.report_stations=zzm00000003"), trained)
    assert f"<b>{rmse:.2f} °C</b>" in page(run)
    assert "°F" not in page(run) + drawn(page(run))
    assert "No model was fitted here" in page(run)
    with pytest.raises(UsageError, match="NOWHERE"):
        steps.report(new_run("weather.report_stations=nowhere"), trained)


def test_snowfall_is_not_charted_by_month_if_some_months_have_no_readings():
    days = synthetic.generate(1, "2020-01-01", "2021-12-31")["ZZM00000001"]
    for snow, bars in ((days.snow, 24), (days.snow.where(days.index.month > 2), 12)):
        axes = Figure().subplots()
        charts.wet_seasons(axes, days.assign(snow=snow))
        assert len(axes.patches) == bars


def test_a_report_on_too_little_data_and_before_the_later_steps(new_run, tmp_path):
    run = new_run()
    files = synthetic.write(synthetic.generate(1, "2021-01-01", "2021-01-20"), tmp_path / "input")
    trained = modelling.train(run, steps.ingest(run, files))
    steps.report(run, trained)
    assert "Run <code>weather forecast</code>" in page(run)

    modelling.backtest(run, trained)
    modelling.forecast(run, trained)
    steps.report(run, trained)
    assert "Climatology, from 20 January 2021" in page(run)
    assert "No station has enough data" in page(run)
