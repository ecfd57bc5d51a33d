"""Collect rows a batch at a time, for one part of each of several tables."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from foretell.arrays import Flags, Integers
from foretell.run import Draft
from foretell.tables import Table, arrow_type
from foretell.weather.outlook import Outlook, Summary
from foretell.weather.variables import NUMERIC, TYPES


class Batches:
    def __init__(self, targets: Iterable[Table]) -> None:
        self._tables = {table.name: table for table in targets}
        self._columns: dict[str, dict[str, list[pa.Array]]] = {
            name: {column: [] for column in table.types} for name, table in self._tables.items()
        }

    def add(self, table: str, /, **columns: Any) -> None:
        """Arrays are broadcast together, and anything else is the same in every row. NaN and absent mean null."""
        shape = np.broadcast_shapes(*(each.shape for each in columns.values() if isinstance(each, np.ndarray)))
        for name, kind in self._tables[table].types.items():
            value, arrow = columns.get(name), arrow_type(kind)
            if isinstance(value, np.ndarray):
                flat = np.broadcast_to(value, shape).ravel()
                array = pa.array(flat.astype(np.int32) if kind == "date32" else flat, from_pandas=True).cast(arrow)
            else:
                array = pa.repeat(pa.scalar(value, arrow, from_pandas=True), int(np.prod(shape)))
            self._columns[table][name].append(array)

    def add_forecasts(
        self, table: str, summary: Summary, issued: Integers, keep: Flags | None = None, **labels: Any
    ) -> None:
        """`summary` [origin, lead] of the origins on days `issued`, where `keep`."""
        origin, lead = np.nonzero(np.ones(summary["mean"].shape, bool) if keep is None else keep)
        values = {name: column[origin, lead] for name, column in summary.items()}
        self.add(table, issued=issued[origin], date=issued[origin] + lead + 1, lead=lead + 1, **values, **labels)

    def add_futures(self, table: str, outlook: Outlook, issued: int, count: int, **labels: Any) -> None:
        """The first `count` samples of an outlook from one origin."""
        values = {name: each[0, :, :count].T for name, each in outlook.samples.items() if name in (*NUMERIC, *TYPES)}
        samples, leads = next(iter(values.values())).shape
        lead, sample = np.arange(1, leads + 1), np.arange(samples)[:, None]
        self.add(table, issued=issued, date=issued + lead, lead=lead, sample=sample, **values, **labels)

    def write(self, part: int) -> Counter[str]:
        """Returns the rows of each table. One without rows is written too, so that readers find its columns."""
        rows: Counter[str] = Counter()
        for name, table in self._tables.items():
            columns = {
                column: pa.chunked_array(self._columns[name][column], arrow_type(kind))
                for column, kind in table.types.items()
            }
            rows[name] = table.write(part_name(part), columns)
        return rows


def part_name(part: int) -> str:
    return f"{part:05}"


def accept(draft: Draft, targets: Iterable[Table], written: Iterable[Mapping[str, int]]) -> None:
    counts = list(written)
    for table in targets:
        draft.accept(table, sum(rows.get(table.name, 0) for rows in counts))
