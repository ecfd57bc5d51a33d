"""What a fitted model's states mean, in the weather of the days that each explains."""

from dataclasses import replace

import numpy as np

from foretell.arrays import Floats
from foretell.weather import annual, signals
from foretell.weather.baum_welch import Fit, Hmm
from foretell.weather.emissions import Outputs
from foretell.weather.signals import Record


def describe(fit: Fit, record: Record, outputs: Outputs) -> tuple[Hmm, dict[str, Floats]]:
    """The model with its states from coldest to warmest, and the columns of the `states` table.

    A sequence may begin on any day, so the model starts from each state's share of the days.
    """
    series = {name: record[name] for name in ("tmax", "tmin", "prcp", "snow", "awnd")}
    series["wet"] = signals.happened("prcp", record["prcp"])
    season = annual.harmonics(record.days)
    for name in ("tmax", "tmin"):
        series[f"{name}_anomaly"] = record[name] - annual.mean_and_spread(record.days, season, record[name])[0] @ season
    with np.errstate(invalid="ignore", divide="ignore"):
        columns = {
            name: fit.smoothed @ np.nan_to_num(values) / (fit.smoothed @ ~np.isnan(values))
            for name, values in series.items()
        }
        columns["stay"] = np.minimum(1 / (1 - fit.hmm.transitions.diagonal()), outputs.days)
    columns["share"] = fit.smoothed.mean(axis=1)
    columns["decoded"] = np.bincount(fit.hmm.decode(outputs), minlength=len(fit.smoothed)) / outputs.days
    order = np.lexsort([np.nan_to_num(columns[name]) for name in ("wet", "tmax_anomaly")])
    hmm = replace(fit.hmm, initial=columns["share"]).reordered(order)
    return hmm, {name: column[order] for name, column in columns.items()}
