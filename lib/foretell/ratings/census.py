"""The distinct users and items of a table, and how often each occurs."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyspark import SparkContext

from foretell import tables, tasks
from foretell.ratings.factors import Side

_Counts = list[pa.Table]  # for each side


@dataclass(frozen=True)
class Census:
    ids: pa.Array  # in order
    counts: NDArray[np.int64]


def take(context: SparkContext, folder: Path) -> list[Census]:
    """One for each side."""
    hands = tasks.per_core(context, tables.parts(folder))
    counted = context.parallelize(hands, len(hands)).mapPartitions(_count)
    with tasks.watched(context, "counting users and items"):
        merged = [table.sort_by("id") for table in counted.treeReduce(_merge)]
    return [Census(table["id"].combine_chunks(), table["count"].to_numpy()) for table in merged]


def _count(hands: Iterable[list[Path]]) -> Iterator[_Counts]:
    tasks.settle_worker()
    for hand in hands:
        total: _Counts = []
        for part in hand:
            columns = tables.read([part], [side.column for side in Side]).columns
            counts = [pa.table(column.value_counts().flatten(), ["id", "count"]) for column in columns]
            total = _merge(total, counts) if total else counts
        yield total


def _merge(left: _Counts, right: _Counts) -> _Counts:
    sums = (
        pa.concat_tables(pair).group_by("id").aggregate([("count", "sum")]) for pair in zip(left, right, strict=True)
    )
    return [table.rename_columns(["id", "count"]) for table in sums]
