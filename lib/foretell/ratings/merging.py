"""Join newly read ratings to an earlier ingest's, without its raw files.

A new row replaces the rows before it that have its user, item and time, so a file that is sent again, has grown or
overlaps another adds nothing twice. Plays and clicks can repeat, so they replace only an earlier ingest's, and only
if they have times of day.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyspark import SparkContext

from foretell import storage, tables, tasks
from foretell.ratings import folds, ids, reading, scale
from foretell.ratings.factors import Side
from foretell.ratings.reading import Tally
from foretell.rejects import Ledger
from foretell.storage import Location
from foretell.tables import Table

MOST_ROWS = 30_000_000  # new ones, whose keys each task holds
_KEY = ["user", "item", "time"]


@dataclass(frozen=True)
class _Keys:
    """The new rows, in terms of the distinct values of each column."""

    values: list[pa.Array]
    pairs: pa.Array
    codes: pa.Array  # from the last row to the first

    @classmethod
    def of(cls, new: pa.Table) -> "_Keys":
        columns = _key_columns(new[::-1])
        values = [column.unique() for column in columns]
        user, item, time = map(ids.positions, columns, values)
        pairs = pa.array(folds.code(user, item)).dictionary_encode()
        return cls(values, pairs.dictionary, pa.array(folds.code(pairs.indices.to_numpy(), time)))

    def last(self, rows: pa.Table) -> NDArray[np.int64]:
        """For each row, the place of the last new one with its key, or -1."""
        user, item, time = map(ids.positions, _key_columns(rows), self.values)
        known, found = (user >= 0) & (item >= 0) & (time >= 0), np.full(len(rows), -1)
        pair = ids.positions(pa.array(folds.code(user[known], item[known])), self.pairs)
        from_end = ids.positions(pa.array(folds.code(pair, time[known])), self.codes)
        found[known] = np.where(from_end < 0, -1, len(self.codes) - 1 - from_end)
        return found


def _key_columns(rows: pa.Table) -> list[pa.Array]:
    """No time is a value like any other."""
    return [*(rows[side.column].combine_chunks() for side in Side), pa.array(rows["time"].to_numpy().view(np.int64))]


def _has_times_of_day(part: Location) -> bool:
    time = tables.read([part], ["time"])[0].to_numpy()
    return bool((time > time.astype("datetime64[D]")).any())


def all_timed(context: SparkContext, folder: Location) -> bool:
    """Whether every part has times of day. A single row may fall on midnight."""
    return all(tasks.each(context, _has_times_of_day, tables.parts(folder)))


def join(context: SparkContext, earlier: Location, later: Location, table: Table, counted: bool, keyed: bool) -> Tally:
    """Put the rows of both that stand into `table`, and tally them. Unless `keyed`, all of them stand."""
    old, new = tables.parts(earlier), tables.parts(later)
    text = frozenset().union(*(_text_ids(parts[0]) for parts in (old, new) if parts))
    with tasks.watched(context, "adding the earlier ratings"):
        hands = tasks.per_core(context, [*enumerate(old + new)], most=32)
        return reading.total(tasks.each(context, partial(_carry, table, new if keyed else [], text, counted), hands))


def _text_ids(part: Location) -> frozenset[str]:
    with tables.opened(part) as file:
        return frozenset(field.name for field in file.schema_arrow if pa.types.is_string(field.type))


def _carry(
    table: Table, new: Sequence[Location], text: frozenset[str], counted: bool, hand: list[tuple[int, Location]]
) -> Tally:
    pieces, tally = [tables.read([part], _KEY) for part in new], Tally()
    keys = _Keys.of(pa.concat_tables(pieces)) if new else None
    starts = dict(zip(new, np.cumsum([0, *map(len, pieces)]), strict=False))
    for number, part in hand:
        rows, name = tables.read([part]), f"{number:06}"
        own = starts[part] + np.arange(len(rows)) if part in starts else -1
        replaced = keys.last(rows) > own if keys and not (counted and part in starts) else np.zeros(len(rows), np.bool_)
        if replaced.any() or _text_ids(part) != text:
            rows = rows.filter(~replaced)
            table.write(name, {key: rows[key].cast(pa.string()) if key in text else rows[key] for key in table.types})
        else:
            storage.copy(part, table.file(name))
        values, counts = rows["rating"].value_counts().flatten()
        histogram: Counter[float] = Counter()
        for value, count in zip(scale.rounded(values.to_numpy()).tolist(), counts.to_pylist(), strict=True):
            histogram[value] += count
        tally += Tally(Ledger(len(rows)), histogram=histogram, days=reading.by_day(rows["time"].combine_chunks()))
    return tally
