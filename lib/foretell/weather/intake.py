"""Raw files to `observations`, in two rounds of tasks.

In the first, each task parses whole files and leaves their readings in scratch, sorted by station. In the second,
each takes a range of stations, gathers their readings from all those files, and writes one part.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from foretell import console, lines, rejects, tasks
from foretell.errors import DataError
from foretell.rejects import Gate, Ledger
from foretell.run import Draft
from foretell.tables import Table
from foretell.weather import forms, quality
from foretell.weather.readings import COLUMNS, Batch, Place
from foretell.weather.settings import WeatherSettings
from foretell.weather.variables import CODES, TYPES

_PART_READINGS = 3_000_000  # about 30 stations of 60 years
_PARTS_PER_CORE = 2
_ROW_GROUP = 1 << 16


@dataclass
class _Parsed:
    ledger: Ledger = field(default_factory=Ledger)
    readings: Counter[str] = field(default_factory=Counter)  # by station
    units: Counter[str] = field(default_factory=Counter)  # readings, by the units that they were in
    forms: Counter[tuple[str, str | None]] = field(default_factory=Counter)  # files, by form and units
    places: dict[str, Place] = field(default_factory=dict)
    spills: list[tuple[str, str, Path]] = field(default_factory=list)  # first station, last station, file

    def add(self, later: "_Parsed") -> None:
        self.ledger += later.ledger
        self.readings.update(later.readings)
        self.units.update(later.units)
        self.forms.update(later.forms)
        self.places |= {key: place.over(self.places.get(key, Place())) for key, place in later.places.items()}
        self.spills += later.spills


@dataclass(frozen=True)
class _Part:
    stations: list[dict[str, Any]]
    reasons: Counter[str]
    examples: dict[str, dict[str, Any]]
    repeats: int


def ingest(draft: Draft, files: Sequence[Path], settings: WeatherSettings) -> None:
    gate = Gate(draft, settings.max_rejected, "weather.max_rejected")
    parsed = _parse_all(draft, files, settings, gate.table)
    described = [{"form": form, "units": units, "files": count} for (form, units), count in parsed.forms.most_common()]
    for entry in described:
        units = f", in {entry['units']} units" if entry["units"] else ""
        console.say(f"  {entry['files']:,} × {entry['form']}{units}")
    gate.admit("weather files", parsed.ledger)

    observations, set_aside = draft.table("observations"), draft.table("set_aside")
    parts = _clean_all(draft, files, parsed, observations, set_aside)
    stations = [row | parsed.places.get(row["station"], Place())._asdict() for part in parts for row in part.stations]
    reasons = sum((part.reasons for part in parts), Counter[str]())
    examples = {reason: example for part in parts[::-1] for reason, example in part.examples.items()}
    days, repeats = sum(row["days"] for row in stations), sum(part.repeats for part in parts)
    draft.counts |= {"stations": len(stations), "days": days, "set_aside": reasons.total(), "repeats": repeats}
    _judge(reasons, examples, parsed.readings.total(), settings)
    if not days:
        raise DataError(f"The input has no usable value of {', '.join(CODES.values())}. Nothing was published.")

    table = draft.table("stations")
    draft.accept(observations, days)
    draft.accept(table, table.write("00000", {name: [row[name] for row in stations] for name in table.types}))
    draft.accept(set_aside, reasons.total())
    gate.close()
    first, last = min(row["first"] for row in stations), max(row["last"] for row in stations)
    draft.details |= {
        "forms": described,
        "set_aside": dict(reasons.most_common()),
        "display": "standard" if 2 * parsed.units["standard"] > parsed.units.total() else "metric",
    }
    console.say(f"  {len(stations):,} station{'s' * (len(stations) > 1)}, {days:,} days from {first} to {last}")


def _judge(reasons: Counter[str], examples: dict[str, Any], readings: int, settings: WeatherSettings) -> None:
    def in_words(reason: str) -> str:
        where = "{variable} of {station} on {date} ({file} line {line:,})".format(**examples[reason])
        return f"{reasons[reason]:,} × {reason}, such as {where}"

    if reasons[quality.UNREADABLE] > max(1, settings.max_rejected * readings):
        raise DataError(
            f"Too many of the {readings:,} values cannot be read: {in_words(quality.UNREADABLE)}.\n"
            f"Nothing was published. Mend the input, or allow more than {settings.max_rejected * 100:g}% "
            "with weather.max_rejected."
        )
    if reasons:
        console.say(f"  {reasons.total():,} of {readings:,} values were set aside")
    for reason, _ in reasons.most_common(5):
        console.say(f"    {in_words(reason)}")


def _parse_all(draft: Draft, files: Sequence[Path], settings: WeatherSettings, rejected: Table) -> _Parsed:
    context, scratch = draft.spark.sparkContext, draft.scratch
    numbers = {file: number for number, file in enumerate(files)}
    # A file is never shared between tasks, since its units and the order of its dates show only in all of it.
    plan = lines.plan(files, context.defaultParallelism)
    hands = [[(numbers[split.path], split.path) for split in task if not split.start] for task in plan]

    def parse(hand: list[tuple[int, Path]]) -> _Parsed:
        parsed = _Parsed()
        for number, path in hand:
            kinds = set()
            for index, batch in enumerate(forms.read(path, settings)):
                parsed.add(_spill(batch, number, path, f"{number:06}-{index:04}", scratch, rejected))
                kinds.add((batch.form, batch.units))
            parsed.forms.update(kinds or [("no data", None)])
        return parsed

    whole = _Parsed()
    with tasks.watched(context, "reading"):
        for parsed in tasks.each(context, parse, [hand for hand in hands if hand]):
            whole.add(parsed)
    return whole


def _spill(batch: Batch, number: int, path: Path, part: str, scratch: Path, rejected: Table) -> _Parsed:
    refused = batch.rows.rejects()
    refused["file"] = [str(path)] * len(refused["line"])
    parsed = _Parsed(rejects.enter(rejected, part, int(batch.rows.good.sum()), refused), places=batch.places)
    if not len(batch.readings):
        return parsed
    counts = batch.readings["station"].value_counts()
    parsed.readings.update(dict(zip(counts.field(0).to_pylist(), counts.field(1).to_pylist(), strict=True)))
    if batch.units:
        parsed.units[batch.units] = len(batch.readings)
    table = _by_station(batch.readings).append_column("file", pa.array(np.full(len(batch.readings), number, np.int32)))
    file = scratch / f"{part}.parquet"
    pq.write_table(table, file, row_group_size=_ROW_GROUP, write_statistics=["station"])
    parsed.spills.append((min(parsed.readings), max(parsed.readings), file))
    return parsed


def _by_station(table: pa.Table) -> pa.Table:
    """Sorted through the distinct ids, which is several times faster than comparing every row's."""
    encoded = table["station"].combine_chunks().dictionary_encode()
    ranks = np.asarray(pc.rank(encoded.dictionary))[encoded.indices.to_numpy()]
    return table if (ranks[1:] >= ranks[:-1]).all() else table.take(np.argsort(ranks, kind="stable"))


