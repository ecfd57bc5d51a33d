"""Read rating files into a table, on the executors.

Some things show only in the whole input: the scale, whether ids are all integers, the order of day and
month, and the line on which each split starts. So every task first reads its splits with open rules and
reports what it met; then only the tasks that the settled rules would change read theirs again.
"""

import datetime
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
from pyspark import SparkContext

from foretell import cells, lines, rejects, tasks
from foretell.ratings import ids, scale
from foretell.ratings.parsing import Rules, parse
from foretell.ratings.settings import RatingsSettings
from foretell.ratings.sources import Source
from foretell.rejects import Ledger
from foretell.storage import Location
from foretell.tables import Table

_DAY = 86_400_000_000  # microseconds


@dataclass
class Tally:
    ledger: Ledger = field(default_factory=Ledger)
    lines: int = 0
    histogram: Counter[float] = field(default_factory=Counter)
    days: Counter[int] = field(default_factory=Counter)  # from 1970
    date_orders: Counter[str] = field(default_factory=Counter)
    forms: Counter[str] = field(default_factory=Counter)
    id_types: Counter[tuple[str, bool]] = field(default_factory=Counter)  # batches, by role and whether it is text

    @property
    def months(self) -> dict[str, int]:
        months, place = np.unique(np.array([*self.days], "datetime64[D]").astype("datetime64[M]"), return_inverse=True)
        counts = np.bincount(place, np.array([*self.days.values()], float)).astype(np.int64)
        return dict(zip(map(str, months), counts.tolist(), strict=True))

    def newest(self, today: datetime.date) -> datetime.date | None:
        """A day in the future is a slip."""
        return max((day for day in np.array([*self.days], "datetime64[D]").tolist() if day <= today), default=None)

    def __iadd__(self, later: "Tally") -> "Tally":
        for name, value in vars(later).items():
            setattr(self, name, getattr(self, name) + value)
        return self


@dataclass(frozen=True)
class Reader:
    context: SparkContext
    settings: RatingsSettings
    rejects: Table
    counted: bool = False  # the input has plays or clicks, which have no scale
    usual_orders: Counter[str] = field(default_factory=Counter)  # of earlier dates, for where these leave it open

    def with_settings(self, **changes: object) -> "Reader":
        return replace(self, settings=self.settings.model_copy(update=changes))

    def read(
        self, files: Sequence[Location], table: Table, need_ratings: bool, beside: Mapping[float, int] | None = None
    ) -> tuple[Tally, tuple[float, float]]:
        """Returns what was met, and the scale. `beside` is the histogram of other ratings on the same scale."""
        settings = self.settings
        plan = lines.plan(files, self.context.defaultParallelism)
        need_ratings &= not self.counted
        zeros_unrated = (settings.zeros or ("unrated" if self.counted else "")) == "unrated"
        opening = Rules(need_ratings, zeros_unrated, bool(settings.day_first), counted=self.counted)
        sources = {number: Source(splits, settings.columns, need_ratings) for number, splits in enumerate(plan)}
        tallies = self._run(sources, opening, table, "reading")

        if (day_first := settings.day_first) is None:
            orders, usual = total(tallies.values()).date_orders, cells.shown_order(self.usual_orders)
            day_first = cells.settle_order(orders, usual, "ratings.day_first", "the input")
        if day_first != opening.day_first:  # rows that were rejected for their dates have a say in the scale too
            opening = replace(opening, day_first=day_first)
            dated = {number: source for number, source in sources.items() if tallies[number].date_orders}
            tallies |= self._run(dated, opening, table, "reading the dates again")
        whole = total(tallies.values())
        rules = replace(
            opening,
            scale=scale.choose(whole.histogram + Counter(beside), settings, self.counted),
            text_ids=frozenset(role for role, is_text in whole.id_types if is_text),
        )
        again, first_line = {}, 1
        for number, source in sources.items():
            tally = tallies[number]
            first_line = first_line if source.splits[0].start else 1
            if _would_change(tally, rules) or (tally.ledger.rejected and first_line > 1):
                again[number] = replace(source, first_line=first_line)
            first_line += tally.lines
        return total((tallies | self._run(again, rules, table, "setting rows aside")).values()), rules.scale

    def _run(self, sources: Mapping[int, Source], rules: Rules, table: Table, label: str) -> dict[int, Tally]:
        rejected = self.rejects
        with tasks.watched(self.context, label):
            tallies = tasks.each(self.context, lambda task: _read(*task, rules, table, rejected), [*sources.items()])
        return dict(zip(sources, tallies, strict=True))


def _read(number: int, source: Source, rules: Rules, table: Table, rejected: Table) -> Tally:
    tally = Tally()
    for index, batch in enumerate(source.batches()):
        parsed, part = parse(batch, rules), f"{number:05}-{index:04}"
        accepted = table.write(part, parsed.rows)
        tally += Tally(
            ledger=rejects.enter(rejected, f"{table.name}-{part}", accepted, parsed.rejects),
            histogram=parsed.histogram,
            days=by_day(parsed.rows["time"]),
            date_orders=parsed.date_orders,
            id_types=Counter((role, pa.types.is_string(parsed.rows[role].type)) for role in ("user", "item")),
        )
    return replace(tally, lines=source.lines_read, forms=source.forms)


def by_day(times: pa.Array) -> Counter[int]:
    days = ids.counted(pa.array(times.drop_null().to_numpy().view(np.int64) // _DAY))
    return Counter(dict(zip(days["id"].to_numpy().tolist(), days["count"].to_numpy().tolist(), strict=True)))


def total(tallies: Iterable[Tally]) -> Tally:
    whole = Tally()
    for tally in tallies:
        whole += tally
    return whole


def _would_change(tally: Tally, after: Rules) -> bool:
    return not all(map(after.admit, tally.histogram)) or any(
        role in after.text_ids and not is_text for role, is_text in tally.id_types
    )
