"""The part of a station's model that all hidden states share: a regression for each emitted signal.

Each gives an *index* from the season, the earlier days and the day's earlier signals: the mean of a Gaussian signal
or the log odds of an event. A Gaussian signal also has a *scale*, log-linear in the same features. The states then
model (signal - index) / scale and the odds ratios, with few parameters each. A state with a regression of its own on
every feature would have more parameters than days.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from foretell.arrays import Flags, Floats
from foretell.weather import annual, regression
from foretell.weather.emissions import Outputs
from foretell.weather.memory import TODAY, Expectations, Features, Group
from foretell.weather.signals import ANY_RAIN, TMAX, TMIN, Kind, Normals, Record, Signal
from foretell.weather.variables import TYPES

_RICH = (TMAX, TMIN, ANY_RAIN)  # these get every feature; for the rest, the time would buy nothing
_LEADING = (TMAX, ANY_RAIN)  # fitted on earlier days alone, since tomorrow's chance of each is what is asked most
_PARENT_PENALTY = 3.0
_EVENT_PENALTY = 0.3  # relative to a Gaussian's: a yes or no says less
_OWN_PAST_PENALTY = 1.0  # of a weather type, whose reporting comes and goes, and of an amount, seen on few days
_SCALE_PENALTY = 30.0  # relative to the mean's
_LEAST_ERROR = 0.01
_SCALE_RANGE = (-5.0, 1.0)  # log
_FEWEST_AMOUNTS = 3
_UNSEEN_SCALE = 0.3  # of an amount with fewer
# Yesterday's weight before any data: snow stays on the ground, even where the training days saw hardly any.
_SNOW_STAYS, _SNOW_STAYS_PENALTY = {Kind.EVENT: 3.0, Kind.AMOUNT: 0.9}, 10.0


@dataclass(frozen=True)
class Pooled:
    normals: Normals
    expectations: Expectations
    weights: Floats  # [index or log scale, emitted signal, feature + emitted signal]

    @cached_property
    def features(self) -> Features:
        return Features(self.normals.signals)

    @cached_property
    def emitted(self) -> list[Signal]:
        return [signal for signal in self.normals.signals if signal.emitted]

    @cached_property
    def is_event(self) -> Flags:
        return np.array([signal.kind is Kind.EVENT for signal in self.emitted])

    def view(self, record: Record, restart: int | None = None) -> "View":
        signals = self.normals.standardise(record)
        memory = self.expectations.recall(signals, restart)
        targets = signals[: len(self.emitted)]
        for row, signal in enumerate(self.emitted):
            if signal.kind is Kind.EVENT:
                targets[row] = signal.of(record)
            elif signal.kind is Kind.AMOUNT:
                targets[row, targets[row - 1] != 1] = np.nan
        features = self.features.of(memory, annual.harmonics(record.days))
        return View(memory, np.vstack([features, memory[TODAY, : len(targets)]]), targets)

    def outputs(self, view: "View", index: Floats | None = None) -> Outputs:
        index = self.weights[0] @ view.features if index is None else index
        gaussian = ~self.is_event
        values = (view.targets[gaussian] - index[gaussian]) / scale(self.weights[1, gaussian] @ view.features)
        terms = np.array([self.terms(view.memory, each) for each in index[gaussian]])
        return Outputs(values, terms, view.targets[self.is_event], regression.odds(index[self.is_event]))

    def terms(self, memory: Floats, index: Floats) -> Floats:
        """[term, case]: what each state's own regression for a Gaussian signal is on."""
        return np.vstack([np.ones_like(index), index, memory.reshape(-1, len(index))[self.features.state_terms]])


@dataclass(frozen=True)
class View:
    """A record as the model sees it."""

    memory: Floats  # [slot, signal, day]
    features: Floats  # [feature + emitted signal, day]
    targets: Floats  # [emitted signal, day]: 0 or 1 for an event; NaN where missing, and for the amount of a dry day


def scale(log_scale: Floats) -> Floats:
    result: Floats = np.exp(np.clip(log_scale, *_SCALE_RANGE))
    return result


def fit(record: Record, normals: Normals) -> tuple[Pooled, Outputs]:
    """The shared regressions, and the outputs on which to fit the states."""
    blank = Pooled(normals, Expectations.fit(normals.standardise(record)), np.empty(0))
    view = blank.view(record)
    weights, index = np.zeros((2, len(view.targets), len(view.features))), np.zeros_like(view.targets)
    for row, target in enumerate(view.targets):
        known = ~np.isnan(target)
        used, plain, penalties = _design(blank, row)
        features, prior = view.features[used][:, known], weights[0, row]
        if (signal := blank.emitted[row]).column == "snwd":
            lag = blank.features.yesterday(signal)
            prior[lag], penalties[lag] = _SNOW_STAYS[signal.kind], _SNOW_STAYS_PENALTY
        if blank.is_event[row]:
            weights[0, row, used] = regression.logistic(
                features, target[known], _EVENT_PENALTY * penalties[used], prior[used]
            )
            index[row] = weights[0, row] @ view.features
        elif known.sum() >= _FEWEST_AMOUNTS:
            change, errors = regression.ridge_with_errors(
                features, target[known] - prior[used] @ features, penalties[used]
            )
            weights[0, row, used] += change
            index[row, known] = target[known] - errors
            sizes = np.sqrt(np.pi / 2) * np.abs(errors) + _LEAST_ERROR
            weights[1, row, plain] = regression.log_linear(
                features[plain[used]], sizes, _SCALE_PENALTY * penalties[plain]
            )
        else:
            weights[1, row, 0] = np.log(_UNSEEN_SCALE)
    pooled = replace(blank, weights=weights)
    return pooled, pooled.outputs(view, index)


def _design(pooled: Pooled, row: int) -> tuple[Flags, Flags, Floats]:
    """For one signal: the features of its index, those of its scale, and the penalty of each."""
    features, signal = pooled.features, pooled.emitted[row]
    parents = (np.arange(len(pooled.emitted)) < row) & (signal not in _LEADING)
    if signal.kind is Kind.AMOUNT:
        parents[row - 1] = False  # its event, which has happened whenever there is an amount
    own = features.about(signal.column)
    plain = features.within(Group.SEASON, Group.YESTERDAY) | own
    used = features.within(*Group) | own if signal in _RICH else plain
    penalties = np.where(
        own & (signal.column in TYPES or signal.kind is Kind.AMOUNT), _OWN_PAST_PENALTY, features.penalties
    )
    return np.r_[used, parents], np.r_[plain, parents], np.r_[penalties, np.full(len(parents), _PARENT_PENALTY)]
