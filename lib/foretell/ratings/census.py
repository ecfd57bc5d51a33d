"""The distinct users and items of a table, and how often each occurs."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyspark import SparkContext

from foretell import tables, tasks
from foretell.ratings import ids
from foretell.ratings.factors import Side
from foretell.storage import Location

_PARTS_AT_ONCE, _MERGED_AT_ONCE = 8, 16

_Counts = list[pa.Table]  # for each side


@dataclass(frozen=True)
class Census:
    ids: pa.Array  # in order
    counts: NDArray[np.int64]


def take(context: SparkContext, folder: Location) -> list[Census]:
    """One for each side."""
    hands = tasks.per_core(context, tables.parts(folder))
    counted = context.parallelize(hands, len(hands)).mapPartitions(_count)
    # Any task may have met nearly every id. Spark's treeReduce would leave dozens of such lists for the driver.
    while (count := counted.getNumPartitions()) > 2:
        fewer = -(-count // _MERGED_AT_ONCE)
        counted = counted.mapPartitionsWithIndex(partial(_keyed, fewer)).reduceByKey(_merge, fewer, int).values()
    with tasks.watched(context, "counting users and items"):
        merged = [table.sort_by("id") for table in counted.reduce(_merge)]
    return [Census(table["id"].combine_chunks(), table["count"].to_numpy()) for table in merged]


def _count(hands: Iterable[list[Location]]) -> Iterator[_Counts]:
    tasks.settle_worker()
    for hand in hands:
        total: _Counts = []
        for start in range(0, len(hand), _PARTS_AT_ONCE):
            some = hand[start : start + _PARTS_AT_ONCE]
            counts = [ids.counted(tables.read(some, [side.column])[0].combine_chunks()) for side in Side]
            total = _merge(total, counts) if total else counts
        yield total


def _keyed(keys: int, partition: int, found: Iterable[_Counts]) -> Iterator[tuple[int, _Counts]]:
    return ((partition % keys, each) for each in found)


def _merge(left: _Counts, right: _Counts) -> _Counts:
    sums = (
        pa.concat_tables(pair).group_by("id").aggregate([("count", "sum")]) for pair in zip(left, right, strict=True)
    )
    # Their chunks are slices of one buffer, which pickle would write once for each.
    return [table.rename_columns(["id", "count"]).combine_chunks() for table in sums]
