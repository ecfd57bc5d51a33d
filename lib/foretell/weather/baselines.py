"""The forecasts to beat: persistence, climatology, and a ridge regression for each lead."""

from collections.abc import Sequence

import numpy as np

from foretell.arrays import Floats, Integers
from foretell.weather import annual, regression, signals
from foretell.weather.memory import Group
from foretell.weather.outlook import Outlook, slices
from foretell.weather.pooled import Pooled
from foretell.weather.signals import EVENTS, FROST, THRESHOLDS, Record
from foretell.weather.variables import NUMERIC, VARIABLES

PERSISTENCE, CLIMATOLOGY, RIDGE = "persistence", "climatology", "ridge"
_LEVELS, _NORMAL = slices(200)  # a distribution is given as these quantiles
_REGRESSED = ("tmax", "tmin", "awnd", "prcp")


def available(record: Record) -> list[str]:
    """The variables with any reading."""
    return [name for name in dict.fromkeys([*NUMERIC, *EVENTS]) if not np.isnan(record[name]).all()]


def persistence(record: Record, variables: Sequence[str], origins: Integers, leads: int) -> Outlook:
    """The latest reading, with certainty."""
    outlook = Outlook({}, {})
    for name in variables:
        latest = np.maximum.accumulate(np.where(np.isnan(record[name]), 0, np.arange(len(record.days))))
        same = np.repeat(record[name][latest[origins], None], leads, axis=1)
        if name in NUMERIC:
            outlook.samples[name] = same[..., None]
        if name in EVENTS:
            outlook.chances[name] = signals.happened(name, same)
    return _coherent(outlook)


def climatology(training: Record, variables: Sequence[str], days: Integers) -> Outlook:
    """The annual cycle on `days` [origin, lead]: Gaussian, or a chance of any with the amounts of the whole year."""
    outlook, season, ahead = Outlook({}, {}), annual.harmonics(training.days), np.moveaxis(annual.harmonics(days), 0, 2)
    for name in variables:
        if name in EVENTS:
            weights = annual.log_odds(training.days, season, signals.happened(name, training[name]))
            outlook.chances[name] = regression.chance(ahead @ weights)
        if name in THRESHOLDS:
            outlook.samples[name] = _amounts(name, training, outlook.chances[name])
        elif name in NUMERIC:
            mean, spread = annual.mean_and_spread(training.days, season, training[name])
            outlook.samples[name] = _gaussian(ahead @ mean, ahead @ spread, spread[0])
    return _coherent(outlook)


def ridge(shared: Pooled, record: Record, training: Record, origins: Integers, leads: int) -> Outlook:
    """A direct regression for each lead, fitted on `training` (the first days), on all the model's linear features."""
    linear = shared.features.within(*(group for group in Group if group is not Group.PRODUCT))
    features, penalties = shared.view(record).features[: len(linear)][linear], shared.features.penalties[linear]
    trained, season = len(training.days), annual.harmonics(training.days)
    ahead = np.moveaxis(annual.harmonics(record.days[origins, None] + np.arange(1, leads + 1)), 0, 2)
    outlook = Outlook({}, {})
    for name in {signal.column for signal in shared.emitted}.intersection(_REGRESSED):
        values = signals.happened(name, training[name]) if name in THRESHOLDS else training[name]
        normal, _ = annual.mean_and_spread(training.days, season, values)
        anomalies = values - normal @ season
        mean, spreads = ahead @ normal, np.empty((leads, annual.TERMS))
        for lead in range(leads):
            inputs, targets = features[:, : trained - lead], anomalies[lead:]
            weights = regression.ridge(inputs, targets, penalties)
            mean[:, lead] += weights @ features[:, origins + 1]
            errors = targets - weights @ inputs
            _, spreads[lead] = annual.mean_and_spread(training.days[lead:], season[:, lead:], errors)
        if name in THRESHOLDS:
            outlook.chances[name] = np.clip(mean, 0, 1)
            outlook.samples[name] = _amounts(name, training, outlook.chances[name])
        else:
            outlook.samples[name] = _gaussian(mean, (ahead * spreads).sum(axis=2), spreads[:, 0])
    if "tmin" in outlook.samples:
        outlook.chances[FROST] = (outlook.samples["tmin"] <= 0).mean(axis=2)
    return _coherent(outlook)


def _gaussian(mean: Floats, spread: Floats, usual: Floats) -> Floats:
    mean, spread = mean.astype(np.float32), np.maximum(spread, np.abs(usual) / 4).astype(np.float32)
    return mean[..., None] + spread[..., None] * _NORMAL


def _amounts(name: str, training: Record, chances: Floats) -> Floats:
    """Quantiles of an amount that is zero but for `chances`, and otherwise one of the training days' amounts."""
    seen = np.sort(training[name][signals.happened(name, training[name]) == 1])
    table = np.r_[0, seen if len(seen) else THRESHOLDS[name]].astype(np.float32)
    among_wet = 1 - (1 - _LEVELS) / np.maximum(chances, 1e-6).astype(np.float32)[..., None]
    return np.asarray(table.take(np.ceil(among_wet * (len(table) - 1)).clip(0).astype(np.int32), mode="clip"))


def _coherent(outlook: Outlook) -> Outlook:
    samples = outlook.samples
    for name, values in samples.items():
        np.clip(values, VARIABLES[name].lowest, VARIABLES[name].highest, out=values)
    if {"tmax", "tmin"} <= samples.keys():
        np.minimum(samples["tmin"], samples["tmax"], out=samples["tmin"])
    return outlook
