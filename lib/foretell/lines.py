"""Text files as numbered lines, cut into pieces that tasks read side by side."""

import gzip
import io
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, cached_property, partial
from itertools import chain, pairwise
from typing import BinaryIO, cast

import charset_normalizer
import pyarrow as pa

from foretell import strings, wrapping
from foretell.errors import InputError
from foretell.storage import Location, reading
from foretell.wrapping import Shape

TASK_BYTES = 32 << 20
_SMALLEST_TASK = 1 << 20
_HEAD_BYTES = 1 << 22
_HEAD_CHARACTERS = 1 << 18
_MARGIN = 4 * wrapping.LONGEST
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_GZIP, _PARQUET = b"\x1f\x8b", b"PAR1"


@dataclass(frozen=True)
class Split:
    """The lines of a file that start at a byte in [start, end). With no end, the whole file."""

    path: Location
    start: int = 0
    end: int | None = None


@dataclass(frozen=True)
class Head:
    encoding: str
    text: str
    splittable: bool  # a line can be found from any byte

    @cached_property
    def lines(self) -> list[str]:
        text = wrapping.unwrapped(self.text, partial(Shape.of, self.text)) if '"' in self.text else self.text
        return text.split("\n", 2000)[:2000]


def is_parquet(path: Location) -> bool:
    return _magic(path) == _PARQUET


def _magic(path: Location) -> bytes:
    with reading(path), path.open("rb") as file:
        return file.read(4)


@contextmanager
def _open(path: Location) -> Iterator[BinaryIO]:
    with reading(path), path.open("rb") as file:
        packed = file.read(len(_GZIP)) == _GZIP
        file.seek(0)
        yield cast(BinaryIO, gzip.GzipFile(fileobj=file)) if packed else file


def head(path: Location) -> Head:
    """The first lines of a file, and the encoding that they show."""
    with _open(path) as file:
        data = file.read(_HEAD_BYTES)
    if len(data) == _HEAD_BYTES:
        data = data[: max(data.rfind(b"\n"), data.rfind(b"\r"))]
    # The library's own ranking judges prose, and can prefer Windows-1252 for a table that is valid UTF-8.
    matches = charset_normalizer.from_bytes(data, cp_isolation=_ENCODINGS, threshold=float("inf"))
    match = min(matches, key=lambda each: _ENCODINGS.index(each.encoding), default=None)
    if match is None or 20 * str(match).count("\0") > len(str(match)):
        raise InputError(f"{path} is not text in a known encoding. Unpack it, or save it as CSV in UTF-8.")
    text = str(match)[:_HEAD_CHARACTERS].replace("\r\n", "\n").replace("\r", "\n")
    return Head(match.encoding, text, match.encoding != "utf_16" and not re.search(rb"\r[^\r\n]", data))


def plan(files: Sequence[Location], cores: int) -> list[list[Split]]:
    """The work of each task: part of a large file, or several small ones."""
    sizes = [file.stat().st_size for file in files]
    target = min(TASK_BYTES, max(_SMALLEST_TASK, -(-sum(sizes) // cores)))
    tasks: list[list[Split]] = []
    room = 0
    for file, size in zip(files, sizes, strict=True):
        if size > target and _can_split(file):
            step = -(-size // -(-size // target))
            tasks += [[Split(file, start, min(start + step, size))] for start in range(0, size, step)]
            room = 0
        elif tasks and size <= room:
            tasks[-1].append(Split(file))
            room -= size
        else:
            tasks.append([Split(file)])
            room = target - size
    return tasks


def _can_split(path: Location) -> bool:
    return is_parquet(path) or (not _magic(path).startswith(_GZIP) and head(path).splittable)


def read(split: Split, encoding: str) -> Iterator[pa.Array]:
    """The split's lines, blank ones too, in chunks of bounded size. An undecodable byte becomes U+FFFD.

    A row that runs over several lines is on the first of them, whichever splits the others are in.
    """
    with _open(split.path) as file:
        own, margins = file, ["", ""]
        if split.end is not None:
            edges = max(0, split.start - _MARGIN), split.start, split.end, split.end + _MARGIN
            above, own, below = (io.BytesIO(_whole_lines(file, *span)) for span in pairwise(edges))
            margins = ["".join(_decoded(each, encoding)) for each in (above, below)]
        before, shape = margins[0], cache(lambda: Shape.of(head(split.path).text))
        for chunk, after in pairwise(chain(_decoded(own, encoding), margins[1:])):
            yield _between(before[-_MARGIN:], chunk, after[:_MARGIN], shape)
            before = chunk


def _decoded(file: BinaryIO, encoding: str) -> Iterator[str]:
    text = io.TextIOWrapper(file, encoding, errors="replace")
    while chunk := text.read(TASK_BYTES) + text.readline():
        yield chunk.removeprefix("\ufeff")


def _between(before: str, chunk: str, after: str, shape: Callable[[], Shape]) -> pa.Array:
    """The chunk's lines."""
    if not any('"' in each for each in (before, chunk, after)):
        return _split(chunk)
    whole = _split(wrapping.unwrapped(f"{before}{chunk}{after}\n", shape))
    return whole[before.count("\n") :][: chunk.count("\n") + (not chunk.endswith("\n"))]


def _split(text: str) -> pa.Array:
    return strings.split(pa.array([text.removesuffix("\n")]), "\n").values


def _whole_lines(file: BinaryIO, start: int, end: int) -> bytes:
    file.seek(max(0, start - 1))
    if start:
        file.readline()
    data = file.read(max(0, end - file.tell()))
    return data + file.readline() if data and not data.endswith(b"\n") else data
