"""What a forecast remembers of earlier days, and the features that it makes of them.

Memory is [slot, signal, case]. Slot 0 is the day at hand, slots 1 to 3 the days before, and the rest running means.
A case is a day of a record or one sampled future, so that training and forecasting share every formula.

A missing signal takes its expected value, from a regression on yesterday's signals and on today's earlier ones. The
same regression, with its noise, forecasts the inputs that no state emits: wind direction and the neighbours.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from itertools import combinations_with_replacement

import numpy as np
from numba import njit

from foretell.arrays import Flags, Floats
from foretell.weather import annual
from foretell.weather.signals import ANY_RAIN, LIMIT, RAIN, SPEED, TMAX, TMIN, WIND, Kind, Signal

TODAY, YESTERDAY, SLOTS = 0, 1, 7
_WEEK, _MONTH, _YEAR = 4, 5, 6
_SPANS = {_WEEK: 8, _MONTH: 30, _YEAR: 365}
_PRODUCT_LIMIT = 3.0  # on each factor, so that an extreme day cannot start a runaway
_FILL_PENALTY = 20.0


def _ageing() -> Floats:
    """Tomorrow's slots as a linear function of today's."""
    matrix = np.eye(SLOTS, k=-1)
    for slot, span in _SPANS.items():
        matrix[slot] = np.eye(SLOTS)[TODAY] / span + np.eye(SLOTS)[slot] * (1 - 1 / span)
    return matrix


_AGEING = _ageing()


def age(memory: Floats) -> Floats:
    """The memory one day later, with nothing yet in the slot of the day."""
    return (_AGEING.astype(memory.dtype) @ memory.reshape(SLOTS, -1)).reshape(memory.shape)


@dataclass(frozen=True)
class Expectations:
    weights: Floats  # [signal, 2 × signal]: on today's signals, then yesterday's
    spreads: Floats  # [signal]: of what the weights leave unexplained

    @classmethod
    def fit(cls, signals: Floats) -> "Expectations":
        count, known = len(signals), np.nan_to_num(signals)
        both = np.vstack([known, np.pad(known[:, :-1], ((0, 0), (1, 0)))])
        whole, weights, spreads = both @ both.T, np.zeros((count, 2 * count)), np.empty(count)
        for row, missing in enumerate(np.isnan(signals)):
            absent, used = both[:, missing], np.r_[:row, count : 2 * count]
            gram = whole - absent @ absent.T
            system = gram[np.ix_(used, used)] + _FILL_PENALTY * np.eye(len(used))
            weights[row, used] = np.linalg.solve(system, gram[used, row])
            spreads[row] = np.sqrt(np.nanmean((signals[row] - weights[row] @ both) ** 2))
        return cls(weights, spreads)

    def recall(self, signals: Floats, restart: int | None = None) -> Floats:
        """The memory on each day of `signals` [signal, day]. Every `restart` days, it is wiped."""
        by_day = np.ascontiguousarray(signals.T)
        memory: Floats = _recall(by_day, self.weights, _AGEING, restart or len(by_day))
        return np.ascontiguousarray(np.moveaxis(memory, 0, 2))

    def draw(self, memory: Floats, first: int, noise: Floats) -> None:
        """Sample today's signals from `first` on, which are still zero, given standard normal `noise`."""
        weights = self.weights[first:].astype(memory.dtype)
        direct = weights @ memory[: YESTERDAY + 1].reshape(-1, memory.shape[2])
        direct += self.spreads[first:, None].astype(memory.dtype) * noise
        among = weights[:, first : len(self.weights)]
        memory[TODAY, first:] = np.linalg.inv(np.eye(len(among), dtype=memory.dtype) - among) @ direct


@njit(cache=True)
def _recall(signals: Floats, weights: Floats, ageing: Floats, restart: int) -> Floats:
    days, count = signals.shape
    memory = np.zeros((days, SLOTS, count))
    for day in range(days):
        for slot in range(SLOTS if day % restart else 0):
            for source in range(SLOTS):
                if ageing[slot, source]:
                    for row in range(count):
                        memory[day, slot, row] += ageing[slot, source] * memory[day - 1, source, row]
        for row in range(count):
            value = signals[day, row]
            if np.isnan(value):
                value = 0.0
                for other in range(count):
                    value += weights[row, other] * memory[day, TODAY, other]
                    value += weights[row, count + other] * memory[day, YESTERDAY, other]
                value = min(max(value, -LIMIT), LIMIT)
            memory[day, TODAY, row] = value
    return memory


