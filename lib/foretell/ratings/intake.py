"""Bring one step's input files through the gate: ratings, pairs and titles."""

import datetime
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from foretell import console, profiles, rejects
from foretell.arrivals import Arrivals
from foretell.errors import UsageError
from foretell.profiles import Profile
from foretell.ratings import census, ids, merging, naming
from foretell.ratings.census import Census
from foretell.ratings.parsing import UNRATED
from foretell.ratings.reading import Reader, Tally
from foretell.ratings.settings import RatingsSettings
from foretell.rejects import Gate
from foretell.run import Draft
from foretell.storage import Location
from foretell.store import Publication
from foretell.tables import Table

_FEWEST_IDS = 5  # to tell anything from
_ROUNDING = 1e-3  # the scale's ends are known to four digits


class Intake:
    def __init__(self, draft: Draft, settings: RatingsSettings, counted: bool = False) -> None:
        self.gate = Gate(draft, settings.max_rejected, "ratings.max_rejected")
        self.reader = Reader(draft.spark.sparkContext, settings, self.gate.table, counted)
        self._draft = draft

    def ratings(self, found: Arrivals, titled: pa.Array | None, today: datetime.date) -> tuple[list[Census], Profile]:
        """Those of the new files, after those of the base."""
        table, files = self._draft.table("ratings"), found.new
        before = found.base.manifest.details if found.base else {}
        if len(files) > 1:
            console.say(
                f"  {len(files):,} files: {', '.join(file.name for file in files[:4])}{', ...' * (len(files) > 4)}"
            )
        new = Table.create("ratings", self._draft.scratch) if found.base else table
        reader = replace(self.reader, usual_orders=Counter(before.get("date_orders")))
        tally, scale = reader.read(files, new, need_ratings=True, beside=dict(before.get("histogram", {})))
        sides, added = self._admit("ratings", "", new, tally, titled) if files else [], {}
        self._draft.details["date_orders"] = reader.usual_orders + tally.date_orders
        if found.base:
            added, ends = {"added_histograms": self._histograms(tally)}, [*scale, *before["scale"]]
            tally = self._join(found.base, found.doubtful, new.folder, tally.ledger.accepted, table)
            sides, scale = census.take(self.reader.context, table.folder), (min(ends), max(ends))
        self._accept(table, tally, scale)
        self._draft.counts["ratings"] = tally.ledger.accepted
        self._draft.details |= {
            "scale": scale,
            "counted": self.reader.counted,
            "histogram": sorted(tally.histogram.items()),
            "months": tally.months,
        }
        whole = {"rows": tally.ledger.accepted, "histograms": self._histograms(tally), "newest": tally.newest(today)}
        return sides, Profile.model_validate(whole | added)

    def _histograms(self, tally: Tally) -> dict[str, profiles.Histogram]:
        """Tonight's plays are fewer than those of all time, so only ratings are compared."""
        return {} if self.reader.counted else {"ratings": profiles.histogram(tally.histogram)}

    def _join(self, base: Publication, doubtful: Sequence[Location], new: Location, rows: int, table: Table) -> Tally:
        context, counted = self.reader.context, self.reader.counted
        if rows > merging.MOST_ROWS:
            raise UsageError(f"--append takes {merging.MOST_ROWS:,} rows at a time. Ingest everything without it.")
        keyed = not counted or merging.all_timed(context, new)
        if doubtful and not keyed:
            raise UsageError(
                f"Some rows of {doubtful[0]} may have been added before, and they have no time of day to tell by.\n"
                "Give each night's plays a file of their own, or ingest everything once without --append."
            )
        whole = merging.join(context, base["ratings"], new, table, counted, keyed)
        before = base.manifest.counts.get("ratings") or base.manifest.counts["accepted"]
        counts = {"earlier": before, "replaced": before + rows - whole.ledger.accepted}
        self._draft.counts = {"read": 0, "accepted": 0, "rejected": 0} | self._draft.counts | counts
        console.say(
            f"  with {before:,} earlier rows; {counts['replaced']:,} gave way to one of their user, item and time"
        )
        return whole

    def test(self, files: Sequence[Location], histogram: Mapping[float, int], users: pa.Array, items: pa.Array) -> None:
        table = self._draft.table("test", "pairs")
        tally, scale = self.reader.read(files, table, need_ratings=False, beside=histogram)
        self._admit("test pairs", "test_", table, tally, items, users)
        self._accept(table, tally, scale)
        self._draft.details["probe"] = bool(tally.forms["probe"])

    def pairs(self, files: Sequence[Location], users: pa.Array, items: pa.Array) -> Location:
        """Pairs to predict, in scratch. Whatever ratings they carry are only passed on, so none is out of scale."""
        table = Table.create("pairs", self._draft.scratch)
        tally, _ = self.reader.with_settings(scale=(-np.inf, np.inf), zeros="rating").read(files, table, False)
        self._admit("pairs", "", table, tally, items, users)
        return table.folder

    def titles(self, file: Location) -> pa.Table:
        items, refused = naming.read(file)
        self.gate.admit("titles", rejects.enter(self.gate.table, "titles", len(items), refused), "titles_")
        return items

    def items(self, named: pa.Table | None, rated: pa.Array) -> Location:
        """Write the items table: every rated item, then those that only have a title."""
        table = self._draft.table("items")
        listed = named["item"].combine_chunks() if named else rated[:0]
        everything = ids.extended(rated, listed)
        places = ids.positions(everything, listed)
        if named and (untitled := np.count_nonzero(places < 0)):
            console.say(f"  {untitled:,} of the {len(rated):,} rated items have no title")
        columns = {
            name: named[name].take(pa.array(places, mask=places < 0)) if named else pa.nulls(len(everything))
            for name in ("title", "year")
        }
        self._draft.accept(table, table.write("00000", columns | {"item": everything}))
        return table.folder

    def _admit(
        self, what: str, prefix: str, table: Table, tally: Tally, items: pa.Array | None, users: pa.Array | None = None
    ) -> list[Census]:
        if empty := tally.forms["empty"]:
            console.say(f"  {empty:,} of the files of {what} had nothing in them")
        if tally.forms["assumed"]:
            order = f"user, item, {'count' if self.reader.counted else 'rating'}, time"
            console.say(f"  no header: reading the {what} as {order} (ratings.columns changes that)")
        self.gate.admit(what, tally.ledger, prefix, excused=[UNRATED])
        sides = census.take(self.reader.context, table.folder)
        if items is not None and tally.forms["assumed"]:
            check_orientation(what, sides[0].ids, sides[1].ids, items, users)
        return sides

    def _accept(self, table: Table, tally: Tally, scale: tuple[float, float]) -> None:
        slack = _ROUNDING * max(map(abs, scale))
        self._draft.accept(table, tally.ledger.accepted, low=scale[0] - slack, high=scale[1] + slack)


def check_orientation(what: str, first: pa.Array, second: pa.Array, items: pa.Array, users: pa.Array | None) -> None:
    """Stop if the distinct ids of the first column, taken for users, fit the known items better than the second's."""
    if len(first) < _FEWEST_IDS or (users is not None and np.mean(ids.positions(first, users) >= 0) >= 0.9):
        return
    hits = [np.count_nonzero(ids.positions(column, items) >= 0) for column in (first, second)]
    fits = [hits[0] / len(first), hits[1] / len(second)]
    covers = [hit / len(items) for hit in hits]
    fits_better = fits[0] >= 0.9 and fits[1] < fits[0] - 0.2
    # Where users and items are both numbered from 1, both columns fit. Then only one of them has all the items.
    is_the_same_set = fits[0] >= 0.99 and covers[0] >= 0.95 and covers[1] < 0.8
    if fits_better or is_the_same_set:
        raise UsageError(
            f"The {what} have no header, and their first column, not the second, looks like the items: "
            f"{hits[0]:,} of its {len(first):,} ids are known items, against {hits[1]:,} of {len(second):,}.\n"
            "Set ratings.columns=item,user,rating,time or, if the users do come first, user,item,rating,time."
        )
