"""Which of tonight's files an earlier ingest does not hold yet."""

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

from pyspark import SparkContext

from foretell import storage, tasks
from foretell.storage import Location
from foretell.store import Publication

_REMEMBERED = 50_000  # files of earlier nights, besides tonight's


@dataclass(frozen=True)
class Arrivals:
    new: Sequence[Location]
    doubtful: Sequence[Location] = ()  # of those, the ones of which the earlier ingest may hold some rows
    base: Publication | None = None


def held(data: Publication) -> dict[Location, str]:
    """The files whose rows it has: size:time, and :checksum once an --append has seen them."""
    made = data.manifest
    if "files" in made.details:
        return {storage.locate(name, resolve=False): mark for name, mark in made.details["files"].items()}
    tested = set(made.details.get("test_files", made.inputs if "test" in made.outputs else ()))
    return {storage.locate(name, resolve=False): mark for name, mark in made.inputs.items() if name not in tested}


def sort(context: SparkContext, files: Sequence[Location], base: Publication | None) -> tuple[Arrivals, dict[str, str]]:
    """Also returns what the new ingest will hold. A file that was touched, moved or copied is known by its content."""
    known, given = held(base) if base else {}, {file: storage.fingerprint(file) for file in files}
    same = {file for file in files if f"{known.get(file)}:".startswith(f"{given[file]}:")}
    marks = {file: known[file] for file in files if file in same and known[file] != given[file]}
    for hand in tasks.each(context, _checksums, tasks.per_core(context, [file for file in files if file not in marks])):
        marks |= {file: f"{given[file]}:{checksum}" for file, checksum in hand.items()}
    contents = {_content(marks[file] if file in same else mark) for file, mark in known.items()}
    new = [file for file in files if file not in same and _content(marks[file]) not in contents]
    doubtful = [file for file in new if file in known or not known or _content(given[file]) in contents]
    older = islice(((file, mark) for file, mark in known.items() if file not in given), _REMEMBERED)
    return Arrivals(new, doubtful, base), {str(file): mark for file, mark in (*marks.items(), *older)}


def _content(mark: str) -> tuple[str, ...]:
    """The size and, if it was taken, the checksum."""
    return tuple(mark.split(":")[::2])


def _checksums(files: Sequence[Location]) -> Mapping[Location, str]:
    found = {}
    for file in files:
        with storage.reading(file), file.open("rb") as stream:
            checksum = 0
            while chunk := stream.read(1 << 24):
                checksum = zlib.crc32(chunk, checksum)
        found[file] = f"{checksum:08x}"
    return found