class Group(Enum):
    SEASON = auto()
    YESTERDAY = auto()  # the station's main signals
    EARLIER = auto()  # other lags and running means
    NEARBY = auto()
    SEASONAL = auto()  # a lag times the year's cosine or sine
    PRODUCT = auto()  # of two lags


_MAIN = (TMAX, TMIN, ANY_RAIN, RAIN, SPEED, *WIND)
_PENALTIES = dict(zip(Group, (0.2, 10.0, 100.0, 50.0, 100.0, 300.0), strict=True))


class Features:
    """The features of a day: the season, cells of memory, some of those by season, and products of some."""

    def __init__(self, signals: Sequence[Signal]) -> None:
        def cells(slots: Sequence[int], wanted: Sequence[Signal]) -> list[int]:
            return [slot * len(signals) + signals.index(each) for slot in slots for each in wanted if each in signals]

        minor = [each for each in signals if each.place == 0 and each not in _MAIN]
        nearby = [each for each in signals if each.place]
        warmth = [each for each in nearby if each.kind is Kind.TEMPERATURE]
        groups = {
            Group.YESTERDAY: cells([1], _MAIN),
            Group.EARLIER: cells([2, 3, _MONTH], _MAIN) + cells([_WEEK, _YEAR], [TMAX, TMIN]) + cells([1], minor),
            Group.NEARBY: cells([1], nearby) + cells([2], warmth),
        }
        plain = [cell for group in groups.values() for cell in group]
        self._plain = np.array(plain + cells([_WEEK, _MONTH], minor), int)
        self._seasonal = np.array(cells([1], [*_MAIN, *warmth]) + cells([2], [TMAX, TMIN]), int)
        self._factors = np.array(cells([1], [TMAX, TMIN, RAIN, SPEED, *WIND]) + cells([2], [TMAX, TMIN]), int)
        self._pairs = list(combinations_with_replacement(range(len(self._factors)), 2))
        self.state_terms = np.array(cells([1], [TMAX, TMIN, ANY_RAIN]), int)

        kinds = [Group.SEASON] * annual.TERMS + [kind for kind, group in groups.items() for _ in group]
        self._private = len(kinds) + np.arange(len(self._plain) - len(plain))
        kinds += [Group.EARLIER] * len(self._private)
        kinds += [Group.SEASONAL] * (2 * len(self._seasonal)) + [Group.PRODUCT] * len(self._pairs)
        self._kinds = kinds
        self._sources: list[Signal | None] = [None] * len(kinds)
        for position, cell in enumerate(self._plain, annual.TERMS):
            self._sources[position] = signals[cell % len(signals)]
        self.penalties = np.array([_PENALTIES[kind] for kind in kinds])

    def __len__(self) -> int:
        return len(self._kinds)

    def within(self, *groups: Group) -> Flags:
        """The features of these groups, but for the running means that only their own signal uses."""
        chosen = np.array([kind in groups for kind in self._kinds])
        chosen[self._private] = False
        return chosen

    def about(self, column: str) -> Flags:
        """The lags and running means of one of the station's own variables."""
        return np.array([each is not None and (each.column, each.place) == (column, 0) for each in self._sources])

    def yesterday(self, signal: Signal) -> int:
        """The position of a signal's first lag."""
        return self._sources.index(signal)

    def of(self, memory: Floats, season: Floats) -> Floats:
        """[feature, case]. Nothing of the day itself is used."""
        cells = memory.reshape(-1, memory.shape[2])
        features = np.empty((len(self), memory.shape[2]), memory.dtype)
        edges = np.cumsum([annual.TERMS, len(self._plain), len(self._seasonal), len(self._seasonal)])
        own_season, plain, by_cosine, by_sine, products = np.split(features, edges)
        own_season[:], plain[:], seasonal = season, cells[self._plain], cells[self._seasonal]
        np.multiply(seasonal, own_season[1], out=by_cosine)
        np.multiply(seasonal, own_season[2], out=by_sine)
        factors = np.clip(cells[self._factors], -_PRODUCT_LIMIT, _PRODUCT_LIMIT)
        for product, (first, second) in zip(products, self._pairs, strict=True):
            np.multiply(factors[first], factors[second], out=product)
        return features