def _clean_all(
    draft: Draft, files: Sequence[Path], parsed: _Parsed, observations: Table, set_aside: Table
) -> list[_Part]:
    context = draft.spark.sparkContext
    stations = sorted(parsed.readings)
    sizes = np.array([parsed.readings[station] for station in stations])
    count = max(_PARTS_PER_CORE * context.defaultParallelism, -(-parsed.readings.total() // _PART_READINGS))
    homes = (np.cumsum(sizes) - sizes / 2) * count // max(1, sizes.sum())
    work = []
    for number, (start, end) in enumerate(pairwise([*np.unique(homes, return_index=True)[1], len(stations)])):
        low, high = stations[start], stations[end - 1]
        spills = [file for first, last, file in parsed.spills if first <= high and last >= low]
        work.append((f"{number:05}", low, high, spills))
    names = pa.array(map(str, files))
    with tasks.watched(context, "checking"):
        return tasks.each(context, lambda each: _clean(*each, names, observations, set_aside), work)


def _clean(
    part: str, low: str, high: str, spills: list[Path], files: pa.Array, observations: Table, set_aside: Table
) -> _Part:
    wanted = [("station", ">=", low), ("station", "<=", high)]
    table = _by_station(pq.read_table(spills, filters=wanted, partitioning=None, use_threads=False))
    runs = pc.run_end_encode(table["station"].combine_chunks())
    columns = {name: table[name].to_numpy() for name in table.column_names if name not in ("station", "date")}
    found = quality.Readings(day=table["date"].cast(pa.int32()).to_numpy(), **columns)
    cleaned = [quality.clean(found[start:end]) for start, end in pairwise([0, *runs.run_ends.to_pylist()])]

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
        "file": files.take(joined("file")),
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
    return _Part(summaries, tally, examples, sum(each.repeats for each in cleaned))
