"""Readings on their way between the two rounds of an ingest: files in scratch, each sorted by station."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from foretell import storage
from foretell.storage import Location

_ROW_GROUP = 1 << 16


@dataclass
class Spills:
    readings: Counter[str] = field(default_factory=Counter)  # by station
    files: list[tuple[str, str, Location]] = field(default_factory=list)  # first station, last station, file

    def add(self, later: "Spills") -> None:
        self.readings.update(later.readings)
        self.files += later.files


def write(readings: pa.Table, source: int, file: Location) -> Spills:
    """`source` is the number of the file that they came from."""
    if not len(readings):
        return Spills()
    stations, counts = (each.to_pylist() for each in readings["station"].value_counts().flatten())
    table = by_station(readings).append_column("file", pa.array(np.full(len(readings), source, np.int32)))
    with storage.writing(file) as unfinished:
        pq.write_table(table, unfinished, row_group_size=_ROW_GROUP, write_statistics=["station"])
    return Spills(Counter(dict(zip(stations, counts, strict=True))), [(min(stations), max(stations), file)])


def by_station(table: pa.Table) -> pa.Table:
    """Sorted through the distinct ids, which is several times faster than comparing every row's."""
    encoded = table["station"].combine_chunks().dictionary_encode()
    ranks = np.asarray(pc.rank(encoded.dictionary))[encoded.indices.to_numpy()]
    return table if (ranks[1:] >= ranks[:-1]).all() else table.take(np.argsort(ranks, kind="stable"))
