"""Between the store's tables and Spark's DataFrames. Tasks read and write remote files, so Spark needs no connector."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyspark import StorageLevel, TaskContext
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_schema
from pyspark.sql.types import StructType

from foretell import session, storage, tables, tasks
from foretell.errors import DataError, UsageError
from foretell.storage import Location

_BATCH_ROWS = 100_000
_BATCHES_AT_ONCE = 200  # of Spark's, which have 10,000 rows

Writer = Callable[[pa.Table, Path], None]


def read(spark: SparkSession, folder: Location) -> DataFrame:
    if isinstance(folder, Path):
        return spark.read.parquet(storage.for_spark(folder))
    hands = tasks.per_core(spark.sparkContext, tables.parts(folder), most=16)
    with tables.opened(hands[0][0]) as first:
        schema = from_arrow_schema(first.schema_arrow, prefer_timestamp_ntz=True)

    def rows(numbers: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        tasks.settle_worker()
        for number in (number for batch in numbers for number in batch["id"].to_pylist()):
            for part in hands[number]:
                yield from tables.batches(part, _BATCH_ROWS)

    return spark.range(len(hands), numPartitions=len(hands)).mapInArrow(rows, schema)  # type: ignore[arg-type]


@contextmanager
def held(spark: SparkSession, folder: Location) -> Iterator[DataFrame]:
    """For several queries. A remote table is fetched once."""
    frame = read(spark, folder)
    if isinstance(folder, Path):
        yield frame
        return
    try:
        yield frame.persist(StorageLevel.DISK_ONLY)
    finally:
        frame.unpersist()


def write(rows: DataFrame, folder: Location, writer: Writer, suffix: str) -> list[Location]:
    """A file for each partition that has rows."""

    def task(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        context = TaskContext.get()
        if context and (found := list(batches)):
            with storage.writing(folder / (name := f"{context.partitionId():05}.{suffix}")) as file:
                writer(pa.Table.from_batches(found), file)
            yield pa.record_batch({"name": [name]})

    session.start()
    if not (names := sorted(row.name for row in rows.mapInArrow(task, "name string").collect())):  # type: ignore[arg-type]
        raise DataError("The DataFrame has no rows.")
    return [folder / name for name in names]


def extended(
    rows: DataFrame, given: Sequence[str], answer: Callable[[pa.Table], Mapping[str, Any]], added: str
) -> DataFrame:
    """`rows` with the columns that `answer` makes of the `given` ones. `added` declares them, as in SQL."""
    new = session.start().createDataFrame([], added).schema
    if taken := set(new.names) & set(rows.columns):
        raise UsageError(f"The DataFrame already has a column named {min(taken)}.")
    fields = to_arrow_schema(new)

    def task(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        tasks.settle_worker()
        while some := list(islice(batches, _BATCHES_AT_ONCE)):  # each call of `answer` opens a model
            table = pa.Table.from_batches(some)
            found = answer(table.select(given))
            for field in fields:
                table = table.append_column(field, pa.array(found[field.name]).cast(field.type))
            yield from table.to_batches()

    return rows.mapInArrow(task, StructType([*rows.schema, *new]))  # type: ignore[arg-type]
