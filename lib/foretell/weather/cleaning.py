"""The second round of an ingest: each task gathers a range of stations' readings, checks them and writes one part."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark import SparkContext

from foretell import tables, tasks
from foretell.storage import Location
from foretell.tables import Table
from foretell.weather import novelty, quality, spills
from foretell.weather.readings import COLUMNS
from foretell.weather.spills import Spills
from foretell.weather.variables import CODES, TYPES

_PART_READINGS = 3_000_000  # about 30 stations of 60 years
_PARTS_PER_CORE = 2


@dataclass(frozen=True)
class Part:
    stations: list[dict[str, Any]]
    reasons: Counter[str]
    examples: dict[str, dict[str, Any]]
    repeats: int
    histograms: dict[str, Counter[float]]
    surprises: Counter[bool]


def clean_all(
    context: SparkContext, files: Sequence[Location], parsed: Spills, observations: Table, set_aside: Table
) -> list[Part]:
    """`files` are in the order of their numbers, and the last is the one that `quality.EARLIER` stands for."""
    stations = sorted(parsed.readings)
    sizes = np.array([parsed.readings[station] for station in stations])
    count = max(_PARTS_PER_CORE * context.defaultParallelism, -(-parsed.readings.total() // _PART_READINGS))
    homes = (np.cumsum(sizes) - sizes / 2) * count // max(1, sizes.sum())
    work = []
    for number, (start, end) in enumerate(pairwise([*np.unique(homes, return_index=True)[1], len(stations)])):
        low, high = stations[start], stations[end - 1]
        own = [file for first, last, file in parsed.files if first <= high and last >= low]
        work.append((f"{number:05}", low, high, own))
    names = pa.array(map(str, files))
    with tasks.watched(context, "checking"):
        return tasks.each(context, lambda each: _clean(*each, names, observations, set_aside), work)


def _clean(
    part: str, low: str, high: str, own: list[Location], files: pa.Array, observations: Table, set_aside: Table
) -> Part:
    wanted = [("station", ">=", low), ("station", "<=", high)]
    table = spills.by_station(tables.select(own, wanted))
    runs = pc.run_end_encode(table["station"].combine_chunks())
    columns = {name: table[name].to_numpy() for name in table.column_names if name not in ("station", "date")}
    found = quality.Readings(day=table["date"].cast(pa.int32()).to_numpy(), **columns)
    cleaned, surprises = [], Counter[bool]()
    for start, end in pairwise([0, *runs.run_ends.to_pylist()]):
        cleaned.append(station := quality.clean(given := found[start:end]))
        if (earlier := given.file == quality.EARLIER).any():
            surprises += novelty.surprises(station.days, station.values, np.isin(station.days, given.day[~earlier]))

    def stations(lengths: list[int]) -> pa.Array:
        return runs.values.take(np.repeat(np.arange(len(cleaned)), lengths))

    values = np.concatenate([each.values for each in cleaned])
    days = {"station": stations([len(each.days) for each in cleaned])}
    days["date"] = pa.array(np.concatenate([each.days for each in cleaned]))
    for name, series in zip(CODES, values.T, strict=True):
        days[name] = pa.array(series > 0 if name in TYPES else series, mask=np.isnan(series))
    if len(values):
        observations.write(part, days)

    def joined(name: str) -> Any:
        return np.concatenate([getattr(each.set_aside, name) for each in cleaned])

    codes, first, code, counts = np.unique(np.concatenate([each.reasons for each in cleaned]), True, True, True)
    reasons = [quality.reason(each) for each in codes]
    left = {
        "station": stations([len(each.reasons) for each in cleaned]),
        "date": pa.array(joined("day")).cast(pa.date32()),
        "variable": pa.array(COLUMNS).take(joined("element")),
        "value": pa.array(joined("value"), from_pandas=True),
        "reason": pa.array(reasons, pa.string()).take(code),
        "file": files.take(joined("file") % len(files)),
        "line": joined("line"),
    }
    set_aside.write(part, left)

    summaries = [
        {"station": station, "days": len(each.days), "part": f"part-{part}.parquet"}
        | dict(zip(("first", "last"), each.days[[0, -1]].astype("datetime64[D]").tolist(), strict=True))
        for station, each in zip(runs.values.to_pylist(), cleaned, strict=True)
        if len(each.days)
    ]
    examples = dict(zip(reasons, pa.table(left).take(first).to_pylist(), strict=True))
    tally = Counter(dict(zip(reasons, counts.tolist(), strict=True)))
    return Part(
        summaries, tally, examples, sum(each.repeats for each in cleaned), novelty.histograms(values), surprises
    )
