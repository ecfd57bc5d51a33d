"""Choose the stations whose recent days best predict a station's next one.

Trying every pair would cost the square of the number of stations. So each station is first described by how its
daily surprises correlate with those of a fixed number of landmark stations. That, and the map where there are
coordinates, gives a shortlist; forward selection on the training days picks from it.
"""

from collections.abc import Sequence

import numpy as np

from foretell.arrays import Floats, Integers
from foretell.weather import annual, regression
from foretell.weather.signals import FEWEST_READINGS, RAIN, TMAX, TMIN, Record

LANDMARKS = 128
SHORTLIST = 18
_DIMENSIONS = 16  # few enough for a k-d tree to beat trying every pair
_PENALTY = 20.0
_LEAST_GAIN = 30.0  # twice the log-likelihood ratio; six useless terms exceed it once in 25,000 tries
_RECENT = 365  # a station that was silent for the last year of training is of no use afterwards


def surprises(record: Record) -> Floats:
    """What the last two days left unexplained of each day; zero where missing."""
    anomalies = _anomalies(record)
    target, past = _target(anomalies), _lags(anomalies)
    return np.nan_to_num(target - regression.ridge(past, target, np.full(len(past), _PENALTY)) @ past)


def profile(own: Floats, landmarks: Floats) -> Floats:
    """[2, landmark]: the correlation of surprises with each landmark's on the same day, and on the day before."""
    sizes = np.linalg.norm(landmarks, axis=1) * np.linalg.norm(own) + 1e-9
    result: Floats = np.array([landmarks @ own, landmarks[:, :-1] @ own[1:]]) / sizes
    return result


def shortlists(profiles: Floats, coordinates: Floats, wanted: int) -> list[list[int]]:
    """For each station, those that lead it as its landmarks do, those like it, and the nearest on the map.

    `profiles` is [station, 2, landmark], and `coordinates` [station, 2] in degrees, NaN where unknown.
    """
    each = max(SHORTLIST // 3, wanted)
    axes = np.linalg.svd(profiles[:, 0], full_matrices=False)[2][:_DIMENSIONS]
    alike, leading = (_unit(profiles[:, lag] @ axes.T) for lag in range(2))
    found = np.hstack([_nearest(alike, wish, each + 1) for wish in (leading, alike)]).tolist()
    placed = np.flatnonzero(~np.isnan(coordinates).any(axis=1))
    if len(placed):
        north, east = np.radians(coordinates[placed].T)
        points = np.column_stack([np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)])
        for station, close in zip(placed, _nearest(points, points, each + 1), strict=True):
            found[station] += placed[close].tolist()
    return [sorted(set(others) - {station}) for station, others in enumerate(found)]


def choose(training: Record, most: int) -> list[int]:
    """Places of the record, best first: each the one that adds most to those before it, while one adds enough."""
    anomalies = [_anomalies(Record(training.days, place[None])) for place in training.readings]
    target = _target(anomalies[0])
    known = ~np.isnan(target)
    blocks = np.array([_lags(each)[:, known] for each in anomalies])
    features, rows = np.concatenate(blocks), np.arange(blocks.shape[0] * blocks.shape[1]).reshape(blocks.shape[:2])
    gram, cross = features @ features.T + _PENALTY * np.eye(len(features)), features @ target[known]

    def unexplained(places: Sequence[int]) -> float:
        used = rows[[0, *places]].ravel()
        return float(np.nansum(target**2) - cross[used] @ np.linalg.solve(gram[np.ix_(used, used)], cross[used])) + 1e-9

    chosen: list[int] = []
    left = [place for place in range(1, len(anomalies)) if not np.isnan(anomalies[place][:, -_RECENT:]).all()]
    while left and len(chosen) < most:
        best = min(left, key=lambda place: unexplained([*chosen, place]))
        if known.sum() * np.log(unexplained(chosen) / unexplained([*chosen, best])) < _LEAST_GAIN:
            break
        chosen.append(best)
        left.remove(best)
    return chosen


def _anomalies(record: Record) -> Floats:
    """[3, day]: the maximum, the minimum and the precipitation, standardised; NaN where missing or too scarce."""
    season, result = annual.harmonics(record.days), np.full((3, len(record.days)), np.nan)
    for row, signal in enumerate((TMAX, TMIN, RAIN)):
        values = signal.of(record)
        if np.count_nonzero(~np.isnan(values)) >= FEWEST_READINGS:
            mean, spread = annual.mean_and_spread(record.days, season, values)
            result[row] = (values - mean @ season) / max(spread[0], 0.1)
    return result


def _target(anomalies: Floats) -> Floats:
    """The maximum temperature, or failing that the first variable that the station has."""
    target: Floats = anomalies[np.argmax(~np.isnan(anomalies).all(axis=1))]
    return target


def _lags(anomalies: Floats) -> Floats:
    padded = np.pad(np.nan_to_num(anomalies), ((0, 0), (2, 0)))
    return np.vstack([padded[:, 1:-1], padded[:, :-2]])


def _unit(vectors: Floats) -> Floats:
    result: Floats = vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-12)
    return result


def _nearest(points: Floats, queries: Floats, count: int) -> Integers:
    from sklearn.neighbors import KDTree  # it takes a second to import, and only the driver needs it

    return np.asarray(KDTree(points).query(queries, min(count, len(points)), return_distance=False))
