"""Decode listed files in Spark's tasks, and account for each as accepted or rejected."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from pyspark import SparkContext

from foretell import rejects, tasks
from foretell.arrays import Pixels
from foretell.rejects import Ledger
from foretell.scans import decoding, framing, stack
from foretell.scans.listing import Entry
from foretell.tables import Table

Result = TypeVar("Result")


@dataclass
class Reader:
    """One task's files. `accepted` grows as `images` is consumed, so no more than one is in memory at full size."""

    part: int
    entries: Sequence[Entry]

    def __post_init__(self) -> None:
        self.accepted: list[dict[str, Any]] = []
        self.rejects: dict[str, list[Any]] = {"file": [], "line": [], "text": [], "reason": []}

    def images(self) -> Iterator[Pixels]:
        for entry in self.entries:
            if entry.fault:
                self._reject(entry, entry.fault)
                continue
            try:
                decoded = decoding.decode(entry.path)
            except decoding.Unusable as reason:
                self._reject(entry, str(reason))
                continue
            height, width = decoded.grey.shape
            self.accepted.append(
                {"path": str(entry.path), "label": entry.label, "patient": entry.patient or decoded.patient}
                | {"dicom_patient": decoded.patient}
                | {"width": width, "height": height, "bytes": entry.path.stat().st_size}
                | {"format": decoded.format, "mode": decoded.mode}
            )
            yield framing.frame(decoded.grey)

    def _reject(self, entry: Entry, reason: str) -> None:
        # A table's line may name the patient, so only its path is kept.
        place = (entry.table, entry.line, str(entry.path)) if entry.table else (entry.path, entry.line, entry.path.name)
        for column, value in zip(self.rejects.values(), (str(place[0]), *place[1:], reason), strict=True):
            column.append(value)


def each(
    context: SparkContext, entries: Sequence[Entry], use: Callable[[Reader], Result], refused: Table, first: int = 0
) -> tuple[list[Result], Ledger]:
    """Give `use` a Reader for each run of the entries, numbered from `first`."""

    def task(reader: Reader) -> tuple[Result, Ledger]:
        result = use(reader)
        return result, rejects.enter(refused, f"{reader.part:05}", len(reader.accepted), reader.rejects)

    runs = stack.runs(np.arange(len(entries)), context.defaultParallelism)
    readers = [Reader(part, entries[rows[0] : rows[-1] + 1]) for part, rows in enumerate(runs, first)]
    with tasks.watched(context, "reading scans"):
        done = tasks.each(context, task, readers)
    return [result for result, _ in done], sum((ledger for _, ledger in done), Ledger())
