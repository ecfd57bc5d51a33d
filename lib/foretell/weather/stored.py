"""A station's fitted models in the `parameters` table, one row an array, and how later steps find them."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, fields
from enum import StrEnum
from typing import Any

import numpy as np
import pyarrow.compute as pc

from foretell import tables
from foretell.errors import ModelError
from foretell.storage import Location
from foretell.weather.batches import Batches
from foretell.weather.baum_welch import Hmm
from foretell.weather.emissions import Emissions
from foretell.weather.memory import Expectations
from foretell.weather.planning import Plan
from foretell.weather.pooled import Pooled
from foretell.weather.records import Station, day_number
from foretell.weather.signals import Normals

ENSEMBLE, SINGLE = MODELS = ("ensemble", "single")
POOLED = "pooled"


class Period(StrEnum):
    """The days that a fit saw."""

    BACKTEST = "backtest"  # those before test_from
    FORECAST = "forecast"  # all


def save(batches: Batches, fitted: Any, **labels: Any) -> None:
    """The arrays of a record, and of the records in it."""
    for field in fields(fitted):
        value = getattr(fitted, field.name)
        if isinstance(value, np.ndarray):
            if np.isnan(value).any():
                raise ModelError(
                    f"The model of {labels['station']} has NaNs in its {field.name}. Nothing was published."
                )
            name = f"{type(fitted).__name__}.{field.name}".lower()
            batches.add("parameters", name=name, shape=list(value.shape), values=value.ravel().tolist(), **labels)
        else:
            save(batches, value, **labels)


@dataclass(frozen=True)
class Stored:
    """What `train` left for one station and period."""

    plan: Plan
    period: Period
    flag: str | None  # why there are no models
    parts: tuple[Location, ...]

    def load(self) -> tuple[Pooled, dict[str, list[Hmm]]]:
        table = tables.read(self.parts)
        own = table.filter((pc.field("station") == self.plan.station.id) & (pc.field("period") == str(self.period)))
        arrays: dict[tuple[str, int], dict[str, Any]] = defaultdict(dict)
        for row, values in zip(own.drop_columns("values").to_pylist(), own["values"], strict=True):
            array = values.values.to_numpy().astype(np.float64).reshape(row["shape"])
            arrays[row["model"], row["member"]][row["name"]] = array
        shared = arrays.pop((POOLED, 0))
        models: dict[str, list[Hmm]] = {model: [] for model in MODELS}
        for (model, _), member in sorted(arrays.items()):
            models[model].append(_build(Hmm, member, emissions=_build(Emissions, member)))
        parts = {"normals": _build(Normals, shared), "expectations": _build(Expectations, shared)}
        return _build(Pooled, shared, **parts), models


def find(trained: Location, stations: Mapping[str, Station], period: Period) -> list[Stored]:
    """`trained` is the folder of the step."""
    parts, found = parts_of(trained, period), []
    for row in _rows(trained / "fits", period):
        neighbours = tuple(stations[other] for other in row["neighbours"])
        plan = Plan(stations[row["station"]], day_number(row["test_from"]), neighbours)
        found.append(Stored(plan, period, row["flag"], parts.get(row["station"], ())))
    return found


def parts_of(trained: Location, period: Period) -> dict[str, tuple[Location, ...]]:
    """Where the models of each fitted station are."""
    parts = defaultdict(set)
    for row in _rows(trained / "members", period):
        parts[row["station"]].add(trained / f"parameters/part-{row['part']}.parquet")
    return {station: tuple(sorted(own)) for station, own in parts.items()}


def _rows(folder: Location, period: Period) -> list[dict[str, Any]]:
    rows: list[dict[str, Any]] = tables.read(folder).filter(pc.field("period") == str(period)).to_pylist()
    return rows


def _build(kind: Any, arrays: Mapping[str, Any], **records: Any) -> Any:
    prefix = f"{kind.__name__.lower()}."
    return kind(**{name.removeprefix(prefix): arrays[name] for name in arrays if name.startswith(prefix)}, **records)
