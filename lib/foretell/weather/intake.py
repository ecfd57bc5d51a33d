"""Raw files to `observations`, in two rounds of tasks.

In the first, each task parses whole files and leaves their readings in scratch, sorted by station. In the second,
each takes a range of stations, gathers their readings from all those files, and writes one part.
"""

import datetime
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from foretell import console, lines, profiles, rejects, tables, tasks
from foretell.errors import DataError
from foretell.profiles import Profile
from foretell.rejects import Gate, Ledger
from foretell.run import Draft
from foretell.storage import Location
from foretell.store import Publication
from foretell.tables import Table
from foretell.weather import cleaning, earlier, forms, novelty, quality, spills
from foretell.weather.readings import Batch, Place
from foretell.weather.settings import WeatherSettings
from foretell.weather.spills import Spills
from foretell.weather.variables import CODES

_AHEAD = datetime.timedelta(days=1)  # a station's date can be, of the scheduler's


@dataclass
class _Parsed:
    ledger: Ledger = field(default_factory=Ledger)
    spills: Spills = field(default_factory=Spills)
    units: Counter[str] = field(default_factory=Counter)  # readings, by the units that they were in
    forms: Counter[tuple[str, str | None]] = field(default_factory=Counter)  # files, by form and units
    places: dict[str, Place] = field(default_factory=dict)

    def add(self, later: "_Parsed") -> None:
        self.ledger += later.ledger
        self.spills.add(later.spills)
        self.units.update(later.units)
        self.forms.update(later.forms)
        self.places |= {key: place.over(self.places.get(key, Place())) for key, place in later.places.items()}


def ingest(
    draft: Draft, files: Sequence[Location], settings: WeatherSettings, base: Publication | None, today: datetime.date
) -> Profile:
    """The days of the files, with those of `base` where the files have none."""
    gate = Gate(draft, settings.max_rejected, "weather.max_rejected")
    parsed = _parse_all(draft, files, settings, gate.table)
    described = [{"form": form, "units": units, "files": count} for (form, units), count in parsed.forms.most_common()]
    for entry in described:
        units = f", in {entry['units']} units" if entry["units"] else ""
        console.say(f"  {entry['files']:,} × {entry['form']}{units}")
    draft.counts |= {"read": 0, "accepted": 0, "rejected": 0}
    if files:
        gate.admit("weather files", parsed.ledger)

    observations, set_aside, read = (
        draft.table("observations"),
        draft.table("set_aside"),
        parsed.spills.readings.total(),
    )
    before, sources = base.manifest.details if base else {}, [*files, *([base["observations"]] if base else [])]
    if base:
        _recall(draft, base, parsed)
    parts = cleaning.clean_all(draft.spark.sparkContext, sources, parsed.spills, observations, set_aside)
    stations = [row | parsed.places.get(row["station"], Place())._asdict() for part in parts for row in part.stations]
    reasons = sum((part.reasons for part in parts), Counter[str]())
    examples = {reason: example for part in parts[::-1] for reason, example in part.examples.items()}
    days, repeats = sum(row["days"] for row in stations), sum(part.repeats for part in parts)
    draft.counts |= {"stations": len(stations), "days": days, "set_aside": reasons.total(), "repeats": repeats}
    _judge(reasons, examples, read, settings)
    if not days:
        raise DataError(f"The input has no usable value of {', '.join(CODES.values())}. Nothing was published.")

    table = draft.table("stations")
    draft.accept(observations, days)
    draft.accept(table, table.write("00000", {name: [row[name] for row in stations] for name in table.types}))
    draft.accept(set_aside, reasons.total())
    gate.close()
    first, last = min(row["first"] for row in stations), max(row["last"] for row in stations)
    display = "standard" if 2 * parsed.units["standard"] > parsed.units.total() else "metric"
    draft.details |= {
        "forms": described,
        "set_aside": dict(reasons.most_common()),
        "display": before.get("display", display),
    }
    console.say(f"  {len(stations):,} station{'s' * (len(stations) > 1)}, {days:,} days from {first} to {last}")
    return Profile(
        rows=days,
        newest=max((row["last"] for row in stations if row["last"] <= today + _AHEAD), default=None),
        histograms={
            name: profiles.histogram(sum((part.histograms[name] for part in parts), Counter[float]()))
            for name in parts[0].histograms
        },
        oddities=novelty.oddities(sum((part.surprises for part in parts), Counter[bool]())),
    )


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


def _parse_all(draft: Draft, files: Sequence[Location], settings: WeatherSettings, rejected: Table) -> _Parsed:
    context, scratch = draft.spark.sparkContext, draft.scratch
    numbers = {file: number for number, file in enumerate(files)}
    # A file is never shared between tasks, since its units and the order of its dates show only in all of it.
    plan = lines.plan(files, context.defaultParallelism)
    hands = [[(numbers[split.path], split.path) for split in task if not split.start] for task in plan]

    def parse(hand: list[tuple[int, Location]]) -> _Parsed:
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


def _spill(batch: Batch, number: int, path: Location, part: str, scratch: Location, rejected: Table) -> _Parsed:
    refused = batch.rows.rejects()
    refused["file"] = [str(path)] * len(refused["line"])
    return _Parsed(
        rejects.enter(rejected, part, int(batch.rows.good.sum()), refused),
        spills.write(batch.readings, number, scratch / f"{part}.parquet"),
        Counter({batch.units: len(batch.readings)} if batch.units else {}),
        places=batch.places,
    )


def _recall(draft: Draft, base: Publication, parsed: _Parsed) -> None:
    """Add what an earlier ingest holds to what was parsed."""
    context, scratch = draft.spark.sparkContext, draft.scratch

    def spill(part: Location) -> Spills:
        return spills.write(earlier.readings(tables.read([part])), quality.EARLIER, scratch / f"earlier-{part.name}")

    with tasks.watched(context, "adding the earlier days"):
        for found in tasks.each(context, spill, tables.parts(base["observations"])):
            parsed.spills.add(found)
    for row in tables.read(base["stations"]).to_pylist():
        known = Place(*(row[name] for name in Place._fields))
        parsed.places[row["station"]] = parsed.places.get(row["station"], Place()).over(known)
