"""Forecast by sampling futures: a state, then the day's signals in order, then the next day on that memory.

The noise is a Latin hypercube that depends on the seed and the date alone, so no later day can change a forecast. The
chance of an emitted event is the mean of its chance in each future, not a count, which keeps a rare one from being
forecast as impossible.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from foretell.arrays import Floats, Integers
from foretell.weather import annual, memory, pooled, regression, signals
from foretell.weather.baum_welch import Hmm, side_by_side
from foretell.weather.emissions import Outputs
from foretell.weather.memory import TODAY
from foretell.weather.outlook import Outlook, slices
from foretell.weather.pooled import Pooled
from foretell.weather.signals import COLD_WET, COLD_WET_NEEDS, FROST, THRESHOLDS, TMAX, TMIN, Kind, Record
from foretell.weather.variables import NUMERIC, VARIABLES

_CASES = 2048  # futures simulated at once: their features stay in the processor's cache
_FROZEN = ("snow", "snwd", "sleet", "glaze", "blowing_snow", "freezing_rain")
_THAWED = 12.0  # °C: with a minimum this high, none of those occurs, however few warm days the station has reported


class Draws(NamedTuple):
    uniform: Floats  # [signal + 1, case]; the last row chooses the state
    normal: Floats  # the same, through the normal quantile function


class Noise:
    """Each row is a shuffle of the same slices, and turns by its own step from one origin to the next."""

    def __init__(self, shared: Pooled, leads: int, samples: int, random: np.random.Generator) -> None:
        shape = (leads, len(shared.normals.signals) + 1, samples)
        order = np.tile(random.permuted(np.broadcast_to(np.arange(samples), shape), axis=2), 2)
        self.leads, self.samples, self._steps = leads, samples, random.integers(samples, size=(*shape[:2], 1))
        self._turns = [sliding_window_view(middles[order], samples, axis=2) for middles in slices(samples)]

    def at(self, lead: int, issued: Integers) -> Draws:
        turn = self._steps[lead] * issued % self.samples
        return Draws(*(each[lead, np.arange(len(turn))[:, None], turn].reshape(len(turn), -1) for each in self._turns))


class Forecaster:
    """Forecasts from any day of a record."""

    def __init__(self, shared: Pooled, record: Record) -> None:
        view = shared.view(record)
        self._shared, self._days, self._memory, self._outputs = shared, record.days, view.memory, shared.outputs(view)

    def outlook(self, members: Sequence[Hmm], origins: Integers, noise: Noise) -> Outlook:
        """From the ends of the days at positions `origins`, by an equal mixture of `members`."""
        hmm, leads, samples = side_by_side(members), noise.leads, noise.samples
        predicted = _ahead(members, self._outputs)[origins]
        values = np.empty((len(self._shared.emitted), len(origins), leads, samples), np.float32)
        chances = np.empty(values.shape[:3])
        batch = max(1, _CASES // samples)
        for start in range(0, len(origins), batch):
            some = slice(start, start + batch)
            self._simulate(hmm, origins[some], predicted[some], noise, values[:, some], chances[:, some])
        return _as_outlook(self._shared, values, chances)

    def _simulate(
        self, hmm: Hmm, origins: Integers, predicted: Floats, noise: Noise, values: Floats, chances: Floats
    ) -> None:
        samples = values.shape[3]
        recalled = np.repeat(self._memory[..., origins].astype(np.float32), samples, axis=2)
        thresholds = np.repeat(predicted.cumsum(axis=1).T[:-1], samples, axis=1)
        onward = hmm.transitions.cumsum(axis=1).T[:-1].astype(np.float32)
        for lead in range(values.shape[2]):
            draws = noise.at(lead, self._days[origins])
            states = (draws.uniform[-1] > thresholds).sum(axis=0)
            recalled, season = memory.age(recalled), annual.harmonics(self._days[origins] + lead + 1)
            day, chance = _unfold(self._shared, hmm, states, recalled, season, draws)
            values[:, :, lead] = day.reshape(len(day), -1, samples)
            chances[:, :, lead] = chance.reshape(len(day), -1, samples).mean(axis=2)
            thresholds = onward.take(states, axis=1)


def _ahead(members: Sequence[Hmm], outputs: Outputs, restart: int | None = None) -> Floats:
    """Over the states of `side_by_side(members)`. Each member keeps an equal weight, however well it has done."""
    return np.hstack([member.ahead(outputs, restart) for member in members]) / len(members)


def _unfold(
    shared: Pooled, hmm: Hmm, states: Integers, recalled: Floats, season: Floats, draws: Draws
) -> tuple[Floats, Floats]:
    """Sample one day into `recalled`. Returns each emitted signal's value, and each event's chance: [signal, case]."""

    def by_case(by_origin: Floats) -> Floats:
        return np.repeat(by_origin.astype(np.float32), len(states) // season.shape[1], axis=1)

    def by_state(parameter: Floats) -> Floats:
        return parameter.T.astype(np.float32).take(states, axis=-1)

    count, own, today = len(shared.emitted), hmm.emissions, recalled[TODAY]
    means, spreads = (by_case(each[:count]) for each in shared.normals.on(season))
    past, same_day = np.split(shared.weights.astype(np.float32), [len(shared.features)], axis=2)
    from_past = past @ shared.features.of(recalled, by_case(season))
    values, chances = np.zeros((2, count, len(states)), np.float32)
    for row, signal in enumerate(shared.emitted):
        index, log_scale = from_past[:, row] + same_day[:, row, :row] @ today[:row]
        events = int(shared.is_event[:row].sum())
        if signal.kind is Kind.EVENT:
            odds = regression.odds(index) * by_state(own.odds_ratios[events])
            chances[row] = odds / (1 + odds)
            if signal.column in _FROZEN and TMIN in shared.emitted:
                chances[row] *= values[shared.emitted.index(TMIN)] < _THAWED
            value = draws.uniform[row] < chances[row]
        else:
            shift = (by_state(own.weights[row - events]) * shared.terms(recalled, index)).sum(axis=0)
            error = shift + by_state(np.sqrt(own.variances[row - events])) * draws.normal[row]
            drawn = np.clip(index + pooled.scale(log_scale) * error, -signals.LIMIT, signals.LIMIT)
            value = means[row] + spreads[row] * drawn
            if signal.kind is Kind.AMOUNT:
                value = np.maximum(value, THRESHOLDS[signal.column] ** (1 / 3)) * values[row - 1]
            elif signal.kind is Kind.SPEED:
                value = np.maximum(value, 0)
            elif signal == TMIN and shared.emitted[0] == TMAX:
                value = np.minimum(value, values[0])
        values[row] = value
        today[row] = signals.standard(values[row], means[row], spreads[row])
    shared.expectations.draw(recalled, count, draws.normal[count:-1])
    return values, chances


def _as_outlook(shared: Pooled, values: Floats, chances: Floats) -> Outlook:
    outlook = Outlook({}, {})
    for signal, value, chance in zip(shared.emitted, values, chances, strict=True):
        outlook.samples[signal.column] = signal.reading(value)  # an amount follows its event, and replaces it
        if signal.kind is Kind.EVENT:
            outlook.chances[signal.column] = chance
    for name in outlook.samples.keys() & NUMERIC:
        np.clip(outlook.samples[name], VARIABLES[name].lowest, VARIABLES[name].highest, out=outlook.samples[name])
    if "tmin" in outlook.samples:
        outlook.chances[FROST] = (outlook.samples["tmin"] <= 0).mean(axis=2)
    if outlook.samples.keys() >= set(COLD_WET_NEEDS):
        outlook.chances[COLD_WET] = signals.cold_wet(*(outlook.samples[name] for name in COLD_WET_NEEDS)).mean(axis=2)
    return outlook


def errors_by_history(
    shared: Pooled, models: Sequence[Sequence[Hmm]], record: Record, first: int, longest: int
) -> Floats:
    """[model, days of history - 1, target]: errors of tomorrow's mean maximum, for each position from `first` on."""
    starts, width = np.arange(first - longest, len(record.days) - 1), longest + 1
    windows = record.take((starts[:, None] + np.arange(width)).ravel())
    view = shared.view(windows, restart=width)
    outputs = shared.outputs(view)
    size = pooled.scale(shared.weights[1, 0] @ view.features) * shared.normals.on(annual.harmonics(windows.days))[1][0]
    errors = []
    for members in models:
        predicted = np.roll(_ahead(members, outputs, width), 1, axis=0)  # a window's first day is never a target
        shift = np.einsum("ds,sd->d", predicted, side_by_side(members).emissions.weights[0] @ outputs.terms[0])
        by_window = (size * (shift - outputs.values[0])).reshape(-1, width)
        errors.append([by_window[longest - days :][: len(record.days) - first, days] for days in range(1, width)])
    return np.array(errors)
