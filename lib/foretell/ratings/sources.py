"""From pieces of files, in any form, to batches of cells in the four roles."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from foretell import fields, lines, strings, tables
from foretell.cells import Clock, find_clock
from foretell.errors import InputError
from foretell.lines import Split
from foretell.ratings import headings, ids, layout
from foretell.ratings.layout import Layout
from foretell.storage import Location

_BATCH_ROWS = 2_000_000


@dataclass(frozen=True)
class Batch:
    cells: Mapping[str, pa.Array]  # by role
    origin: pa.Table  # file, line and, from a text file, text
    faults: Mapping[str, NDArray[np.bool_]]  # the rows that cannot be read, by reason
    clock: Clock

    @property
    def typed(self) -> bool:
        return "text" not in self.origin.column_names


@dataclass
class Source:
    """One task's splits. Reading it fills in what it met."""

    splits: Sequence[Split]
    columns: Sequence[str] | None
    need_ratings: bool
    first_line: int = 1
    lines_read: int = 0
    forms: Counter[str] = field(default_factory=Counter)  # files that are "empty", "assumed" or "probe"

    def batches(self) -> Iterator[Batch]:
        waiting: list[tuple[Layout, pa.Table]] = []
        rows = 0
        for split in self.splits:
            if lines.is_parquet(split.path):
                yield from _join(waiting)
                yield from self._parquet(split)
                continue
            for piece in self._text(split):
                waiting.append(piece)
                if (rows := rows + len(piece[1])) >= _BATCH_ROWS // 2:
                    yield from _join(waiting)
                    rows = 0
        yield from _join(waiting)

    def _text(self, split: Split) -> Iterator[tuple[Layout, pa.Table]]:
        form = layout.of_text(split.path, self.columns, self.need_ratings)
        if not split.start:
            self.forms.update(
                ["empty"] if form is None else ["assumed"] * form.assumed + ["probe"] * (form.roles == ("user",))
            )
        if form is None:
            return
        wide = len(form.roles) > 1
        heading = headings.before(split, form.encoding, wide) if form.headings else None
        done = 0
        for text in lines.read(split, form.encoding):
            columns = {"text": text, **self._origin(split.path, done, len(text))}
            bare = pc.ascii_trim(text, fields.PADDING)
            is_row = pc.binary_length(bare).to_numpy() > 0
            if not split.start:
                is_row[: max(0, form.header_lines - done)] = False
            if form.headings:
                is_heading, found = headings.find(bare, heading, wide)
                items = pa.array([heading, *found], pa.int64())
                columns["item"] = items.take(np.cumsum(is_heading))
                is_row &= ~is_heading | columns["item"].is_null().to_numpy(zero_copy_only=False)
                heading = items[-1].as_py()
            done += len(text)
            yield form, pa.table(columns).filter(is_row)

    def _parquet(self, split: Split) -> Iterator[Batch]:
        with tables.opened(split.path) as file:
            stored = file.schema_arrow.names
            if len(set(stored)) < len(stored):
                raise InputError(f"{split.path} has two columns of one name: {', '.join(stored)}")
            in_path = layout.in_folders(split.path, stored)
            names = [*stored, *in_path]
            roles = layout.of_header(split.path, names, self.columns, self.need_ratings)
            chosen = {role: name for role, name in zip(roles, names, strict=True) if role != "skip"}
            size, groups = split.path.stat().st_size, file.num_row_groups
            own = [group for group in range(groups) if split.start <= group * size // groups < (split.end or size)]
            done = 0
            for rows in file.iter_batches(_BATCH_ROWS, own, [*{*chosen.values()} & {*stored}]) if own else []:
                found = {
                    role: _plain(split.path, role, rows[name])
                    if name in stored
                    else _partition(in_path[name], len(rows))
                    for role, name in chosen.items()
                }
                clock = find_clock(found["time"].drop_null()[:100].to_pylist() if "time" in found else [])
                yield Batch(found, pa.table(self._origin(split.path, done, len(rows))), {}, clock)
                done += len(rows)

    def _origin(self, path: Location, done: int, count: int) -> dict[str, pa.Array]:
        self.lines_read += count
        file = pa.DictionaryArray.from_arrays(np.zeros(count, np.int32), pa.array([str(path)]))
        return {"file": file, "line": pa.array(np.arange(count) + (self.first_line + done))}


def _join(waiting: list[tuple[Layout, pa.Table]]) -> Iterator[Batch]:
    """Empty the list into batches. Small files of one layout share a batch, and so the cost of each call."""
    for form, pieces in groupby(waiting, key=lambda piece: piece[0]):
        if len(table := pa.concat_tables(table for _, table in pieces)):
            yield _split_fields(table, form)
    waiting.clear()


def _split_fields(table: pa.Table, form: Layout) -> Batch:
    split = fields.split_lines(table["text"].combine_chunks(), form.separator)
    offsets, values = split.offsets.to_numpy(), fields.trimmed(split.values)
    first, count, width = offsets[:-1], np.diff(offsets), len(form.roles)
    too_many = count > width
    if too_many.any():  # empty fields on the right are padding
        filled = np.concatenate([[0], np.cumsum(pc.binary_length(values).to_numpy() > 0)])
        too_many &= filled[offsets[1:]] > filled[first + np.minimum(count, width)]
    found = {
        role: strings.take(values, first + np.minimum(place, count - 1))
        for place, role in enumerate(form.roles)
        if role != "skip"
    }
    faults = {}
    if form.headings:
        found["item"] = table["item"].combine_chunks()
        faults["no readable `MovieID:` line governs it"] = found["item"].is_null().to_numpy(zero_copy_only=False)
    faults[f"fewer than {width} fields"] = count < width
    faults[f"more than {width} fields"] = too_many
    return Batch(found, table.select(["file", "line", "text"]), faults, form.clock)


def _plain(path: Location, role: str, column: pa.Array) -> pa.Array:
    """A Parquet column as numbers, times or plain strings."""
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    kind, types = column.type, pa.types
    if types.is_integer(kind) or types.is_floating(kind):
        return column
    if role == "time" and (types.is_timestamp(kind) or types.is_date(kind)):
        return column
    if types.is_boolean(kind):
        return column.cast(pa.int8())
    if kind in (pa.string(), pa.large_string(), pa.string_view(), pa.binary(), pa.null()) or types.is_decimal(kind):
        return column.cast(pa.string())
    raise InputError(f"The {role} column of {path} holds {kind}. Save it as numbers, text or, for times, timestamps.")


def _partition(value: str, rows: int) -> pa.Array:
    """A column that a partitioned table keeps in a folder's name."""
    single = ids.narrowed(pa.array([None if value == "__HIVE_DEFAULT_PARTITION__" else value], pa.string()))
    return pa.repeat(single[0], rows)
