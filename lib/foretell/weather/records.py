"""Stations' observations as dense arrays in a step's scratch folder, where any task can pick out any station."""

import datetime
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa

from foretell import storage, tables, tasks
from foretell.arrays import Floats
from foretell.errors import DataError
from foretell.run import Draft
from foretell.storage import Location
from foretell.weather.settings import WeatherSettings
from foretell.weather.signals import COLUMNS, Record
from foretell.weather.variables import NUMERIC

_EPOCH = datetime.date(1970, 1, 1)
_DECIMALS = 4  # of the observations


def day_number(date: datetime.date) -> int:
    return (date - _EPOCH).days


@dataclass(frozen=True)
class Station:
    """A station's days from its first measurement to its last, within weather.start and weather.end."""

    id: str
    first: int
    last: int
    file: Location

    def record(self, neighbours: Sequence["Station"] = ()) -> Record:
        days = np.arange(self.first, self.last + 1)
        return Record(days, np.array([place._readings(self.first, len(days)) for place in (self, *neighbours)]))

    def random(self, seed: int, *purpose: int) -> np.random.Generator:
        """A stream that depends neither on the other stations nor on how the work is divided."""
        return np.random.default_rng([seed, zlib.crc32(self.id.encode()), *purpose])

    def _readings(self, first: int, count: int) -> Floats:
        stored = np.load(storage.local(self.file)).astype(np.float64).round(_DECIMALS)
        own = Record(np.arange(self.first, self.last + 1), stored[None])
        readings: Floats = own.take(np.arange(count) + first - self.first).readings[0]
        return readings


def unpack(draft: Draft, observations: Location, settings: WeatherSettings) -> dict[str, Station]:
    """The stations that have a measurement in the period, by id and in order."""
    context = draft.spark.sparkContext
    folder = draft.scratch / observations.parent.name
    work = partial(_unpack, folder, settings.start or datetime.date.min, settings.end or datetime.date.max)
    hands = tasks.each(context, work, tasks.per_core(context, tables.parts(observations)))
    stations = sorted((station for hand in hands for station in hand), key=lambda station: station.id)
    if not stations:
        raise DataError("No station has a measurement from weather.start to weather.end. Widen that period.")
    return {station.id: station for station in stations}


def _unpack(folder: Location, start: datetime.date, end: datetime.date, parts: list[Location]) -> list[Station]:
    stations = []
    for part in parts:
        table = tables.read([part], ["station", "date", *COLUMNS])
        days = table["date"].cast(pa.int32()).to_numpy()
        readings = np.array([table[name].cast(pa.float32()).to_numpy() for name in COLUMNS])
        wanted = (days >= day_number(start)) & (days <= day_number(end)) & ~np.isnan(readings[: len(NUMERIC)]).all(0)
        names = table["station"].combine_chunks().dictionary_encode()
        edges = np.searchsorted(names.indices.to_numpy(), np.arange(len(names.dictionary) + 1))
        for number, name in enumerate(names.dictionary.to_pylist()):
            measured = edges[number] + np.flatnonzero(wanted[edges[number] : edges[number + 1]])
            if len(measured):
                rows = slice(measured[0], measured[-1] + 1)
                station = Station(name, int(days[rows][0]), int(days[rows][-1]), folder / f"{part.stem}-{number}.npy")
                dense = np.full((len(COLUMNS), station.last - station.first + 1), np.nan, np.float32)
                dense[:, days[rows] - station.first] = readings[:, rows]
                with storage.writing(station.file) as unfinished, unfinished.open("wb") as file:
                    np.save(file, dense)
                stations.append(station)
    return stations
