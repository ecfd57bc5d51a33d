"""Tables as schemas/ defines them, and their Parquet parts."""

import tomllib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from foretell import storage
from foretell.errors import InputError
from foretell.resources import ROOT
from foretell.storage import Location

_ID = "id"  # int64 or string, as the input had it
_SAMPLE = 10_000  # rows


@dataclass(frozen=True)
class Table:
    """A table that is being written. It travels to the executors, which have no schemas/."""

    name: str
    folder: Location
    types: Mapping[str, str]
    suite: Sequence[Mapping[str, Any]]

    @classmethod
    def create(cls, name: str, folder: Location, schema: str | None = None) -> "Table":
        """`schema` names a file in schemas/, where that differs from the table's name."""
        definition = tomllib.loads((ROOT / "schemas" / f"{schema or name}.toml").read_text(encoding="utf-8"))
        types = {column: about["type"] for column, about in definition["columns"].items()}
        return cls(name, folder / name, types, definition["suite"])

    def write(self, part: str, columns: Mapping[str, Any]) -> int:
        """Write one part and return its rows. A retried task writes the same name, so no row appears twice."""
        arrays = {name: _as(kind, columns[name]) for name, kind in self.types.items()}
        table = pa.table(arrays)
        flat = [name for name, kind in self.types.items() if not kind.startswith("list")]
        repetitive = [name for name in flat if _repeats(table[name])]
        with storage.writing(self.file(part)) as file:
            pq.write_table(table, file, use_dictionary=repetitive, write_statistics=flat, write_page_checksum=True)
        return int(table.num_rows)

    def remove(self, part: str) -> None:
        self.file(part).unlink(missing_ok=True)

    def file(self, part: str) -> Location:
        return self.folder / f"part-{part}.parquet"


def arrow_type(kind: str) -> pa.DataType:
    element = kind.removeprefix("list of ")
    return pa.type_for_alias(kind) if element == kind else pa.list_(pa.type_for_alias(element))


def _as(kind: str, values: Any) -> pa.Array:
    if kind == _ID:
        return values
    arrow = arrow_type(kind)
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return values.cast(arrow)
    return pa.array(values, arrow)


def _repeats(column: pa.ChunkedArray) -> bool:
    """Whether a dictionary is worth its time, by a sample."""
    return len(column[:_SAMPLE].unique()) < min(len(column), _SAMPLE) / 2


def parts(folder: Location) -> list[Location]:
    return [each for each in storage.children(folder) if each.name.startswith("part-")]


@contextmanager
def opened(file: Location) -> Iterator[pq.ParquetFile]:
    path, files = storage.for_arrow(file)
    with storage.reading(file), pq.ParquetFile(path, filesystem=files, page_checksum_verification=True) as parquet:
        yield parquet


def read(source: Location | Sequence[Location], columns: Sequence[str] | None = None) -> pa.Table:
    """Some parts, or a whole table, in order and in one piece."""
    pieces = []
    for file in source if isinstance(source, Sequence) else parts(source):
        with opened(file) as parquet:
            pieces.append(parquet.read(columns, use_threads=False))
    if not pieces:
        raise InputError(f"{source} is missing from the store. Run the step that makes it again.")
    return pa.concat_tables(pieces).combine_chunks()


def batches(file: Location, rows: int) -> Iterator[pa.RecordBatch]:
    with opened(file) as parquet:
        yield from parquet.iter_batches(rows)


def select(files: Sequence[Location], filters: Any, columns: Sequence[str] | None = None) -> pa.Table:
    """The rows that pass Arrow's `filters`. Row groups that hold none are not read."""
    paths, systems = zip(*map(storage.for_arrow, files), strict=True)
    options = {"partitioning": None, "use_threads": False, "page_checksum_verification": True}
    with storage.reading(files[0].parent):
        return pq.read_table(list(paths), filesystem=systems[0], columns=columns, filters=filters, **options)
