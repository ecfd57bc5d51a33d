"""Decide for each station where its test days begin and which neighbours it uses."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa
from pyspark import SparkContext

from foretell import tasks
from foretell.arrays import Floats
from foretell.weather import neighbours
from foretell.weather.records import Station, day_number
from foretell.weather.settings import WeatherSettings
from foretell.weather.signals import Record

FEWEST_DAYS = 365  # with a measurement, for a fit
_TEST_DAYS = 730
_STATIONS_A_TASK = 100


@dataclass(frozen=True)
class Plan:
    station: Station
    test_from: int
    neighbours: tuple[Station, ...] = ()

    def record(self) -> Record:
        return self.station.record(self.neighbours)

    def training(self) -> Record:
        return self.record().before(self.test_from)


def make(context: SparkContext, stations: list[Station], places: pa.Table, settings: WeatherSettings) -> list[Plan]:
    """`places` is the ingest's table of stations."""
    plans = [Plan(station, _test_from(station, settings)) for station in stations]
    able = [plan for plan in plans if min(plan.test_from, plan.station.last + 1) - plan.station.first >= FEWEST_DAYS]
    if not settings.neighbours or len(able) < 2:
        return plans
    offers = [
        replace(plan, neighbours=tuple(able[other].station for other in others))
        for plan, others in zip(able, _shortlists(context, able, places, settings.neighbours), strict=True)
    ]
    with tasks.watched(context, "choosing neighbours"):
        hands = tasks.per_core(context, offers, _STATIONS_A_TASK)
        chosen = tasks.each(context, partial(_choose, settings.neighbours), hands)
    by_id = {plan.station.id: plan for hand in chosen for plan in hand}
    return [by_id.get(plan.station.id, plan) for plan in plans]


def _test_from(station: Station, settings: WeatherSettings) -> int:
    """By default the station's last two years, or the last third of a short record."""
    if settings.test_from:
        return day_number(settings.test_from)
    return station.last + 1 - min(_TEST_DAYS, (station.last + 1 - station.first) // 3)


def _shortlists(context: SparkContext, plans: list[Plan], places: pa.Table, wanted: int) -> list[list[int]]:
    if len(plans) <= neighbours.SHORTLIST + 1:
        return [[other for other in range(len(plans)) if other != own] for own in range(len(plans))]
    landmarks = plans[:: -(-len(plans) // neighbours.LANDMARKS)]
    hands = tasks.each(context, partial(_profiles, landmarks), tasks.per_core(context, plans))
    profiles = {station: profile for hand in hands for station, profile in hand.items()}
    where = {row["station"]: (row["latitude"], row["longitude"]) for row in places.to_pylist()}
    ids = [plan.station.id for plan in plans]
    coordinates = np.array([where[station] for station in ids], float)
    return neighbours.shortlists(np.array([profiles[station] for station in ids]), coordinates, wanted)


def _profiles(landmarks: list[Plan], hand: list[Plan]) -> dict[str, Floats]:
    first, stop = min(plan.station.first for plan in hand), max(plan.station.last for plan in hand) + 1
    marks = np.zeros((len(landmarks), stop - first))
    for mark, record in zip(marks, map(Plan.training, landmarks), strict=True):
        inside = (record.days >= first) & (record.days < stop)
        mark[record.days[inside] - first] = neighbours.surprises(record)[inside]
    profiles = {}
    for plan in hand:
        own = neighbours.surprises(plan.training())
        profiles[plan.station.id] = neighbours.profile(own, marks[:, plan.station.first - first :][:, : len(own)])
    return profiles


def _choose(most: int, offers: list[Plan]) -> list[Plan]:
    return [
        replace(
            plan, neighbours=tuple(plan.neighbours[place - 1] for place in neighbours.choose(plan.training(), most))
        )
        for plan in offers
    ]
