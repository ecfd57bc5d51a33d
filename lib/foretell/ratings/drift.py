"""Biases that change with time.

A row's ratings fall into periods: minutes for a user, months for an item. Over them, its bias moves by a sum of
components, each a stationary Gaussian process with covariance v × exp(-gap / memory). The short ones are the mood
of a sitting or a day; the last is a slow drift. Where times are only dates, the short ones are same-day biases.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from foretell.ratings.factors import Side
from foretell.ratings.half_step import Values, kernel
from foretell.ratings.rows import Rows
from foretell.ratings.simd import Matrix

NO_TIME = np.iinfo(np.int32).min
_DAY = 1440
_PERIOD = {Side.USER: 1, Side.ITEM: 30 * _DAY}  # minutes
MEMORIES = {Side.USER: (2.0, 120.0, 730.0 * _DAY), Side.ITEM: (1100.0 * _DAY,)}  # minutes
_FORGOTTEN = 12.0  # memories

Codes = NDArray[np.int64]  # row × 2³² + the period's first minute + 2³¹, which sorts by row and then by time


def minutes(times: NDArray[np.datetime64]) -> NDArray[np.int32]:
    return np.where(np.isnat(times), NO_TIME, times.astype("datetime64[m]").view(np.int64)).astype(np.int32)


def codes(side: Side, row: NDArray[np.integer], minute: NDArray[np.int32]) -> Codes:
    since = minute.astype(np.int64) - NO_TIME
    return row.astype(np.int64) << 32 | since - since % _PERIOD[side]


class Paths(NamedTuple):
    """Each component's level in every period in which a row has a rating."""

    periods: Codes
    levels: Matrix  # [period, component]

    @classmethod
    def none(cls, side: Side) -> "Paths":
        return cls(np.empty(0, np.int64), np.empty((0, len(MEMORIES[side])), np.float32))

    def bounds(self, rows: int) -> NDArray[np.int64]:
        return np.searchsorted(self.periods, np.arange(rows + 1) << 32)

    def latest(self, rows: int) -> Values:
        """Where the slow drift of each row last stood."""
        bounds = self.bounds(rows)
        return np.where(np.diff(bounds) > 0, np.append(np.float32(0), self.levels[:, -1])[bounds[1:]], np.float32(0))

    def at(
        self, side: Side, rows: int, row: NDArray[np.integer], minute: NDArray[np.int32]
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """How far each bias is from `latest` at those minutes, and [pair, component] the share of v that is unknown.

        No time means now: the latest drift, and a sitting of which nothing is known. Row -1 is an unknown one.
        """
        unknown = np.ones((len(row), len(MEMORIES[side])))
        if not len(self.periods):
            return np.zeros(len(row)), unknown
        wanted = codes(side, row, minute)
        after = np.searchsorted(self.periods, wanted, side="right")
        near, levels = [], []
        for place in (after - 1, after):
            period = self.periods.take(place, mode="clip")
            own = (period >> 32 == row) & (place >= 0) & (place < len(self.periods))
            near.append(np.exp(-np.abs(wanted - period)[:, None] / MEMORIES[side]) * own[:, None])
            levels.append(self.levels.take(place, axis=0, mode="clip"))
        # The process is Markov, so the periods on either side tell all that is known.
        (a, b), apart = near, 1 - (near[0] * near[1]) ** 2
        level = (a * (1 - b * b) * levels[0] + b * (1 - a * a) * levels[1]) / apart
        timed = minute != NO_TIME
        unknown[timed], unknown[~timed, -1] = ((1 - a * a) * (1 - b * b) / apart)[timed], 0
        return timed * (level.sum(axis=1) - np.append(self.latest(rows), 0)[row]), unknown


class Sums(NamedTuple):
    """What the variances are drawn from. E is the mean error of a period without its levels d, and W its weight."""

    periods: int
    innovations: NDArray[np.float64]  # [component]: their squares, each over its share of v
    gram: NDArray[np.float64]  # Σ W d dᵀ
    cross: NDArray[np.float64]  # Σ W d E


def sample(
    side: Side,
    paths: Paths,
    variances: NDArray[np.float64],
    rows: Rows,
    period: NDArray[np.int32],
    error: Values,
    weight: Values,
    normal: Matrix,
) -> Sums:
    """Draw new levels in place, given each rating's `period`, its `error` under the old ones, and its precision."""
    weights, means = _by_period(rows.starts, rows.ends, period, error, weight, len(paths.periods))
    bare = means + paths.levels.sum(axis=1)
    innovations = [
        _sample_path(paths.periods, paths.levels[:, component], weights, means, variance, memory, normal[:, component])
        for component, (variance, memory) in enumerate(zip(variances, MEMORIES[side], strict=True))
    ]
    weighted = paths.levels.T * weights
    return Sums(len(weights), np.array(innovations), weighted @ paths.levels, weighted @ bare)


def sample_variances(
    sums: Sums, unit: float, random: np.random.Generator
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """New variances, and the factors by which to stretch the levels to go with them.

    Levels that the data says little of mostly echo the variance that they were drawn with, and so would hold it still.
    Drawing a common factor for the levels and their deviation lets the data move it.
    """
    variances = (sums.innovations + 0.01 * unit) / random.chisquare(sums.periods + 1, len(sums.cross))
    precision = sums.gram + 10 * np.eye(len(variances))
    noise = np.linalg.cholesky(precision) @ random.standard_normal(len(variances))
    stretch = np.linalg.solve(precision, sums.cross + 10 + noise).clip(0.5, 2)
    return (variances * stretch**2).clip(1e-6 * unit, unit), stretch


@kernel
def _by_period(
    starts: NDArray[np.int64],
    ends: NDArray[np.int64],
    period: NDArray[np.int32],
    error: Values,
    weight: Values,
    periods: int,
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    weights, totals = np.zeros(periods), np.zeros(periods)
    for row in range(len(starts)):
        for at in range(starts[row], ends[row]):
            weights[period[at]] += weight[at]
            totals[period[at]] += weight[at] * error[at]
    return weights, totals / weights


@kernel
def _sample_path(
    periods: Codes,
    level: Values,
    weights: NDArray[np.float64],
    errors: NDArray[np.float64],
    variance: float,
    memory: float,
    normal: Values,
) -> float:
    """Filter forward and sample backward. Keeps `errors` up to date, and returns the squared innovations."""
    count = len(periods)
    mean, doubt, kept = np.zeros(count), np.zeros(count), np.zeros(count + 1)
    for at in range(count):
        gap = (periods[at] - periods[at - 1]) / memory
        if at and gap < _FORGOTTEN and periods[at] >> 32 == periods[at - 1] >> 32:
            kept[at] = np.exp(-gap)
        expected, spread = kept[at] * mean[at - 1], variance + kept[at] ** 2 * (doubt[at - 1] - variance)
        gain = spread * weights[at] / (1 + spread * weights[at])
        mean[at], doubt[at] = expected + gain * (errors[at] + level[at] - expected), spread * (1 - gain)
    later = squares = 0.0
    for at in range(count - 1, -1, -1):
        link = kept[at + 1]
        gain = link * doubt[at] / (variance + link**2 * (doubt[at] - variance))
        drawn = mean[at] + gain * (later - link * mean[at]) + np.sqrt(doubt[at] * (1 - gain * link)) * normal[at]
        squares += (later - link * drawn) ** 2 / (1 - link**2)
        errors[at] += level[at] - drawn
        level[at] = later = drawn
    return squares + later**2
