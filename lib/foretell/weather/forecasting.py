"""Forecast from each station's last day, as Spark tasks."""

from collections import Counter
from functools import partial

import numpy as np

from foretell import tasks
from foretell.run import Draft
from foretell.tables import Table
from foretell.weather import baselines, batches, habits
from foretell.weather.batches import Batches
from foretell.weather.settings import WeatherSettings
from foretell.weather.simulation import Forecaster, Noise
from foretell.weather.stored import Stored

_SAMPLES = 1000  # no fewer than weather.trajectories can be
_STATIONS_A_TASK = 50
_STREAM = 2  # of random numbers; 0 and 1 start the fits


def forecast_all(draft: Draft, fits: list[Stored], settings: WeatherSettings) -> None:
    context, targets = draft.spark.sparkContext, [draft.table("forecasts"), draft.table("trajectories")]
    with tasks.watched(context, "forecasting"):
        hands = list(enumerate(tasks.per_core(context, fits, _STATIONS_A_TASK)))
        written = tasks.each(context, partial(_forecast_hand, settings, targets), hands)
    batches.accept(draft, targets, written)


def _forecast_hand(settings: WeatherSettings, targets: list[Table], hand: tuple[int, list[Stored]]) -> Counter[str]:
    (part, fits), rows = hand, Batches(targets)
    for fit in fits:
        station, record = fit.plan.station, fit.plan.record()
        if fit.flag:
            days = station.last + np.arange(1, settings.leads + 1)[None]
            known = habits.dependable(record)
            outlooks = {baselines.CLIMATOLOGY: baselines.climatology(known, baselines.available(known), days)}
        else:
            shared, models = fit.load()
            forecaster, origin = Forecaster(shared, record), np.array([len(record.days) - 1])
            noise = Noise(shared, settings.leads, _SAMPLES, station.random(settings.seed, _STREAM))
            outlooks = {model: forecaster.outlook(members, origin, noise) for model, members in models.items()}
        for model, outlook in outlooks.items():
            labels = {"station": station.id, "model": model, "flag": fit.flag}
            for name in outlook.variables:
                rows.add_forecasts("forecasts", outlook.summary(name), record.days[-1:], None, variable=name, **labels)
            if not fit.flag:
                rows.add_futures("trajectories", outlook, station.last, settings.trajectories, **labels)
    return rows.write(part)
