"""Add an earlier ingest's ratings to newly read ones, without its raw files.

A new row replaces the earlier rows with its user, item and time, so a file that is sent again, or has grown, adds
nothing twice. Plays and clicks with no time are events that cannot be told apart, so they only add up.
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

_KEY = ["user", "item", "time"]


@dataclass(frozen=True)
class _Keys:
    """The distinct values of each column of the new rows, and the distinct rows in terms of those."""

    values: list[pa.Array]
    pairs: pa.Array
    rows: pa.Array

    @classmethod
    def of(cls, new: pa.Table) -> "_Keys":
        columns = _key_columns(new)
        values = [column.unique() for column in columns]
        user, item, time = map(ids.positions, columns, values)
        pairs = pa.array(folds.code(user, item)).dictionary_encode()
        return cls(values, pairs.dictionary, pa.array(folds.code(pairs.indices.to_numpy(), time)).unique())

    def among(self, rows: pa.Table) -> NDArray[np.bool_]:
        user, item, time = map(ids.positions, _key_columns(rows), self.values)
        found = (user >= 0) & (item >= 0) & (time >= 0)
        pair = ids.positions(pa.array(folds.code(user[found], item[found])), self.pairs)
        found[found] = ids.positions(pa.array(folds.code(pair, time[found])), self.rows) >= 0
        return found


def _key_columns(rows: pa.Table) -> list[pa.Array]:
    """No time is a value like any other."""
    return [*(rows[side.column].combine_chunks() for side in Side), pa.array(rows["time"].to_numpy().view(np.int64))]


def carry(context: SparkContext, earlier: Location, table: Table, counted: bool) -> Tally:
    """Put the earlier rows that still stand into `table`, which has the new ones, and tally them."""
    old, new = tables.parts(earlier), tables.parts(table.folder)
    text = frozenset().union(*(_text_ids(parts[0]) for parts in (old, new) if parts))
    if new and _text_ids(new[0]) != text:
        tasks.each(context, partial(_widen, table, text), new)
    with tasks.watched(context, "adding the earlier ratings"):
        hands = tasks.per_core(context, [*enumerate(old)], most=32)
        return reading.total(tasks.each(context, partial(_carry, table, new, text, counted), hands))


def _text_ids(part: Location) -> frozenset[str]:
    with tables.opened(part) as file:
        return frozenset(field.name for field in file.schema_arrow if pa.types.is_string(field.type))


def _write(table: Table, part: str, rows: pa.Table, text: frozenset[str]) -> None:
    table.write(part, {name: rows[name].cast(pa.string()) if name in text else rows[name] for name in table.types})


def _widen(table: Table, text: frozenset[str], part: Location) -> None:
    _write(table, part.stem.removeprefix("part-"), tables.read([part]), text)


def _carry(
    table: Table, new: Sequence[Location], text: frozenset[str], counted: bool, hand: list[tuple[int, Location]]
) -> Tally:
    latest = tables.read(new, _KEY) if new else None
    if latest and counted:
        latest = latest.filter(latest["time"].is_valid())
    keys, tally = _Keys.of(latest) if latest else None, Tally()
    for number, part in hand:
        rows, name = tables.read([part]), f"0-{number:06}"  # before the new parts, in the order of names
        replaced = keys.among(rows) if keys else np.zeros(len(rows), np.bool_)
        if replaced.any() or _text_ids(part) != text:
            _write(table, name, rows := rows.filter(~replaced), text)
        else:
            storage.copy(part, table.file(name))
        values, counts = rows["rating"].value_counts().flatten()
        histogram: Counter[float] = Counter()
        for value, count in zip(scale.rounded(values.to_numpy()).tolist(), counts.to_pylist(), strict=True):
            histogram[value] += count
        tally += Tally(Ledger(len(rows)), histogram=histogram, days=reading.by_day(rows["time"].combine_chunks()))
    return tally
